//! Removes what an unfinished batch left, and what a published one no longer needs.

use indoc::formatdoc;
use itertools::Itertools;
use longshore_common::Result;

use crate::{Warehouse, staging::OPEN};

/// Each table takes several entries in the server's lock table, which is small.
pub(crate) const TABLES_PER_TRANSACTION: usize = 50;

const DROP_WORK: &str = "
    select format('drop table %s', oid::regclass) from pg_class
    where relnamespace = 'longshore_work'::regnamespace and relkind = 'r'";

/// The staged tables whose unpublished work a stored plan vouches for.
const KEPT: &str = "(select unnest(tables) from longshore.plans)";

pub(crate) async fn undo_unpublished(warehouse: &Warehouse) -> Result<()> {
    let statements = formatdoc! {"
        delete from longshore.range_indexes where batch > (select published from longshore.state) and table_id not in {KEPT};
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
        select format('truncate longshore.delta_%s', id) from longshore.staged_tables
        where row_count is not null and id not in {KEPT} and pg_relation_size('longshore.delta_' || id) > 0
        union all {DROP_WORK}
        union all {drop_images}",
        drop_images = drop_before_images("status = 'published'"),
    };
    run_each(warehouse, &statements).await
}

impl Warehouse {
    /// Follows a publish. If it is cut short, the next one does its work.
    pub async fn prune(&self, keep_batches: u32) -> Result<()> {
        let statements = formatdoc! {"
            delete from longshore.plans;
            delete from longshore.range_indexes i
            using (select table_id, range, max(batch) as batch from longshore.range_indexes where not is_patch
                   group by table_id, range) base
            where (i.table_id, i.range) = (base.table_id, base.range)
              and (i.batch < base.batch or i.batch = base.batch and i.row_count = 0);
            {DROP_WORK}
            union all {drop_images}",
            drop_images = drop_before_images(&format!("status = 'published' order by batch desc limit {keep_batches}")),
        };
        run_each(self, &statements).await
    }
}

fn drop_before_images(batches_to_keep: &str) -> String {
    formatdoc! {"
        select format('drop table %s', oid::regclass) from pg_class
        where relnamespace = 'longshore_undo'::regnamespace and relkind = 'r'
          and substring(relname from '^batch_([0-9]+)_')::int not in (select batch from longshore.batches where {batches_to_keep})"}
}

/// Runs the statements that a query returns.
async fn run_each(warehouse: &Warehouse, query: &str) -> Result<()> {
    let reply = warehouse.begin().await?.commit_with(query).await?;
    for statements in reply.texts().collect_vec().chunks(TABLES_PER_TRANSACTION) {
        warehouse.begin().await?.commit_with(&statements.join(";\n")).await?;
    }
    Ok(())
}
