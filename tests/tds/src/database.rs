//! The tables of the schema `dbo`, which tests change directly.

use std::{cmp::Ordering, collections::BTreeMap};

use crate::{
    capture::{Instance, Log},
    value::{Type, Value},
};

pub type Row = Vec<Value>;

/// A clone is a backup.
#[derive(Clone, Default)]
pub struct Database {
    pub tables: BTreeMap<String, Table>,
    pub allows_snapshots: bool,
    pub hides_policies: bool,
    pub log: Log,
    last_id: i32,
}

#[derive(Clone, Default)]
pub struct Table {
    pub columns: Vec<Column>,
    /// Changes when a partition is switched.
    pub partition: i64,
    pub is_view: bool,
    pub has_filter: bool,
    pub(crate) id: i32,
    /// How many of the first columns make up the primary key, by which the rows are sorted.
    pub(crate) key: usize,
    pub(crate) rows: Vec<Row>,
    pub(crate) instances: Vec<Instance>,
}

#[derive(Clone)]
pub struct Column {
    /// Those of the catalog's flags that are set, such as `is_masked`.
    pub flags: Vec<&'static str>,
    pub(crate) id: i32,
    pub(crate) name: String,
    pub(crate) kind: Type,
}

impl Database {
    /// Makes the table hold these rows, in one transaction. Each column is a name and a type.
    pub fn store<'a, R>(&mut self, name: &str, columns: &[(&str, &str)], key: usize, rows: impl IntoIterator<Item = R>)
    where
        R: IntoIterator<Item = Option<&'a str>>,
    {
        let old = self.tables.remove(name).unwrap_or_else(|| Table { id: self.next_id(), ..Table::default() });
        let mut column = |&(name, kind): &(&str, &str)| match old.columns.iter().find(|it| it.name == name) {
            Some(known) => Column { kind: Type::parse(kind), ..known.clone() },
            None => Column { flags: Vec::new(), id: self.next_id(), name: name.to_owned(), kind: Type::parse(kind) },
        };
        let columns: Vec<_> = columns.iter().map(&mut column).collect();
        let row = |cells: R| {
            columns.iter().zip(cells).map(|(it, cell)| cell.map_or(Value::Null, |text| it.kind.value(text))).collect()
        };
        let mut rows: Vec<Row> = rows.into_iter().map(row).collect();
        rows.sort_by(|a, b| {
            let mut orders = (0..key).filter_map(|place| columns[place].kind.compare(&a[place], &b[place]));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
        let mut table = Table { columns, key, rows, ..old.clone() };
        self.log.capture(&old, &mut table);
        self.tables.insert(name.to_owned(), table);
    }

    pub fn table(&mut self, name: &str) -> &mut Table {
        self.tables.get_mut(name).unwrap()
    }

    pub(crate) fn next_id(&mut self) -> i32 {
        self.last_id += 1;
        self.last_id
    }
}
