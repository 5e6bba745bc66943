//! Removes what an unfinished or undone batch left, and what a published one no longer needs.

use indoc::formatdoc;
use itertools::Itertools;
use longshore_common::{Result, project};

use crate::{Warehouse, publish::readers, staging::OPEN, trial::SCHEMA_PREFIX};

/// Each table takes several entries in the server's lock table, which is small.
pub(crate) const TABLES_PER_TRANSACTION: usize = 50;

/// A query for statements that drop every table of ours that no batch and no rollback can use.
const DROP_UNUSED: &str = "
    select format('drop %s if exists %s cascade', case relkind when 'v' then 'view' else 'table' end, oid::regclass)
    from pg_class c
    where relkind in ('r', 'v') and case relnamespace
        when 'longshore_work'::regnamespace then true
        when 'longshore_next'::regnamespace then true
        when 'longshore_undo'::regnamespace then substring(relname from '^batch_([0-9]+)_')::int not in
            (select batch from longshore.batches, longshore.state where status = 'published' and batch > rollback_from)
        when 'longshore_partitions'::regnamespace then relname not in (select name from longshore.partitions)
            and not exists (select from pg_inherits where inhrelid = c.oid)
    end";

/// The staged tables whose unpublished work a stored plan vouches for.
const KEPT: &str = "(select unnest(tables) from longshore.plans)";

pub(crate) async fn undo_unpublished(warehouse: &Warehouse) -> Result<()> {
    let statements = formatdoc! {"
        delete from longshore.range_indexes
        where batch > (select published from longshore.state) and table_id not in {KEPT};
        delete from longshore.held_rows using longshore.state where from_batch > published;
        update longshore.held_rows set to_batch = null from longshore.state where to_batch > published;

        select format('drop view if exists %I.%I; drop table longshore.staged_%3$s, longshore.delta_%3$s;
                       delete from longshore.staged_tables where id = %3$s', source, name, id)
        from longshore.staged_tables where row_count is null and id not in {KEPT}
        union all
        select format('delete from longshore.staged_%1$s where longshore_from > %2$s;
                       update longshore.staged_%1$s set longshore_to = {OPEN} where longshore_to > %2$s and longshore_to < {OPEN};
                       update longshore.staged_tables set has_unpublished_versions = false where id = %1$s', id, published)
        from longshore.staged_tables, longshore.state
        where has_unpublished_versions and row_count is not null and id not in {KEPT}
        union all
        select format('truncate longshore.delta_%s', id)
        from longshore.staged_tables
        where row_count is not null and id not in {KEPT} and pg_relation_size('longshore.delta_' || id) > 0
        union all {DROP_UNUSED}
        union all
        select format('drop schema %I cascade', nspname) from pg_namespace where starts_with(nspname, '{SCHEMA_PREFIX}')"};
    run_each(warehouse, &statements).await
}

impl Warehouse {
    /// Follows a publish. If it is cut short, the next one does its work.
    pub async fn prune(&self, settings: &project::Warehouse) -> Result<()> {
        let statements = formatdoc! {"
            delete from longshore.plans;
            update longshore.state set rollback_from = greatest(rollback_from, (
                select batch from longshore.batches where status = 'published' order by batch desc offset {keep} limit 1));
            delete from longshore.past_tables using longshore.state where undone_batch <= rollback_from;
            delete from longshore.past_models using longshore.state where undone_batch <= rollback_from;
            delete from longshore.held_rows using longshore.state
            where to_batch <= rollback_from or model not in (select id from longshore.models);
            delete from longshore.partitions using longshore.state
            where to_batch <= rollback_from or model not in (select id from longshore.models);
            delete from longshore.range_indexes i
            using (select table_id, range, max(batch) as batch from longshore.range_indexes, longshore.state
                   where not is_patch and batch <= rollback_from group by table_id, range) base
            where (i.table_id, i.range) = (base.table_id, base.range)
              and (i.batch < base.batch or i.batch = base.batch and i.row_count = 0);
            {DROP_UNUSED}",
            keep = settings.keep_batches,
        };
        run_each(self, &statements).await?;
        if let Some(days) = settings.keep_history_days {
            run_each(self, &shorten_history(days)).await?;
        }
        if settings.exchange_wait.is_none() { self.drop_emptied_partitions().await } else { Ok(()) }
    }

    async fn drop_emptied_partitions(&self) -> Result<()> {
        let drops = "
            select format('set local lock_timeout = 200; drop table if exists longshore_partitions.%I;
                           delete from longshore.partitions where name = %1$L', name)
            from longshore.partitions where is_emptied";
        let has_any = !self.begin().await?.commit_with(drops).await?.rows.is_empty();
        if has_any && readers::have_new_snapshots(self).await? { run_each(self, drops).await } else { Ok(()) }
    }
}

/// Keeps the state of that many days before the last batch, and any that a rollback can reach.
fn shorten_history(days: u32) -> String {
    formatdoc! {"
        update longshore.state s set history_from = greatest(history_from, (
            select max(old.batch) from longshore.batches old join longshore.batches last on last.batch = s.published
            where old.status = 'published' and old.options ->> 'rebuild' is null and old.batch <= s.rollback_from
              and extract(day from last.time - old.time) >= {days}));
        select format('delete from longshore.staged_%s where longshore_to <= %s', id, history_from)
        from longshore.staged_tables, longshore.state where since_batch < history_from"}
}

/// Runs the statements that a query returns.
async fn run_each(warehouse: &Warehouse, query: &str) -> Result<()> {
    let reply = warehouse.begin().await?.commit_with(query).await?;
    for statements in reply.texts().collect_vec().chunks(TABLES_PER_TRANSACTION) {
        warehouse.begin().await?.commit_with(&statements.join(";\n")).await?;
    }
    Ok(())
}
