//! Databases on the benchmark's servers, spoken to through psql.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use longshore_sandbox::{Server, bin_dir};

use crate::process::output;

/// A psql that prints bare rows and stops at the first error.
pub fn psql(url: &str) -> Result<Command> {
    let mut psql = Command::new(bin_dir()?.join("psql"));
    psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", url]);
    Ok(psql)
}

/// Has psql read `script`, which may be too long for an argument.
pub fn reading(mut psql: Command, script: &str) -> Result<Command> {
    let mut file = tempfile::tempfile()?;
    file.write_all(script.as_bytes())?;
    file.rewind()?;
    psql.stdin(file);
    Ok(psql)
}

pub fn query(server: &Server, database: &str, script: &str) -> Result<String> {
    output(&mut reading(psql(&server.url(database))?, script)?).with_context(|| format!("in the database {database}"))
}

/// A database that lasts until it is dropped.
pub struct Database<'a> {
    server: &'a Server,
    name: String,
    /// Where loaders connect, which is not the server itself when there is latency to add.
    pub port: u16,
    /// The URL of a copy in another kind of source, which loaders then read instead.
    pub copy: Option<String>,
}

impl<'a> Database<'a> {
    pub fn create(server: &'a Server, name: &str) -> Result<Self> {
        query(server, "postgres", &format!("create database {name}"))?;
        Ok(Self { server, name: name.to_owned(), port: server.port(), copy: None })
    }

    pub fn url(&self) -> String {
        self.server.url(&self.name).replace(&format!(":{}/", self.server.port()), &format!(":{}/", self.port))
    }

    pub fn psql(&self) -> Result<Command> {
        psql(&self.server.url(&self.name))
    }

    pub fn query(&self, script: &str) -> Result<String> {
        query(self.server, &self.name, script)
    }

    /// Runs `files` in one session and then reads every table. The first reader of a changed page has to set its hint
    /// bits and prune it, and that must not fall to whichever contender comes first.
    pub fn change(&self, files: &[&Path], variables: &[(&str, u64)]) -> Result<()> {
        let mut psql = self.psql()?;
        psql.args(variables.iter().map(|(name, value)| format!("--variable={name}={value}")));
        for file in files {
            psql.arg("--file").arg(file);
        }
        output(&mut psql)?;
        self.query(r"select format('select count(ctid) from only %s', relid::regclass) from pg_stat_user_tables \gexec")
            .map(drop)
    }
}

impl Drop for Database<'_> {
    fn drop(&mut self) {
        if let Err(error) = query(self.server, "postgres", &format!("drop database {} with (force)", self.name)) {
            eprintln!("{error:#}");
        }
    }
}
