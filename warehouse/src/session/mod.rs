//! The right to write the warehouse, which one run holds at a time.

mod transaction;

use std::time::Duration;

use indoc::formatdoc;
use longshore_common::{
    Context, Error, Literal, Result,
    postgres::{Client, Endpoint, Pool},
    project,
};
use tokio_postgres::error::SqlState;
pub(crate) use transaction::Reply;
pub use transaction::{Fence, Transaction};

use crate::tidy;

const FORMAT: i32 = 1;
const OLDEST_VERSION: i32 = 15;

/// The advisory lock that the running batch holds. `schema.sql` has the number after it.
pub(crate) const RUN_LOCK: i32 = 1_280_527_682;

/// Long enough for the server to notice that a killed run's connection is gone.
const LOCK_PATIENCE: Duration = Duration::from_millis(200);

pub struct Warehouse {
    /// Stays idle, so that the server frees the run lock the moment this process dies.
    holder: Client,
    pool: Pool,
    endpoint: Endpoint,
    generation: i32,
}

impl Warehouse {
    /// Takes the run lock, fences out every earlier run and its workers, and undoes what they left.
    pub async fn take(settings: &project::Warehouse, connections: usize) -> Result<Self> {
        let endpoint = settings.url.resolve()?;
        let holder = endpoint.connect(KEEP_ALIVE).await.context("the warehouse")?;
        lock(&holder).await?;
        if !is_installed(&holder).await? {
            holder.batch_execute(SCHEMA).await.context("creating the schema `longshore` in the warehouse")?;
        }
        let pool = open_pool(&endpoint, time_zone_name(settings), connections);
        let mut warehouse = Self { holder, pool, endpoint, generation: 0 };
        warehouse.start_afresh().await?;
        Ok(warehouse)
    }

    /// After the connection that held the run lock has failed.
    pub async fn take_again(&mut self, settings: &project::Warehouse, connections: usize) -> Result<()> {
        self.release().await;
        *self = Self::take(settings, connections).await?;
        Ok(())
    }

    /// Ends all work in progress, this run's own included, and undoes whatever is not published.
    pub async fn start_afresh(&mut self) -> Result<()> {
        // The old turn ends first, so that nothing new can enter while the stragglers are evicted.
        let sql = "
            begin; delete from longshore.turn; commit;
            begin; select longshore.evict(0); delete from longshore.tasks;
            with next as (update longshore.state set generation = generation + 1 returning generation)
            insert into longshore.turn table next returning generation;
            commit";
        self.generation = Reply::of(&self.holder, sql).await?.value(0)?;
        tidy::undo_unpublished(self).await.context("undoing an unfinished batch")
    }

    pub async fn begin(&self) -> Result<Transaction> {
        Transaction::begin(&self.pool, Some(Fence { generation: self.generation, task: 0, attempt: 1 })).await
    }

    pub fn generation(&self) -> i32 {
        self.generation
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Frees the run lock now, rather than whenever the server notices the closed connection.
    pub async fn release(&self) {
        let _ = self.holder.batch_execute("rollback; select pg_advisory_unlock_all()").await;
    }
}

pub(crate) const SCHEMA: &str = include_str!("schema.sql");

/// A run whose machine dies must not hold its locks for hours.
const KEEP_ALIVE: &str = "
    set statement_timeout = 0; set idle_in_transaction_session_timeout = 0; set idle_session_timeout = 0;
    set tcp_keepalives_idle = 30; set tcp_keepalives_interval = 10; set tcp_keepalives_count = 3;
    set client_min_messages = warning; set default_transaction_isolation = 'read committed'";

/// Only the publishing commit waits for the disk. It follows all the others in the log, so it saves them too.
/// Changes are found by key, which the planner avoids if it takes random reads to be as slow as on a spinning disk.
pub fn open_pool(endpoint: &Endpoint, time_zone: &str, connections: usize) -> Pool {
    let setup = formatdoc! {"
        {KEEP_ALIVE};
        set timezone = {time_zone}; set datestyle = 'ISO, MDY'; set intervalstyle = 'postgres';
        set extra_float_digits = 1; set row_security = off; set synchronous_commit = off; set lock_timeout = '60s';
        set jit = off; set random_page_cost = 1.1; set temp_buffers = '128MB';
        select set_config(name, least_wanted, false)
        from (values ('work_mem', '64MB'), ('maintenance_work_mem', '256MB')) wanted (name, least_wanted)
        where pg_size_bytes(current_setting(name)) < pg_size_bytes(least_wanted)",
        time_zone = Literal(time_zone),
    };
    endpoint.pool(connections, &setup)
}

pub(crate) fn time_zone_name(settings: &project::Warehouse) -> &str {
    settings.time_zone.iana_name().unwrap_or("UTC")
}

async fn lock(holder: &Client) -> Result<()> {
    let wait = LOCK_PATIENCE.as_millis();
    let sql = format!("set local lock_timeout = {wait}; select pg_advisory_lock({RUN_LOCK}, 0)");
    match holder.batch_execute(&sql).await {
        Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {}
        locked => return Ok(locked?),
    }
    let running = "select format('batch %s is running, since %s', batch, date_trunc('second', started_at))
                   from longshore.batches where status = 'running' order by batch desc limit 1";
    let running = holder.query_typed_one(running, &[]).await.and_then(|row| row.try_get(0));
    Err(Error::failed(running.unwrap_or_else(|_| "another run is starting a batch".to_owned()))
        .remedy("A warehouse takes one batch at a time. Run again when `longshore status` shows that it has ended."))
}

/// Whether Longshore's schema is there. A server or a schema that this release cannot work with is refused.
pub(crate) async fn is_installed(client: &Client) -> Result<bool> {
    let sql = "select current_setting('server_version_num')::int / 10000, to_regclass('longshore.state') is not null";
    let row = client.query_typed_one(sql, &[]).await.context("the warehouse")?;
    let version: i32 = row.try_get(0)?;
    if version < OLDEST_VERSION {
        return Err(Error::failed(format!("the warehouse runs PostgreSQL {version}"))
            .remedy(format!("Longshore needs PostgreSQL {OLDEST_VERSION} or later there.")));
    }
    if !row.try_get::<_, bool>(1)? {
        return Ok(false);
    }
    let format: i32 = client.query_typed_one("select format from longshore.state", &[]).await?.try_get(0)?;
    if format > FORMAT {
        return Err(Error::failed(format!(
            "the warehouse's `longshore` schema is in format {format}, and this release knows only format {FORMAT}"
        ))
        .remedy("Upgrade Longshore."));
    }
    Ok(true)
}
