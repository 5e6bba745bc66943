//! The record of each batch.

use indoc::formatdoc;
use jiff::{Timestamp, civil::Date};
use longshore_common::{Error, Literal, Result, Summary, project};

use crate::{
    Catalog, Transaction, Warehouse,
    session::{RUN_LOCK, is_installed, open_pool, time_zone_name},
};

#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub number: i32,
    pub time: Timestamp,
    /// The date of `time` in the project's time zone.
    pub date: Date,
    /// The last published batch, or 0.
    pub previous: i32,
    /// The last published batch has the same time, so versions that began then are amended.
    pub amends: bool,
}

impl Batch {
    /// Records a new batch as running, or the one with this `number` when it is tried again.
    pub async fn start(
        warehouse: &Warehouse,
        settings: &project::Warehouse,
        catalog: &Catalog,
        time: Timestamp,
        number: Option<i32>,
    ) -> Result<Self> {
        let previous = catalog.published;
        if let Some(last) = catalog.published_time.filter(|&last| time < last) {
            return Err(Error::project(format!("the batch time {time} is before that of batch {previous}, {last}"))
                .remedy(format!("History only moves forward. Use `--at {last}` or a later time.")));
        }
        let number = number.map_or("coalesce(max(batch), 0) + 1".to_owned(), |number| format!("max({number})"));
        let sql = formatdoc! {"
            update longshore.batches set status = 'failed', error = 'it was interrupted' where status = 'running';
            insert into longshore.batches (batch, time, time_zone, status)
            select {number}, '{time}', {time_zone}, 'running' from longshore.state left join longshore.batches on true
            on conflict (batch) do update set status = 'running', error = null
            returning batch",
            time_zone = Literal(time_zone_name(settings)),
        };
        let number = warehouse.begin().await?.commit_with(&sql).await?.value(0)?;
        let date = settings.time_zone.to_datetime(time).date();
        Ok(Self { number, time, date, previous, amends: catalog.published_time == Some(time) })
    }

    pub(crate) fn time_sql(&self) -> String {
        format!("timestamptz '{}'", self.time)
    }

    /// The receipt, which settles whether a commit whose reply was lost took place.
    pub async fn receipt(warehouse: &Warehouse, number: i32) -> Result<Option<Summary>> {
        let sql = format!("select summary from longshore.batches where batch = {number} and status = 'published'");
        Ok(warehouse.begin().await?.commit_with(&sql).await?.json()?.pop())
    }

    pub async fn record_failure(warehouse: &Warehouse, number: i32, error: &Error) -> Result<()> {
        let sql = formatdoc! {"
            update longshore.batches set status = 'failed', finished_at = now(), error = {error}
            where batch = {number} and status = 'running'",
            error = Literal(&error.message),
        };
        warehouse.begin().await?.commit_with(&sql).await.map(drop)
    }
}

/// The latest batches, newest first, or the one with this number. It takes no lock and changes nothing.
pub async fn history(settings: &project::Warehouse, number: Option<i32>, limit: u32) -> Result<Vec<Summary>> {
    let pool = open_pool(&settings.url.resolve()?, "UTC", 1);
    let mut transaction = Transaction::begin(&pool, None).await?;
    if !is_installed(transaction.client().await?).await? {
        return Ok(Vec::new());
    }
    let sql = formatdoc! {"
        select coalesce(summary, json_build_object(
          'batch', batch, 'time', time, 'tables', '[]'::json,
          'status', case when is_abandoned then 'failed' else status end,
          'error', case when is_abandoned then 'it was interrupted' else error end,
          'seconds', json_strip_nulls(json_build_object('total', round(extract(epoch from
            coalesce(finished_at, case when status = 'running' and not is_abandoned then now() end) - started_at), 3)))))
        from longshore.batches, lateral (select status = 'running' and not exists (
          select from pg_locks where locktype = 'advisory' and classid = {RUN_LOCK} and granted
            and database = (select oid from pg_database where datname = current_database()))) run (is_abandoned)
        where {filter}
        order by batch desc limit {limit}",
        filter = number.map_or("true".to_owned(), |number| format!("batch = {number}")),
    };
    transaction.commit_with(&sql).await?.json()
}
