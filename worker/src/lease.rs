//! One lease, from its first heartbeat to its report.

use std::time::{Duration, Instant};

use futures::future::try_join_all;
use longshore_common::{
    Context, Result,
    postgres::{Endpoint, Pool},
};
use longshore_proto::{FinishRequest, Lease, LeaseId, Remote, finish_request::Outcome};
use longshore_sources::{Address, Source};
use longshore_warehouse::{
    Fence, open_pool,
    staging::{Destination, Intake, Manifest},
};

use crate::range;

/// The censuses of a pack of small tables share one round trip.
const CENSUSES_AT_ONCE: usize = 25;

/// Kept from lease to lease, each with the sealed address that it was made for.
#[derive(Default)]
pub struct Connections {
    source: Option<(String, Box<dyn Source>)>,
    warehouse: Option<(String, Pool)>,
}

impl Connections {
    pub fn are_open(&self) -> bool {
        self.source.is_some() || self.warehouse.is_some()
    }
}

/// False if the work failed.
pub async fn hold(coordinator: &Remote, lease: &Lease, connections: &mut Connections) -> bool {
    let id = lease.id.unwrap_or_default();
    tracing::debug!("starting task {}", id.task);
    let outcome = tokio::select! {
        outcome = stage(lease, id, connections) => outcome,
        () = keep_alive(coordinator, lease, id) => {
            tracing::info!("the lease on task {} has ended", id.task);
            return true;
        }
    };
    let succeeded = outcome.as_ref().inspect_err(|error| tracing::info!("task {} failed: {error}", id.task)).is_ok();
    if !succeeded {
        *connections = Connections::default();
    }
    let outcome = outcome.map_or_else(|error| Outcome::Failure(error.into()), Outcome::Manifest);
    let report = FinishRequest { id: Some(id), outcome: Some(outcome) };
    // If this is lost, the lease expires, and the coordinator asks the warehouse how the task ended.
    if let Err(error) = coordinator.call(|mut client| async move { client.finish(report).await }).await {
        tracing::info!("cannot report on task {}: {error}", id.task);
    }
    succeeded
}

/// Returns when the coordinator says that the lease is lost. Silence says nothing, and the warehouse does the fencing.
async fn keep_alive(coordinator: &Remote, lease: &Lease, id: LeaseId) {
    loop {
        tokio::time::sleep(Duration::from_millis(lease.heartbeat_milliseconds.into())).await;
        let reply = coordinator.call(|mut client| async move { client.heartbeat(id).await }).await;
        if reply.is_ok_and(|reply| !reply.get_ref().held) {
            return;
        }
    }
}

/// The connections are taken out, and put back only on success, so none is ever reused in the middle of something.
async fn stage(lease: &Lease, id: LeaseId, connections: &mut Connections) -> Result<String> {
    let destinations = lease.ranges.iter().map(|range| serde_json::from_str(&range.destination));
    let destinations: Vec<Destination> = destinations.collect::<Result<_, _>>()?;
    let reading = |number: usize| format!("reading {}", destinations[number].name.plain());
    let pool = match connections.warehouse.take() {
        Some((address, pool)) if address == lease.warehouse => pool,
        _ => open_pool(&Endpoint::unseal(&lease.warehouse)?, "UTC", 1),
    };
    let source = match connections.source.take() {
        Some((address, source)) if address == lease.source => source,
        _ => Address::unseal(&lease.source)?.connect().await.context(reading(0))?,
    };

    let mut started = Instant::now();
    let recipes: Vec<_> = lease.ranges.iter().filter_map(|range| range.recipe.as_deref()).collect();
    source.enter(&recipes).await.context(reading(0))?;
    let mut intake = Intake::new(&pool, Fence { generation: id.generation, task: id.task, attempt: id.attempt });
    let mut manifest = Manifest::new();
    for ranges in lease.ranges.chunks(CENSUSES_AT_ONCE) {
        let censuses = (manifest.len()..).zip(ranges).map(|(number, range)| {
            let census = range::take_census(&*source, range);
            async move { census.await.context(reading(number)) }
        });
        for (range, census) in ranges.iter().zip(try_join_all(censuses.collect::<Vec<_>>()).await?) {
            let staged = range::stage(&*source, &mut intake, range, &destinations[manifest.len()], census).await;
            let mut tally = staged.context(reading(manifest.len()))?;
            tally.seconds = std::mem::replace(&mut started, Instant::now()).elapsed().as_secs_f64();
            manifest.push(tally);
        }
    }
    let manifest = serde_json::to_string(&manifest)?;
    let (committed, left) = tokio::join!(intake.commit(&manifest), source.leave());
    committed.context(reading(0))?;
    connections.source = left.is_ok().then(|| (lease.source.clone(), source));
    connections.warehouse = Some((lease.warehouse.clone(), pool));
    Ok(manifest)
}
