//! A worker as a member of the cluster: it asks for leases, outlasts the coordinator's absences, and drains.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use longshore_common::{Error, ErrorKind, Result};
use longshore_proto::{Empty, Lease, LeaveRequest, Remote, TakeLeaseRequest};
use tokio::{sync::watch, task::JoinSet};

use crate::lease::{self, Connections};

const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);

/// A slot rests after each failure, so that sound workers get the range first. The rest doubles each time, up to the
/// time between two heartbeats.
const FIRST_REST: Duration = Duration::from_millis(150);

pub struct Worker {
    coordinator: Remote,
    name: String,
    labels: Vec<String>,
    is_in_touch: AtomicBool,
    is_draining: watch::Sender<bool>,
    /// The last failure to get in touch, which is not logged again.
    trouble: watch::Sender<String>,
}

impl Worker {
    pub fn new(coordinator: Remote, labels: Vec<String>) -> Arc<Self> {
        // In containers, every worker has the same process id.
        let name = format!("{}-{:08x}", std::process::id(), rand::random::<u32>());
        Arc::new(Self {
            coordinator,
            name,
            labels,
            is_in_touch: false.into(),
            is_draining: Default::default(),
            trouble: Default::default(),
        })
    }

    /// Works on up to `slots` leases at once. Returns when it has drained, or is refused.
    pub async fn work(self: &Arc<Self>, slots: usize) -> Result<()> {
        let mut slots: JoinSet<_> = (1..).take(slots).map(|slot| self.clone().fill(slot)).collect();
        while let Some(ended) = slots.join_next().await {
            ended.map_err(|_| Error::failed("a worker stopped unexpectedly"))??;
        }
        Ok(())
    }

    pub fn is_ready(&self) -> bool {
        self.is_in_touch.load(Ordering::Relaxed) && !*self.is_draining.borrow()
    }

    /// Finishes the leases in hand, and takes no more.
    pub fn drain(&self) {
        self.is_draining.send_replace(true);
    }

    /// Hands back whatever the coordinator thinks it holds, which would otherwise have to expire.
    pub async fn leave(&self) {
        let request = LeaveRequest { worker: self.name.clone() };
        let farewell = self.coordinator.call(|mut client| async move { client.leave(request).await });
        let _ = tokio::time::timeout(FAREWELL_TIMEOUT, farewell).await;
    }

    async fn fill(self: Arc<Self>, slot: u32) -> Result<()> {
        let (mut connections, mut rest) = (Connections::default(), Duration::ZERO);
        let mut is_draining = self.is_draining.subscribe();
        loop {
            let lease = tokio::select! {
                biased;
                _ = is_draining.wait_for(|&is_draining| is_draining) => return Ok(()),
                lease = self.ask(slot, connections.are_open(), rest) => lease?,
            };
            let Some(lease) = lease else {
                (connections, rest) = Default::default();
                continue;
            };
            rest = match lease::hold(&self.coordinator, &lease, &mut connections).await {
                true => Duration::ZERO,
                false => (rest * 2).max(FIRST_REST).min(Duration::from_millis(lease.heartbeat_milliseconds.into())),
            };
        }
    }

    async fn ask(&self, slot: u32, is_connected: bool, rest: Duration) -> Result<Option<Lease>> {
        if !rest.is_zero() {
            tokio::time::sleep(rest).await;
        }
        let request = TakeLeaseRequest { worker: self.name.clone(), slot, labels: self.labels.clone(), is_connected };
        let reply = self.coordinator.call(|mut client| async move {
            // The wait for a lease can be long, and readiness should not depend on it.
            if !self.is_in_touch.load(Ordering::Relaxed) {
                client.greet(Empty {}).await?;
                if !self.is_in_touch.swap(true, Ordering::Relaxed) {
                    self.trouble.send_replace(String::new());
                    tracing::info!("in touch with the coordinator, as {}", self.name);
                }
            }
            client.take_lease(request).await
        });
        match reply.await {
            Ok(reply) => Ok(reply.into_inner().lease),
            Err(error) if error.kind == ErrorKind::Transient => {
                self.is_in_touch.store(false, Ordering::Relaxed);
                if self.trouble.send_replace(error.message.clone()) != error.message {
                    tracing::info!("{error}; trying again");
                }
                tokio::time::sleep(RECONNECT_PAUSE).await;
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
