//! Prometheus metrics. Those of batches come from the warehouse, so every coordinator gives the same.

use std::{sync::atomic::AtomicU64, time::Duration};

use jiff::Timestamp;
use longshore_common::{Result, Status, project::Project};
use longshore_warehouse::monitoring::{Hold, Reader};
use prometheus_client::{
    encoding::prometheus_text,
    metrics::{
        counter::ConstCounter,
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};

use crate::{alerts, web::Site};

/// Workers are scaled by the other metrics, so a slow warehouse must not hold them up.
const PATIENCE: Duration = Duration::from_secs(3);

type Labels = Vec<(&'static str, String)>;

struct Metrics(Registry);

pub async fn scrape(site: &Site) -> Result<String, std::fmt::Error> {
    let (mut metrics, cluster) = (Metrics(Registry::with_prefix("longshore")), site.host.cluster());
    let slots: u32 = cluster.workers.iter().map(|worker| worker.slots).sum();
    metrics.flag("leader", "1 if this coordinator leads, and 0 if it stands by", cluster.leads);
    metrics.whole("ranges_waiting", "Ranges that no worker has yet", cluster.waiting_ranges as i64);
    metrics.whole("ranges_running", "Ranges that are leased to workers", cluster.running_ranges as i64);
    metrics.whole("workers", "Workers heard from within the lease time", cluster.workers.len() as i64);
    metrics.whole("worker_slots", "Leases that those workers can hold at once", slots.into());
    metrics.counter("alerts_undelivered", "Alerts that this coordinator could not send", alerts::undelivered());

    let project = site.host.project().read();
    metrics.flag("project_valid", "1 if the project file can be read", matches!(project, Ok((_, None))));
    let stored = async {
        let (project, _) = project?;
        let (reader, _turn) = site.reader(&project).await?;
        metrics.of_batches(&project, &reader).await?;
        metrics.of_tables(&reader).await
    };
    let is_up = matches!(tokio::time::timeout(PATIENCE, stored).await, Ok(Ok(())));
    metrics.flag("warehouse_up", "1 if the warehouse answered this scrape", is_up);

    let mut text = String::new();
    prometheus_text::encode(&mut text, &metrics.0).map(|()| text)
}

impl Metrics {
    async fn of_batches(&mut self, project: &Project, reader: &Reader) -> Result<()> {
        let (standing, latest) = (reader.standing().await?, reader.batches(None, 2).await?);
        self.counter("batches_published", "Batches that were published", standing.published);
        self.counter("batches_failed", "Batches that failed", standing.failed);
        let is_overdue = alerts::periods_overdue(project, &standing).is_some();
        self.flag("batch_overdue", "1 if no batch was published within `overdue_after`", is_overdue);
        let running = latest.iter().find(|batch| batch.status == Status::Running);
        let running = running.map_or(0.0, |batch| batch.seconds.total());
        self.0.register("batch_running_seconds", "The age of the running batch, or 0", ConstGauge::new(running));
        if let Some((_, ended)) = standing.last_load {
            self.whole("last_published_timestamp_seconds", "When the last batch was published", ended.as_second());
        }
        if let Some(next) = project.schedule.as_ref().and_then(|schedule| schedule.next_after(Timestamp::now())) {
            self.whole("next_batch_timestamp_seconds", "When the schedule starts the next batch", next.as_second());
        }
        if let Some(last) = latest.iter().find(|batch| batch.status != Status::Running) {
            self.flag("last_batch_failed", "1 if the last batch that ended failed", last.status == Status::Failed);
            let phases = last.seconds.0.iter().map(|(phase, seconds)| (vec![("phase", phase.name())], *seconds));
            self.family("last_batch_seconds", "How long each phase of that batch took", phases);
        }
        Ok(())
    }

    async fn of_tables(&mut self, reader: &Reader) -> Result<()> {
        let tables = reader.tables().await?;
        let changes = tables.iter().flat_map(|table| {
            let (name, counts) = (&table.summary.name, table.summary.counts);
            [("inserted", counts.inserted), ("updated", counts.updated), ("deleted", counts.deleted)]
                .map(|(change, rows)| (vec![("table", name.clone()), ("change", change.to_owned())], rows as f64))
        });
        self.family("table_changed_rows", "Rows that the last published batch changed", changes);
        let times = tables.iter().map(|it| (vec![("table", it.summary.name.clone())], it.summary.seconds.total()));
        self.family("table_seconds", "Time that the last published batch spent on the table", times);
        for (hold, name, label, help) in [
            (Hold::Rejected, "rejected_rows", "check", "Rows that a check keeps out of a model"),
            (Hold::Parked, "parked_rows", "lookup", "Rows that wait for a member"),
        ] {
            let groups = reader.held(hold).await?.into_iter();
            self.family(name, help, groups.map(|it| (vec![("model", it.model), (label, it.cause)], it.count as f64)));
        }
        Ok(())
    }

    fn flag(&mut self, name: &str, help: &str, value: bool) {
        self.whole(name, help, value.into());
    }

    fn whole(&mut self, name: &str, help: &str, value: i64) {
        self.0.register(name, help, ConstGauge::new(value));
    }

    fn counter(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstCounter::new(value));
    }

    fn family(&mut self, name: &str, help: &str, values: impl Iterator<Item = (Labels, f64)>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in values {
            family.get_or_create(&labels).set(value);
        }
        self.0.register(name, help, family);
    }
}
