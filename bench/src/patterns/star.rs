//! TPC-H's dimensions in one warehouse, with one fact at a time, so that no fact competes with another for the cores.

use std::fs;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use toml::{Table, Value, toml};

use crate::database::Database;
use crate::longshore::{self, Load};
use crate::process::time;
use crate::report::Sample;
use crate::rig::{Rig, file};
use crate::tpch::fill;

pub struct Star<'a> {
    pub rig: &'a Rig,
    source: Database<'a>,
    pub warehouse: Database<'a>,
    project: Table,
    sales: Table,
    night: u32,
}

impl<'a> Star<'a> {
    pub fn new(rig: &'a Rig, scale: f64) -> Result<Self> {
        eprintln!("Filling the source at scale {scale}");
        let (source, warehouse) = (Database::create(&rig.source, "erp")?, Database::create(&rig.warehouse, "star")?);
        fill(&source, scale)?;
        let project: Table = include_str!("../../tpch/longshore.toml").parse()?;
        let sales = project["facts"]["fact_sales"].clone().try_into()?;
        Ok(Self { rig, source, warehouse, project, sales, night: 0 })
    }

    pub fn sales_query(&self) -> Result<&str> {
        self.sales["sql"].as_str().context("fact_sales has no query")
    }

    /// Loads the sales as a fact named after `pattern`, in place of any other fact.
    pub fn add_fact(&mut self, pattern: &str, settings: &Value) -> Result<()> {
        let mut fact = toml! { pattern = pattern };
        fact.extend(self.sales.clone().into_iter().chain(settings.clone().try_into::<Table>()?));
        self.project.remove("aggregates");
        self.add("facts", Table::from_iter([(pattern.to_owned(), fact.into())]))
    }

    /// Sets a section of the project, and loads it.
    pub fn add(&mut self, section: &str, models: Table) -> Result<()> {
        let names = Vec::from_iter(models.keys().cloned()).join(", ");
        self.project.insert(section.to_owned(), models.into());
        self.load()?.announced(&format!("First load (not counted), {names}"));
        Ok(())
    }

    /// Changes 1% of the source, and times the whole run.
    pub fn next_night(&mut self) -> Result<Sample> {
        self.night += 1;
        self.source.change(&[&file("tpch/night.sql")], &[("night", self.night.into())])?;
        self.load()
    }

    fn load(&self) -> Result<Sample> {
        let project = NamedTempFile::new()?;
        fs::write(&project, self.project.to_string())?;
        let load = Load { source: &self.source, warehouse: &self.warehouse, night: self.night };
        longshore::run(self.rig, project.path(), &load, &[])
    }

    /// What the last batch spent on preparing and publishing one model, by the summary that `--json` also prints.
    pub fn own_time(&self, model: &str) -> Result<Sample> {
        let seconds = self.warehouse.query(&format!(
            "select sum(phase.value::float8)
             from longshore.batches, json_array_elements(summary -> 'tables') t, json_each_text(t -> 'seconds') phase
             where batch = (select published from longshore.state)
               and t ->> 'name' = 'dw.{model}' and phase.key in ('prepare', 'publish')"
        ))?;
        seconds.parse().map(Sample::of_rival).with_context(|| format!("the last batch has no time for {model}"))
    }

    pub fn time_statement(&self, statement: &str) -> Result<Sample> {
        self.rig.settle()?;
        time(|| self.warehouse.query(statement)).map(Sample::of_rival)
    }

    /// Checks the revenue of some rows of the warehouse against the source's.
    pub fn verify_revenue(&self, rows: &str) -> Result<()> {
        let expected = self.source.query("select sum(l_extendedprice * (1 - l_discount)) from lineitem")?;
        let found = self.warehouse.query(&format!("select sum(revenue) from {rows}"))?;
        ensure!(found == expected, "the revenue in {rows} is {found}, and the source's is {expected}");
        Ok(())
    }
}
