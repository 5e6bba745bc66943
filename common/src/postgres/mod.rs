//! Connections to PostgreSQL, with libpq's habits.

use crate::{Error, Result};
use secrecy::SecretString;
pub use tokio_postgres::Client;

/// Everything needed to reach one database. It displays as `user@host:port/database`, without secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint;

impl Endpoint {
    /// A URL or a `key=value` string, completed from `PG*` variables and `.pgpass`.
    pub fn parse(_text: &str) -> Result<Self> { todo!() }
    /// The form that a lease carries: complete, so that a worker needs no environment or file of its own.
    pub fn seal(&self) -> SecretString { todo!() }
    pub fn unseal(_sealed: &str) -> Result<Self> { todo!() }
    /// Connects, and runs `setup` on the new session.
    pub async fn connect(&self, _setup: &str) -> Result<Client> { todo!() }
    /// A pool whose new connections come from [`Endpoint::connect`].
    pub fn pool(&self, _size: usize, _setup: &str) -> Pool { todo!() }
}
impl std::fmt::Display for Endpoint {
    fn fmt(&self, _f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result { todo!() }
}

#[derive(Clone)]
pub struct Pool;
pub type Pooled = deadpool_postgres::Object;

impl Pool {
    pub async fn get(&self) -> Result<Pooled> { todo!() }
}

impl From<tokio_postgres::Error> for Error {
    fn from(_error: tokio_postgres::Error) -> Self { todo!() }
}
