//! The command line.

use std::{net::SocketAddr, num::NonZeroUsize, path::PathBuf};

use clap::{Args, Parser, Subcommand};
use longshore_coordinator::DEFAULT_LEASE_TIME;

#[derive(Parser)]
#[command(version, about)]
pub struct Arguments {
    /// The project file
    #[arg(long, global = true, value_name = "PATH", default_value = "longshore.toml")]
    pub config: PathBuf,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Load one batch: stage the sources' changes, prepare the models, and publish them in one commit
    Run(Run),
    /// Validate the project, its connections and its SQL, and say how each table will load
    Check,
    /// Show recent batches, or one in detail
    Status(Status),
    /// Load a small shop into a throwaway PostgreSQL, change it, and load it again
    Demo(Demo),
    /// Serve the project to workers and to `run --coordinator`
    Coordinator(Coordinator),
    /// Read sources for a coordinator
    Worker(Worker),
}

#[derive(Args, Default)]
pub struct Run {
    /// The batch time: RFC 3339, or a date, meaning its midnight [default: now]
    #[arg(long, value_name = "TIME")]
    pub at: Option<String>,
    /// How many workers to run in this process [default: one for each core, up to 8]
    #[arg(long, value_name = "N", conflicts_with = "coordinator")]
    pub workers: Option<NonZeroUsize>,
    /// Read only this source or table, and leave other staging as it is; may be repeated
    #[arg(long, value_name = "SOURCE[.TABLE]")]
    pub only: Vec<String>,
    /// Read and checksum every row, trusting no shortcut
    #[arg(long)]
    pub full: bool,
    /// Let this table past the delete guard, this once; may be repeated
    #[arg(long, value_name = "SOURCE.TABLE")]
    pub allow_deletes: Vec<String>,
    /// Print the result as one line of JSON
    #[arg(long)]
    pub json: bool,
    /// Run the batch on this coordinator, whose secret is in LONGSHORE_TOKEN
    #[arg(long, value_name = "URL")]
    pub coordinator: Option<String>,
}

#[derive(Args)]
pub struct Status {
    /// The batch to show in detail
    pub batch: Option<i32>,
    /// How many batches to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub limit: u32,
    /// Print one line of JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Demo {
    /// Leave the server running to be explored, until Ctrl-C
    #[arg(long)]
    pub keep: bool,
}

#[derive(Args)]
#[command(after_help = "The cluster's secret comes from LONGSHORE_TOKEN.")]
pub struct Coordinator {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7420")]
    pub listen: SocketAddr,
    /// How long a worker may stay silent before its lease goes to another
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_LEASE_TIME.as_secs(), value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub lease_seconds: u64,
}

#[derive(Args)]
#[command(after_help = "The cluster's secret comes from LONGSHORE_TOKEN.")]
pub struct Worker {
    /// The coordinator to take leases from
    #[arg(long, value_name = "URL")]
    pub coordinator: String,
    /// How many leases to work on at once
    #[arg(long, value_name = "N", default_value = "1")]
    pub slots: NonZeroUsize,
}
