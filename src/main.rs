//! The `longshore` binary: arguments and terminal output.

// The compiler needs more than its default depth to lay out a batch's nested futures.
#![recursion_limit = "256"]

mod alert;
mod arguments;
mod certs;
mod cluster;
mod demo;
mod init;
mod logs;
mod network;
mod output;
mod recovery;
mod run;
mod status;
mod verify;

use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use longshore_common::{
    ErrorKind, Result,
    project::{JSON_SCHEMA, Project},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Unoptimised, a rebuild's nested futures overflow the default.
const STACK_BYTES: usize = 16 << 20;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let is_service = matches!(arguments.command, Command::Coordinator(_) | Command::Worker(_));
    logs::start(arguments.log_format, is_service);

    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(Box::pin(execute(arguments)))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::error::show(&error);
            ExitCode::from(if error.kind == ErrorKind::Project { 2 } else { 1 })
        }
    }
}

async fn execute(Arguments { config, command, .. }: Arguments) -> Result<()> {
    match command {
        Command::Run(options) => run::run(config, &options).await,
        Command::Check => {
            let project = Project::load(&config)?;
            longshore_monitor::alerts::check(&project.alerts)?;
            output::findings(&longshore_coordinator::check(&project).await?)
        }
        Command::Verify(options) => verify::verify(&Project::load(&config)?, &options).await,
        Command::Status(options) => status::status(&Project::load(&config)?, &options).await,
        Command::Alert(which) => alert::alert(&Project::load(&config)?, &which).await,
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
