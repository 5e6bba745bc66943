//! One connection to SQL Server.

use std::time::Duration;

use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use longshore_common::{Context, Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use socket2::{SockRef, TcpKeepalive};
use tiberius::{AuthMethod, Client, ColumnData, Config, Row, SqlBrowser};
use tokio::net::TcpStream;
use tokio_util::compat::{Compat, TokioAsyncWriteCompatExt};

use super::{Settings, failure, transport::Transport, tsql};

/// In a deadlock the server must end our statement, and never that of a writer.
const SETUP: &str = "set nocount on; set deadlock_priority low; set lock_timeout 600000; set textsize 2147483647";

const CONNECT_SECONDS: u64 = 30;
const MOST_REDIRECTS: usize = 3;
/// The most that the server allows with TLS.
const PACKET_BYTES: u32 = 16_000;
/// A query may take any time, so only this notices a server that has vanished.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub struct Session(Client<Compat<Transport>>);

impl Session {
    pub async fn open(settings: &Settings) -> Result<Self> {
        let seconds = settings.connect_seconds.filter(|&seconds| seconds > 0).unwrap_or(CONNECT_SECONDS);
        let late = || Error::new(ErrorKind::Transient, format!("timed out after {seconds} s"));
        let opened = tokio::time::timeout(Duration::from_secs(seconds), Box::pin(Self::log_in(settings))).await;
        let opened =
            opened.unwrap_or_else(|_| Err(late().remedy("Check the host, the port and any firewall between.")));
        opened.context(format!("cannot connect to {settings}"))
    }

    async fn log_in(settings: &Settings) -> Result<Self> {
        let (mut server, mut port) = (settings.host.clone(), settings.port);
        for _ in 0..=MOST_REDIRECTS {
            // A redirect may name an instance, which the login must repeat.
            let host = server.split('\\').next().unwrap_or_default();
            let transport = Transport::open(dial(host, port, settings).await?, host, settings).await?;
            match Client::connect(config(&server, settings), transport.compat_write()).await {
                Err(tiberius::error::Error::Routing { host, port: next }) => (server, port) = (host, Some(next)),
                outcome => {
                    let mut session = Self(outcome.map_err(failure::of_driver)?);
                    return session.execute(SETUP).await.map(|()| session);
                }
            }
        }
        Err(Error::failed("the server redirected the connection too often"))
    }

    /// An error can follow any number of rows, so the stream must be read to its end.
    pub(super) async fn stream<'a>(&'a mut self, sql: &'a str) -> Result<BoxStream<'a, Result<Row>>> {
        tracing::debug!("{sql:.4000}");
        let items = self.0.simple_query(sql).await.map_err(failure::of_driver)?;
        Ok(items.map_err(failure::of_driver).try_filter_map(|item| std::future::ready(Ok(item.into_row()))).boxed())
    }

    pub(super) async fn rows(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.stream(sql).await?.try_collect().await
    }

    pub async fn execute(&mut self, sql: &str) -> Result<()> {
        self.rows(sql).await.map(drop)
    }

    /// Each row as a struct whose fields are named after its columns.
    pub(super) async fn records<T: DeserializeOwned>(&mut self, sql: &str) -> Result<Vec<T>> {
        let record = |row: &Row| {
            let fields: Map<_, _> =
                row.cells().map(|(column, value)| (column.name().to_owned(), json(value))).collect();
            serde_json::from_value(fields.into())
                .map_err(|error| Error::failed(format!("the catalog is not as expected: {error}")))
        };
        self.rows(sql).await?.iter().map(record).collect()
    }

    pub(super) async fn record<T: DeserializeOwned>(&mut self, sql: &str) -> Result<T> {
        self.records(sql).await?.pop().ok_or_else(|| Error::failed("the server returned no row from its catalog"))
    }
}

/// A port overrides an instance, whose port is otherwise asked of SQL Server Browser.
async fn dial(host: &str, port: Option<u16>, settings: &Settings) -> Result<TcpStream> {
    let mut config = Config::new();
    config.host(host);
    config.multi_subnet_failover(settings.spans_subnets);
    match (port, &settings.instance) {
        (Some(port), _) => config.port(port),
        (None, Some(instance)) => config.instance_name(instance),
        (None, None) => {}
    }
    let socket = TcpStream::connect_named(&config).await.map_err(failure::of_driver)?;
    SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE))?;
    Ok(socket)
}

fn config(server: &str, settings: &Settings) -> Config {
    let mut config = Config::new();
    config.host(server);
    config.authentication(AuthMethod::sql_server(&settings.user, &settings.password));
    config.application_name(settings.application.as_deref().unwrap_or("longshore"));
    config.readonly(settings.is_read_only);
    config.packet_size(PACKET_BYTES);
    config.handshake_timeout(None);
    config.command_timeout(None);
    settings.database.iter().for_each(|database| config.database(database));
    config
}

fn json(value: &ColumnData) -> Value {
    match value {
        ColumnData::Bit(value) => (*value).into(),
        ColumnData::U8(value) => (*value).into(),
        ColumnData::I16(value) => (*value).into(),
        ColumnData::I32(value) => (*value).into(),
        ColumnData::I64(value) => (*value).into(),
        ColumnData::String(value) => value.as_deref().into(),
        ColumnData::Binary(value) => value.as_deref().map(tsql::binary).into(),
        _ => Value::Null,
    }
}
