//! Throwaway database servers, made from the installed binaries, for the demo, the tests and the benchmark.

mod binaries;
mod folder;
mod mysql;
mod server;
mod watchdog;

pub use binaries::bin_dir;
pub use mysql::MySqlServer;
pub use server::Server;
