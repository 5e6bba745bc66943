//! The members of a cluster.

use std::{path::PathBuf, time::Duration};

use longshore_common::{Error, Result, project::Project};
use longshore_coordinator::Coordinator;
use longshore_proto::{Remote, Token};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};

use crate::arguments;

pub async fn coordinate(project_file: PathBuf, options: &arguments::Coordinator) -> Result<()> {
    let token = Token::from_environment()?;
    Project::load(&project_file)?;
    let coordinator = Coordinator::bind(project_file, options.listen, Duration::from_secs(options.lease_seconds))?;
    tracing::info!("listening on http://{}", coordinator.address()?);
    until_stopped(coordinator.serve(token)).await
}

pub async fn work(options: &arguments::Worker) -> Result<()> {
    let coordinator = Remote::new(&options.coordinator, Token::from_environment()?)?;
    tracing::info!("taking leases, {} at a time", options.slots);
    until_stopped(run_workers(&coordinator, options.slots.get())).await
}

/// Returns only when the coordinator refuses them.
pub async fn run_workers(coordinator: &Remote, count: usize) -> Result<()> {
    let name = |slot| format!("{}/{slot}", std::process::id());
    let mut workers: JoinSet<_> =
        (1..=count).map(|slot| longshore_worker::work(coordinator.clone(), name(slot))).collect();
    match workers.join_next().await {
        Some(Ok(ended)) => ended,
        _ => Err(Error::failed("a worker stopped unexpectedly")),
    }
}

pub async fn until_stopped(service: impl Future<Output = Result<()>>) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        ended = service => ended,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}
