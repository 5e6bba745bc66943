//! Sees every task through, however many workers fail on the way.

use std::time::Duration;

use futures::{StreamExt, stream::FuturesUnordered};
use longshore_common::{Error, ErrorKind, Result};
use longshore_warehouse::{
    Warehouse,
    staging::{self, Manifest, Revoked},
};

use crate::{desk::Desk, progress::Reporter, scheduler::Task};
use longshore_proto::Lease;

const MOST_ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const CHECKS_PER_LEASE: u32 = 10;

/// Calls `finished` once for each lease, with its place in the list. `label` names that lease's table.
pub async fn read(
    warehouse: &Warehouse,
    desk: &Desk,
    reporter: &Reporter,
    leases: Vec<Lease>,
    label: impl Fn(usize) -> String,
    mut finished: impl FnMut(usize, Manifest),
) -> Result<()> {
    let place = |task: Task| task as usize - 1;
    let (mut unfinished, mut failures) = (leases.len(), vec![0; leases.len()]);
    let mut offer = desk.offer(warehouse.generation(), leases);
    let mut revocations = FuturesUnordered::new();
    let period = desk.lease_time / CHECKS_PER_LEASE;
    let mut checks = tokio::time::interval_at(tokio::time::Instant::now() + period, period);
    let mut was_unattended = false;

    while unfinished > 0 {
        let outcomes: Vec<(Task, Result<Manifest>)> = tokio::select! {
            Some((task, outcome)) = offer.outcomes.recv() => {
                vec![(task, outcome.and_then(|manifest| Ok(serde_json::from_str(&manifest)?)))]
            }
            Some((task, revoked)) = revocations.next() => match revoked? {
                Revoked::Finished(manifest) => vec![(task, Ok(manifest))],
                Revoked::Attempt(attempt) => {
                    offer.retry(task, attempt);
                    continue;
                }
            },
            _ = checks.tick() => {
                if !std::mem::replace(&mut was_unattended, offer.is_unattended()) && was_unattended {
                    reporter.notice("Waiting for a worker. Start one with `longshore worker --coordinator URL`.".into());
                }
                let silent = |task| Error::new(ErrorKind::Transient, format!("reading {}: its worker fell silent", label(place(task))));
                offer.expire().into_iter().map(|task| (task, Err(silent(task)))).collect()
            }
        };
        for (task, outcome) in outcomes {
            match outcome {
                Ok(manifest) => {
                    finished(place(task), manifest);
                    unfinished -= 1;
                }
                Err(error) if error.kind == ErrorKind::Transient && failures[place(task)] + 1 < MOST_ATTEMPTS => {
                    reporter.notice(format!("Trying again after: {error}"));
                    let pause = FIRST_PAUSE * 2u32.pow(failures[place(task)]);
                    failures[place(task)] += 1;
                    revocations.push(async move {
                        tokio::time::sleep(pause).await;
                        (task, staging::revoke(warehouse, task).await)
                    });
                }
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}
