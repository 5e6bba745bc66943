//! Reads the catalogs and rows of source databases.
//!
//! The coordinator surveys a [`Source`], which fixes the instant and cuts tables into ranges. Workers open the same
//! source and read those ranges.

mod postgres;
mod rows;

use async_trait::async_trait;
use futures::stream::BoxStream;
use longshore_common::{Column, Ident, Result, TableName, postgres::Endpoint};
pub use rows::{Position, Rows};
use serde::{Deserialize, Serialize};

pub async fn connect(endpoint: &Endpoint) -> Result<Box<dyn Source>> {
    Ok(Box::new(postgres::Postgres::connect(endpoint).await?))
}

/// One connection to one source database.
#[async_trait]
pub trait Source: Send + Sync {
    /// The tables of a schema, or of the database's usual one.
    async fn list(&self, schema: Option<&Ident>) -> Result<Listing>;

    /// Describes the tables as of one instant, at which they can be read for as long as this connection lives.
    async fn survey(&self, wanted: &[Wanted]) -> Result<Vec<Survey>>;

    /// A ticket with which another connection can hold the instant that this one does, for these tables.
    async fn share(&self, tables: &[&TableName]) -> Result<String>;

    /// Keeps the ticket's instant readable for as long as this connection lives. Its issuer must still be there.
    async fn hold(&self, ticket: &str) -> Result<()>;

    /// Makes the ranges depend on the ticket's issuer, in place of the connection that surveyed them.
    fn redirect(&self, surveys: &mut [Survey], ticket: &str) -> Result<()>;

    /// Starts reading the ranges with these recipes, which come from one survey.
    async fn enter(&self, recipes: &[&str]) -> Result<()>;

    /// Which rows the range holds, if the source can tell which of them are unchanged without reading them.
    async fn census(&self, recipe: &str) -> Result<Option<Census>>;

    /// The range's rows in order of position: all of them, or those that a census found to be written.
    async fn rows(&self, recipe: &str, columns: &[Column], written: Option<&[Position]>) -> Result<RowStream>;

    async fn leave(&self) -> Result<()>;
}

pub type RowStream = BoxStream<'static, Result<Rows>>;

pub struct Listing {
    pub schema: Ident,
    pub tables: Vec<Listed>,
}

pub struct Listed {
    pub name: Ident,
    /// Part of another table or of an extension, so a wildcard passes over it.
    pub subordinate: bool,
}

#[derive(Serialize)]
pub struct Wanted {
    pub table: TableName,
    pub exclude_columns: Vec<Ident>,
    /// From the survey whose rows are staged now.
    pub bookmark: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Survey {
    /// Without the excluded ones.
    pub columns: Vec<Column>,
    pub excluded: Vec<Ident>,
    /// The primary key, or else a unique index on columns that cannot be NULL.
    pub key: Option<Vec<Ident>>,
    /// The natural key, if the table is a dimension that Longshore keeps.
    pub member_key: Option<Vec<Ident>>,
    pub ranges: Vec<Range>,
    /// Ranges are of bounded size and their rows have positions, so a worker can keep an index of them.
    pub indexable: bool,
    /// The instant cannot be shared, so one lease must hold all the ranges of the database.
    pub has_one_reader: bool,
    /// Why unchanged rows must be read too, if they must.
    #[serde(skip)]
    pub reads_everything: Option<&'static str>,
    pub bookmark: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Range {
    /// Stays the same from survey to survey.
    pub name: String,
    pub recipe: String,
    /// An estimate, for packing and ordering the work.
    pub bytes: u64,
}

/// Both lists are in ascending order.
pub struct Census {
    pub present: Vec<Position>,
    /// Those of `present` that may have been written since the bookmark.
    pub written: Vec<Position>,
}
