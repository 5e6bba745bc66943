//! What a member listens for.

mod grpc;
mod http;
mod listener;

pub use http::{probe, serve_probes};
pub use listener::Listener;
