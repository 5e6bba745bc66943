//! The ledger fact: a changed or deleted row stops being current, and a change adds a new one.

use super::CHANGE;
use crate::{
    Batch,
    model::{
        Model,
        versions::{self, Rules},
    },
    sql,
};

pub fn changes(model: &Model, batch: &Batch) -> String {
    let tracked: Vec<_> = model.columns.iter().filter(|column| !model.is_added(&column.name)).collect();
    let unchanged = sql::identical("d", "t", tracked.iter().copied());
    let rules = Rules {
        ends: format!("d.longshore_was_live and not (d.longshore_is_present and {unchanged})"),
        starts: "(d.longshore_is_present and (d.longshore_ends or not d.longshore_was_live))",
        first_from: batch.time_sql(),
        flags: &[],
        change: CHANGE,
        tracked,
    };
    versions::changes(model, batch, &rules)
}
