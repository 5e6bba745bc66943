//! Writes a model's prepared changes into its table, and keeps what they replace.

use indoc::formatdoc;
use longshore_common::{Error, ErrorKind, Result};

use crate::{
    Batch, Transaction, Warehouse,
    model::{Model, Outcome, Prepared},
    sql,
};

/// Finds the stored row `t` of the change `c` by its place. The identity shows whether it has moved since, and is
/// written so that the planner will not prefer an index on it.
fn is_target(model: &Model) -> String {
    let same = model.identity().into_iter().map(|name| format!("t.{name} is not distinct from c.{name}"));
    format!("t.ctid = c.longshore_target and {}", sql::all(same))
}

pub(super) async fn apply(transaction: &mut Transaction, prepared: &Prepared<'_>, is_again: bool) -> Result<()> {
    let Outcome::Changes { inserts, updates, removals } = prepared.outcome else { return Ok(()) };
    let model = prepared.model;
    let (table, work, names, is_target) = (&model.table, model.work_table(), model.stored_names(), is_target(model));
    let (columns, values) = (sql::list(&names), sql::of("c", &names));
    let insert =
        format!("insert into {table} ({columns})\nselect {values} from {work} c where c.longshore_target is null");
    if is_again {
        return transaction.run(&format!("{insert} and c.row_is_inferred")).await.map(drop);
    }
    let steps = [
        (removals, format!("delete from {table} t using {work} c where c.longshore_remove and {is_target}")),
        (
            updates,
            format!(
                "update {table} t set ({columns}) = ({values})\nfrom {work} c where not c.longshore_remove and {is_target}"
            ),
        ),
        (inserts, insert),
    ];
    let (expected, statements): (Vec<u64>, Vec<String>) = steps.into_iter().filter(|(rows, _)| *rows > 0).unzip();
    if !transaction.run(&statements.join(";\n")).await?.written.ends_with(&expected) {
        return Err(Error::new(ErrorKind::Outdated, "someone else changed or rewrote its table during the batch"));
    }
    Ok(())
}

/// `longshore_undo.batch_B_model_M` gets each row that the batch rewrites or removes, as it was. The rows that it adds
/// are known by their `batch_execution_id`. The table counts only once batch B is published.
pub(super) fn before_images(batch: &Batch, prepared: &Prepared) -> Option<String> {
    let Outcome::Changes { updates, removals, .. } = prepared.outcome else { return None };
    let model = prepared.model;
    (updates + removals > 0).then(|| {
        formatdoc! {"
            create table longshore_undo.batch_{batch}_model_{id} with (autovacuum_enabled = false) as
            select t.* from {work} c join {table} t on {is_target}",
            batch = batch.number,
            id = model.id,
            work = model.work_table(),
            table = model.table,
            is_target = is_target(model),
        }
    })
}

/// Takes the before-images on a connection of its own, beside the publishing transaction.
pub async fn keep_before_images(warehouse: &Warehouse, batch: &Batch, prepared: &Prepared<'_>) -> Result<()> {
    let Some(sql) = before_images(batch, prepared) else { return Ok(()) };
    warehouse.begin().await?.commit_with(&sql).await.map(drop).map_err(|error| prepared.model.blame(error))
}
