//! The old and new images of the rows that a batch changes in the tables that a model reads.

use indoc::formatdoc;
use itertools::Itertools;
use longshore_common::Ident;

use super::{Inputs, Model, Outcome, Read};
use crate::{Batch, sql};

pub(super) struct Change<'a> {
    pub read: &'a Read,
    pub changed: u64,
    pub rows: u64,
    /// What follows FROM for the old images and the new ones, as `t`. Absent when they do not tell all that changed.
    pub images: Option<[String; 2]>,
}

/// One for each table that the model reads and the batch changes.
pub(super) fn changes<'a>(model: &'a Model, batch: &Batch, inputs: &Inputs) -> Vec<Change<'a>> {
    let change = |read: &'a Read| {
        let Some(number) = read.model else {
            let settled = inputs.tables.iter().find(|settled| settled.table.name == read.table)?;
            let versions = |edge| format!("{} t where {edge} = {}", settled.table.versions(), batch.number);
            let images = (!settled.changed_throughout()).then(|| ["longshore_to", "longshore_from"].map(versions));
            return Some(Change { read, changed: settled.counts.total(), rows: settled.rows, images });
        };
        let other = inputs.models[&number];
        let (table, work, written) = (&other.model.table, other.model.work_table(), other.model.stored_names());
        let shown = if read.table == *table { "true" } else { "t.row_is_current" };
        let images = [
            format!("{table} t where t.ctid in (select longshore_target from {work}) and {shown}"),
            format!("{work} t where not t.longshore_remove and {shown}"),
        ];
        let changed = match other.outcome {
            Outcome::Changes { inserts, updates, removals } => inserts + updates + removals,
            _ => 0,
        };
        let is_complete =
            !other.model.is_new() && (changed == 0 || read.used.iter().all(|name| written.contains(name)));
        let rows = other.model.stored.as_ref().map_or(0, |stored| stored.rows);
        Some(Change { read, changed, rows, images: is_complete.then_some(images) })
    };
    model.reads.iter().filter_map(change).filter(|change| change.changed > 0 || change.images.is_none()).collect()
}

/// A query with all of the table's columns, of which those that the model does not use are NULL.
pub(super) fn as_table(read: &Read, from: &str) -> String {
    let columns = read.columns.iter().map(|column| match &column.name {
        name if read.used.contains(name) => format!("t.{name}"),
        name => format!("null::{} as {name}", column.sql_type),
    });
    format!("(select {} from {from})", sql::list(columns))
}

/// Both images, marked by `longshore_sign`. An update that leaves the columns in use as they were cancels out.
pub(super) fn netted(used: &[Ident], [old, new]: &[String; 2]) -> String {
    let columns = used.iter().map(|name| format!(", t.{name}")).join("");
    formatdoc! {"
        select *
        from (select *, sum(longshore_sign) over (partition by record_send(row({row}))) as longshore_net
              from (select -1 as longshore_sign{columns} from {old} union all select 1{columns} from {new}) t) t
        where longshore_net <> 0",
        row = sql::of("t", used),
    }
}
