//! What the last published batch left in the warehouse.

use std::collections::BTreeMap;

use indoc::formatdoc;
use jiff::Timestamp;
use longshore_common::{Error, Ident, Literal, Result, TableName};
use serde::Deserialize;

use crate::{Transaction, Warehouse, held::Hold, model::Definition, session::Reply, sql, staging::StagedTable};

#[derive(Default, Deserialize)]
pub struct Catalog {
    /// Tells this warehouse from others, in the names of what sources keep for it.
    pub identity: String,
    /// The last published batch, or 0.
    pub published: i32,
    pub published_time: Option<Timestamp>,
    pub(crate) rollback_from: i32,

    pub tables: Vec<StagedTable>,
    collations: Vec<Ident>,
    pub(crate) models: Vec<StoredModel>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct StoredModel {
    pub id: i32,
    pub name: TableName,
    pub definition: Definition,
    pub next_key: i64,
    /// The last batch that brought it up to date, or 0 if someone has since truncated or rewritten the table.
    pub batch: i32,
    /// The last batch that changed its rows, and the last that did so other than by swapping partitions.
    pub written_batch: i32,
    pub merged_batch: i32,
    /// False when someone has dropped or renamed the table.
    pub exists: bool,
    /// An estimate.
    pub rows: u64,
    pub has_view: bool,
    /// The ways in which rows are held out of it.
    pub holds: Vec<Hold>,
    /// Of every column in the table, those no longer selected included.
    pub types: BTreeMap<Ident, String>,
    /// All columns but generated ones.
    pub writable: Vec<Ident>,
    /// Those that hold its rows beside the table itself, the smallest first.
    pub partitions: Vec<String>,
    /// By a foreign key.
    pub is_referenced: bool,
}

impl Catalog {
    pub async fn load(warehouse: &Warehouse) -> Result<Self> {
        Self::from_reply(&warehouse.begin().await?.commit_with(QUERY).await?)
    }

    pub(crate) async fn load_in(transaction: &mut Transaction) -> Result<Self> {
        Self::from_reply(&transaction.run(QUERY).await?)
    }

    fn from_reply(reply: &Reply) -> Result<Self> {
        reply.json()?.pop().ok_or_else(|| Error::failed("the table longshore.state is empty"))
    }

    pub fn time_of_last_batch(&self) -> Result<Timestamp> {
        self.published_time.ok_or_else(|| Error::failed("no batch has been published").remedy("Run `longshore run`."))
    }

    pub fn has_collation(&self, name: &TableName) -> bool {
        self.collations.contains(&name.name)
    }

    pub fn table(&self, name: &TableName) -> Option<&StagedTable> {
        self.tables.iter().find(|table| &table.name == name)
    }
}

const QUERY: &str = include_str!("catalog.sql");

/// Longshore never alters a table that it did not create, so the names that it is about to use must be free.
pub(crate) async fn refuse_taken_names(transaction: &mut Transaction, names: &[TableName]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let names = names.iter().map(|name| format!("({}, {})", Literal(&name.plain()), Literal(&name.to_string())));
    let sql = formatdoc! {"
        select plain from (values {names}) wanted (plain, quoted)
        where to_regclass(quoted) is not null
          and not exists (select from longshore.staged_tables where view = to_regclass(quoted))
          and not exists (select from longshore.models where view = to_regclass(quoted))",
        names = sql::list(names),
    };
    match transaction.run(&sql).await?.text(0) {
        None => Ok(()),
        Some(name) => Err(Error::failed(format!("the warehouse already has {name}, which Longshore did not create"))
            .remedy("Rename or drop it, or give the source, the model or the warehouse's `schema` another name.")),
    }
}
