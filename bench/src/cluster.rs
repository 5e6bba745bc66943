//! A coordinator and its workers, as processes on this machine.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rand::distr::{Alphanumeric, SampleString};
use tempfile::NamedTempFile;

use crate::memory::peak_of_running;
use crate::process::{Background, wait_for};
use crate::rig::Rig;

const TOKEN: &str = "LONGSHORE_TOKEN";

pub struct Cluster {
    workers: Vec<Background>,
    coordinator: Background,
    url: String,
    token: String,
    log: NamedTempFile,
}

impl Cluster {
    /// Adds its subcommand to `longshore`, which must already name the project, and starts that and the workers.
    pub fn start(rig: &Rig, longshore: &mut Command) -> Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let token = Alphanumeric.sample_string(&mut rand::rng(), 40);
        let log = NamedTempFile::new()?;
        let start = |member: &mut Command| {
            Background::start(member.env(TOKEN, &token).stderr(File::options().append(true).open(&log)?))
        };

        let mut coordinator = start(longshore.args(["coordinator", "--listen", &address.to_string()]))?;
        wait_for("the coordinator to listen", || {
            ensure!(!coordinator.is_done()?, "the coordinator ended");
            Ok(TcpStream::connect(address).is_ok())
        })
        .with_context(|| read(&log))?;

        let url = format!("http://{address}");
        let workers = (0..rig.cores)
            .map(|_| start(Command::new(&rig.longshore).args(["worker", "--coordinator", &url])))
            .collect::<Result<_>>()?;
        Ok(Self { workers, coordinator, url, token, log })
    }

    /// Makes a `longshore run` use this cluster.
    pub fn direct(&self, run: &mut Command) {
        run.args(["--coordinator", &self.url]).env(TOKEN, &self.token);
    }

    /// The peak memory of the coordinator and of the largest worker.
    pub fn peaks(&self) -> Result<Vec<u64>> {
        let mut worker_peak = 0;
        for worker in &self.workers {
            worker_peak = worker_peak.max(peak_of_running(worker.child.id())?);
        }
        Ok(vec![peak_of_running(self.coordinator.child.id())?, worker_peak])
    }

    pub fn log(&self) -> String {
        read(&self.log)
    }
}

fn read(log: &NamedTempFile) -> String {
    format!("the cluster's log:\n{}", fs::read_to_string(log).unwrap_or_default())
}
