//! The foreign keys within a database, under the staged names of their tables and columns.

use std::collections::HashMap;

use itertools::Itertools;
use longshore_common::{Ident, Result};
use mysql_async::Conn;

use super::catalog;
use crate::{ForeignKey, names};

pub async fn list(connection: &mut Conn, schema: &str) -> Result<Vec<ForeignKey>> {
    let tables = catalog::describe(connection, schema).await?;
    // The server may spell a column in another case here than in its table.
    let mut staged: HashMap<(&str, String), (&Ident, Ident)> = HashMap::new();
    for (name, table) in &tables {
        let columns = table.columns.iter().map(|column| column.name.as_str()).collect_vec();
        for (column, folded) in columns.iter().zip(names::fold(&columns)) {
            staged.insert((&table.name, column.to_lowercase()), (name, folded));
        }
    }
    let sql = "select constraint_name, table_name, column_name, referenced_table_name, referenced_column_name
               from information_schema.key_column_usage where table_schema = ? and referenced_table_schema = table_schema";
    let parts: Vec<(String, String, String, String, String)> = catalog::query(connection, sql, schema).await?;
    let pairs = parts.iter().filter_map(|(constraint, table, column, parent, parent_column)| {
        let (table, column) = staged.get(&(table.as_str(), column.to_lowercase()))?;
        let (parent, parent_column) = staged.get(&(parent.as_str(), parent_column.to_lowercase()))?;
        Some(((constraint, *table, *parent), (column.clone(), parent_column.clone())))
    });
    let keys = pairs.into_group_map().into_iter();
    Ok(keys
        .map(|((_, table, parent), columns)| ForeignKey { table: table.clone(), parent: parent.clone(), columns })
        .collect())
}
