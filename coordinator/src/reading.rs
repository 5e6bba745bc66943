//! Sees every task through, however many workers fail on the way.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use longshore_common::{Error, ErrorKind, Result};
use longshore_warehouse::{
    Warehouse,
    staging::{self, Manifest, Revoked},
    takeover,
};

use crate::{Coordinator, progress::Reporter, scheduler::Task, work::Work};

const MOST_ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const CHECKS_PER_LEASE: u32 = 10;

/// Calls `finished` once for each task. `table_of` names a task's first table.
pub async fn read(
    warehouse: &Warehouse,
    Coordinator { desk, settings, .. }: &Coordinator,
    reporter: &Reporter,
    work: Arc<Work>,
    table_of: impl Fn(Task) -> String,
    mut finished: impl FnMut(Task, &Manifest),
) -> Result<()> {
    let (mut unfinished, mut failures) = (work.tasks.len(), vec![0; work.tasks.len()]);
    let mut offer = desk.offer(warehouse.generation(), work);
    let (mut revocations, mut records) = (FuturesUnordered::new(), FuturesUnordered::new());
    let period = desk.lease_time / CHECKS_PER_LEASE;
    let mut checks = tokio::time::interval_at(tokio::time::Instant::now() + period, period);
    let mut unserved = BTreeSet::new();

    while unfinished > 0 || !records.is_empty() {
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
            Some(recorded) = records.next() => {
                recorded?;
                continue;
            }
            _ = checks.tick() => {
                let before = std::mem::replace(&mut unserved, offer.unserved());
                unserved.difference(&before).for_each(|label| reporter.notice(ask_for_worker(label.as_deref())));
                let silent = |task| Error::new(ErrorKind::Transient, format!("reading {}: its worker fell silent", table_of(task)));
                offer.expire().into_iter().map(|task| (task, Err(silent(task)))).collect()
            }
        };
        for (task, outcome) in outcomes {
            let failures = &mut failures[task as usize - 1];
            match outcome {
                Ok(manifest) => {
                    finished(task, &manifest);
                    unfinished -= 1;
                    if !settings.is_alone() {
                        records.push(async move { takeover::record_finished(warehouse, task, &manifest).await });
                    }
                }
                Err(error) if error.kind == ErrorKind::Transient && *failures + 1 < MOST_ATTEMPTS => {
                    reporter.notice(format!("Trying again after: {error}"));
                    let pause = FIRST_PAUSE * 2u32.pow(*failures);
                    *failures += 1;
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

fn ask_for_worker(label: Option<&str>) -> String {
    match label {
        None => "Waiting for a worker. Start one with `longshore worker`.".to_owned(),
        Some(label) => {
            format!("Waiting for a worker with the label `{label}`. Start one with `longshore worker --label {label}`.")
        }
    }
}
