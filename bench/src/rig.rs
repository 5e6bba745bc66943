//! The two servers, and the conditions that every timed run starts from.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{env, thread};

use anyhow::{Result, ensure};
use clap::Args;
use longshore_sandbox::Server;

use crate::database::query;
use crate::process::wait_for;

const TUNED: [(&str, &str); 4] =
    [("shared_buffers", "3GB"), ("work_mem", "256MB"), ("maintenance_work_mem", "1GB"), ("jit", "off")];

/// For the source, whose readers they do not affect.
const LOGICAL: [(&str, &str); 2] = [("wal_level", "logical"), ("max_slot_wal_keep_size", "10GB")];

#[derive(Args)]
#[group(id = "rig")]
pub struct Options {
    /// How often to time each work; the median is reported
    #[arg(long, global = true, default_value = "3")]
    pub runs: NonZeroUsize,
    /// Leave PostgreSQL's settings as initdb writes them
    #[arg(long, global = true)]
    default_settings: bool,
    /// How much WAL each tuned server may keep; less saves disk at a large scale
    #[arg(long, global = true, value_name = "SIZE", default_value = "16GB")]
    max_wal_size: String,
    /// Run a coordinator and one worker for each core as processes of their own
    #[arg(long, global = true)]
    pub cluster: bool,
    /// Show what Longshore prints, with its timing of each table and phase
    #[arg(long, global = true)]
    pub verbose: bool,
    /// The binary to time [default: the one beside this program]
    #[arg(long, global = true, value_name = "PATH")]
    longshore: Option<PathBuf>,
}

pub struct Rig {
    pub options: Options,
    pub source: Server,
    pub warehouse: Server,
    pub longshore: PathBuf,
    pub cores: usize,
}

impl Rig {
    pub fn start(options: Options) -> Result<Self> {
        let longshore = options.longshore.clone().unwrap_or(env::current_exe()?.with_file_name("longshore"));
        ensure!(longshore.is_file(), "{} is missing. `./dev bench` builds it.", longshore.display());
        let tuned = [&TUNED[..], &[("max_wal_size", &options.max_wal_size)]].concat();
        let settings: &[_] = if options.default_settings { &[] } else { &tuned };
        let (source, warehouse) = (Server::start(&[settings, &LOGICAL].concat())?, Server::start(settings)?);
        Ok(Self { options, source, warehouse, longshore, cores: thread::available_parallelism()?.get() })
    }

    pub fn describe(&self) -> Result<String> {
        let version = query(&self.source, "postgres", "select split_part(current_setting('server_version'), ' ', 1)")?;
        let settings = if self.options.default_settings { "default" } else { "tuned" };
        Ok(format!("{} cores, PostgreSQL {version} with {settings} settings", self.cores))
    }

    /// Stands in for the day between two nights, so that no run pays for the vacuuming or the dirty pages of another.
    pub fn settle(&self) -> Result<()> {
        for server in [&self.source, &self.warehouse] {
            // A session reports its writes, on which the vacuuming depends, at the latest when it ends.
            outwait(server, "client backend")?;
            let ours = "select datname from pg_database where not datistemplate and datname <> 'postgres'";
            for database in query(server, "postgres", ours)?.lines() {
                query(server, database, include_str!("overdue.sql"))?;
            }
            outwait(server, "autovacuum worker")?;
            query(server, "postgres", "checkpoint")?;
        }
        Ok(())
    }
}

fn outwait(server: &Server, kind: &str) -> Result<()> {
    let count =
        format!("select count(*) from pg_stat_activity where backend_type = '{kind}' and pid <> pg_backend_pid()");
    wait_for(&format!("every {kind} to end"), || Ok(query(server, "postgres", &count)? == "0"))
}

/// A file or folder of the benchmark.
pub fn file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::database::Database;

    #[test]
    fn only_what_autovacuum_would_vacuum_is_vacuumed() -> Result<()> {
        let server = Server::start(&[("autovacuum", "off"), ("fsync", "off")])?;
        let database = Database::create(&server, "leftovers")?;
        database.query(
            "create table churned as select generate_series(1, 500) n;
             create table quiet as select generate_series(1, 500) n;
             create table exempt with (autovacuum_enabled = off) as select generate_series(1, 5000) n;
             delete from churned;",
        )?;
        outwait(&server, "client backend")?;

        database.query(include_str!("overdue.sql"))?;

        let done = database.query("select relname, vacuum_count, analyze_count from pg_stat_user_tables order by 1")?;
        assert_eq!(done, "churned|1|1\nexempt|0|0\nquiet|0|1");
        Ok(())
    }
}
