//! Carries a renamed column's history over to its new name. No source says that a column was renamed, but its values do.

use indoc::formatdoc;
use itertools::Itertools;
use longshore_common::{Column, Ident, Literal, Result};

use super::{OPEN, StagedTable};
use crate::{Batch, Transaction, sql};

/// The share of rows in which a new column must equal a dropped one. The others changed on the same night.
const LEAST_AGREEMENT: f64 = 0.9;

/// The delta holds every source row. Returns those of the `added` columns that are really new.
pub(super) async fn carry_over(
    transaction: &mut Transaction,
    batch: &Batch,
    table: &StagedTable,
    added: &[Ident],
) -> Result<Vec<Ident>> {
    let Some(key) =
        table.layout.key.as_ref().filter(|key| !added.is_empty() && !key.iter().any(|name| added.contains(name)))
    else {
        return Ok(added.to_vec());
    };
    let versions = table.versions();
    let sql = formatdoc! {"
        select json_build_object('name', attname, 'sql_type', format_type(atttypid, atttypmod))
        from pg_attribute
        where attrelid = {versions}::regclass and substring(attname from '^{prefix}until_([0-9]+)_')::int > {previous}",
        versions = Literal(&versions.to_string()),
        prefix = sql::RESERVED_PREFIX,
        previous = batch.previous,
    };
    let dropped: Vec<Column> = transaction.run(&sql).await?.json()?;
    let new = table.layout.columns.iter().filter(|column| added.contains(&column.name));
    let pairs = new.cartesian_product(&dropped).filter(|(new, old)| new.sql_type == old.sql_type).collect_vec();
    if pairs.is_empty() {
        return Ok(added.to_vec());
    }
    let agreement = |(Column { name: new, .. }, Column { name: old, .. }): &(&Column, &Column)| {
        format!(
            "coalesce(avg((d.{new}::text collate \"C\" = v.{old}::text collate \"C\" is true)::int) \
             filter (where d.{new} is not null or v.{old} is not null), 0)"
        )
    };
    let sql = formatdoc! {"
        select unnest(array[{agreements}]) from {versions} v join {delta} d on {same_key} where v.longshore_to = {OPEN}",
        agreements = sql::list(pairs.iter().map(agreement)),
        delta = table.delta(),
        same_key = sql::equal("v", "d", key),
    };
    let agreements: Vec<f64> = transaction.run(&sql).await?.json()?;
    let likely = pairs.iter().zip(agreements).filter(|(_, agreement)| *agreement >= LEAST_AGREEMENT);
    let renames = likely
        .sorted_by(|a, b| b.1.total_cmp(&a.1))
        .map(|(pair, _)| pair)
        .unique_by(|(new, _)| &new.name)
        .collect_vec();
    if !renames.is_empty() {
        let assignments = renames.iter().map(|(new, old)| format!("{} = {}", new.name, old.name));
        transaction.queue(&format!("update {versions} set {}", sql::list(assignments)));
    }
    Ok(added.iter().filter(|name| !renames.iter().any(|(new, _)| new.name == **name)).cloned().collect())
}
