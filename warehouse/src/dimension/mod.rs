//! Dimensions: members with surrogate keys, whose tracked columns have versions.

pub(crate) mod calendar;
mod placeholder;

pub use placeholder::add_placeholders;

use crate::{
    Batch,
    model::{
        Kind, Model,
        versions::{self, Rules},
    },
    sql,
};

/// A member that leaves keeps its current version, and a placeholder is filled in where it stands.
pub(crate) fn changes(model: &Model, batch: &Batch) -> String {
    let history = match &model.kind {
        Kind::Dimension { history, .. } => &history[..],
        _ => &[],
    };
    let tracked: Vec<_> =
        model.columns.iter().filter(|it| history.contains(&it.name) && !model.is_added(&it.name)).collect();
    let rules = Rules {
        ends: format!("not t.row_is_inferred and not {}", sql::identical("d", "t", tracked.iter().copied())),
        starts: "(d.longshore_ends or d.longshore_row is null)",
        first_from: "timestamptz '-infinity'".to_owned(),
        flags: &[("row_is_inferred", "false"), ("row_is_deleted", "v.row_is_current and not d.longshore_is_present")],
        change: "case when not d.longshore_is_present then 'd' when d.longshore_was_live or t.row_is_inferred then 'u' \
                 else 'i' end::\"char\"",
        tracked,
    };
    versions::changes(model, batch, &rules)
}
