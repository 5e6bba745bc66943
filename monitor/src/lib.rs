//! What operators see and are told: alerts, metrics, OpenLineage events and the web console.
//!
//! It all comes from the warehouse's records, and from what a coordinator says of itself as a [`Host`].

mod access;
pub mod alerts;
mod console;
mod metrics;
pub mod openlineage;
mod post;
mod project_file;
mod web;
pub mod words;

use std::time::Duration;

pub use access::Access;
pub use longshore_warehouse::monitoring as records;
pub use project_file::ProjectFile;
use records::Account;
pub use web::routes;

pub trait Host: Send + Sync {
    fn project(&self) -> &ProjectFile;
    fn cluster(&self) -> Cluster;
    /// The batch that it is running.
    fn live(&self) -> Option<Live>;
}

pub struct Cluster {
    pub leads: bool,
    pub waiting_ranges: usize,
    pub running_ranges: usize,
    pub workers: Vec<Worker>,
}

pub struct Worker {
    pub name: String,
    pub labels: Vec<String>,
    pub slots: u32,
    pub silent_for: Duration,
}

pub struct Live {
    pub account: Account,
    pub steps: Vec<Step>,
}

pub struct Step {
    /// Such as "Ranges read".
    pub name: &'static str,
    pub done: u64,
    pub total: u64,
}
