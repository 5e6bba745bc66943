//! The coordinator's part in monitoring: it keeps a batch's journal, raises alerts, and runs the schedule.

mod announce;
mod journal;
mod watch;

pub use announce::announced;
pub use journal::Journal;
use longshore_monitor::{Cluster, Host, Live, ProjectFile};

use crate::Coordinator;

impl Host for Coordinator {
    fn project(&self) -> &ProjectFile {
        &self.project
    }

    fn cluster(&self) -> Cluster {
        self.desk.cluster(self.election.leads())
    }

    fn live(&self) -> Option<Live> {
        let reporter = self.office.running()?;
        Some(Live { account: reporter.journal.account(reporter.batch()?, None), steps: reporter.journal.steps() })
    }
}
