//! The peak resident memory of other processes, in kibibytes.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};

pub const SUBCOMMAND: &str = "peak-memory";

/// Runs `program` under a fresh copy of this binary, whose last line of output is the peak.
///
/// The kernel counts a parent's memory in its child's peak, and the TPC-H generator leaves ours at 300 MB.
pub fn watched(program: &Path) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args([SUBCOMMAND, "--"]).arg(program);
    Ok(command)
}

/// Splits what a [`watched`] command printed into the program's output and its peak.
pub fn split_peak(output: &str) -> Result<(&str, u64)> {
    let (printed, peak) = output.rsplit_once('\n').context("the peak memory was not printed")?;
    Ok((printed, peak.parse()?))
}

pub fn run_and_print_peak(command: &[OsString]) -> Result<()> {
    let (program, arguments) = command.split_first().context("no program to run")?;
    let status = Command::new(program).args(arguments).status()?;
    ensure!(status.success(), "{} failed ({status})", program.display());
    let units_per_kibibyte = if cfg!(target_os = "macos") { 1024 } else { 1 };
    println!("\n{}", getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() / units_per_kibibyte);
    Ok(())
}

pub fn peak_of_running(pid: u32) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).context("--cluster needs Linux's /proc")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    peak.with_context(|| format!("process {pid} ended before its memory was read"))
}
