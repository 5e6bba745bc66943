//! Where workers' calls meet the running batch.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use longshore_common::Result;
use longshore_proto::{Lease, LeaseId};
use tokio::sync::{Notify, mpsc};

use crate::scheduler::{Attempt, Scheduler, Task};

pub struct Desk {
    pub lease_time: Duration,
    open: Mutex<Option<Open>>,
    has_work: Notify,
}

struct Open {
    generation: i32,
    scheduler: Scheduler,
    /// By task, without their ids.
    leases: Vec<Lease>,
    outcomes: mpsc::UnboundedSender<(Task, Result<String>)>,
}

/// The batch's side. Dropping it withdraws every lease.
pub struct Offer<'a> {
    desk: &'a Desk,
    /// Each task's manifest or error.
    pub outcomes: mpsc::UnboundedReceiver<(Task, Result<String>)>,
}

impl Desk {
    pub fn new(lease_time: Duration) -> Self {
        Self { lease_time, open: Mutex::default(), has_work: Notify::new() }
    }

    pub fn offer(&self, generation: i32, leases: Vec<Lease>) -> Offer<'_> {
        let (sender, outcomes) = mpsc::unbounded_channel();
        let scheduler = Scheduler::new(leases.len(), self.lease_time);
        *self.open() = Some(Open { generation, scheduler, leases, outcomes: sender });
        self.has_work.notify_waiters();
        Offer { desk: self, outcomes }
    }

    /// Waits until there is work.
    pub async fn take(&self) -> Lease {
        loop {
            let woken = self.has_work.notified();
            if let Some(lease) = self.grant() {
                return lease;
            }
            woken.await;
        }
    }

    fn grant(&self) -> Option<Lease> {
        let mut open = self.open();
        let open = open.as_mut()?;
        let (task, attempt) = open.scheduler.grant(Instant::now())?;
        Some(Lease {
            id: Some(LeaseId { generation: open.generation, task, attempt }),
            heartbeat_milliseconds: (self.lease_time.as_millis() / 5) as u32,
            ..open.leases[task as usize - 1].clone()
        })
    }

    pub fn renew(&self, id: LeaseId) -> bool {
        let mut open = self.open();
        let open = open.as_mut().filter(|open| open.generation == id.generation);
        open.is_some_and(|open| open.scheduler.renew((id.task, id.attempt), Instant::now()))
    }

    pub fn finish(&self, id: LeaseId, outcome: Result<String>) {
        if let Some(open) = self.open().as_mut().filter(|open| open.generation == id.generation)
            && open.scheduler.release((id.task, id.attempt))
        {
            let _ = open.outcomes.send((id.task, outcome));
        }
    }

    fn open(&self) -> MutexGuard<'_, Option<Open>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Offer<'_> {
    pub fn expire(&self) -> Vec<Task> {
        self.with_scheduler(|scheduler| scheduler.expire(Instant::now()))
    }

    pub fn retry(&self, task: Task, attempt: Attempt) {
        self.with_scheduler(|scheduler| scheduler.retry(task, attempt));
        self.desk.has_work.notify_waiters();
    }

    pub fn is_unattended(&self) -> bool {
        self.with_scheduler(|scheduler| scheduler.is_unattended())
    }

    fn with_scheduler<T: Default>(&self, action: impl FnOnce(&mut Scheduler) -> T) -> T {
        self.desk.open().as_mut().map(|open| action(&mut open.scheduler)).unwrap_or_default()
    }
}

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        *self.desk.open() = None;
    }
}
