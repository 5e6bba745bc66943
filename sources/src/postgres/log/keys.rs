//! Cuts the keys that the log names into ranges, and reads their rows.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use longshore_common::{Column, Ident, Literal, Result, TableName, postgres::Client};
use serde::{Deserialize, Serialize};

use super::pgoutput::Key;
use crate::{
    Range,
    postgres::read::{Recipe, value},
};

/// A lease holds its ranges' keys, and must fit in one gRPC message.
const RANGE_BYTES: usize = 256 << 10;
/// A row takes more to find than its key takes to send. This also keeps a lease of several ranges small.
const WORK_PER_BYTE: u64 = 8;

/// The tuple id `(0,1)`, which marks a key that stands alone.
pub const KEY_ONLY: [u8; 6] = [0, 0, 0, 0, 0, 1];

#[derive(Serialize, Deserialize)]
pub struct Keys {
    /// Each with its type in the source.
    columns: Vec<(Ident, String)>,
    /// For each column, an array literal.
    values: Vec<String>,
}

pub async fn ranges(
    client: &Client,
    whole: Recipe,
    key: &[Ident],
    types: &BTreeMap<Ident, String>,
    changed: HashSet<Key>,
) -> Result<Vec<Range>> {
    let columns = key.iter().filter_map(|name| Some((name.clone(), types.get(name)?.clone()))).collect_vec();
    let mut changed = changed.into_iter().collect_vec();
    let count = changed.iter().map(|key| key.len() + 3 * columns.len()).sum::<usize>().div_ceil(RANGE_BYTES);
    if count > 1 {
        changed = Keys::new(&columns, &changed).distinct(client, &whole.table).await?;
    }
    let mut bytes = 0;
    let parts = changed.chunk_by(|key, _| {
        bytes += key.len() + 3 * columns.len();
        bytes < RANGE_BYTES || std::mem::take(&mut bytes) == 0
    });
    let range = |(number, part)| {
        let (snapshot, table, keys) = (whole.snapshot.clone(), whole.table.clone(), Some(Keys::new(&columns, part)));
        let recipe = serde_json::to_string(&Recipe { snapshot, table, blocks: None, keys })?;
        Ok(Range {
            name: format!("log/{number}"),
            bytes: recipe.len() as u64 * WORK_PER_BYTE,
            recipe,
            ..Range::default()
        })
    };
    parts.enumerate().map(range).collect()
}

impl Keys {
    fn new(columns: &[(Ident, String)], keys: &[Key]) -> Self {
        let array = |place| {
            let values = keys.iter().filter_map(|key| key.split('\0').nth(place));
            let quoted = values.map(|value| format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"")));
            format!("{{{}}}", quoted.format(","))
        };
        Self { columns: columns.to_vec(), values: (0..columns.len()).map(array).collect() }
    }

    fn names(&self) -> String {
        self.columns.iter().map(|(name, _)| name).join(", ")
    }

    fn typed(&self) -> String {
        self.columns.iter().map(|(name, sql_type)| format!("{name}::{sql_type}")).join(", ")
    }

    fn query(&self) -> String {
        let arrays = self.values.iter().map(|array| format!("{}::text[]", Literal(array))).join(", ");
        format!("select {} from unnest({arrays}) k ({})", self.typed(), self.names())
    }

    /// Two spellings of a key, such as 1.0 and 1.00, must not have their row read by two ranges. The union with the
    /// table brings in its collations, and the order keeps each range's rows together.
    async fn distinct(&self, client: &Client, table: &TableName) -> Result<Vec<Key>> {
        let texts = self.columns.iter().map(|(name, _)| format!("{name}::text")).join(", ");
        let sql = format!(
            "select array[{texts}] as longshore_key from (select {} from {table} where false union {}) k order by {}",
            self.typed(),
            self.query(),
            self.names()
        );
        let rows = client.query_typed(&sql, &[]).await?;
        rows.iter().map(|row| Ok(row.try_get::<_, Vec<&str>>(0)?.join("\0").into())).collect()
    }

    /// The rows that have these keys, and then each key alone. The first field tells which.
    pub fn rows(&self, table: &TableName, columns: &[Column]) -> String {
        let is_key = |column: &Column| self.columns.iter().any(|(name, _)| *name == column.name);
        let alone = columns.iter().map(|column| if is_key(column) { value(column) } else { "null".to_owned() });
        format!(
            "with longshore_changed as ({keys})
             select tid '(0,0)', {values} from {table} where ({typed}) in (table longshore_changed)
             union all select tid '(0,1)', {alone} from longshore_changed",
            keys = self.query(),
            values = columns.iter().map(value).format(", "),
            typed = self.typed(),
            alone = alone.format(", "),
        )
    }
}
