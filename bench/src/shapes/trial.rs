//! One shape's source, and the timed loads from it.

use anyhow::{Context, Result};

use super::catalog::Shape;
use super::latency::Proxy;
use super::tables::Tables;
use crate::database::Database;
use crate::longshore::{self, Load};
use crate::process::time;
use crate::report::Sample;
use crate::rig::Rig;

pub struct Trial<'a> {
    rig: &'a Rig,
    shape: &'a Shape,
    pub rows: u64,
    source: Database<'a>,
    tables: Tables,
    warehouse_port: u16,
    _proxies: Vec<Proxy>,
    night: u32,
}

impl<'a> Trial<'a> {
    pub fn new(rig: &'a Rig, shape: &'a Shape, size: f64) -> Result<Self> {
        let rows = (f64::from(shape.rows) * size).ceil() as u64;
        eprintln!("{}: filling the source with {rows} rows", shape.label);
        let mut source = Database::create(&rig.source, "shape")?;
        source.change(&[&shape.file("template.sql"), &shape.file("fill.sql")], &[("rows", rows)])?;
        source.query("vacuum analyze")?;
        let tables = Tables::of(&source)?;

        let mut warehouse_port = rig.warehouse.port();
        let mut proxies = Vec::new();
        if let Some(round_trip) = shape.round_trip {
            for port in [&mut source.port, &mut warehouse_port] {
                let proxy = Proxy::start(*port, round_trip)?;
                *port = proxy.port;
                proxies.push(proxy);
            }
        }
        Ok(Self { rig, shape, rows, source, tables, warehouse_port, _proxies: proxies, night: 0 })
    }

    /// The reference: moving the rows and nothing more.
    pub fn copy(&mut self) -> Result<Sample> {
        self.repeat("COPY", |trial| {
            let warehouse = trial.new_warehouse()?;
            trial.tables.create_in(&warehouse)?;
            trial.rig.settle()?;
            time(|| trial.tables.pipe(&trial.source, &warehouse)).map(Sample::of_rival)
        })
    }

    /// Also returns the last warehouse that was loaded.
    pub fn first_load(&mut self) -> Result<(Sample, Database<'a>)> {
        let mut warehouse = None;
        let sample = self.repeat("first load", |trial| {
            warehouse = None;
            trial.load(warehouse.insert(trial.new_warehouse()?))
        })?;
        let warehouse = warehouse.context("nothing was loaded")?;
        self.check(&warehouse)?;
        Ok((sample, warehouse))
    }

    pub fn night(&mut self, warehouse: &Database) -> Result<Sample> {
        self.nights("night", warehouse, |trial| {
            let variables = [("rows", trial.rows), ("night", trial.night.into())];
            trial.source.change(&[&trial.shape.file("night.sql")], &variables)
        })
    }

    pub fn unchanged_night(&mut self, warehouse: &Database) -> Result<Sample> {
        self.nights("unchanged night", warehouse, |_| Ok(()))
    }

    fn nights(&mut self, work: &str, warehouse: &Database, change: impl Fn(&Self) -> Result<()>) -> Result<Sample> {
        let sample = self.repeat(work, |trial| {
            trial.night += 1;
            change(trial)?;
            trial.load(warehouse)
        })?;
        self.check(warehouse)?;
        Ok(sample)
    }

    fn repeat(&mut self, work: &str, mut run: impl FnMut(&mut Self) -> Result<Sample>) -> Result<Sample> {
        let label = format!("{}, {work}", self.shape.label);
        let samples = (0..self.rig.options.runs.get()).map(|_| Ok(run(self)?.announced(&label)));
        Ok(Sample::summary(&samples.collect::<Result<Vec<_>>>()?))
    }

    fn new_warehouse(&self) -> Result<Database<'a>> {
        let mut warehouse = Database::create(&self.rig.warehouse, "shape")?;
        warehouse.port = self.warehouse_port;
        Ok(warehouse)
    }

    fn load(&self, warehouse: &Database) -> Result<Sample> {
        let load = Load { source: &self.source, warehouse, night: self.night };
        longshore::run(self.rig, &self.shape.file("longshore.toml"), &load, &[])
    }

    fn check(&self, warehouse: &Database) -> Result<()> {
        self.tables.check(&self.source, warehouse, self.shape.model)
    }
}
