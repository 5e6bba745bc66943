//! The columns of a model's table, and the last step in making its rows: lookups, batch and checksum.

use indoc::formatdoc;
use longshore_common::{Ident, project::Pattern};

use super::{Kind, Model, Prepared, checksum::checksum};
use crate::{Batch, sql};

/// What a row of changes has in front of the table's columns: the stored row that it replaces, if any; whether that
/// is simply removed; and what happened to its key, as `i`, `u` or `d`.
pub const CONTROL: [&str; 3] = ["longshore_target", "longshore_remove", "longshore_change"];

impl Model {
    /// The columns that its pattern looks after.
    pub(crate) fn management(&self) -> Vec<Ident> {
        let names: &[&str] = match self.kind {
            Kind::Calendar | Kind::Dimension { .. } => {
                &["row_effective_from", "row_effective_to", "row_is_inferred", "row_is_deleted", "row_is_current"]
            }
            Kind::Fact(Pattern::Ledger) => &["row_effective_from", "row_effective_to", "row_is_current"],
            Kind::Fact(Pattern::Standard) => &["row_is_current"],
        };
        names.iter().copied().map(Ident::new).collect()
    }

    /// Every column that a batch writes, in the order of a new table.
    pub(crate) fn stored_names(&self) -> Vec<Ident> {
        let lookups = self.lookups.iter().map(|lookup| &lookup.column.name);
        let named = self.surrogate_key().into_iter().chain(self.names()).chain(lookups).cloned();
        named.chain(self.management()).chain(["batch_execution_id", "checksum"].map(Ident::new)).collect()
    }

    /// The columns that tell one stored row from all others.
    pub(crate) fn identity(&self) -> Vec<Ident> {
        match (self.surrogate_key(), &self.kind) {
            (Some(surrogate_key), _) => vec![surrogate_key.clone()],
            (_, Kind::Fact(Pattern::Ledger)) => [&self.key[..], &[Ident::new("row_effective_from")]].concat(),
            _ => self.key.clone(),
        }
    }

    /// The model's query, with the table's types.
    pub(crate) fn query(&self, restriction: &str) -> String {
        let values = self.columns.iter().map(|it| format!("q.{0}::{1} as {0}", it.name, it.sql_type));
        format!("select {}\nfrom (\n{}\n) q {restriction}", sql::list(values), self.sql)
    }

    /// The surrogate key of a new version or member, which is the row `alias` among those that one query adds.
    pub(crate) fn new_surrogate_key(&self, alias: &str, next_key: i64) -> String {
        let key = sql::of(alias, &self.key);
        match self.kind {
            Kind::Calendar => format!("to_char({key}, 'YYYYMMDD')::int"),
            _ => format!("{} + row_number() over (order by {key})", next_key - 1),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The rows of a new table.
    Fill,
    /// Rows that have the [`CONTROL`] columns, and for each lookup the key that may be kept.
    Change,
    /// The same, but only those that a lookup now gives another key.
    Rekey,
}

/// `rows` has the surrogate key, the selected columns and the management columns.
pub fn finish(model: &Model, batch: &Batch, dimensions: &[&Prepared], rows: &str, purpose: Purpose) -> String {
    let mut values = Vec::new();
    if purpose != Purpose::Fill {
        values.extend(CONTROL.map(|name| format!("r.{name}")));
    }
    values.push(sql::of("r", model.surrogate_key().into_iter().chain(model.names())));
    let (mut joins, mut rekeyed) = (String::new(), Vec::new());
    for (number, (lookup, dimension)) in model.lookups.iter().zip(dimensions).enumerate() {
        let (key, join) = lookup.resolve(number, dimension);
        values.push(format!("{key} as {}", lookup.column.name));
        rekeyed.push(format!("coalesce({key} <> r.{}, true)", lookup.column.name));
        joins += &join;
    }
    formatdoc! {"
        select {values},
        {management}, {batch} as batch_execution_id,
        {checksum} as checksum
        from (
        {rows}
        ) r{joins}{filter}",
        values = values.join(",\n"),
        management = sql::of("r", &model.management()),
        batch = batch.number,
        checksum = checksum("r", &model.columns),
        filter = if purpose == Purpose::Rekey { format!("\nwhere {}", sql::any(rekeyed)) } else { String::new() },
    }
}
