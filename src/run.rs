//! `longshore run`. Alone, it hosts a coordinator and workers, and talks to them as it would to a cluster.

use std::{net::Ipv4Addr, path::PathBuf};

use longshore_common::{Error, Result, Summary};
use longshore_coordinator::{Coordinator, DEFAULT_LEASE_TIME};
use longshore_proto::{Remote, RunRequest, Token, event::Kind};

use crate::{arguments::Run, cluster, output};

const MOST_DEFAULT_WORKERS: usize = 8;

pub async fn run(project_file: PathBuf, options: &Run) -> Result<()> {
    let outcome = match &options.coordinator {
        Some(url) => async { follow(&Remote::new(url, Token::from_environment()?)?, options).await }.await,
        None => alone(project_file, options).await,
    };
    match outcome {
        Ok(summary) if options.json => output::json(&summary),
        Ok(summary) => output::summary(&summary),
        Err(error) if options.json => {
            output::json(&serde_json::json!({ "status": "failed", "error": error.message, "remedy": error.remedy }))?;
            Err(error)
        }
        Err(error) => Err(error),
    }
}

async fn alone(project_file: PathBuf, options: &Run) -> Result<Summary> {
    let token = Token::random()?;
    let coordinator = Coordinator::bind(project_file, (Ipv4Addr::LOCALHOST, 0).into(), DEFAULT_LEASE_TIME)?;
    let remote = Remote::new(&coordinator.address()?.to_string(), token.clone())?;
    let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_DEFAULT_WORKERS));
    let workers = options.workers.map_or_else(cores, |workers| workers.get());
    tokio::select! {
        outcome = follow(&remote, options) => outcome,
        Err(error) = coordinator.serve(token) => Err(error),
        Err(error) = cluster::run_workers(&remote, workers) => Err(error),
    }
}

async fn follow(coordinator: &Remote, options: &Run) -> Result<Summary> {
    let request = RunRequest {
        at: options.at.clone(),
        full: options.full,
        only: options.only.clone(),
        allow_deletes: options.allow_deletes.clone(),
    };
    let mut events =
        coordinator.client().run(request).await.map_err(|status| coordinator.explain(&status))?.into_inner();
    let mut bars = output::progress::Bars::default();
    while let Ok(Some(event)) = events.message().await {
        match event.kind {
            Some(Kind::Progress(progress)) => bars.show(&progress),
            Some(Kind::Notice(text)) => bars.note(&text),
            Some(Kind::Summary(summary)) => return Ok(serde_json::from_str(&summary)?),
            Some(Kind::Failure(failure)) => return Err(failure.into()),
            None => {}
        }
    }
    Err(Error::failed("lost touch with the coordinator before the batch ended")
        .remedy("`longshore status` shows whether it was published."))
}
