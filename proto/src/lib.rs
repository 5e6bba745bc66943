//! The gRPC protocol between coordinators, workers and clients, and the ways in which they find each other.

mod dial;
mod errors;
mod etcd;
mod remote;
mod token;
mod version;

pub use dial::{Address, KeyPair, Trust};
pub use etcd::{Etcd, EtcdSettings, Leader};
pub use remote::{Client, Remote};
pub use token::Token;
pub use version::{PROTOCOL, admit_protocol};

tonic::include_proto!("longshore.v1");

/// For gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Room for a pack of the widest tables, or an error that shows the largest project file.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

impl std::fmt::Debug for Lease {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Lease").field("id", &self.id).finish_non_exhaustive()
    }
}
