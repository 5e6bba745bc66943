//! Takes a private copy of a model through the staged history, batch by batch, by the path that any night takes.

use std::collections::BTreeMap;

use futures::future::BoxFuture;
use indoc::formatdoc;
use itertools::Itertools;
use jiff::{Timestamp, civil::Date};
use longshore_common::{Counts, Error, Literal, Result, project::Missing};
use serde::Deserialize;

use crate::{
    Batch, Warehouse,
    catalog::StoredModel,
    lookup::Lookup,
    model::{self, Inputs, Model, Prepared, pattern::Role},
    publish::changes::Changes,
    sql,
    staging::Settled,
};

/// A published batch that read sources.
#[derive(Deserialize)]
struct Past {
    number: i32,
    time: Timestamp,
    date: Date,
    /// How many rows it changed, by table.
    changed: Option<BTreeMap<String, u64>>,
}

pub(crate) struct Replayed {
    /// Its table holds the rows that the model would have.
    pub copy: Model,
    /// The first batch replayed, if the model's tables were staged before it and that history is gone.
    pub cut_at: Option<Batch>,
}

/// `is_chosen` is a condition on the model's columns.
pub(super) async fn replay(
    warehouse: &Warehouse,
    model: &Model,
    skipped: &[i32],
    is_chosen: &str,
    inputs: &Inputs<'_>,
) -> Result<Replayed> {
    if let Some(Settled { table, .. }) = inputs.tables.iter().find(|settled| settled.changed_throughout()) {
        return Err(Error::failed(format!(
            "the columns of {} have changed, and no batch has read it since",
            table.name.plain()
        ))
        .remedy("Run `longshore run` first."));
    }
    let (history, history_from) = history(warehouse, inputs).await?;
    refuse_bad_skips(&history, skipped, model)?;
    let staged_from = inputs.tables.iter().filter_map(|settled| settled.table.since_batch).min();
    let last = history.last().map_or(0, |past| past.number);
    let from = staged_from.unwrap_or(last).max(history_from);

    let (mut copy, mut first, mut previous) = (copy_of(model, is_chosen), None, None::<Batch>);
    for &Past { number, time, date, .. } in
        history.iter().filter(|past| past.number >= from && !skipped.contains(&past.number))
    {
        let batch = Batch {
            number,
            time,
            date,
            previous: previous.map_or(0, |previous| previous.number),
            amends: previous.is_some_and(|previous| previous.time == time),
            previous_date: previous.map(|previous| previous.date),
            is_replay: true,
            is_trial: false,
        };
        let tables = inputs.tables.iter().map(|&settled| as_of(settled, &batch, &history)).collect();
        step(warehouse, &batch, &mut copy, &Inputs { tables, models: inputs.models.clone() }).await.map_err(
            |error| {
                let remedy = format!(
                    "If that batch had bad data, add `--skip {number}`. {}",
                    error.remedy.as_deref().unwrap_or_default()
                );
                error.context(format!("replaying batch {number}")).remedy(remedy.trim_end())
            },
        )?;
        (first, previous) = (first.or(Some(batch)), Some(batch));
    }
    Ok(Replayed { copy, cut_at: first.filter(|_| staged_from.is_some_and(|since| since < history_from)) })
}

async fn history(warehouse: &Warehouse, inputs: &Inputs<'_>) -> Result<(Vec<Past>, i32)> {
    let names = inputs.tables.iter().map(|settled| Literal(&settled.table.name.plain()).to_string());
    let sql = formatdoc! {"
        select json_build_object(
            'number', batch, 'time', longshore.rfc_3339(time), 'date', (time at time zone time_zone)::date,
            'changed', (select json_object_agg(name, inserted + updated + deleted)
                        from json_to_recordset(summary -> 'tables') t (name text, inserted int8, updated int8, deleted int8)
                        where name = any (array[{names}]::text[]))),
            history_from
        from longshore.batches, longshore.state
        where status = 'published' and options ->> 'rebuild' is null order by batch",
        names = sql::list(names),
    };
    let reply = warehouse.begin().await?.commit_with(&sql).await?;
    Ok((reply.json()?, reply.value(1)?))
}

/// Those that an earlier rebuild skipped were checked then.
fn refuse_bad_skips(history: &[Past], skipped: &[i32], model: &Model) -> Result<()> {
    let asked = model.rebuild.iter().flat_map(|rebuild| &rebuild.skip);
    if let Some(number) = asked.clone().find(|&&number| !history.iter().any(|past| past.number == number)) {
        return Err(Error::project(format!("`--skip {number}` names no published batch that read the sources"))
            .remedy("`longshore status` lists the batches."));
    }
    match history.last().filter(|last| skipped.contains(&last.number)) {
        Some(Past { number, .. }) => {
            Err(Error::project(format!("batch {number} is the last load, so staging still holds its rows"))
                .remedy("Undo it with `longshore rollback`, or mend the source and run before you skip it."))
        }
        None => Ok(()),
    }
}

/// Only the lookups whose keys depend on when a row came are replayed. Missing members are left to the real batch.
fn copy_of(model: &Model, is_chosen: &str) -> Model {
    let needed = model.lookups.iter().filter(|lookup| lookup.can_keep || model.pattern.role() == Role::Bridge);
    let lookups = needed.map(|lookup| Lookup {
        missing: Missing::Unknown,
        keeps_stored_keys: false,
        missed_batches: false,
        is_repointed: false,
        is_edited: false,
        ..lookup.clone()
    });
    Model {
        table: model.scratch("replay"),
        id: -model.id,
        sql: format!("select * from (\n{}\n) q where {is_chosen}", model.sql),
        lookups: lookups.collect(),
        stored: None,
        replaced: None,
        rebuild: None,
        ..model.clone()
    }
}

fn as_of<'a>(settled: Settled<'a>, batch: &Batch, history: &[Past]) -> Settled<'a> {
    let (name, after) = (settled.table.name.plain(), batch.previous.max(settled.table.since_batch.unwrap_or(0)));
    let since = history.iter().filter(|past| past.number > after && past.number <= batch.number);
    let updated = since.filter_map(|past| past.changed.as_ref()?.get(&name)).sum();
    Settled { counts: Counts { updated, ..Counts::default() }, ..settled }
}

/// Boxed, since the path that it takes is the one that called for the replay.
fn step<'a>(
    warehouse: &'a Warehouse,
    batch: &'a Batch,
    copy: &'a mut Model,
    inputs: &'a Inputs<'a>,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let mut prepared = Prepared::skipped(copy);
        if copy.is_new() {
            model::work_out(warehouse, batch, &mut prepared, inputs).await?;
        } else if model::has_work(batch, copy, inputs) {
            let mut transaction =
                model::gather_changes(warehouse, warehouse.begin().await?, batch, &mut prepared, inputs).await?;
            if let Some(changes) = Changes::of(&prepared) {
                changes.apply(&mut transaction).await?;
            }
            let scratch = [copy.work_table(), copy.scratch("affected")];
            transaction.commit_with(&format!("drop table if exists {}", scratch.iter().format(", "))).await?;
        }
        let rows = copy.stored.as_ref().map_or(0, |stored| stored.rows) + prepared.counts.inserted;
        copy.next_key = prepared.next_key;
        copy.stored = Some(StoredModel::of_copy(copy, batch.number, rows));
        copy.lookups.iter_mut().for_each(|lookup| lookup.keeps_stored_keys = lookup.can_keep);
        Ok(())
    })
}

impl StoredModel {
    fn of_copy(copy: &Model, batch: i32, rows: u64) -> Self {
        Self {
            id: copy.id,
            name: copy.table.clone(),
            definition: copy.definition.clone(),
            next_key: copy.next_key,
            batch,
            written_batch: batch,
            merged_batch: batch,
            exists: true,
            rows,
            has_view: false,
            holds: Vec::new(),
            types: BTreeMap::new(),
            writable: Vec::new(),
            partitions: Vec::new(),
            is_referenced: false,
        }
    }
}
