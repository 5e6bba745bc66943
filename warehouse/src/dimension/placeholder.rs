//! Placeholders for the members that facts name before they arrive.

use indoc::formatdoc;
use itertools::Itertools;
use longshore_common::{Error, Result};

use crate::{
    Batch, Warehouse,
    model::{
        Outcome, Prepared, create_empty_changes, first_rows,
        rows::{self, CONTROL, Purpose},
        survey_changes,
    },
    sql,
};

/// `prepared` has every model, in order. A dimension gets all its placeholders from one statement, so that two facts
/// share one, and its key does not depend on which fact was ready first.
pub async fn add_placeholders(warehouse: &Warehouse, batch: &Batch, prepared: &mut [Prepared<'_>]) -> Result<()> {
    let facts = prepared.iter().filter(|it| it.lacks_members).map(|it| it.model).collect_vec();
    let lookups = facts
        .iter()
        .flat_map(|&fact| fact.lookups.iter().filter(|it| it.takes_placeholders()).map(move |it| (fact, it)));
    let by_dimension = lookups.into_group_map_by(|(_, lookup)| lookup.dimension);
    for (number, lookups) in by_dimension.into_iter().sorted_by_key(|(number, _)| *number) {
        let dimension = &mut prepared[number];
        let (model, work) = (dimension.model, dimension.model.work_table());
        let named = lookups.iter().map(|(fact, lookup)| {
            format!(
                "select distinct {} from {} r where r.{} is null",
                lookup.member_key("r"),
                fact.work_table(),
                lookup.column.name
            )
        });
        let values = model.columns.iter().map(|column| match &column.name {
            name if model.key.contains(name) => name.to_string(),
            name => format!("null::{} as {name}", column.sql_type),
        });
        let members = format!("(select {} from ({}) named)", sql::list(values), named.format("\nunion\n"));
        let rows = rows::finish(
            model,
            batch,
            &[],
            &first_rows(model, batch, &members, "true", dimension.next_key),
            Purpose::Fill,
        );

        let mut transaction = warehouse.begin().await?;
        let insert = if model.is_new() {
            format!("insert into {work}\n{rows}")
        } else {
            transaction.queue(&create_empty_changes(model));
            format!(
                "insert into {work} ({}, {}) select null, false, 'i', * from ({rows}) p",
                sql::list(CONTROL),
                sql::list(model.stored_names())
            )
        };
        let added = transaction.run(&insert).await.map_err(|error| model.blame(error))?.written.pop().unwrap_or(0);
        for (fact, lookup) in lookups {
            let (facts, column) = (fact.work_table(), &lookup.column.name);
            let sql = formatdoc! {"
                update {facts} r set {column} = d.{surrogate_key} from {work} d
                where r.{column} is null and d.row_is_inferred and {names};
                select row({on})::text from {facts} r where {column} is null limit 1",
                surrogate_key = sql::list(model.surrogate_key()),
                names = lookup.names_member("r", "d"),
                on = sql::of("r", lookup.on.iter().map(|(on, _)| &on.name)),
            };
            if let Some(value) = transaction.run(&sql).await?.text(0) {
                let problem =
                    format!("{value} does not fit the key of {}, so it can have no placeholder", model.table.plain());
                let remedy = "Cast the dimension's key to a wider type, or use `missing = \"unknown\"`.";
                return Err(fact.blame(Error::failed(problem).remedy(remedy).at(&lookup.place)));
            }
        }
        if dimension.outcome == Outcome::NewTable {
            transaction.commit().await?;
            dimension.counts.inserted += added;
            dimension.next_key += added.cast_signed();
        } else {
            survey_changes(transaction, dimension).await?;
        }
    }
    Ok(())
}
