//! Everything that happens in the warehouse.
//!
//! A batch takes the [`Warehouse`], fills [`staging`], prepares each [`model`], and ends in one [`Publication`].

mod aggregate;
mod batch;
mod bridge;
mod catalog;
mod dimension;
mod fact;
mod held;
mod lanes;
mod lookup;
pub mod model;
pub mod monitoring;
mod publish;
mod recovery;
mod session;
mod sql;
pub mod staging;
pub mod takeover;
mod tidy;
pub mod trial;
mod views;

pub use batch::{Batch, Durations, Order, Record, look_up};
pub use catalog::Catalog;
pub use dimension::add_placeholders;
pub use publish::{Publication, Read};
pub use recovery::{Forgotten, Rebuild, RolledBack, forget, roll_back};
pub use session::{Claim, Fence, Transaction, Warehouse, busy, open_pool};
