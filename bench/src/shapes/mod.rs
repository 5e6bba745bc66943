//! Shapes of data that TPC-H lacks, each loaded by Longshore and copied by psql.

mod catalog;
mod latency;
mod tables;
mod trial;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::report::{Sample, memory_headings, print_table, ratio, seconds};
use crate::rig::Rig;
use catalog::{SHAPES, Shape, THREE_ROWS};
use trial::Trial;

#[derive(Args)]
#[group(id = "shapes")]
pub struct Options {
    /// Time only these shapes
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = names())]
    only: Vec<String>,
    /// Multiplies the number of rows, or of small tables
    #[arg(long, value_name = "FACTOR", default_value = "1", value_parser = crate::factor)]
    size: f64,
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(SHAPES.iter().map(|shape| PossibleValue::new(shape.name).help(shape.label)))
}

pub fn run(rig: &Rig, options: &Options) -> Result<()> {
    let rows = SHAPES
        .iter()
        .filter(|shape| options.only.is_empty() || options.only.iter().any(|name| name == shape.name))
        .map(|shape| measure(rig, shape, options.size).with_context(|| format!("in the shape {}", shape.name)))
        .collect::<Result<Vec<_>>>()?;
    let title = format!("{}, median of {}", rig.describe()?, rig.options.runs);
    let headings = ["Shape", "Rows", "COPY", "First load", "Night, 1% changed", "Night, nothing changed"];
    print_table(&title, &[&headings, memory_headings(rig)].concat(), rows);
    println!("\nCOPY pipes the same tables through psql into tables without indexes. Brackets give multiples of it.");
    Ok(())
}

fn measure(rig: &Rig, shape: &Shape, size: f64) -> Result<Vec<String>> {
    let mut trial = Trial::new(rig, shape, size)?;
    let copy = trial.copy()?.seconds;
    let (first, warehouse) = trial.first_load()?;
    let loads = [first, trial.night(&warehouse)?, trial.unchanged_night(&warehouse)?];

    let mut row = vec![shape.label.to_owned(), trial.rows.to_string(), seconds(copy)];
    row.extend(loads.iter().map(|load| format!("{} ({})", seconds(load.seconds), ratio(load.seconds / copy))));
    row.extend(Sample::summary(&loads).memory_cells());
    Ok(row)
}

/// The first run and a later run of the smallest project.
pub fn three_rows(rig: &Rig) -> Result<[Sample; 2]> {
    let mut trial = Trial::new(rig, &THREE_ROWS, 1.0)?;
    let (first, warehouse) = trial.first_load()?;
    Ok([first, trial.night(&warehouse)?])
}
