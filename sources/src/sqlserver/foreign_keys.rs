//! The foreign keys within a schema, under the staged names of their tables and columns.

use std::collections::HashMap;

use itertools::Itertools;
use longshore_common::{Ident, Result, TableName};
use serde::Deserialize;

use super::{Session, catalog};
use crate::ForeignKey;

#[derive(Deserialize)]
struct Part {
    constraint_object_id: i32,
    parent_object_id: i32,
    parent_column_id: i32,
    referenced_object_id: i32,
    referenced_column_id: i32,
}

pub async fn list(session: &mut Session, schema: &Ident) -> Result<Vec<ForeignKey>> {
    let listed = catalog::list(session, Some(schema)).await?.tables.into_iter();
    let names =
        listed.filter(|it| !it.subordinate).map(|it| TableName { schema: schema.clone(), name: it.name }).collect_vec();
    let tables = catalog::describe(session, &names.iter().collect_vec()).await?;
    let mut staged = HashMap::new();
    for (name, table) in names.iter().zip(&tables) {
        staged.extend(table.columns.iter().map(|(column, it)| ((table.id, it.column_id), (&name.name, column))));
    }
    let sql = "select f.constraint_object_id, f.parent_object_id, f.parent_column_id, f.referenced_object_id, f.referenced_column_id
               from sys.foreign_key_columns as f";
    let pairs = session.records::<Part>(sql).await?.into_iter().filter_map(|part| {
        let &(table, column) = staged.get(&(part.parent_object_id, part.parent_column_id))?;
        let &(parent, parent_column) = staged.get(&(part.referenced_object_id, part.referenced_column_id))?;
        Some(((part.constraint_object_id, table, parent), (column.clone(), parent_column.clone())))
    });
    let keys = pairs.into_group_map().into_iter();
    Ok(keys
        .map(|((_, table, parent), columns)| ForeignKey { table: table.clone(), parent: parent.clone(), columns })
        .collect())
}
