//! The indexes of a model's table.

use itertools::Itertools;
use longshore_common::{Ident, TableName};

use super::Model;
use crate::{Batch, lookup::Lookup, sql};

fn name(model: &Model, purpose: &str) -> Ident {
    Ident::new(format!("longshore_{}_{purpose}", model.id))
}

/// Each can be built at the same time as the others.
pub fn of_new_table(model: &Model, batch: &Batch, table: &TableName) -> Vec<String> {
    let own = model.pattern.indexes(model).into_iter().enumerate().map(|(place, (is_unique, definition))| {
        let purpose = if place == 0 { "key".to_owned() } else { format!("key_{place}") };
        format!(
            "create {}index {} on {table} {definition}",
            if is_unique { "unique " } else { "" },
            name(model, &purpose)
        )
    });
    own.chain(for_rekeying(model, batch, table, |_| true)).collect()
}

pub fn primary_key(model: &Model, table: &TableName) -> String {
    let add = |key: &Ident| format!("alter table {table} add constraint {} primary key ({key})", name(model, "pkey"));
    model.members.as_ref().map(|members| add(&members.surrogate_key.name)).unwrap_or_default()
}

/// On the rows that a change to a dimension can re-key.
pub fn for_rekeying(model: &Model, batch: &Batch, table: &TableName, wanted: fn(&Lookup) -> bool) -> Vec<String> {
    let indexes = model.lookups.iter().filter(|lookup| wanted(lookup)).flat_map(|lookup| lookup.rekey_indexes(batch));
    indexes.unique().map(|(columns, condition)| create(model, table, &columns, condition.as_deref())).collect()
}

/// By which an aggregate finds the rows of its groups, unless an index of the table's own will do.
pub fn for_aggregate(model: &Model, columns: &[Ident]) -> Option<String> {
    let surrogate_key = model.members.iter().map(|members| &members.surrogate_key.name);
    let is_covered = surrogate_key.eq(columns) || sql::leads(&model.key, columns) && model.pattern.indexes(model)[0].0;
    (!is_covered).then(|| create(model, &model.table, &sql::list(columns), None))
}

fn create(model: &Model, table: &TableName, columns: &str, condition: Option<&str>) -> String {
    let name = name(model, &format!("{:x}", sql::fingerprint(&(columns, condition.is_some()))));
    let filter = condition.map(|condition| format!(" where {condition}")).unwrap_or_default();
    format!("create index if not exists {name} on {table} ({columns}){filter}")
}
