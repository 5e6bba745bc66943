//! One batch from start to end, with the attempts that it takes.

use std::time::{Duration, Instant};

use jiff::{Timestamp, TimestampRound, Unit, civil::DateTime, tz::TimeZone};
use longshore_common::{Error, ErrorKind, Result, Summary, project::Project};
use longshore_proto::RunRequest;
use longshore_warehouse::{Batch, Catalog, Warehouse, model, staging};

use crate::{
    desk::Desk,
    pipeline::Pipeline,
    progress::Reporter,
    selection::Names,
    survey::{Surveyed, Surveyor},
};

/// The coordinator's own connections to the warehouse, apart from the one that holds the run lock.
const CONNECTIONS: usize = 8;
const MOST_ATTEMPTS: u32 = 4;
/// How long a batch that is under way waits for a server that has gone.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(500);

struct Run<'a> {
    project: &'a Project,
    request: &'a RunRequest,
    desk: &'a Desk,
    reporter: &'a Reporter,
    started: Instant,
    time: Timestamp,
    number: Option<i32>,
    /// How many times the batch has got as far as reading.
    attempts: u32,
}

pub async fn run(project: &Project, request: &RunRequest, desk: &Desk, reporter: &Reporter) -> Result<Summary> {
    let started = Instant::now();
    let at = request.at.as_deref().map(|text| parse_time(text, &project.warehouse.time_zone)).transpose()?;
    let mut warehouse = Warehouse::take(&project.warehouse, CONNECTIONS).await?;
    let time = to_microseconds(at.unwrap_or_else(Timestamp::now));
    let mut run = Run { project, request, desk, reporter, started, time, number: None, attempts: 0 };
    let outcome = run.persevere(&mut warehouse).await;

    let tidied = match (&outcome, run.number) {
        (Ok(_), _) => warehouse.prune(project.warehouse.keep_batches).await,
        (Err(error), Some(number)) => {
            async { warehouse.start_afresh().await.and(Batch::record_failure(&warehouse, number, error).await) }.await
        }
        (Err(_), None) => Ok(()),
    };
    if let Err(error) = tidied {
        reporter.notice(format!("The next run will tidy up, since this one could not: {error}"));
    }
    warehouse.release().await;
    outcome
}

impl Run<'_> {
    async fn persevere(&mut self, warehouse: &mut Warehouse) -> Result<Summary> {
        let mut outcome = self.attempt(warehouse).await;
        let (mut attempts, mut failed_at) = (0, Instant::now());
        while let Err(error) = &outcome {
            if std::mem::replace(&mut attempts, self.attempts) < self.attempts {
                failed_at = Instant::now();
            }
            // A server that was never there is a mistake to report at once.
            let may_pass = error.kind == ErrorKind::Outdated || error.kind == ErrorKind::Transient && attempts > 0;
            if !may_pass || failed_at.elapsed() > OUTAGE_PATIENCE {
                break;
            }
            let error = error.clone();
            if error.kind == ErrorKind::Transient {
                tokio::time::sleep(PAUSE).await;
            }
            outcome = match self.recover(warehouse).await {
                Ok(Some(receipt)) => Ok(receipt),
                Ok(None) if attempts >= MOST_ATTEMPTS => {
                    return Err(error.context(format!("after {attempts} attempts")));
                }
                Ok(None) => {
                    self.reporter.notice(format!("Starting the batch again after: {error}"));
                    self.attempt(warehouse).await
                }
                Err(error) => Err(error),
            };
        }
        outcome
    }

    /// Returns the receipt if the batch was published after all, and only the reply was lost.
    async fn recover(&self, warehouse: &mut Warehouse) -> Result<Option<Summary>> {
        if warehouse.start_afresh().await.is_err() {
            warehouse.take_again(&self.project.warehouse, CONNECTIONS).await?;
        }
        match self.number {
            Some(number) => Batch::receipt(warehouse, number).await,
            None => Ok(None),
        }
    }

    async fn attempt(&mut self, warehouse: &Warehouse) -> Result<Summary> {
        let Self { project, request, desk, reporter, started, .. } = *self;
        let catalog = Catalog::load(warehouse).await?;
        let batch = Batch::start(warehouse, &project.warehouse, &catalog, self.time, self.number).await?;
        self.number = Some(batch.number);

        let only = Names::new("--only", &request.only);
        let surveyor = Surveyor { project, catalog: &catalog, only, full: request.full, batch: batch.number };
        let Surveyed { tables, mut readings, snapshots } = surveyor.survey().await?;
        let unguarded = Names::new("--allow-deletes", &request.allow_deletes);
        unguarded.check(project, tables.iter().map(|table| &table.name))?;
        for reading in readings.iter_mut().filter(|reading| unguarded.covers(&tables[reading.table].name)) {
            reading.max_deleted = 1.0;
        }

        let models = model::describe(warehouse.begin().await?, project, &catalog, &tables).await?;
        self.attempts += 1;
        staging::provide(warehouse, &batch, &tables).await?;
        model::reshape(warehouse, &models).await?;
        let (tables, readings, models) = (&tables[..], &readings[..], &models[..]);
        Pipeline { warehouse, batch: &batch, desk, reporter, tables, readings, models, started }.run(snapshots).await
    }
}

/// A time without an offset, or a date's midnight, is in the project's time zone.
fn parse_time(text: &str, zone: &TimeZone) -> Result<Timestamp> {
    let local = || text.parse::<DateTime>().and_then(|time| zone.to_timestamp(time));
    text.parse().or_else(|_| local()).map_err(|_| {
        Error::project(format!("`--at {text}` is not a time"))
            .remedy("Write a date, as in 2013-01-31, or a time, as in 2013-01-31T23:00:00Z.")
    })
}

/// PostgreSQL's precision.
fn to_microseconds(time: Timestamp) -> Timestamp {
    time.round(TimestampRound::new().smallest(Unit::Microsecond)).unwrap_or(time)
}
