//! Works out what a batch does to one model, and leaves that in a work table for the publish.

use std::time::Instant;

use indoc::formatdoc;
use longshore_common::{Counts, Method, Phase, Result, Timings, project::Pattern};

use super::{
    Kind, Model,
    affected::{self, Need, Scope},
    compare, create,
    rows::{self, Purpose},
};
use crate::{Batch, Transaction, Warehouse, dimension, fact, lanes, sql, staging::Settled};

pub struct Inputs<'a> {
    /// Those of [`Model::tables_read`].
    pub tables: Vec<Settled<'a>>,
    /// Those of [`Model::dimensions`], in order.
    pub dimensions: Vec<&'a Prepared<'a>>,
}

#[derive(Clone)]
pub struct Prepared<'a> {
    pub model: &'a Model,
    pub counts: Counts,
    pub method: Method,
    pub timings: Timings,
    /// Some lookups are NULL until their members get placeholders.
    pub lacks_members: bool,
    pub(crate) outcome: Outcome,
    pub(crate) next_key: i64,
    pub(crate) dense_keys: Option<fact::DenseKeys>,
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

pub async fn prepare<'a>(
    warehouse: &Warehouse,
    batch: &Batch,
    model: &'a Model,
    inputs: &Inputs<'_>,
) -> Result<Prepared<'a>> {
    let started = Instant::now();
    let mut prepared = Prepared {
        model,
        counts: Counts::default(),
        method: Method::Skipped,
        timings: Timings::default(),
        lacks_members: false,
        outcome: Outcome::Unchanged,
        next_key: model.next_key,
        dense_keys: None,
    };
    if model.is_new() {
        create::create(warehouse, batch, &mut prepared, &inputs.dimensions).await
    } else {
        gather_changes(warehouse, batch, &mut prepared, inputs).await
    }
    .map_err(|error| model.blame(error))?;
    prepared.timings.add(Phase::Prepare, started.elapsed());
    Ok(prepared)
}

async fn gather_changes(
    warehouse: &Warehouse,
    batch: &Batch,
    prepared: &mut Prepared<'_>,
    inputs: &Inputs<'_>,
) -> Result<()> {
    let model = prepared.model;
    let need = affected::need(model, batch, inputs);
    let rekeying = fact::rows_to_rekey(model, batch, &inputs.dimensions);
    if matches!(need, Need::Nothing) && rekeying.is_none() {
        return Ok(());
    }

    let mut transaction = warehouse.begin().await?;
    let scope = affected::find(&mut transaction, batch, model, inputs, need).await?;
    prepared.method = if matches!(scope, Scope::Everything) { Method::WholeQuery } else { Method::AffectedKeys };
    transaction.queue(&create_empty_changes(model));
    if !matches!(scope, Scope::Nothing) {
        let lanes = scope.lanes(&mut transaction, model).await?;
        let is_shared = lanes.len() > 1;
        let evaluate = |mut transaction: Transaction, lane| {
            transaction.look_at(batch.number);
            let restriction = scope.enter(&mut transaction, model, &lane, is_shared);
            transaction.queue(&compare::differing(model, restriction, &lane));
            async move { apply_pattern(&mut transaction, batch, model, inputs).await.map(|()| (transaction, ())) }
        };
        (transaction, _) = lanes::run(warehouse, transaction, lanes, evaluate).await?;
    }
    if let Some(rows) = rekeying {
        let changes = rows::finish(model, batch, &inputs.dimensions, &rows, Purpose::Rekey);
        transaction.queue(&format!("insert into {}\n{changes}", model.work_table()));
    }
    survey_changes(transaction, prepared).await
}

async fn apply_pattern(transaction: &mut Transaction, batch: &Batch, model: &Model, inputs: &Inputs<'_>) -> Result<()> {
    transaction.queue(&sql::quick_analyze(&"differing"));
    compare::refuse_bad_keys(transaction, model, "differing").await?;
    let rows = match model.kind {
        Kind::Calendar | Kind::Dimension { .. } => dimension::changes(model, batch),
        Kind::Fact(Pattern::Standard) => fact::standard::changes(),
        Kind::Fact(Pattern::Ledger) => fact::ledger::changes(model, batch),
    };
    let changes = rows::finish(model, batch, &inputs.dimensions, &rows, Purpose::Change);
    transaction.queue(&format!("insert into {}\n{changes}", model.work_table()));
    Ok(())
}

pub(crate) fn create_empty_changes(model: &Model) -> String {
    formatdoc! {"
        create unlogged table if not exists {work} with (autovacuum_enabled = false) as
        select ctid as longshore_target, false as longshore_remove, 'u'::\"char\" as longshore_change, {columns}
        from {table} limit 0",
        work = model.work_table(),
        columns = sql::list(model.stored_names()),
        table = model.table,
    }
}

/// Commits, and counts what the table of changes holds.
pub(crate) async fn survey_changes(transaction: Transaction, prepared: &mut Prepared<'_>) -> Result<()> {
    let model = prepared.model;
    let work = model.work_table();
    // All of a key's rows bear its label, but for those that were only re-keyed. `u` sorts last.
    let labels = match model.kind {
        Kind::Fact(Pattern::Standard) => format!("select longshore_change from {work}"),
        _ => format!("select min(longshore_change::text) from {work} group by {}", sql::list(&model.key)),
    };
    let sql = formatdoc! {"
        {analyze};
        select *
        from (select count(*) filter (where label = 'i'), count(*) filter (where label = 'u'), count(*) filter (where label = 'd')
              from ({labels}) keys (label)) keys,
             (select count(*) filter (where longshore_target is null),
                     count(*) filter (where longshore_target is not null and not longshore_remove),
                     count(*) filter (where longshore_remove), bool_or({lacks_member}), greatest({next_key}, {highest_key} + 1)
              from {work} c) rows",
        analyze = sql::quick_analyze(&work),
        lacks_member = sql::any_null("c", model.lookups.iter().map(|lookup| &lookup.column.name)),
        next_key = prepared.next_key,
        highest_key = model.surrogate_key().map_or("0".to_owned(), |name| format!("max({name})")),
    };
    let reply = transaction.commit_with(&sql).await?;
    prepared.counts = Counts { inserted: reply.value(0)?, updated: reply.value(1)?, deleted: reply.value(2)? };
    prepared.outcome = match (reply.value(3)?, reply.value(4)?, reply.value(5)?) {
        (0, 0, 0) => Outcome::Unchanged,
        (inserts, updates, removals) => Outcome::Changes { inserts, updates, removals },
    };
    (prepared.lacks_members, prepared.next_key) = (reply.is_true(6), reply.value(7)?);
    Ok(())
}
