//! A warehouse transaction that spends no round trip on BEGIN or COMMIT.

use std::{mem, str::FromStr, time::Instant};

use futures::FutureExt;
use longshore_common::{
    Error, ErrorKind, Result,
    postgres::{Client, Pool, Pooled},
};
use serde::de::DeserializeOwned;
use tokio_postgres::{SimpleQueryMessage, SimpleQueryRow};

/// Who is writing. The coordinator is task 0.
#[derive(Clone, Copy)]
pub struct Fence {
    pub generation: i32,
    pub task: i32,
    pub attempt: i32,
}

/// Dropping it uncommitted closes its connection, which rolls it back.
#[derive(Default)]
pub struct Transaction {
    connection: Option<Pooled>,
    /// Statements that will travel with the next one.
    queued: String,
}

impl Transaction {
    /// Without a fence, it may only read, or must be rolled back.
    pub async fn begin(pool: &Pool, fence: Option<Fence>) -> Result<Self> {
        // Boxed, since connecting makes a large future, and this one is part of many others.
        let connection = pool.get().boxed().await.map_err(|error| error.context("the warehouse"))?;
        let mut transaction = Self { connection: Some(connection), queued: String::new() };
        transaction.queue("begin");
        if let Some(Fence { generation, task, attempt }) = fence {
            transaction.queue(&format!("select longshore.enter({generation}, {task}, {attempt})"));
        }
        Ok(transaction)
    }

    pub(crate) fn queue(&mut self, sql: &str) {
        self.queued += sql;
        self.queued += ";\n";
    }

    /// Makes the staging views, and `longshore.batch_time()`, show this batch.
    pub(crate) fn look_at(&mut self, batch: i32) {
        self.queue(&format!("set local longshore.as_of = {batch}"));
    }

    pub(crate) async fn run(&mut self, sql: &str) -> Result<Reply> {
        let sql = mem::take(&mut self.queued) + sql;
        Reply::of(self.connection()?, &sql).await
    }

    /// For COPY and for statements with parameters.
    pub(crate) async fn client(&mut self) -> Result<&Client> {
        if !self.queued.is_empty() {
            self.run("").await?;
        }
        self.connection()
    }

    /// Runs `sql` and commits in one message, so that a stalled process cannot keep the locks that `sql` takes.
    pub(crate) async fn commit_with(self, sql: &str) -> Result<Reply> {
        self.end(&format!("{sql};\ncommit")).await
    }

    pub(crate) async fn commit(self) -> Result<()> {
        self.end("commit").await.map(drop)
    }

    pub(crate) async fn rollback(self) -> Result<()> {
        self.end("rollback").await.map(drop)
    }

    async fn end(mut self, sql: &str) -> Result<Reply> {
        let reply = self.run(sql).await?;
        self.connection = None;
        Ok(reply)
    }

    fn connection(&self) -> Result<&Client> {
        Ok(self.connection.as_deref().ok_or_else(|| Error::failed("the transaction has ended"))?)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            Pool::discard(connection);
        }
    }
}

/// What one message of several statements returned.
pub(crate) struct Reply {
    /// The rows of the last statement that has a result.
    pub rows: Vec<SimpleQueryRow>,
    /// How many rows each statement without a result wrote.
    pub written: Vec<u64>,
}

impl Reply {
    pub async fn of(client: &Client, sql: &str) -> Result<Self> {
        let started = Instant::now();
        let messages = client.simple_query(sql).await;
        tracing::debug!("{:.3?} for\n{sql:.4000}", started.elapsed());
        let mut reply = Self { rows: Vec::new(), written: Vec::new() };
        let mut has_result = false;
        for message in messages.map_err(explain)? {
            match message {
                SimpleQueryMessage::RowDescription(_) => {
                    reply.rows.clear();
                    has_result = true;
                }
                SimpleQueryMessage::Row(row) => reply.rows.push(row),
                SimpleQueryMessage::CommandComplete(count) if !mem::take(&mut has_result) => reply.written.push(count),
                _ => {}
            }
        }
        Ok(reply)
    }

    pub fn text(&self, column: usize) -> Option<&str> {
        self.rows.first()?.get(column)
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().filter_map(|row| row.get(0))
    }

    pub fn value<T: FromStr>(&self, column: usize) -> Result<T> {
        let value = self.text(column).and_then(|text| text.parse().ok());
        value.ok_or_else(|| Error::failed("the warehouse gave an unexpected reply"))
    }

    pub fn is_true(&self, column: usize) -> bool {
        self.text(column) == Some("t")
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.texts().map(|text| Ok(serde_json::from_str(text)?)).collect()
    }
}

/// The two codes are raised in `schema.sql`.
fn explain(error: tokio_postgres::Error) -> Error {
    let error = Error::from(error);
    match error.code.as_ref().map(|code| code.code()) {
        Some("LS001") => error.with_kind(ErrorKind::Outdated),
        Some("LS002") => error.with_kind(ErrorKind::Transient),
        _ => error,
    }
}
