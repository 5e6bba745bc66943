//! Compares a model's new rows with its stored ones, and keeps the keys that differ.

use indoc::formatdoc;
use itertools::Itertools;
use longshore_common::{Error, Ident, Result, project::Pattern};

use super::{Kind, Model};
use crate::{Transaction, lanes::Lane, sql};

/// Creates the temporary table `differing`, with one row for each key, holding
/// - `longshore_row`: the key's latest stored row, if it has one;
/// - `longshore_was_live`: that row stands for something that the query gave;
/// - `longshore_is_present`: the query gives the key now;
/// - the selected columns, as they are to be stored, and the lookup keys that may be kept.
///
/// `restriction` is absent when the whole query is evaluated.
pub(super) fn differing(model: &Model, restriction: Option<&str>, lane: &Lane) -> String {
    let (table, key) = (&model.table, &model.key);
    let (is_latest, is_live, has_values) = match model.kind {
        Kind::Calendar | Kind::Dimension { .. } => (
            format!("row_is_current and {} <> 0", sql::list(model.surrogate_key())),
            "not (t.row_is_deleted or t.row_is_inferred)",
            "not t.row_is_inferred",
        ),
        Kind::Fact(Pattern::Standard) => ("true".to_owned(), "t.row_is_current", "t.ctid is not null"),
        Kind::Fact(Pattern::Ledger) => (
            format!(
                "row_is_current or not exists (select from {table} later where {} and later.row_effective_from > t.row_effective_from)",
                sql::equal("later", "t", key)
            ),
            "t.row_is_current",
            "t.ctid is not null",
        ),
    };
    let new_rows = format!(
        "(select *, count(*) over (partition by {}) as longshore_copies from (\n{}\n) q) s",
        sql::list(key),
        model.query(restriction.unwrap_or(&format!("where {}", lane.holds("q"))))
    );
    let in_lane = if restriction.is_some() { String::new() } else { format!(" and {}", lane.holds("t")) };
    let stored = format!("(select ctid, * from {table} t where ({is_latest}){in_lane}) t");
    let pairs = match restriction {
        Some(_) => format!(
            "affected a\nleft join {new_rows} on {}\nleft join {stored} on {}",
            sql::equal("s", "a", key),
            sql::equal("t", "a", key)
        ),
        None => format!("{new_rows}\nfull join {stored} on {}", sql::equal("t", "s", key)),
    };
    let stays_fixed = |name: &Ident| model.fixed.contains(name) && !model.is_added(name);
    let values = model.names().map(|name| {
        let keeps = if stays_fixed(name) { format!(" or {has_values}") } else { String::new() };
        format!("case when s.longshore_copies is null{keeps} then t.{name} else s.{name} end as {name}")
    });
    formatdoc! {"
        create temp table differing on commit drop as
        select t.ctid as longshore_row, coalesce({is_live}, false) as longshore_was_live,
               s.longshore_copies is not null as longshore_is_present, s.longshore_copies, n.*{kept_keys}
        from {pairs}
        cross join lateral (select {values}) n
        where case when s.longshore_copies is null then {is_live}
                   else s.longshore_copies > 1 or ({is_live}) is not true or not {unchanged} end",
        kept_keys = model.lookups.iter().map(|lookup| lookup.kept_key("n", "t")).join(""),
        values = values.format(",\n  "),
        unchanged = sql::identical("s", "t", model.columns.iter().filter(|column| !stays_fixed(&column.name))),
    }
}

/// `keys` has the key's columns and `longshore_copies`.
pub(super) async fn refuse_bad_keys(transaction: &mut Transaction, model: &Model, keys: &str) -> Result<()> {
    let (key, is_null) = (sql::list(&model.key), sql::any_null("k", &model.key));
    let texts = sql::list(model.key.iter().map(|name| format!("k.{name}::text")));
    let sql = format!(
        "select longshore_copies, {is_null}, {texts} from {keys} k where longshore_copies > 1 or {is_null} order by row({key}) limit 1"
    );
    let reply = transaction.run(&sql).await?;
    let Some(copies) = reply.text(0) else { return Ok(()) };
    let names = model.key.iter().map(Ident::as_str).join(", ");
    let values = (0..model.key.len()).map(|column| reply.text(2 + column).unwrap_or("NULL")).join(", ");
    Err(if reply.is_true(1) {
        Error::failed(format!("its query gives a NULL in the key ({names}) = ({values})"))
            .remedy("Filter such rows out, give them a value with coalesce(), or choose another `key`.")
    } else {
        Error::failed(format!("its query gives the key ({names}) = ({values}) {copies} times"))
            .remedy("Look for a join that multiplies rows, or add to `key` the columns that tell them apart.")
    })
}
