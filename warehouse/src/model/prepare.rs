//! Works out what a batch does to one model, and leaves that in a work table for the publish.

use std::{collections::BTreeMap, time::Instant};

use longshore_common::{Counts, FailedCheck, Method, Phase, Result, Timings};

use super::{
    Model, compare, create,
    gather::{dimensions, gather_changes, has_work},
    pattern::Step,
};
use crate::{Batch, Warehouse, held::Hold, lookup::DenseKeys, recovery::Replays, staging::Settled};

pub struct Inputs<'a> {
    /// Those of [`Model::tables_read`] that are staged.
    pub tables: Vec<Settled<'a>>,
    /// At least those of [`Model::models_needed`].
    pub models: BTreeMap<usize, &'a Prepared<'a>>,
}

#[derive(Clone)]
pub struct Prepared<'a> {
    pub model: &'a Model,
    pub counts: Counts,
    pub method: Method,
    pub timings: Timings,
    pub failed_checks: Vec<FailedCheck>,
    /// Some lookups are NULL until their members get placeholders.
    pub lacks_members: bool,
    pub(crate) outcome: Outcome,
    pub(crate) next_key: i64,
    pub(crate) dense_keys: Option<DenseKeys>,
    /// The rows that are held in these ways have been worked out anew.
    pub(crate) holds: Vec<Hold>,
    /// A whole period takes long to check for bad keys, so that is done while it is being published.
    pub(super) has_unchecked_keys: bool,
}

/// What the model's work table holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    /// Nothing, if it exists at all.
    Unchanged,
    NewTable,
    /// Counted in rows.
    Changes {
        inserts: u64,
        updates: u64,
        removals: u64,
    },
}

impl<'a> Prepared<'a> {
    pub(crate) fn skipped(model: &'a Model) -> Self {
        Self {
            model,
            counts: Counts::default(),
            method: Method::Skipped,
            timings: Timings::default(),
            failed_checks: Vec::new(),
            lacks_members: false,
            outcome: Outcome::Unchanged,
            next_key: model.next_key,
            dense_keys: None,
            holds: Vec::new(),
            has_unchecked_keys: false,
        }
    }

    pub(crate) async fn check_keys(&self, warehouse: &Warehouse) -> Result<()> {
        if !self.has_unchecked_keys {
            return Ok(());
        }
        let mut transaction = warehouse.begin().await?;
        let new_period = format!("(select * from {} where longshore_target is null) c", self.model.work_table());
        compare::refuse_bad_keys_among(&mut transaction, self.model, &new_period).await?;
        transaction.commit().await
    }
}

/// For any model but an aggregate.
pub async fn prepare<'a>(
    warehouse: &Warehouse,
    batch: &Batch,
    model: &'a Model,
    inputs: &Inputs<'_>,
) -> Result<Prepared<'a>> {
    let started = Instant::now();
    let mut prepared = Prepared::skipped(model);
    work_out(warehouse, batch, &mut prepared, inputs).await.map_err(|error| model.blame(error))?;
    prepared.timings.add(Phase::Prepare, started.elapsed());
    Ok(prepared)
}

/// Fills the model's work table, and commits that.
pub(crate) async fn work_out(
    warehouse: &Warehouse,
    batch: &Batch,
    prepared: &mut Prepared<'_>,
    inputs: &Inputs<'_>,
) -> Result<()> {
    let model = prepared.model;
    let step = Step { model, batch, dimensions: &dimensions(model, inputs) };
    if model.is_new() {
        create::create(warehouse, step, prepared, inputs).await
    } else if has_work(batch, model, inputs) {
        // Replays take connections of their own, so none may be held meanwhile.
        let replays = Replays::of(warehouse, step, inputs).await?;
        gather_changes(warehouse, warehouse.begin().await?, batch, prepared, inputs, replays).await?.commit().await
    } else {
        Ok(())
    }
}
