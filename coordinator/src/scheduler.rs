//! Who works on which task. A state machine without I/O or a clock of its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

/// Tasks are numbered from 1, in the order in which they should start.
pub type Task = i32;
pub type Attempt = i32;

pub struct Scheduler {
    lease_time: Duration,
    waiting: BTreeSet<(Task, Attempt)>,
    /// Each with the time at which its lease ends.
    running: BTreeMap<(Task, Attempt), Instant>,
}

impl Scheduler {
    pub fn new(tasks: usize, lease_time: Duration) -> Self {
        Self { lease_time, waiting: (1..).take(tasks).map(|task| (task, 1)).collect(), running: BTreeMap::new() }
    }

    pub fn grant(&mut self, now: Instant) -> Option<(Task, Attempt)> {
        let lease = self.waiting.pop_first()?;
        self.running.insert(lease, now + self.lease_time);
        Some(lease)
    }

    /// False if the lease is no longer held.
    pub fn renew(&mut self, lease: (Task, Attempt), now: Instant) -> bool {
        self.running.get_mut(&lease).map(|end| *end = now + self.lease_time).is_some()
    }

    /// Takes back a lease that its holder is done with. False if it was no longer held, so its outcome does not count.
    pub fn release(&mut self, lease: (Task, Attempt)) -> bool {
        self.running.remove(&lease).is_some()
    }

    /// Takes back the leases that were not renewed in time.
    pub fn expire(&mut self, now: Instant) -> Vec<Task> {
        let expired: Vec<_> = self.running.iter().filter(|(_, end)| **end <= now).map(|(lease, _)| *lease).collect();
        expired.into_iter().filter(|&lease| self.release(lease)).map(|(task, _)| task).collect()
    }

    /// Offers a task again, under the attempt number that the warehouse issued.
    pub fn retry(&mut self, task: Task, attempt: Attempt) {
        self.waiting.insert((task, attempt));
    }

    pub fn is_unattended(&self) -> bool {
        self.running.is_empty() && !self.waiting.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_lease_lasts_while_it_is_renewed() {
        let (mut scheduler, start) = (Scheduler::new(2, 10 * SECOND), Instant::now());
        assert_eq!(
            [scheduler.grant(start), scheduler.grant(start), scheduler.grant(start)],
            [Some((1, 1)), Some((2, 1)), None]
        );
        assert!(scheduler.renew((1, 1), start + 9 * SECOND));
        assert_eq!(scheduler.expire(start + 11 * SECOND), [2]);
        assert!(scheduler.release((1, 1)));
    }

    #[test]
    fn a_holder_that_wakes_late_counts_for_nothing() {
        let (mut scheduler, start) = (Scheduler::new(2, SECOND), Instant::now());
        scheduler.grant(start);
        scheduler.expire(start + SECOND);
        scheduler.retry(1, 2);
        assert_eq!(scheduler.grant(start + SECOND), Some((1, 2)));
        assert!(!scheduler.renew((1, 1), start + SECOND));
        assert!(!scheduler.release((1, 1)));
        assert!(scheduler.release((1, 2)));
    }
}
