//! Packs ranges into the tasks that workers lease. No I/O.

use std::{cmp::Reverse, collections::BTreeSet};

use itertools::Itertools;
use longshore_common::{Result, postgres::Endpoint};
use longshore_proto::{Lease, Range};
use longshore_warehouse::{Batch, staging::StagedTable};
use secrecy::ExposeSecret;

use crate::survey::Reading;

/// Small ranges share a task up to these limits. The second keeps a task's locks few.
const PACK_BYTES: u64 = 8 << 20;
const PACK_RANGES: usize = 25;

pub struct Task {
    pub lease: Lease,
    /// For each range of the lease, its table's place among the readings.
    pub readings: Vec<usize>,
}

/// The largest table comes first and whole, since the work that follows it is the longest too.
pub fn plan(batch: &Batch, warehouse: &Endpoint, tables: &[StagedTable], readings: &[Reading]) -> Result<Vec<Task>> {
    let bytes = |reading: &Reading| reading.survey.ranges.iter().map(|range| range.bytes).sum::<u64>();
    let warehouse = warehouse.seal();
    let mut tasks: Vec<Task> = Vec::new();
    // For each database, the task that still has room, and its bytes so far.
    let mut packs = std::collections::HashMap::<&Endpoint, (usize, u64)>::new();
    for (number, reading) in readings.iter().enumerate().sorted_by_key(|(_, reading)| Reverse(bytes(reading))) {
        for (range, bytes) in ranges(batch, &tables[reading.table], reading)? {
            let pack = packs.get(&reading.database).copied();
            let pack =
                pack.filter(|&(task, so_far)| so_far + bytes <= PACK_BYTES && tasks[task].readings.len() < PACK_RANGES);
            let (task, so_far) = pack.unwrap_or_else(|| {
                let (source, warehouse) =
                    (reading.database.seal().expose_secret().to_owned(), warehouse.expose_secret().to_owned());
                tasks.push(Task { lease: Lease { source, warehouse, ..Lease::default() }, readings: Vec::new() });
                (tasks.len() - 1, 0)
            });
            tasks[task].lease.ranges.push(range);
            tasks[task].readings.push(number);
            packs.insert(&reading.database, (task, so_far + bytes));
        }
    }
    Ok(tasks)
}

/// The table's ranges, and those that it had at the last batch and has no longer, whose rows are gone.
fn ranges(batch: &Batch, table: &StagedTable, reading: &Reading) -> Result<Vec<(Range, u64)>> {
    let destination = serde_json::to_string(&table.destination(batch, reading.survey.indexable))?;
    let range = |name: &String, recipe: Option<&String>| Range {
        name: name.clone(),
        recipe: recipe.cloned(),
        destination: destination.clone(),
        indexed_rows: table.ranges.get(name).copied().filter(|_| table.is_indexed),
    };
    let names: BTreeSet<_> = reading.survey.ranges.iter().map(|range| &range.name).collect();
    let present = reading.survey.ranges.iter().map(|it| (range(&it.name, Some(&it.recipe)), it.bytes));
    let vanished = table.ranges.iter().filter(|(name, rows)| table.is_indexed && **rows > 0 && !names.contains(name));
    Ok(present.chain(vanished.map(|(name, _)| (range(name, None), PACK_BYTES))).collect())
}
