//! The ways of loading the star.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use longshore_sandbox::bin_dir;

use super::log;
use super::work::Work;
use crate::longshore::{self, Load};
use crate::process::{output, time};
use crate::report::Sample;
use crate::rig::{Rig, file};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contender {
    Longshore,
    Script,
    DltDbt,
}

impl Contender {
    pub fn label(self) -> &'static str {
        match self {
            Self::Longshore => "Longshore",
            Self::Script => "psql script",
            Self::DltDbt => "dlt with dbt",
        }
    }

    pub fn database(self) -> String {
        self.label().to_lowercase().replace(' ', "_")
    }

    pub fn install(self) -> Result<()> {
        if self == Self::DltDbt {
            let venv = venv()?;
            eprintln!("Installing dlt and dbt in {}", venv.display());
            output(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
            let requirements = file("tpch/dlt-dbt/requirements.txt");
            output(Command::new(venv.join("bin/pip")).args(["install", "--quiet", "-r"]).arg(requirements))?;
        }
        Ok(())
    }

    /// Settles the servers and times one load.
    pub fn load(self, rig: &Rig, load: &Load, work: Work) -> Result<Sample> {
        let mut rival;
        match self {
            Self::Longshore if work == Work::Log => return log::run(rig, load),
            Self::Longshore => {
                let flags: &[_] = if work == Work::Full { &["--full"] } else { &[] };
                return longshore::run(rig, &file("tpch/longshore.toml"), load, flags);
            }
            Self::Script => {
                let batch = if work == Work::First { 1 } else { load.night + 1 };
                rival = script("tpch/baseline", &bin_dir()?)?;
                rival.args([batch.to_string(), load.batch_time()?.to_string()]);
            }
            Self::DltDbt => rival = script("tpch/dlt-dbt/run", &venv()?.join("bin"))?,
        }
        rig.settle()?;
        time(|| output(rival.envs(load.environment()))).map(Sample::of_rival)
    }
}

/// One of the benchmark's scripts, which looks for its programs in `programs` first.
pub fn script(path: &str, programs: &Path) -> Result<Command> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let mut command = Command::new(file(path));
    command.env("PATH", env::join_paths([programs.to_owned()].into_iter().chain(env::split_paths(&inherited)))?);
    Ok(command)
}

fn venv() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("cannot find the target folder")?.join("dlt-dbt"))
}
