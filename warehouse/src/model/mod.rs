//! Models, and the path that all of them take: affected keys, new rows, compare, pattern, lookups.

mod affected;
mod checksum;
mod compare;
mod create;
mod describe;
mod prepare;
mod reshape;
mod resolve;
pub(crate) mod rows;
pub(crate) mod versions;

use std::collections::BTreeMap;

pub(crate) use create::{STORAGE, add_primary_key, create_indexes, create_rekey_indexes, create_view, first_rows};
pub use describe::{describe, preview, tables_mentioned};
use longshore_common::{Column, Error, Ident, Place, TableName, project::Pattern};
use longshore_planner::Plan;
pub use prepare::{Inputs, Prepared, prepare};
pub(crate) use prepare::{Outcome, create_empty_changes, survey_changes};
pub use reshape::reshape;
use serde::{Deserialize, Serialize};

use crate::{catalog::StoredModel, fact::Lookup};

/// A model of the project, checked against the warehouse.
pub struct Model {
    pub table: TableName,
    pub(crate) id: i32,
    pub(crate) place: Place,
    /// Ready to stand between parentheses.
    pub(crate) sql: String,
    /// The selected columns, with the types that the table has or is about to have.
    pub(crate) columns: Vec<Column>,
    pub(crate) key: Vec<Ident>,
    pub(crate) fixed: Vec<Ident>,
    pub(crate) kind: Kind,
    pub(crate) lookups: Vec<Lookup>,
    /// The staged tables that it reads, and which of their columns.
    pub(crate) reads: BTreeMap<TableName, Vec<Ident>>,
    pub(crate) plan: Plan,
    pub(crate) definition: Definition,
    /// Absent when its table must be created.
    pub(crate) stored: Option<StoredModel>,
    pub(crate) next_key: i64,
}

pub(crate) enum Kind {
    Calendar,
    Dimension { surrogate_key: Ident, history: Vec<Ident> },
    Fact(Pattern),
}

/// What is kept of a model, to tell at the next batch what was edited.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub kind: String,
    pub key: Vec<Ident>,
    pub surrogate_key: Option<Ident>,
    pub columns: Vec<Ident>,
    /// A hash of its SQL.
    pub text: u64,
    /// A hash of all that decides its rows.
    pub query: u64,
    /// For each lookup's column, a hash of what it refers to and one of all that decides its value.
    pub lookups: BTreeMap<Ident, (u64, u64)>,
    /// A member may have several versions, if only from a `history` that it once had.
    pub has_versions: bool,
}

impl Model {
    pub fn is_new(&self) -> bool {
        self.stored.is_none()
    }

    /// Such as "ledger fact".
    pub fn kind_name(&self) -> &str {
        &self.definition.kind
    }

    /// The construct that makes every batch evaluate the whole query, and whether even one without changes does.
    pub fn obstacle(&self) -> Option<(&str, bool)> {
        match &self.plan {
            Plan::Incremental(_) => None,
            Plan::Whole { obstacle, volatile } => Some((obstacle, *volatile)),
        }
    }

    pub fn tables_read(&self) -> impl Iterator<Item = &TableName> {
        self.reads.keys()
    }

    /// Places in the list of models. A dimension comes before the models that look it up.
    pub fn dimensions(&self) -> impl Iterator<Item = usize> {
        self.lookups.iter().map(|lookup| lookup.dimension)
    }

    pub fn is_dimension(&self) -> bool {
        !matches!(self.kind, Kind::Fact(_))
    }

    pub(crate) fn join_columns(&self, table: &TableName) -> Vec<Vec<Ident>> {
        let Plan::Incremental(plan) = &self.plan else { return Vec::new() };
        let wanted = plan.indexes.iter().filter(|(indexed, _)| &table_name(indexed) == table);
        wanted.map(|(_, columns)| columns.iter().map(Ident::new).collect()).collect()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &Ident> + Clone {
        self.columns.iter().map(|column| &column.name)
    }

    pub(crate) fn key_columns(&self) -> impl Iterator<Item = &Column> {
        self.key.iter().filter_map(|name| self.columns.iter().find(|column| &column.name == name))
    }

    /// Newly selected, so this batch fills it in everywhere and takes that for no change.
    pub(crate) fn is_added(&self, column: &Ident) -> bool {
        self.stored.as_ref().is_some_and(|stored| !stored.definition.columns.contains(column))
    }

    pub(crate) fn surrogate_key(&self) -> Option<&Ident> {
        self.definition.surrogate_key.as_ref()
    }

    pub(crate) fn current_view(&self) -> Option<TableName> {
        let has_old_rows = !self.is_dimension() || self.definition.has_versions;
        has_old_rows.then(|| current_view(&self.table))
    }

    /// Where a new table is filled, or an old one's changes are gathered.
    pub(crate) fn work_table(&self) -> TableName {
        let name =
            if self.is_new() { self.table.name.as_str().to_owned() } else { format!("longshore_changes_{}", self.id) };
        TableName::new("longshore_work", name)
    }

    /// Names the model, and shows where it is written.
    pub(crate) fn blame(&self, error: Error) -> Error {
        let error = error.context(self.table.plain());
        if error.place.is_some() { error } else { error.at(&self.place) }
    }
}

fn current_view(table: &TableName) -> TableName {
    TableName::new(table.schema.as_str(), format!("{}_current", table.name.as_str()))
}

fn table_name(table: &longshore_planner::Table) -> TableName {
    TableName::new(&table.schema, &table.name)
}
