//! Brings a new model's table into the warehouse schema.
//!
//! Its rows were committed before the publish. A REPEATABLE READ reader with an older snapshot would therefore see
//! them beside the old rows of other tables, or see one new table full and another empty. So a table is moved in only
//! where no such reader can exist, and is otherwise copied, which makes its rows part of the publishing transaction.

use std::time::{Duration, Instant};

use indoc::formatdoc;
use longshore_common::{Literal, Result};

use crate::{
    Batch, Transaction,
    model::{self, Model, indexes},
    sql,
};

/// How long to wait for older snapshots to end.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) async fn can_move_tables(transaction: &mut Transaction, batch: &Batch) -> Result<bool> {
    if batch.previous > 0 {
        return Ok(false);
    }
    let filled: u64 = transaction.run("select pg_snapshot_xmax(pg_current_snapshot())").await?.value(0)?;
    // Our own transaction has no id yet, so it holds back no later snapshot.
    let older_snapshots = formatdoc! {"
        select pg_stat_clear_snapshot();
        select from pg_stat_activity
        where datname = current_database() and pid <> pg_backend_pid() and usesysid is not null
          and age(backend_xmin) > age(xid '{xid}')",
        xid = filled as u32,
    };
    let deadline = Instant::now() + PATIENCE;
    while !transaction.run(&older_snapshots).await?.rows.is_empty() {
        if Instant::now() > deadline {
            return Ok(false);
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(true)
}

pub(super) async fn install(transaction: &mut Transaction, batch: &Batch, model: &Model, can_move: bool) -> Result<()> {
    let (table, work) = (&model.table, model.work_table());
    transaction.queue(&sql::create_schema(&table.schema));
    if !can_move {
        transaction.queue(&format!("create table {table} with ({}) as table {work}", model::STORAGE));
        transaction.queue(&indexes::of_new_table(model, batch, table).join(";\n"));
        transaction.queue(&indexes::primary_key(model, table));
        return transaction.run(&sql::analyze_for_joins(table, &model.key)).await.map(drop);
    }
    // A table that is moved in misses the schema's default privileges.
    let sql = formatdoc! {"
        alter table {work} set schema {schema};
        select format('grant %s on %s to %s %s', privilege_type, {table},
                      case grantee when 0 then 'public' else grantee::regrole::text end,
                      case when is_grantable then 'with grant option' end)
        from pg_default_acl, aclexplode(defaclacl)
        where defaclnamespace = {quoted_schema}::regnamespace and defaclobjtype = 'r' and pg_get_userbyid(defaclrole) = current_user",
        schema = table.schema,
        table = Literal(&table.to_string()),
        quoted_schema = Literal(&table.schema.to_string()),
    };
    for grant in transaction.run(&sql).await?.texts() {
        transaction.queue(grant);
    }
    Ok(())
}
