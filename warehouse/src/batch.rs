//! The record of each batch.

use std::{collections::HashMap, time::Duration};

use indoc::formatdoc;
use jiff::{Timestamp, civil::Date};
use longshore_common::{Error, Literal, Result, Status, Summary, project};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Catalog, Rebuild, Transaction, Warehouse,
    session::{in_time, is_installed, open_pool, time_zone_name},
    sql,
    trial::DELETE_RECORDS,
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
    pub previous_date: Option<Date>,
    /// It was published earlier, and a rebuild is going through it again. `previous` is then the last one replayed.
    pub is_replay: bool,
    /// It is a dry run.
    pub is_trial: bool,
}

/// What a `run` asked for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub id: String,
    pub full: bool,
    pub only: Vec<String>,
    pub allow_deletes: Vec<String>,
    pub dry_run: bool,
    /// Present when the batch reads no source.
    pub rebuild: Option<Rebuild>,
}

/// The batch that an order started.
#[derive(Deserialize)]
pub struct Record {
    pub batch: i32,
    pub time: Timestamp,
    pub order: Order,
    status: Status,
    /// The receipt, which settles whether a commit whose reply was lost took place.
    summary: Option<Summary>,
    error: Option<String>,
}

/// How many seconds the reading of each table took in the last published batch, by its plain name.
pub type Durations = HashMap<String, f64>;

impl Batch {
    /// Records the order's batch as running. It keeps its number when it is tried again.
    pub async fn start(
        warehouse: &Warehouse,
        settings: &project::Warehouse,
        catalog: &Catalog,
        time: Timestamp,
        order: &Order,
        cluster: Option<&str>,
    ) -> Result<(Self, Durations)> {
        let previous = catalog.published;
        if let Some(last) = catalog.published_time.filter(|&last| time < last) {
            return Err(Error::project(format!("the batch time {time} is before that of batch {previous}, {last}"))
                .remedy(format!("History only moves forward. Use `--at {last}` or a later time.")));
        }
        let sql = formatdoc! {"
            {DELETE_RECORDS} and request <> {id};
            update longshore.batches set status = 'failed', error = 'it was interrupted'
            where status = 'running' and request <> {id};
            insert into longshore.batches (batch, time, time_zone, status, request, options, cluster)
            select coalesce(max(batch), 0) + 1, '{time}', {time_zone}, 'running', {id}, {options}, nullif({cluster}, '')
            from longshore.batches
            on conflict (request) do update set status = 'running'
            returning batch, (select json_object_agg(line ->> 'name', line #> '{{seconds,read}}')
                              from longshore.batches last, json_array_elements(last.summary -> 'tables') line
                              where last.batch = {previous} and line #> '{{seconds,read}}' is not null)",
            id = Literal(&order.id),
            time_zone = Literal(time_zone_name(settings)),
            options = sql::json(order)?,
            cluster = Literal(cluster.unwrap_or_default()),
        };
        let reply = warehouse.begin().await?.commit_with(&sql).await?;
        let date_of = |time| settings.time_zone.to_datetime(time).date();
        let batch = Self {
            number: reply.value(0)?,
            time,
            date: date_of(time),
            previous,
            amends: catalog.published_time == Some(time),
            previous_date: catalog.published_time.map(date_of),
            is_replay: false,
            is_trial: order.dry_run,
        };
        Ok((batch, serde_json::from_str(reply.text(1).unwrap_or("{}"))?))
    }

    /// The last published batch, as if it were run again at the same time.
    pub(crate) fn last(settings: &project::Warehouse, catalog: &Catalog) -> Result<Self> {
        let (number, time) = (catalog.published, catalog.time_of_last_batch()?);
        let date = settings.time_zone.to_datetime(time).date();
        let (previous, previous_date) = (number, Some(date));
        Ok(Self { number, time, date, previous, amends: true, previous_date, is_replay: false, is_trial: false })
    }

    /// Nothing that it writes will be published, so its tables need neither outlive a crash nor serve a later batch.
    pub(crate) fn is_throwaway(&self) -> bool {
        self.is_replay || self.is_trial
    }

    /// What follows CREATE for a table that it fills.
    pub(crate) fn kind_of_table(&self) -> &'static str {
        if self.is_throwaway() { "unlogged table" } else { "table" }
    }

    pub(crate) fn time_sql(&self) -> String {
        format!("timestamptz '{}'", self.time)
    }

    pub async fn recall(warehouse: &Warehouse, order: &Order) -> Result<Option<Record>> {
        Ok(warehouse.begin().await?.commit_with(&records(&order.id, None)).await?.json()?.pop())
    }

    /// Returns the record, which says published if the batch was so after all. The commit waits for the disk, since a
    /// batch that was reported as failed must never be continued.
    pub async fn record_failure(warehouse: &Warehouse, order: &Order, error: &Error) -> Result<Option<Record>> {
        let sql = formatdoc! {"
            update longshore.batches set status = 'failed', finished_at = now(), error = {error}
            where request = {id} and status = 'running';
            set local synchronous_commit to default;
            {record}",
            error = Literal(&error.message),
            id = Literal(&order.id),
            record = records(&order.id, None),
        };
        Ok(warehouse.begin().await?.commit_with(&sql).await?.json()?.pop())
    }
}

impl Record {
    /// Absent while the batch has not ended.
    pub fn outcome(&self) -> Option<Result<Summary>> {
        let failure = || {
            Error::failed(format!("batch {} failed: {}", self.batch, self.error.as_deref().unwrap_or_default()))
                .remedy("Nothing was published. Mend the cause, if there is one, and run again.")
        };
        (self.status != Status::Running).then(|| self.summary.clone().ok_or_else(failure))
    }
}

/// The batch of the order with this id, or else the cluster's unfinished one.
fn records(id: &str, cluster: Option<&str>) -> String {
    formatdoc! {"
        select json_build_object('batch', batch, 'order', options, 'status', status, 'summary', summary, 'error', error,
                                 'time', longshore.rfc_3339(time))
        from longshore.batches where request = {id} or status = 'running' and cluster = {cluster}
        order by request = {id} desc limit 1",
        id = Literal(id),
        cluster = Literal(cluster.unwrap_or_default()),
    }
}

/// The batch of the order with this id, or else the cluster's unfinished one, found without the right to write.
pub async fn look_up(
    settings: &project::Warehouse,
    id: &str,
    cluster: Option<&str>,
    silence: Duration,
) -> Result<Option<Record>> {
    Ok(in_time(silence, peek(settings, &records(id, cluster))).await?.pop())
}

/// Takes no lock and changes nothing.
async fn peek<T: DeserializeOwned>(settings: &project::Warehouse, query: &str) -> Result<Vec<T>> {
    let pool = open_pool(&settings.url.resolve()?, "UTC", 1);
    let mut transaction = Transaction::begin(&pool, None).await?;
    if !is_installed(transaction.client().await?).await? {
        return Ok(Vec::new());
    }
    transaction.commit_with(query).await?.json()
}
