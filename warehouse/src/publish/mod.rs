//! The one transaction that makes a batch visible.

mod aggregates;
mod apply;
mod install;

use std::collections::BTreeSet;

pub use apply::keep_before_images;
use indoc::formatdoc;
use longshore_common::{Context, Literal, Result, Summary};

use crate::{
    Batch, Transaction, Warehouse, dimension,
    lookup::park,
    model::{self, Outcome, Prepared, indexes},
    sql,
    staging::Settled,
};

/// Models are applied as they become ready, while others are still being prepared.
pub struct Publication<'a> {
    transaction: Transaction,
    batch: &'a Batch,
    /// Decided when the first new table comes.
    can_move_tables: Option<bool>,
    applied: BTreeSet<i32>,
}

/// A staged table that the batch read.
pub struct Read<'a> {
    pub settled: Settled<'a>,
    pub bookmark: &'a str,
    pub is_indexed: bool,
}

impl<'a> Publication<'a> {
    pub async fn begin(warehouse: &Warehouse, batch: &'a Batch) -> Result<Self> {
        let mut transaction = warehouse.begin().await?;
        // Users may have put foreign keys on the models.
        transaction.queue("set constraints all deferred");
        Ok(Self { transaction, batch, can_move_tables: None, applied: BTreeSet::new() })
    }

    /// New tables must come last, when all of them are filled. A dimension comes a second time if it gets placeholders.
    pub async fn apply(&mut self, prepared: &Prepared<'_>) -> Result<()> {
        self.write(prepared).await.map_err(|error| prepared.model.blame(error))?;
        self.applied.insert(prepared.model.id);
        Ok(())
    }

    async fn write(&mut self, prepared: &Prepared<'_>) -> Result<()> {
        let (transaction, model) = (&mut self.transaction, prepared.model);
        if prepared.outcome == Outcome::NewTable {
            let can_move = match self.can_move_tables {
                Some(can_move) => can_move,
                None => *self.can_move_tables.insert(install::can_move_tables(transaction, self.batch).await?),
            };
            install::install(transaction, self.batch, model, can_move).await?;
        } else {
            if !model.is_up_to_date(self.batch.previous) {
                transaction.queue(&dimension::add_unknown_member(model, self.batch));
            }
            apply::apply(transaction, prepared, self.applied.contains(&model.id)).await?;
            for index in indexes::for_rekeying(model, self.batch, &model.table, |lookup| lookup.is_edited) {
                transaction.queue(&index);
            }
        }
        if prepared.has_parking {
            transaction.queue(&park::record(model, self.batch));
        }
        if !model.stored.as_ref().is_some_and(|stored| stored.has_view) {
            transaction.queue(&model::create_view(model).unwrap_or_default());
        }
        transaction.queue(&formatdoc! {"
            insert into longshore.models (id, schema, name, relation, file, view, definition, next_key, batch)
            values ({id}, {schema}, {name}, {relation}, pg_relation_filenode({relation}), {view}, {definition}, {next_key}, {batch})
            on conflict (schema, name) do update set (id, relation, file, view, definition, next_key, batch) =
              (excluded.id, excluded.relation, excluded.file, excluded.view, excluded.definition, excluded.next_key, excluded.batch)",
            id = model.id,
            schema = Literal(model.table.schema.as_str()),
            name = Literal(model.table.name.as_str()),
            relation = Literal(&model.table.to_string()),
            view = model.current_view().map_or("null".to_owned(), |view| Literal(&view.to_string()).to_string()),
            definition = sql::json(&model.definition)?,
            next_key = prepared.next_key,
            batch = self.batch.number,
        });
        Ok(())
    }

    /// Moves the staging pointer and writes the receipt. This is the only commit that waits for the disk.
    pub async fn commit(self, tables: &[Read<'_>], summary: &Summary) -> Result<()> {
        let tables: Vec<_> =
            tables.iter().map(|it| (it.settled.table.id, it.settled.rows, it.bookmark, it.is_indexed)).collect();
        let sql = formatdoc! {"
            update longshore.staged_tables
            set row_count = (read ->> 1)::bigint, bookmark = read ->> 2, is_indexed = (read ->> 3)::boolean,
                unfilled = null, has_unpublished_versions = false
            from json_array_elements({tables}) read where id = (read ->> 0)::int;
            update longshore.state set published = {batch};
            update longshore.batches set status = 'published', finished_at = clock_timestamp(), summary = {summary}
            where batch = {batch};
            set local synchronous_commit to default",
            tables = sql::json(&tables)?,
            batch = self.batch.number,
            summary = sql::json(summary)?,
        };
        self.transaction.commit_with(&sql).await.map(drop).context("publishing")
    }
}
