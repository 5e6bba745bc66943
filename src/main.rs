//! The `longshore` binary: arguments and terminal output.

// The compiler needs more than its default depth to lay out a batch's nested futures.
#![recursion_limit = "256"]

mod arguments;
mod certs;
mod cluster;
mod demo;
mod init;
mod network;
mod output;
mod recovery;
mod run;
mod verify;

use std::{io::IsTerminal, process::ExitCode};

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use longshore_common::{
    Error, ErrorKind, Result,
    project::{JSON_SCHEMA, Project},
};
use tracing_subscriber::EnvFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let is_service = matches!(arguments.command, Command::Coordinator(_) | Command::Worker(_));
    let filter =
        EnvFilter::try_from_env("LONGSHORE_LOG").unwrap_or_else(|_| if is_service { "info" } else { "warn" }.into());
    // tiberius would warn of each error that it returns, and of lacking the TLS that Longshore adds itself.
    let filter = filter.add_directive("tiberius=off".parse().expect("the directive is valid"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    logs.with_ansi(std::io::stderr().is_terminal()).init();

    match execute(arguments).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::error::show(&error);
            ExitCode::from(if error.kind == ErrorKind::Project { 2 } else { 1 })
        }
    }
}

async fn execute(Arguments { config, command }: Arguments) -> Result<()> {
    match command {
        Command::Run(options) => run::run(config, &options).await,
        Command::Check => output::findings(&longshore_coordinator::check(&Project::load(&config)?).await?),
        Command::Status(options) => {
            let batches =
                longshore_coordinator::history(&Project::load(&config)?.warehouse, options.batch, options.limit)
                    .await?;
            match (options.batch, batches.first()) {
                (Some(number), None) => Err(Error::project(format!("there is no batch {number}"))
                    .remedy("`longshore status` lists the recent ones.")),
                (Some(_), Some(batch)) if options.json => output::json(batch),
                (Some(_), Some(batch)) => output::summary(batch),
                (None, _) if options.json => output::json(&batches),
                (None, _) => output::history(&batches),
            }
        }
        Command::Verify(options) => verify::verify(&Project::load(&config)?, &options).await,
        Command::Rollback(options) => recovery::roll_back(&Project::load(&config)?, &options).await,
        Command::Rebuild(options) => run::rebuild(config, options).await,
        Command::Forget(options) => recovery::forget(&Project::load(&config)?, &options).await,
        Command::Init(options) => init::init(&config, &options).await,
        Command::Schema => output::print(JSON_SCHEMA.trim_end()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "longshore", &mut script);
            output::print(String::from_utf8_lossy(&script).trim_end())
        }
        Command::Demo(options) => demo::demo(&options).await,
        Command::Coordinator(options) => cluster::coordinate(config, &options).await,
        Command::Worker(options) => cluster::work(&options).await,
        Command::Certs(options) => certs::certs(&options),
        Command::Health(options) => longshore_coordinator::probe(&options.url, &options.trust.read()?).await,
    }
}
