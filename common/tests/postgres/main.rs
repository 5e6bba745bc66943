//! Connections, against real servers.

mod connecting;
mod errors;
mod parsing;
mod pool;
mod support;
mod tls;
