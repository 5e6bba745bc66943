//! On the stand-in, or on the server of `LONGSHORE_TEST_SQLSERVER_URL`: a URL with settings, for a login that may create
//! databases. Log mode needs its SQL Server Agent to be running.

use std::env;

use longshore_sources::sqlserver::{Session, Settings};
use longshore_tds::Server;
use tokio::runtime::Runtime;

use crate::{
    driver::{Abilities, Driver, Table, Type},
    sql::{self, Dialect},
    trial::LOG_MODE,
};

conformance!(SqlServer::new(false));

/// `check` has snapshots turned on too, so the two runs of the suite cover both kinds of isolation.
mod log {
    conformance!(super::SqlServer::new(true));
}

/// Returns once the capture job has passed the last commit, of which the table `pulse` makes sure that there is one.
const AWAIT_CAPTURE: &str = "
    if exists (select 1 from sys.databases where name = db_name() and is_cdc_enabled = 1) begin
      if schema_id('pulse') is null begin
        exec ('create schema pulse create table pulse (beat uniqueidentifier)');
        exec sys.sp_cdc_enable_table 'pulse', 'pulse', @role_name = null;
      end;
      exec ('declare @beat uniqueidentifier = newid(), @waits int = 0;
             insert into pulse.pulse values (@beat);
             while not exists (select 1 from cdc.pulse_pulse_CT where beat = @beat) begin
               set @waits += 1;
               if @waits > 600 throw 50000, ''the capture job is not running'', 1;
               waitfor delay ''00:00:00.1'';
             end');
    end";

struct SqlServer {
    server: Backend,
    reads_log: bool,
}

enum Backend {
    StandIn(Server),
    Real(Real),
}

/// A database of its own, which is dropped with this value.
struct Real {
    server_url: String,
    database: String,
}

impl SqlServer {
    fn new(reads_log: bool) -> Self {
        let Ok(server_url) = env::var("LONGSHORE_TEST_SQLSERVER_URL") else {
            return Self { server: Backend::StandIn(Server::start()), reads_log };
        };
        let real = Real { server_url, database: format!("longshore_test_{:x}", rand::random::<u64>()) };
        execute(&real.server_url, [format!("create database {} collate Latin1_General_100_CI_AS", real.database)]);
        Self { server: Backend::Real(real), reads_log }
    }
}

impl Real {
    fn url(&self) -> String {
        format!("{}&database={}", self.server_url, self.database)
    }

    fn execute(&self, statements: impl IntoIterator<Item = String>) {
        execute(&self.url(), statements.into_iter().chain([AWAIT_CAPTURE.to_owned()]));
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        let name = &self.database;
        execute(
            &self.server_url,
            [format!("alter database {name} set single_user with rollback immediate; drop database {name}")],
        );
    }
}

fn execute(url: &str, statements: impl IntoIterator<Item = String>) {
    Runtime::new().unwrap().block_on(async {
        let mut session = Session::open(&Settings::parse(url).unwrap()).await.unwrap();
        for statement in statements {
            session.execute(&statement).await.unwrap_or_else(|error| panic!("{error}\nin: {statement}"));
        }
    });
}

impl Driver for SqlServer {
    fn url(&self) -> String {
        match &self.server {
            Backend::StandIn(server) => server.url(),
            Backend::Real(real) => real.url(),
        }
    }

    fn store(&mut self, old: Option<&Table>, new: Option<&Table>) {
        match (&self.server, new) {
            (Backend::Real(real), _) => real.execute(sql::changes(self, old, new)),
            (Backend::StandIn(server), None) => drop(server.state().database.tables.remove(&old.unwrap().name)),
            (Backend::StandIn(server), Some(Table { name, columns, key, rows })) => {
                let columns: Vec<_> =
                    columns.iter().map(|(name, kind)| (name.as_str(), self.sql_type(*kind))).collect();
                server.state().database.store(
                    name,
                    &columns,
                    *key,
                    rows.iter().map(|row| row.iter().map(Option::as_deref)),
                );
            }
        }
    }

    fn settings(&self, _table: &Table) -> Vec<String> {
        self.reads_log.then(|| LOG_MODE.to_owned()).into_iter().collect()
    }

    fn administer(&mut self, statements: &[&str]) {
        match &self.server {
            Backend::StandIn(server) => statements.iter().for_each(|it| server.state().database.administer(it)),
            Backend::Real(real) => real.execute(statements.iter().map(|it| it.to_string())),
        }
    }

    fn password(&self) -> Option<String> {
        Some(self.url().split([':', '@']).nth(2)?.to_owned())
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            tells_null_from_empty: true,
            holds_nul: true,
            folds_names: true,
            ignores_case: true,
            ignores_trailing_spaces: true,
            cuts_by_rows: !self.reads_log,
        }
    }
}

impl Dialect for SqlServer {
    fn name(&self, name: &str) -> String {
        format!("[{}]", name.replace(']', "]]"))
    }

    fn text(&self, value: &str) -> String {
        format!("N'{}'", value.replace('\'', "''").replace('\0', "' + cast(0x0000 as nchar(1)) + N'"))
    }

    fn sql_type(&self, kind: Type) -> &'static str {
        match kind {
            Type::Int => "int",
            Type::BigInt => "bigint",
            Type::Decimal => "decimal(15,2)",
            Type::Date => "date",
            Type::Timestamp => "datetime2(6)",
            Type::Text => "nvarchar(200)",
            Type::Code => "varchar(50)",
        }
    }

    fn retype(&self, column: &str, sql_type: &str) -> String {
        format!("alter column {column} {sql_type}")
    }
}
