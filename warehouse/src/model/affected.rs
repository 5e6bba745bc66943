//! Finds the keys of a model that the batch's staged changes can have affected.

use indoc::formatdoc;
use itertools::Itertools;
use longshore_common::{Error, ErrorKind, Ident, Literal, Result};
use longshore_planner::{self as planner, Incremental, Plan};

use super::{Inputs, Model, table_name};
use crate::{
    Batch, Transaction,
    lanes::{self, Lane},
    sql,
    staging::Settled,
};

/// Past this share of a table's rows or a model's keys, one pass over everything beats a lookup for each.
const MOST_CHANGED_SHARE: f64 = 0.25;
/// Up to this many, lookups are cheap whatever the share.
const FEW_ROWS: u64 = 10_000;
/// An index on several columns is searched for every combination of their listed values.
const MOST_COMBINATIONS: u64 = 500_000;

pub(super) enum Scope {
    Nothing,
    /// The keys in the temporary table `affected`. The text follows the model's query, as `q`, and restricts it.
    Keys {
        restriction: String,
        count: u64,
    },
    Everything,
}

impl Scope {
    /// A dimension numbers its new rows, so it has one writer.
    pub async fn lanes(&self, transaction: &mut Transaction, model: &Model) -> Result<Vec<Lane>> {
        let is_flat = matches!(model.plan, Plan::Incremental(Incremental { flat: true, .. }));
        let Some(column) = model.key_columns().next().filter(|_| is_flat && !model.is_dimension()) else {
            return Ok(vec![Lane::default()]);
        };
        let Self::Keys { count, .. } = self else {
            return lanes::split(
                transaction,
                &model.table.to_string(),
                column,
                model.stored.as_ref().map_or(0, |it| it.rows),
            )
            .await;
        };
        let lanes = lanes::split(transaction, "affected", column, *count).await?;
        if lanes.len() > 1 {
            transaction.queue(&format!(
                "create unlogged table {} with (autovacuum_enabled = false) as table affected",
                shared_keys(model)
            ));
        }
        Ok(lanes)
    }

    /// Gives the transaction its lane's share of the affected keys, and returns the restriction to them.
    pub fn enter(&self, transaction: &mut Transaction, model: &Model, lane: &Lane, is_shared: bool) -> Option<&str> {
        let Self::Keys { restriction, .. } = self else { return None };
        if is_shared {
            let (keys, share) = (shared_keys(model), lane.holds("a"));
            transaction
                .queue(&format!("create temp table affected on commit drop as select * from {keys} a where {share}"));
            transaction.queue(&sql::quick_analyze(&"affected"));
        }
        Some(restriction)
    }
}

fn shared_keys(model: &Model) -> String {
    format!("longshore_work.longshore_affected_{}", model.id)
}

pub(super) enum Need<'a> {
    Nothing,
    Probing(&'a Incremental),
    Everything,
}

pub(super) fn need<'a>(model: &'a Model, batch: &Batch, inputs: &Inputs) -> Need<'a> {
    let is_up_to_date = model
        .stored
        .as_ref()
        .is_some_and(|it| it.batch == batch.previous && it.definition.query == model.definition.query);
    if !is_up_to_date || inputs.tables.iter().any(Settled::changed_throughout) {
        return Need::Everything;
    }
    match &model.plan {
        Plan::Whole { volatile: true, .. } => Need::Everything,
        _ if inputs.tables.iter().all(|table| table.counts.total() == 0) => Need::Nothing,
        Plan::Incremental(plan) if !inputs.tables.iter().any(|it| is_most(it.counts.total(), it.rows)) => {
            Need::Probing(plan)
        }
        _ => Need::Everything,
    }
}

fn is_most(part: u64, whole: u64) -> bool {
    part > FEW_ROWS && part as f64 > whole as f64 * MOST_CHANGED_SHARE
}

/// Leaves the transaction looking at the running batch.
pub(super) async fn find(
    transaction: &mut Transaction,
    batch: &Batch,
    model: &Model,
    inputs: &Inputs<'_>,
    need: Need<'_>,
) -> Result<Scope> {
    transaction.look_at(batch.number);
    let plan = match need {
        Need::Nothing => return Ok(Scope::Nothing),
        Need::Everything => return Ok(Scope::Everything),
        Need::Probing(plan) => plan,
    };
    transaction.queue("savepoint probing");
    match probe(transaction, batch, model, inputs, plan).await {
        // A probe can meet a value that the model filters out, or be more than the planner got right.
        Err(Error { kind: ErrorKind::Failed, code: Some(code), message, .. }) if !code.code().starts_with('5') => {
            tracing::warn!(
                "{} is evaluated in whole, since finding its affected keys failed: {message}",
                model.table.plain()
            );
            transaction.queue("rollback to probing");
            Ok(Scope::Everything)
        }
        scope => scope,
    }
}

async fn probe(
    transaction: &mut Transaction,
    batch: &Batch,
    model: &Model,
    inputs: &Inputs<'_>,
    plan: &Incremental,
) -> Result<Scope> {
    let key = sql::list(&model.key);
    let typed_key = sql::list(model.key_columns().map(|it| format!("{0}::{1} as {0}", it.name, sql::full_type(it))));
    let (mut on_old_state, mut on_new_state) = (Vec::new(), vec!["table probed".to_owned()]);
    for (number, settled) in inputs.tables.iter().enumerate().filter(|(_, settled)| settled.counts.total() > 0) {
        let probes = plan.probes.iter().filter(|probe| table_name(&probe.table) == settled.table.name).collect_vec();
        let joins = probes.iter().any(|probe| !planner::mentions(&probe.sql("(select)")).is_empty());
        let [old_images, new_images] = if joins {
            gather_images(transaction, batch, settled, number, &model.reads[&settled.table.name])
        } else {
            images(batch, settled)
        };
        for probe in probes {
            let keys = |images| format!("select {typed_key} from (\n{}\n) probe ({key})", probe.sql(images));
            on_old_state.push(keys(&old_images));
            on_new_state.push(keys(&new_images));
        }
    }
    if on_old_state.is_empty() {
        return Ok(Scope::Nothing);
    }
    transaction.look_at(batch.previous);
    transaction.queue(&format!("create temp table probed on commit drop as\n{}", on_old_state.join("\nunion all\n")));
    transaction.look_at(batch.number);
    let distinct = model.key.iter().filter(|_| !plan.flat).map(|name| format!(", count(distinct {name})")).join("");
    let null_key = sql::any_null("a", &model.key);
    let sql = formatdoc! {"
        create temp table affected on commit drop as
        select distinct * from (
        {keys}
        ) keys order by {key};
        {analyze};
        select count(*), bool_or({null_key}){distinct} from affected a",
        keys = on_new_state.join("\nunion all\n"),
        analyze = sql::quick_analyze(&"affected"),
    };
    let reply = transaction.run(&sql).await?;
    let keys: u64 = reply.value(0)?;
    if keys == 0 {
        return Ok(Scope::Nothing);
    }
    if is_most(keys, model.stored.as_ref().map_or(0, |stored| stored.rows)) {
        return Ok(Scope::Everything);
    }
    if reply.is_true(1) {
        // No join on the key would find such a row. If there is one, the whole evaluation will refuse it.
        let search = model.query(&format!("where {} limit 1", sql::any_null("q", &model.key)));
        if !transaction.run(&search).await?.rows.is_empty() {
            return Ok(Scope::Everything);
        }
    }
    let mut restriction = format!("join affected a on {}", sql::equal("q", "a", &model.key));
    if !plan.flat {
        let counts: Vec<u64> = (0..model.key.len()).map(|column| reply.value(2 + column)).try_collect()?;
        restriction += &format!("\nwhere {}", list_values(transaction, model, &counts).await?);
    }
    Ok(Scope::Keys { restriction, count: keys })
}

/// The versions that the batch closed, and those that it opened.
fn images(batch: &Batch, settled: &Settled) -> [String; 2] {
    let (columns, versions) = (sql::list(settled.table.layout.names()), settled.table.versions());
    ["longshore_to", "longshore_from"]
        .map(|edge| format!("(select {columns} from {versions} where {edge} = {})", batch.number))
}

/// Copies the images that are to be joined, so that PostgreSQL knows how many they are. An update that leaves the
/// columns that the model reads as they were is left out.
fn gather_images(
    transaction: &mut Transaction,
    batch: &Batch,
    settled: &Settled,
    number: usize,
    read: &[Ident],
) -> [String; 2] {
    let (layout, name) = (&settled.table.layout, format!("changed_{number}"));
    let read_columns = read.iter().map(|name| format!(", {name}")).join("");
    transaction.queue(&formatdoc! {"
        create temp table {name} on commit drop as
        select longshore_is_new{read_columns}
        from (select longshore_from = {batch} as longshore_is_new{read_columns},
                     min(longshore_from) over same_row < {batch} and max(longshore_from) over same_row = {batch} as longshore_stays
              from {versions} where longshore_from = {batch} or longshore_to = {batch}
              window same_row as (partition by {locator}, record_send(row({read})))) images
        where not longshore_stays;
        {analyze}",
        batch = batch.number,
        versions = settled.table.versions(),
        locator = sql::list(layout.locator()),
        read = sql::list(read),
        analyze = sql::quick_analyze(&name),
    });
    let columns = sql::list(layout.columns.iter().map(|column| match &column.name {
        name if read.contains(name) => name.to_string(),
        name => format!("null::{} as {name}", column.sql_type),
    }));
    ["not ", ""].map(|not| format!("(select {columns} from {name} where {not}longshore_is_new)"))
}

/// PostgreSQL pushes `= any (array)` through GROUP BY and UNION, where it would not push a join.
async fn list_values(transaction: &mut Transaction, model: &Model, distinct: &[u64]) -> Result<String> {
    let scalars = model.key_columns().zip(distinct).filter(|(column, _)| !column.sql_type.ends_with(']'));
    let mut combinations = 1u64;
    let chosen = scalars.sorted_by_key(|(_, count)| std::cmp::Reverse(**count)).take_while(|(_, count)| {
        let is_first = combinations == 1;
        combinations = combinations.saturating_mul(**count);
        is_first || combinations <= MOST_COMBINATIONS
    });
    let chosen = chosen.map(|(column, _)| column).collect_vec();
    let arrays = sql::list(chosen.iter().map(|column| format!("array_agg(distinct {})", column.name)));
    let reply = transaction.run(&format!("select {arrays} from affected having true")).await?;
    Ok(sql::all(chosen.iter().enumerate().map(|(place, column)| {
        format!("q.{} = any ({}::{}[])", column.name, Literal(reply.text(place).unwrap_or("{}")), column.sql_type)
    })))
}
