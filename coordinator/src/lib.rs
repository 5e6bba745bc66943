//! The coordinator runs a batch: it surveys the sources, leases their ranges to workers, and prepares and publishes
//! the models. No row passes through it.

mod batch;
mod check;
mod desk;
mod modelling;
mod pipeline;
mod progress;
mod reading;
mod scheduler;
mod selection;
mod server;
mod survey;
mod tasks;

pub use check::{Finding, check};
pub use longshore_warehouse::history;
pub use server::{Coordinator, DEFAULT_LEASE_TIME};
