//! The statements that take a table on a real server from one state to the next.

use crate::driver::{Row, Table, Type};

pub trait Dialect {
    fn name(&self, name: &str) -> String;
    fn text(&self, value: &str) -> String;
    fn sql_type(&self, kind: Type) -> &'static str;
    /// What follows `alter table NAME`, to give a quoted column another type.
    fn retype(&self, column: &str, sql_type: &str) -> String;
}

/// Rows that stay the same are not written, unless the table has no key.
pub fn changes(dialect: &impl Dialect, old: Option<&Table>, new: Option<&Table>) -> Vec<String> {
    let Some(new) = new else {
        return old.iter().map(|old| format!("drop table {}", dialect.name(&old.name))).collect();
    };
    let table = dialect.name(&new.name);
    let names: Vec<_> = new.columns.iter().map(|(name, _)| dialect.name(name)).collect();
    let value = |cell: &Option<String>| cell.as_deref().map_or("null".to_owned(), |text| dialect.text(text));
    let equations = |row: &Row| -> Vec<_> {
        names.iter().zip(row).map(|(name, cell)| format!("{name} = {}", value(cell))).collect()
    };
    let has_key = |row: &Row| equations(row)[..new.key].join(" and ");

    let mut statements = definitions(dialect, old, new);
    let mut old_rows = old.map(|old| reshaped(old, new)).unwrap_or_default();
    if new.key == 0 {
        statements.push(format!("delete from {table}"));
        old_rows.clear();
    }
    let same_key = |a: &Row, b: &Row| a[..new.key] == b[..new.key];
    for gone in old_rows.iter().filter(|old| !new.rows.iter().any(|row| same_key(old, row))) {
        statements.push(format!("delete from {table} where {}", has_key(gone)));
    }
    let mut added = Vec::new();
    for row in &new.rows {
        match old_rows.iter().find(|old| same_key(old, row)) {
            Some(old) if old == row => {}
            Some(_) => statements.push(format!(
                "update {table} set {} where {}",
                equations(row)[new.key..].join(", "),
                has_key(row)
            )),
            None => added.push(format!("({})", row.iter().map(value).collect::<Vec<_>>().join(", "))),
        }
    }
    statements.extend(added.chunks(1000).map(|rows| format!("insert into {table} values {}", rows.join(", "))));
    statements
}

fn definitions(dialect: &impl Dialect, old: Option<&Table>, new: &Table) -> Vec<String> {
    let table = dialect.name(&new.name);
    let declare = |(name, kind): &(String, Type)| format!("{} {}", dialect.name(name), dialect.sql_type(*kind));
    let Some(old) = old else {
        let key: Vec<_> = new.columns[..new.key].iter().map(|(name, _)| dialect.name(name)).collect();
        let key = (new.key > 0).then(|| format!("primary key ({})", key.join(", ")));
        let parts: Vec<_> = new.columns.iter().map(declare).chain(key).collect();
        return vec![format!("create table {table} ({})", parts.join(", "))];
    };
    let dropped = old.columns.iter().filter(|(name, _)| place(new, name).is_none());
    let dropped = dropped.map(|(name, _)| format!("drop column {}", dialect.name(name)));
    let changed = new.columns.iter().filter(|column| !old.columns.contains(column));
    let changed = changed.map(|column @ (name, kind)| match place(old, name) {
        Some(_) => dialect.retype(&dialect.name(name), dialect.sql_type(*kind)),
        None => format!("add {}", declare(column)),
    });
    dropped.chain(changed).map(|change| format!("alter table {table} {change}")).collect()
}

/// The old rows in the new columns.
fn reshaped(old: &Table, new: &Table) -> Vec<Row> {
    let reshape = |row: &Row| new.columns.iter().map(|(name, _)| row[place(old, name)?].clone()).collect();
    old.rows.iter().map(reshape).collect()
}

fn place(table: &Table, column: &str) -> Option<usize> {
    table.columns.iter().position(|(name, _)| name == column)
}
