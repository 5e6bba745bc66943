//! The gRPC protocol between coordinators, workers and clients.

mod client;
mod errors;
mod token;

pub use client::{Client, Remote};
pub use token::Token;

tonic::include_proto!("longshore.v1");

/// Room for a pack of the widest tables, or an error that shows the largest project file.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

impl std::fmt::Debug for Lease {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Lease").field("id", &self.id).finish_non_exhaustive()
    }
}
