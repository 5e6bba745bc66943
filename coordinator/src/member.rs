//! A coordinator: its settings, its parts, and its duties as leader or standby.

use std::{path::PathBuf, sync::Arc, time::Duration};

use longshore_common::{ErrorKind, Result};
use longshore_monitor::ProjectFile;
use longshore_proto::{Remote, Token};

use crate::{
    desk::Desk,
    election::{Candidacy, Election},
    office::Office,
    snapshots::Snapshots,
};

/// How long a member may stay silent before another takes its place.
pub const DEFAULT_LEASE_TIME: Duration = Duration::from_secs(15);

pub struct Settings {
    /// Read afresh for each batch.
    pub project_file: PathBuf,
    pub lease_time: Duration,
    /// How long a batch waits for a server that has gone.
    pub patience: Duration,
    pub role: Role,
}

pub enum Role {
    /// Part of one `run`, with which its batch and its workers end.
    Alone,
    /// The only coordinator of a cluster.
    Sole,
    Elected(Candidacy),
}

pub struct Coordinator {
    pub(crate) settings: Settings,
    pub(crate) token: Token,
    pub(crate) desk: Desk,
    pub(crate) election: Election,
    pub(crate) office: Office,
    /// For monitoring. A batch reads the file itself.
    pub(crate) project: ProjectFile,
    pub(crate) snapshots: Snapshots,
}

impl Settings {
    pub(crate) fn is_alone(&self) -> bool {
        matches!(self.role, Role::Alone)
    }

    pub(crate) fn candidacy(&self) -> Option<&Candidacy> {
        if let Role::Elected(candidacy) = &self.role { Some(candidacy) } else { None }
    }

    pub(crate) fn cluster(&self) -> Option<&str> {
        self.candidacy().map(|candidacy| candidacy.etcd.cluster())
    }

    /// How long a database may take over a trivial question.
    pub(crate) fn silence(&self) -> Duration {
        2 * self.lease_time
    }

    /// Between two tries at a server that is away.
    pub(crate) fn pause(&self) -> Duration {
        (self.lease_time / 10).min(Duration::from_millis(500))
    }
}

impl Coordinator {
    pub fn new(settings: Settings, token: Token) -> Arc<Self> {
        Arc::new(Self {
            desk: Desk::new(settings.lease_time),
            election: Election::new(settings.candidacy().cloned(), settings.lease_time),
            office: Office::default(),
            project: ProjectFile::new(settings.project_file.clone()),
            snapshots: Snapshots::default(),
            settings,
            token,
        })
    }

    /// Stands for election, if there is one. Returns only if etcd refuses it from the start.
    #[allow(unused_variables, reason = "a build without etcd can have no candidacy, so the rest is unreachable there")]
    pub async fn take_part(self: &Arc<Self>) -> Result<()> {
        let Some(Candidacy { etcd, trust, .. }) = self.settings.candidacy() else {
            return std::future::pending().await;
        };
        let leader = Remote::elected(etcd.clone(), trust.clone(), self.token.clone());
        let mut terms = self.election.terms();
        let duties = async {
            loop {
                let leads = terms.borrow_and_update().is_some();
                tokio::select! {
                    () = async { if leads { self.lead().await } else { self.stand_by(&leader).await } } => {}
                    _ = terms.changed() => {}
                }
            }
        };
        tokio::select! {
            refused = self.election.campaign() => refused,
            never = duties => never,
        }
    }

    /// Lets a standby take over now, rather than when the lease ends.
    pub async fn resign(&self) {
        self.election.resign().await;
    }

    async fn lead(self: &Arc<Self>) {
        let mut is_first_try = true;
        while let Err(error) = self.continue_unfinished_batch().await {
            if std::mem::take(&mut is_first_try) {
                tracing::info!("cannot yet tell whether a batch is unfinished: {error}");
            }
            let is_passing = error.kind == ErrorKind::Transient;
            tokio::time::sleep(if is_passing { self.settings.pause() } else { self.settings.lease_time }).await;
        }
        std::future::pending().await
    }

    async fn stand_by(&self, leader: &Remote) {
        self.office.dismiss().await;
        self.snapshots.mirror(leader, &self.settings).await
    }
}
