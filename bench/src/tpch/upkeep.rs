//! Many nights in a row, to show whether time and space stay level.

use anyhow::Result;

use super::contender::Contender::Longshore;
use super::race::Race;
use super::work::Work;
use crate::report::{memory_headings, print_table, seconds};

const SIZES: &str = "
    select round(bytes / 2.0 ^ 20, 1) || ' MB'
    from (select sum(pg_table_size(oid)) tables, sum(pg_indexes_size(oid)) indexes
          from pg_class where relnamespace = 'longshore'::regnamespace and relkind = 'r') own,
         unnest(array[tables, indexes, pg_database_size(current_database())]) bytes";

pub fn run(mut race: Race, nights: u32, setting: &str) -> Result<()> {
    let mut rows = Vec::new();
    for night in 0..=nights {
        let (work, label) = match night {
            0 => (Work::First, Work::First.label().to_owned()),
            _ => (Work::Night, format!("Night {night}")),
        };
        if work == Work::Night {
            race.next_night(work)?;
        }
        let sample = race.load(Longshore, work)?.announced(&label);
        let mut row = vec![label, seconds(sample.seconds)];
        row.extend(race.warehouse(Longshore).query(SIZES)?.lines().map(String::from));
        row.extend(sample.memory_cells());
        rows.push(row);
    }
    race.verify(&[Longshore])?;
    let headings = ["Load", "Time", "Tables in `longshore`", "Their indexes", "Whole database"];
    print_table(setting, &[&headings, memory_headings(race.rig)].concat(), rows);
    Ok(())
}
