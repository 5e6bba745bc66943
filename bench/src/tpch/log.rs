//! The benchmark's project with every table in log mode.

use std::fs;

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use crate::database::Database;
use crate::longshore::{self, Load};
use crate::report::Sample;
use crate::rig::{Rig, file};

const TABLES: [&str; 7] = ["region", "nation", "supplier", "customer", "part", "orders", "lineitem"];

pub fn run(rig: &Rig, load: &Load) -> Result<Sample> {
    let settings = TABLES.map(|table| format!("\n[sources.erp.tables.{table}]\nchanges = \"log\"\n"));
    let project = NamedTempFile::new()?;
    fs::write(&project, fs::read_to_string(file("tpch/longshore.toml"))? + &settings.concat())?;
    longshore::run(rig, project.path(), load, &[])
}

/// A run that fell back to comparing would be right, and would time something else.
pub fn ensure_used(warehouse: &Database) -> Result<()> {
    let found = warehouse.query(
        "select count(*), sum((t ->> 'inserted')::int + (t ->> 'updated')::int + (t ->> 'deleted')::int)
         from longshore.batches, longshore.state, json_array_elements(summary -> 'tables') t
         where batch = published and t ->> 'method' = 'log'",
    )?;
    ensure!(found == format!("{}|100", TABLES.len()), "the tables and rows that came from the log are {found}");
    Ok(())
}
