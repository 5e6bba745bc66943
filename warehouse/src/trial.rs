//! A dry run takes the path of any batch, and rolls the publishing transaction back.
//!
//! The one step that a batch commits in readers' sight is a change of a table's shape. A dry run makes that change to
//! a private copy, and has the models' SQL read the copy.

use std::collections::BTreeSet;

use itertools::Itertools;
use longshore_common::{Result, TableName};
use longshore_planner::{self as planner, Plan};

use crate::{
    Warehouse,
    model::{self, Model},
    session::OWN_SCHEMAS,
    sql,
    staging::StagedTable,
};

/// Schemas that start with this are dropped along with any other unpublished work.
pub(crate) const SCHEMA_PREFIX: &str = "longshore_trial_";

/// Leaves the number of each dry run free for the next batch. More conditions may follow.
pub(crate) const DELETE_RECORDS: &str = "delete from longshore.batches where options ->> 'dry_run' = 'true'";

/// The name under which a dry run has its own table or view.
pub(crate) fn aside(table: &TableName) -> TableName {
    TableName::new(format!("{SCHEMA_PREFIX}{:x}", sql::fingerprint(&table.schema)), table.name.as_str())
}

/// In the place of [`model::reshape`]. The staged tables have been through [`crate::staging::provide_aside`].
pub async fn reshape_aside(warehouse: &Warehouse, tables: &[StagedTable], models: &mut [Model]) -> Result<()> {
    let mut moved: BTreeSet<_> = tables.iter().filter(|it| it.is_tried_aside()).map(|it| it.name.clone()).collect();
    let mut has_copies = tables.iter().any(|table| table.unfilled.is_some());
    for model in &mut *models {
        // Only a merge can be rolled back.
        model.is_exchanged = false;
        redirect(model, &moved);
        if model.reads_unseen && has_copies {
            tracing::warn!(
                "the counts of {} may be off, since your own view or function cannot read a dry run's copies",
                model.name()
            );
        }
        if model.needs_reshaping() {
            has_copies = true;
            moved.extend([model.table.clone()].into_iter().chain(model.current_view()));
            copy(warehouse, model).await.map_err(|error| model.blame(error))?;
        }
    }
    model::reshape(warehouse, models).await
}

/// Probes would still read the real tables. A whole evaluation gives the same changes.
fn redirect(model: &mut Model, moved: &BTreeSet<TableName>) {
    if !model.reads.iter().any(|read| moved.contains(&read.table)) {
        return;
    }
    model.sql = planner::requalify(&model.sql, |table| {
        moved.get(&TableName::new(&table.schema, &table.name)).map(|table| format!("{}.", aside(table).schema))
    });
    model.plan = Plan::Whole { obstacle: "a dry run's copy".to_owned(), volatile: true };
    model.additive = None;
    for read in model.reads.iter_mut().filter(|read| read.model.is_some() && moved.contains(&read.table)) {
        read.table = aside(&read.table);
    }
}

async fn copy(warehouse: &Warehouse, model: &mut Model) -> Result<()> {
    let Some(stored) = model.stored.as_mut().or(model.replaced.as_mut()) else { return Ok(()) };
    let copy = aside(&model.table);
    let statements = [
        sql::create_schema(&copy.schema),
        sql::create_scratch(&copy, &format!("table {}", model.table)),
        stored.definition.create_indexes(stored.id, &copy).join(";\n"),
        stored.definition.add_primary_key(stored.id, &copy),
        sql::analyze_for_joins(&copy, &stored.definition.key),
    ];
    warehouse.begin().await?.commit_with(&statements.join(";\n")).await?;
    (stored.name, stored.has_view, stored.partitions) = (copy.clone(), false, Vec::new());
    model.table = copy;
    Ok(())
}

/// The ids of the models whose changes must be written: those that an aggregate reads, and their dimensions, to which
/// a user's foreign key may point.
pub(crate) fn models_to_write(models: &[Model]) -> BTreeSet<i32> {
    if models.iter().any(|model| model.is_aggregate() && model.reads_unseen) {
        return models.iter().map(|model| model.id).collect();
    }
    let mut needed = BTreeSet::new();
    for model in models.iter().rev() {
        if model.is_aggregate() || needed.contains(&model.id) {
            needed.extend(model.models_needed().map(|number| models[number].id));
        }
    }
    needed
}

impl Warehouse {
    /// Removes all trace of a dry run, however it ended.
    pub async fn end_trial(&mut self) -> Result<()> {
        self.start_again(None).await?;
        let schemas = format!("select format('drop schema %I cascade', nspname) {OWN_SCHEMAS}");
        let mut transaction = self.begin().await?;
        let sql = match self.was_untouched {
            true => transaction.run(&schemas).await?.texts().join(";\n"),
            false => DELETE_RECORDS.to_owned(),
        };
        self.while_held(transaction.commit_with(&sql)).await.map(drop)
    }
}
