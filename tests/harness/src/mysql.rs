//! Databases on a MariaDB or MySQL server.

use std::sync::{
    LazyLock, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use longshore_sandbox::MySqlServer;
use mysql_async::{Conn, Opts, OptsBuilder, prelude::Queryable};

use crate::database::RUNTIME;

/// A server that trades durability for speed, and whose defaults are as unhelpful as a source's can be.
pub fn start_mysql(options: &[&str]) -> MySqlServer {
    let usual = [
        "--innodb-flush-log-at-trx-commit=0",
        "--innodb-file-per-table=0",
        "--skip-log-bin",
        "--loose-debug-no-sync",
        "--max-allowed-packet=64M",
        "--character-set-server=utf8mb4",
        "--collation-server=utf8mb4_general_ci",
        "--default-time-zone=+09:00",
        "--transaction-isolation=READ-UNCOMMITTED",
        "--sql-mode=ANSI_QUOTES,PAD_CHAR_TO_FULL_LENGTH,NO_BACKSLASH_ESCAPES,NO_ZERO_DATE",
    ];
    MySqlServer::start(&[&usual, options].concat()).unwrap()
}

/// The server that all tests of one binary share.
pub fn shared_mysql() -> &'static MySqlServer {
    static SERVER: LazyLock<MySqlServer> = LazyLock::new(|| start_mysql(&[]));
    &SERVER
}

/// A connection to a new, empty database. Its session is in UTC, and takes any date.
pub struct MySqlDatabase {
    pub name: String,
    pub url: String,
    pub password: String,
    connection: Mutex<Conn>,
}

impl MySqlDatabase {
    pub fn new() -> Self {
        Self::on(shared_mysql())
    }

    pub fn on(server: &MySqlServer) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("Test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let (url, password, connection) = (server.url(&name), server.password().to_owned(), open(&server.url("")));
        let database = Self { name, url, password, connection };
        database.execute(&format!("create database {0}; use {0}", database.name));
        database
    }

    /// Another session in the same database.
    pub fn connect(&self) -> Self {
        let Self { name, url, password, .. } = self;
        Self { name: name.clone(), url: url.clone(), password: password.clone(), connection: open(url) }
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        let mut connection = self.connection.lock().unwrap();
        let done = RUNTIME.block_on(async { connection.query_iter(sql).await?.drop_result().await });
        if let Err(error) = done {
            panic!("{error}\nin: {sql}");
        }
    }
}

impl Default for MySqlDatabase {
    fn default() -> Self {
        Self::new()
    }
}

fn open(url: &str) -> Mutex<Conn> {
    let setup = vec!["set names utf8mb4, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES'"];
    let options = OptsBuilder::from_opts(Opts::from_url(url).unwrap()).prefer_socket(false).setup(setup);
    Mutex::new(RUNTIME.block_on(Conn::new(options)).unwrap())
}
