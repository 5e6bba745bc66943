//! Reads one range in the shared snapshot.

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use longshore_common::{Column, Error, ErrorKind, Literal, Result, TableName, postgres::Client};
use serde::{Deserialize, Serialize};
use tokio_postgres::{SimpleQueryMessage, error::SqlState};

use super::log::keys::{KEY_ONLY, Keys};
use crate::{Census, Position, RowStream, Rows};

/// With more written rows than this, scanning the range again costs less than naming them.
const MOST_ROWS_TO_NAME: usize = 20_000;

/// A position has 16 bits for its block.
pub const MOST_BLOCKS: u64 = 1 << 16;

const COPY_HEADER_BYTES: usize = 19;
const COPY_TRAILER: &[u8] = &[0xff, 0xff];
const TID_BYTES: usize = 6;

#[derive(Serialize, Deserialize)]
pub struct Recipe {
    /// Without one, the reader takes its own.
    pub snapshot: Option<String>,
    pub table: TableName,
    /// Absent for a relation that is read in one piece, such as a view.
    pub blocks: Option<Blocks>,
    /// Present if only the rows that the log names are read.
    pub keys: Option<Keys>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Blocks {
    pub file: u32,
    pub first: u64,
    pub end: u64,
    /// A larger table has rows that no range holds.
    pub most_bytes: Option<u64>,
    /// Rows that older transactions wrote are known to be staged.
    pub written_since: Option<u32>,
}

/// Imports the snapshot and locks the tables, which must still be the ones that were surveyed.
pub async fn enter(client: &Client, recipes: &[Recipe]) -> Result<()> {
    let Some(first) = recipes.first() else { return Ok(()) };
    // DDL that waits for the snapshot's holder would make us wait too, and the holder waits for us.
    let import =
        first.snapshot.as_ref().map(|id| format!("set transaction snapshot {};", Literal(id))).unwrap_or_default();
    let mut sql = format!("begin isolation level repeatable read; {import} set local lock_timeout = '2s';");
    for Recipe { table, blocks, .. } in recipes {
        sql += &match blocks {
            Some(Blocks { file, most_bytes, .. }) => {
                let (plain, quoted) = (table.plain(), table.to_string());
                let (plain, quoted) = (Literal(&plain), Literal(&quoted));
                let has_grown =
                    most_bytes.map(|most| format!(" or pg_relation_size({quoted}) > {most}")).unwrap_or_default();
                format!(
                    "select from only {table} limit 0; select {plain} where pg_relation_filenode({quoted}) <> {file}{has_grown};"
                )
            }
            None => format!("select from {table} limit 0;"),
        };
    }
    let replies = client.simple_query(&sql).await.map_err(|error| {
        let error = Error::from(error);
        let cause = match error.code {
            Some(SqlState::LOCK_NOT_AVAILABLE) => "another session waits to alter a table",
            Some(SqlState::UNDEFINED_TABLE) => "a table was dropped or renamed",
            Some(
                SqlState::INVALID_PARAMETER_VALUE
                | SqlState::UNDEFINED_OBJECT
                | SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
            ) => "the source's snapshot was lost",
            _ => return error,
        };
        Error::new(ErrorKind::Outdated, cause)
    })?;
    let rewritten = replies.iter().find_map(|reply| match reply {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    });
    rewritten.map_or(Ok(()), |table| Err(Error::new(ErrorKind::Outdated, format!("{table} was rewritten"))))
}

impl Recipe {
    pub fn parse(recipe: &str) -> Result<Self> {
        Ok(serde_json::from_str(recipe)?)
    }

    pub async fn census(&self, client: &Client) -> Result<Option<Census>> {
        let Some((blocks, written)) = self.blocks.and_then(|blocks| Some((blocks, blocks.is_written()?))) else {
            return Ok(None);
        };
        let sql = format!(
            "select string_agg(tidsend(ctid), ''), string_agg(tidsend(ctid), '') filter (where {written})
             from only {} where {}",
            self.table,
            blocks.contains()
        );
        let row = client.query_typed_one(&sql, &[]).await?;
        let positions = |column| -> Result<Vec<Position>> {
            let tids: Option<&[u8]> = row.try_get(column)?;
            Ok(tids.unwrap_or_default().as_chunks().0.iter().map(|tid| blocks.position(tid)).collect())
        };
        Ok(Some(Census { present: positions(0)?, written: positions(1)? }))
    }

    pub async fn rows(&self, client: &Client, columns: &[Column], written: Option<&[Position]>) -> Result<RowStream> {
        let (table, values) = (&self.table, columns.iter().map(|it| format!(", {}", value(it))).collect::<String>());
        let query = match (self.blocks, &self.keys) {
            (Some(blocks), _) => format!("select ctid{values} from only {table} where {}", blocks.filter(written)),
            (None, Some(keys)) => keys.rows(table, columns),
            (None, None) => format!("select tid '(0,0)'{values} from {table}"),
        };
        let messages = client.copy_out(&format!("copy ({query}) to stdout (format binary)")).await?;

        // The server sends each row as one message, the first behind the header.
        let blocks = self.blocks;
        let runs = stream::try_unfold(
            (Box::pin(messages.fuse()), COPY_HEADER_BYTES),
            move |(mut messages, mut skip)| async move {
                let mut rows = Rows::default();
                while !rows.is_full()
                    && let Some(message) = messages.try_next().await?
                {
                    let tuple = message.get(std::mem::take(&mut skip)..).unwrap_or_default();
                    if tuple != COPY_TRAILER {
                        let (tid, fields) =
                            split_tid(tuple).ok_or_else(|| Error::failed("the server sent a malformed row"))?;
                        rows.push(blocks.map_or(0, |blocks| blocks.position(tid)), fields);
                        if blocks.is_none() && *tid == KEY_ONLY {
                            rows.mark_key_only();
                        }
                    }
                }
                Ok((!rows.is_empty()).then_some((rows, (messages, skip))))
            },
        );
        Ok(runs.boxed())
    }
}

pub fn value(Column { name, sql_type, .. }: &Column) -> String {
    match sql_type.as_str() {
        // It travels as text, and its schema may be off the search path.
        "citext" => format!("{name}::text"),
        _ => format!("{name}::{sql_type}"),
    }
}

/// A tuple starts with its 2-byte count of fields, and the first field with its 4-byte length.
fn split_tid(tuple: &[u8]) -> Option<(&[u8; TID_BYTES], &[u8])> {
    tuple.get(2 + 4..)?.split_first_chunk()
}

impl Blocks {
    fn contains(self) -> String {
        format!("ctid >= '({},0)' and ctid < '({},0)'", self.first, self.end)
    }

    /// A frozen row keeps its ancient `xmin`, whose age may have wrapped to below zero or into the window.
    /// The second only costs a needless read.
    fn is_written(self) -> Option<String> {
        self.written_since.map(|xid| format!("age(xmin) <= (select age(xid '{xid}')) and age(xmin) >= 0"))
    }

    fn filter(self, written: Option<&[Position]>) -> String {
        match written.zip(self.is_written()) {
            None => self.contains(),
            Some((positions, is_written)) if positions.len() > MOST_ROWS_TO_NAME => {
                format!("{} and {is_written}", self.contains())
            }
            Some((positions, _)) => {
                let tids = positions.iter().format_with(",", |position, write| {
                    write(&format_args!("\"({},{})\"", self.first + u64::from(position >> 16), position & 0xffff))
                });
                format!("ctid = any ('{{{tids}}}'::tid[])")
            }
        }
    }

    fn position(self, &[a, b, c, d, e, f]: &[u8; TID_BYTES]) -> Position {
        let block = u32::from_be_bytes([a, b, c, d]).wrapping_sub(self.first as u32);
        block << 16 | u32::from(u16::from_be_bytes([e, f]))
    }
}
