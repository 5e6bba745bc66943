//! The coordinator runs a batch: it surveys the sources, leases their ranges to workers, and prepares and publishes
//! the models. No row passes through it.

mod attempt;
mod batch;
mod check;
mod desk;
mod election;
mod init;
mod logs;
mod member;
mod modelling;
mod monitoring;
mod office;
mod pipeline;
mod progress;
mod reading;
mod recovery;
mod roster;
mod scheduler;
mod selection;
mod server;
mod snapshots;
mod succession;
mod survey;
mod surveyed;
mod verify;
mod work;

pub use check::{Finding, check};
pub use election::Candidacy;
pub use init::{Started, init};
pub use longshore_sources::Advice;
pub use member::{Coordinator, DEFAULT_LEASE_TIME, Role, Settings};
pub use recovery::{forget, roll_back};
pub use server::{Listener, probe, serve_probes};
pub use verify::verify;

/// A panic elsewhere has already ended the work that the value belonged to.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
