//! The project file, read and checked as far as it can be without a database.

mod dimension;
mod fact;
mod file;
mod include;
mod load;
mod mask;
mod model;
mod setting;
mod source;
mod sql;
mod suggestion;
#[cfg(test)]
mod testing;
mod url;
mod warehouse;

use std::collections::BTreeMap;

use jiff::{civil::Date, tz::TimeZone};
pub use source::{TablePattern, is_label};
pub use sql::Sql;
pub use suggestion::suggestion;
pub use url::Url;

use crate::{Ident, Located};

#[derive(Debug)]
pub struct Project {
    pub warehouse: Warehouse,
    pub sources: Vec<Source>,
    /// Dimensions, then facts, each in the order written.
    pub models: Vec<Model>,
}

#[derive(Debug)]
pub struct Warehouse {
    pub url: Url,
    pub schema: Ident,
    /// Always has an IANA name.
    pub time_zone: TimeZone,
    pub keep_batches: u32,
    /// For the coordinator and all workers together.
    pub max_connections: u32,
}

#[derive(Debug)]
pub struct Source {
    pub name: Located<Ident>,
    pub url: Url,
    pub schema: Option<Located<Ident>>,
    /// For the coordinator and all workers together. Sources in one database share the lowest of their limits.
    pub max_connections: u32,
    /// In a cluster, only workers with this label read the source.
    pub label: Option<String>,
    /// Tables to stage although no model reads them.
    pub include: Vec<Located<TablePattern>>,
    pub exclude: Vec<Located<TablePattern>>,
    pub tables: BTreeMap<Ident, Located<TableSettings>>,
}

#[derive(Clone, Debug)]
pub struct TableSettings {
    pub key: Option<Vec<Located<Ident>>>,
    pub exclude_columns: Vec<Located<Ident>>,
    pub max_deleted: f64,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub name: Located<Ident>,
    pub kind: ModelKind,
}

#[derive(Clone, Debug)]
pub enum ModelKind {
    Calendar(Calendar),
    Dimension(Dimension),
    Fact(Fact),
}

#[derive(Clone, Copy, Debug)]
pub struct Calendar {
    pub from: Date,
    pub to: Date,
}

/// What dimensions and facts have in common.
#[derive(Clone, Debug)]
pub struct Select {
    pub sql: Sql,
    pub key: Vec<Located<Ident>>,
    pub fixed: Vec<Located<Ident>>,
}

#[derive(Clone, Debug)]
pub struct Dimension {
    pub select: Select,
    pub surrogate_key: Located<Ident>,
    pub history: Vec<Located<Ident>>,
}

#[derive(Clone, Debug)]
pub struct Fact {
    pub select: Select,
    pub pattern: Pattern,
    pub date_column: Option<Located<Ident>>,
    pub lookups: Vec<Lookup>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Standard,
    Ledger,
}

#[derive(Clone, Debug)]
pub struct Lookup {
    pub column: Located<Ident>,
    /// Always a dimension or calendar of this project, whose key has as many columns as `on`.
    pub dimension: Ident,
    pub on: Vec<Located<Ident>>,
    pub missing: Missing,
    /// As written, or else the fact's `date_column`.
    pub as_of: Option<Located<Ident>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    Placeholder,
    Unknown,
}

impl Default for TableSettings {
    fn default() -> Self {
        Self { key: None, exclude_columns: Vec::new(), max_deleted: 0.5 }
    }
}
