//! Change data capture, by Microsoft's description of it.

use std::{
    collections::{BTreeMap, HashSet},
    sync::atomic::{AtomicU64, Ordering},
};

use sqlparser::{dialect::MsSqlDialect, parser::Parser};

use crate::{Column, Database, Failure, Table, catalog, database::Row, value::Value};

#[derive(Clone, Default)]
pub struct Log {
    /// While above zero, the capture job is stopped.
    pub minutes_stopped: i32,
    /// Changes with a restore.
    pub fork: u32,
    pub(crate) is_enabled: bool,
    pub(crate) is_granted: bool,
    /// A stand-in for the time of each captured commit, by its position.
    pub(crate) commits: BTreeMap<u128, u64>,
}

#[derive(Clone)]
pub struct Instance {
    pub id: i32,
    pub name: String,
    pub start: u128,
    pub columns: Vec<Column>,
    /// The rows before and after each change.
    changes: Vec<(u128, Row)>,
}

impl Log {
    pub(crate) fn end(&self) -> u128 {
        self.commits.last_key_value().map_or(0x20_0000_0100_0001, |(&end, _)| end)
    }

    fn commit(&mut self) -> u128 {
        static CLOCK: AtomicU64 = AtomicU64::new(0);
        let position = self.end() + 0x10;
        self.commits.insert(position, CLOCK.fetch_add(1, Ordering::Relaxed));
        position
    }

    /// An update that leaves the captured columns alone is not captured.
    pub(crate) fn capture(&mut self, old: &Table, new: &mut Table) {
        let (position, mut instances) = (self.commit(), std::mem::take(&mut new.instances));
        for instance in &mut instances {
            let images = |table: &Table| -> HashSet<Row> {
                let places: Vec<_> = instance
                    .columns
                    .iter()
                    .map(|it| table.columns.iter().position(|column| column.id == it.id))
                    .collect();
                table
                    .rows
                    .iter()
                    .map(|row| {
                        places.iter().map(|place| place.map_or(Value::Null, |place| row[place].clone())).collect()
                    })
                    .collect()
            };
            let (before, after) = (images(old), images(new));
            instance.changes.extend(before.symmetric_difference(&after).map(|row| (position, row.clone())));
        }
        new.instances = instances;
    }
}

impl Database {
    /// Carries out one of the statements that `check` prints.
    pub fn administer(&mut self, statement: &str) {
        if statement == "ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON;" {
            self.allows_snapshots = true;
            return;
        } else if ["EXEC sp_configure 'max text repl size', -1;", "RECONFIGURE;"].contains(&statement) {
            return;
        }
        let parsed =
            Parser::parse_sql(&MsSqlDialect {}, statement).unwrap_or_else(|error| panic!("{error} in {statement}"));
        match (statement.split([' ', ';']).nth(1).unwrap(), &catalog::texts(&parsed)[..]) {
            ("SELECT", []) if self.log.is_enabled => self.log.is_granted = true,
            ("sys.sp_cdc_enable_db", []) => self.log.is_enabled = true,
            ("sys.sp_cdc_start_job", [_]) => self.log.minutes_stopped = 0,
            ("sys.sp_cdc_disable_table", [_, table, name]) => self.table(table).instances.retain(|it| it.name != *name),
            ("sys.sp_cdc_enable_table", [_, table, name, list]) if self.log.is_enabled => {
                let (id, start, table) = (self.next_id(), self.log.commit(), self.table(table));
                assert!(table.instances.iter().all(|it| it.name != *name), "{name} exists");
                let columns =
                    table.columns.iter().filter(|it| list.contains(&format!("[{}]", it.name.replace(']', "]]"))));
                table.instances.push(Instance {
                    id,
                    name: name.clone(),
                    start,
                    columns: columns.cloned().collect(),
                    changes: Vec::new(),
                });
            }
            _ => panic!("the stand-in cannot run {statement}"),
        }
    }

    /// Removes all changes but those of the last commit, as the cleanup job does with old ones.
    pub fn clean_up(&mut self) {
        let end = self.log.end();
        self.log.commits.retain(|&position, _| position == end);
        for instance in self.tables.values_mut().flat_map(|table| &mut table.instances) {
            instance.start = end;
            instance.changes.retain(|&(position, _)| position == end);
        }
    }

    /// A truncate needs this first.
    pub fn stop_capturing(&mut self, table: &str) {
        self.table(table).instances.clear();
    }

    pub(crate) fn instance(&self, name: &str) -> Option<&Instance> {
        self.tables.values().flat_map(|table| &table.instances).find(|instance| instance.name == name)
    }

    pub(crate) fn changes(&self, instance: &str, from: u128, to: u128) -> Result<(&[Column], Vec<&Row>), Failure> {
        let instance = self.instance(instance).ok_or((208, "Invalid object name.".to_owned()))?;
        if from < instance.start || to > self.log.end() || from > to {
            return Err((313, "An insufficient number of arguments were supplied.".to_owned()));
        }
        let changes = instance.changes.iter().filter(|(position, _)| (from..=to).contains(position));
        Ok((&instance.columns, changes.map(|(_, row)| row).collect()))
    }
}
