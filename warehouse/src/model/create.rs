//! Fills and indexes the table of a new model, out of readers' sight.

use indoc::formatdoc;
use itertools::Itertools;
use longshore_common::{Ident, Method, Result, TableName, project::Pattern};
use tokio_postgres::error::SqlState;

use super::{
    Kind, Model, Outcome, Prepared,
    compare::refuse_bad_keys,
    rows::{self, Purpose},
};
use crate::{
    Batch, Warehouse,
    fact::{DenseKeys, Lookup},
    sql,
};

/// Leaves room on each page, so that an updated row can stay there and no index need be written.
pub(crate) const STORAGE: &str = "fillfactor = 90";

pub(super) async fn create(
    warehouse: &Warehouse,
    batch: &Batch,
    prepared: &mut Prepared<'_>,
    dimensions: &[&Prepared<'_>],
) -> Result<()> {
    let model = prepared.model;
    let table = model.work_table();
    let mut transaction = warehouse.begin().await?;
    transaction.look_at(batch.number);
    let first_rows = first_rows(model, batch, &format!("({})", model.query("")), "false", model.next_key);
    let fill = rows::finish(model, batch, dimensions, &first_rows, Purpose::Fill);
    let fill = format!("create table {table} with ({STORAGE}, autovacuum_enabled = false) as\n{fill}");
    let inserted = transaction.commit_with(&fill).await?.written.into_iter().max().unwrap_or(0);

    let null_key = sql::any_null("t", &model.key);
    let missing = sql::any_null("t", model.lookups.iter().map(|lookup| &lookup.column.name));
    let inspect =
        format!("select bool_or({null_key}), bool_or({missing}) from {table} t where {null_key} or {missing}");
    let run = |sql: String| async move { warehouse.begin().await?.commit_with(&sql).await };
    let indexes = futures::future::try_join_all(create_indexes(model, batch, &table).into_iter().map(run));
    let (indexed, inspected) = tokio::join!(indexes, run(inspect));
    let inspected = inspected?;
    if inspected.is_true(0) || indexed.as_ref().is_err_and(|error| error.code == Some(SqlState::UNIQUE_VIOLATION)) {
        let key = sql::list(&model.key);
        let keys = format!("(select {key}, count(*) as longshore_copies from {table} group by {key})");
        refuse_bad_keys(&mut warehouse.begin().await?, model, &keys).await?;
    }
    indexed?;

    let mut transaction = warehouse.begin().await?;
    if model.is_dimension() {
        transaction.queue(&add_unknown_member(model, batch));
    }
    transaction.queue(&add_primary_key(model, &table));
    transaction.queue(&format!("alter table {table} reset (autovacuum_enabled)"));
    transaction.queue(&sql::analyze_for_joins(&table, &model.key));
    match DenseKeys::query(model) {
        Some(query) => {
            prepared.dense_keys = DenseKeys::from_reply(model, &transaction.commit_with(&query).await?, inserted)?
        }
        None => transaction.commit().await?,
    }
    (prepared.method, prepared.outcome) = (Method::FirstLoad, Outcome::NewTable);
    (prepared.counts.inserted, prepared.lacks_members) = (inserted, inspected.is_true(1));
    prepared.next_key += inserted.cast_signed();
    Ok(())
}

/// Rows for keys that the table has never had. `keys` has the selected columns.
pub(crate) fn first_rows(model: &Model, batch: &Batch, keys: &str, is_inferred: &str, next_key: i64) -> String {
    let surrogate_key =
        model.surrogate_key().map(|name| format!("{} as {name}, ", model.new_surrogate_key("s", next_key)));
    let management = match model.kind {
        Kind::Calendar | Kind::Dimension { .. } => format!(
            "timestamptz '-infinity' as row_effective_from, timestamptz 'infinity' as row_effective_to, \
             {is_inferred} as row_is_inferred, false as row_is_deleted, "
        ),
        Kind::Fact(Pattern::Ledger) => {
            format!("{} as row_effective_from, timestamptz 'infinity' as row_effective_to, ", batch.time_sql())
        }
        Kind::Fact(Pattern::Standard) => String::new(),
    };
    format!("select {}s.*,\n{management}true as row_is_current\nfrom {keys} s", surrogate_key.unwrap_or_default())
}

fn add_unknown_member(model: &Model, batch: &Batch) -> String {
    formatdoc! {"
        insert into {table} ({surrogate_key}, {management}, batch_execution_id, checksum)
        values (0, '-infinity', 'infinity', false, false, true, {batch}, 0)",
        table = model.work_table(),
        surrogate_key = sql::list(model.surrogate_key()),
        management = sql::list(model.management()),
        batch = batch.number,
    }
}

fn index_name(model: &Model, purpose: &str) -> Ident {
    Ident::shortened(&format!("longshore_{}_{purpose}", model.id))
}

pub(crate) fn add_primary_key(model: &Model, table: &TableName) -> String {
    let add = |key| format!("alter table {table} add constraint {} primary key ({key})", index_name(model, "pkey"));
    model.surrogate_key().map(add).unwrap_or_default()
}

/// None holds a column that closing a row or deleting it changes, so those updates touch no index.
pub(crate) fn create_indexes(model: &Model, batch: &Batch, table: &TableName) -> Vec<String> {
    let since = if matches!(model.kind, Kind::Fact(Pattern::Standard)) { "" } else { ", row_effective_from" };
    let by_key =
        format!("create unique index {} on {table} ({}{since})", index_name(model, "key"), sql::list(&model.key));
    let mut statements = vec![by_key];
    statements.extend(create_rekey_indexes(model, batch, table, |_| true));
    statements
}

/// Small partial indexes on the few rows that a change to a dimension can re-key.
pub(crate) fn create_rekey_indexes(
    model: &Model,
    batch: &Batch,
    table: &TableName,
    wanted: fn(&Lookup) -> bool,
) -> Vec<String> {
    let indexes = model.lookups.iter().filter(|lookup| wanted(lookup)).flat_map(|lookup| lookup.rekey_indexes(batch));
    let create = |(columns, condition): (String, String)| {
        let name = index_name(model, &format!("rekey_{:x}", sql::fingerprint(&columns)));
        format!("create index if not exists {name} on {table} ({columns}) where {condition}")
    };
    indexes.unique().map(create).collect()
}

pub(crate) fn create_view(model: &Model) -> Option<String> {
    let view = model.current_view()?;
    Some(format!("create or replace view {view} as select * from {} where row_is_current", model.table))
}
