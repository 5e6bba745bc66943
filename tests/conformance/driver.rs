//! Tables in terms that every kind of source has, and the means to put them there.

pub trait Driver {
    fn url(&self) -> String;

    /// Makes the source's table equal to `new`, or removes it. Columns are added only at the end.
    fn store(&mut self, old: Option<&Table>, new: Option<&Table>);

    /// Settings that this kind needs for the table, each such as `key = ["id"]`.
    fn settings(&self, _table: &Table) -> Vec<String> {
        Vec::new()
    }

    /// Runs what `check` asks of a DBA. Only a driver whose tables are in log mode is asked to.
    fn administer(&mut self, _statements: &[&str]) {}

    /// No output may show it.
    fn password(&self) -> Option<String>;

    fn abilities(&self) -> Abilities;
}

/// Where kinds rightly differ.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub tells_null_from_empty: bool,
    pub holds_nul: bool,
    pub folds_names: bool,
    /// [`Type::Code`] is compared without regard to case.
    pub ignores_case: bool,
    pub ignores_trailing_spaces: bool,
    /// The `range_rows` setting decides how a table with a key is cut.
    pub cuts_by_rows: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Int,
    BigInt,
    /// With two places.
    Decimal,
    Date,
    /// Without a zone, to the microsecond.
    Timestamp,
    /// Of up to 200 characters.
    Text,
    /// Text that ignores case, if the source can.
    Code,
}

/// Values are spelled as PostgreSQL shows them.
pub type Row = Vec<Option<String>>;

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub name: String,
    pub columns: Vec<(String, Type)>,
    /// How many of the first columns make up the key.
    pub key: usize,
    pub rows: Vec<Row>,
}

impl Table {
    pub fn new(name: &str, columns: &[(&str, Type)], key: usize) -> Self {
        let columns = columns.iter().map(|&(name, kind)| (name.to_owned(), kind)).collect();
        Self { name: name.to_owned(), columns, key, rows: Vec::new() }
    }

    /// The same table with other rows, each such as `1|oak|NULL`.
    pub fn with<S: AsRef<str>>(&self, rows: impl IntoIterator<Item = S>) -> Self {
        let row = |row: S| row.as_ref().split('|').map(|cell| (cell != "NULL").then(|| cell.to_owned())).collect();
        Self { rows: rows.into_iter().map(row).collect(), ..self.clone() }
    }
}
