//! Waits for other sessions' transactions, without taking any lock that would hold them up.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use indoc::formatdoc;
use longshore_common::{Literal, Result, TableName};

use crate::{Warehouse, sql};

/// For a step that has another way if readers stay.
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(20);

/// The process of a transaction that outlasted the wait.
pub(super) type Straggler = Option<String>;

/// Whether all snapshots older than this call have ended, after a short wait.
pub(crate) async fn have_new_snapshots(warehouse: &Warehouse) -> Result<bool> {
    Ok(outwait_snapshots(warehouse, Instant::now() + PATIENCE).await?.is_none())
}

/// Autovacuum has no user, and reads no model on a user's behalf.
pub(super) async fn outwait_snapshots(warehouse: &Warehouse, deadline: Instant) -> Result<Straggler> {
    let has_snapshot = "virtualxid = virtualtransaction and pid in (
        select pid from pg_stat_activity
        where datname = current_database() and usesysid is not null and backend_xmin is not null)";
    outwait(warehouse, has_snapshot, deadline).await
}

pub(super) async fn outwait_locks(warehouse: &Warehouse, tables: &[TableName], deadline: Instant) -> Result<Straggler> {
    let has_lock = format!(
        "database = (select oid from pg_database where datname = current_database()) and relation in ({})",
        sql::list(tables.iter().map(|table| format!("{}::regclass", Literal(&table.to_string()))))
    );
    outwait(warehouse, &has_lock, deadline).await
}

/// Waits for the transactions that hold such a lock now, and not for those that come later.
async fn outwait(warehouse: &Warehouse, condition: &str, deadline: Instant) -> Result<Straggler> {
    let sql = formatdoc! {"
        select coalesce(json_object_agg(virtualtransaction, coalesce(pid::text, 'of a prepared transaction')), '{{}}')
        from pg_locks where pid is distinct from pg_backend_pid() and {condition}"};
    let list = async || -> Result<BTreeMap<String, String>> {
        Ok(warehouse.begin().await?.commit_with(&sql).await?.json()?.pop().unwrap_or_default())
    };
    let mut awaited = list().await?;
    while !awaited.is_empty() && Instant::now() < deadline {
        tokio::time::sleep(PAUSE).await;
        let present = list().await?;
        awaited.retain(|transaction, _| present.contains_key(transaction));
    }
    Ok(awaited.into_values().next())
}
