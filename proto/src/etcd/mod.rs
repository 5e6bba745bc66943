//! The election. One key, tied to its writer's lease, holds the leader's URL.

#[cfg_attr(feature = "etcd", path = "client.rs")]
#[cfg_attr(not(feature = "etcd"), path = "absent.rs")]
mod client;

pub use client::Etcd;
use secrecy::SecretString;

use crate::Trust;

pub struct EtcdSettings {
    pub urls: Vec<String>,
    /// Keeps clusters that share an etcd apart.
    pub cluster: String,
    pub trust: Trust,
    /// A user and a password.
    pub login: Option<(String, SecretString)>,
}

/// Differs from one election to the next, even if the same coordinator wins.
#[derive(Clone, PartialEq)]
pub struct Leader {
    pub url: String,
    pub lease: i64,
    pub revision: i64,
}
