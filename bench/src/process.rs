//! Running other programs.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Runs a command to its end and returns what it printed. Its stderr is shown only if it fails.
pub fn output(command: &mut Command) -> Result<String> {
    let name = name_of(command);
    let output = command.output().with_context(|| format!("cannot start {name}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout).trim_end().to_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} failed ({}):\n{}", output.status, format!("{stdout}\n{stderr}").trim());
    Ok(stdout)
}

/// The seconds that `work` takes.
pub fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64())
}

pub fn wait_for(event: &str, mut has_happened: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(3600);
    while !has_happened()? {
        ensure!(Instant::now() < deadline, "waited an hour for {event}");
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

/// The arguments are left out because they hold passwords.
fn name_of(command: &Command) -> String {
    Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string()
}

/// A process that is killed when dropped.
pub struct Background {
    name: String,
    pub child: Child,
}

impl Background {
    pub fn start(command: &mut Command) -> Result<Self> {
        let name = name_of(command);
        let child = command.stdout(Stdio::null()).spawn().with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name, child })
    }

    /// Whether it has ended, or an error if it failed.
    pub fn is_done(&mut self) -> Result<bool> {
        let Some(status) = self.child.try_wait()? else { return Ok(false) };
        ensure!(status.success(), "{} failed ({status})", self.name);
        Ok(true)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
