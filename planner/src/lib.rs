//! Works out from a model's SQL which of its keys a change to a table can affect. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Names are as PostgreSQL resolves them: unquoted, folded to lower case unless quoted, and cut to 63 bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Table {
    pub schema: String,
    pub name: String,
}

/// A `schema.table` in the text.
#[derive(Clone, Debug)]
pub struct Mention {
    pub table: Table,
    /// The bytes of the schema's name alone, quotes included.
    pub schema_span: Range<usize>,
    /// False where it may be something else, such as `alias.column` in SQL that could only be tokenized.
    pub certain: bool,
}

/// Every `schema.table` that the SQL names, also as the start of `schema.table.column`.
pub fn mentions(_sql: &str) -> Vec<Mention> { todo!() }

/// The text without its closing semicolons and comments, ready to stand between parentheses.
/// Text that holds a second statement, or whose parentheses do not balance, gives the offset and the reason.
pub fn single_statement(_sql: &str) -> Result<&str, (usize, String)> { todo!() }

/// The names of the functions that the SQL calls, for the caller to look up in [`Catalog::functions`].
pub fn functions(_sql: &str) -> BTreeSet<String> { todo!() }

/// What the warehouse knows of all the functions of one name.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// All are in `pg_catalog`.
    pub built_in: bool,
    /// All are immutable.
    pub immutable: bool,
    /// Any is an aggregate.
    pub aggregate: bool,
    /// Any returns a set.
    pub returns_set: bool,
}

#[derive(Debug, Default)]
pub struct Catalog {
    /// The staged tables and their columns, in order.
    pub tables: BTreeMap<Table, Vec<String>>,
    /// A name that is absent is syntax, such as `coalesce`, since the server has accepted the SQL.
    pub functions: BTreeMap<String, Function>,
}

#[derive(Clone, Debug)]
pub enum Plan {
    Incremental(Incremental),
    /// The whole query must be evaluated.
    Whole {
        /// The construct that prevents more, such as "the window function row_number()".
        obstacle: String,
        /// The result can change although no staged table has, as with the time or an unknown relation.
        volatile: bool,
    },
}

/// A key's rows can differ between two states only if some probe returns that key, either for the old images of its
/// table's changed rows, run on the old state, or for their new images, run on the new state.
#[derive(Clone, Debug)]
pub struct Incremental {
    pub probes: Vec<Probe>,
    /// The columns by which probes, and the query restricted to some keys, reach each table.
    pub indexes: BTreeSet<(Table, Vec<String>)>,
    /// The query only filters and joins, so PostgreSQL can push a join on the key into it.
    pub flat: bool,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub table: Table,
}

impl Probe {
    /// A query for the key's columns, in order, perhaps with repeats. `changed_rows` is a parenthesised query
    /// with the columns of the table.
    pub fn sql(&self, _changed_rows: &str) -> String { todo!() }
}

pub fn plan(_sql: &str, _key: &[String], _catalog: &Catalog) -> Plan { todo!() }
