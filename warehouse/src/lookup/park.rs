//! Keeps a fact's rows out of it until the members that they name arrive.
//!
//! Whenever the fact is evaluated, all its parked keys are too, so the rows that are set aside replace those before.

use indoc::formatdoc;
use itertools::Itertools;
use longshore_common::{Literal, project::Missing};

use crate::{
    Batch,
    model::{Model, Outcome, pattern::Step},
    sql,
};

fn has_parked_rows(model: &Model) -> bool {
    model.existing().is_some_and(|stored| stored.has_parked_rows)
}

pub fn keys_to_retry(Step { model, dimensions, .. }: Step, is_evaluated: bool) -> Option<String> {
    let may_have_arrived = dimensions.iter().flatten().any(|dimension| dimension.outcome != Outcome::Unchanged)
        || model.lookups.iter().any(|lookup| lookup.is_edited)
        || model.stored.as_ref().is_some_and(|stored| stored.definition.lookups.len() != model.lookups.len());
    (has_parked_rows(model) && (is_evaluated || may_have_arrived)).then(|| {
        formatdoc! {"
            select k.* from longshore.parked_rows p, jsonb_to_record(p.key) k ({key})
            where p.model = {id} and p.to_batch is null",
            key = sql::list(model.columns_named(&model.key).into_iter().map(sql::declaration)),
            id = model.id,
        }
    })
}

/// Moves out of the work table every change to a key whose current row lacks a member, and counts those keys.
pub fn set_aside(model: &Model) -> Option<String> {
    let lookups = model
        .lookups
        .iter()
        .filter(|lookup| lookup.missing == Missing::Park)
        .map(|lookup| &lookup.column.name)
        .collect_vec();
    if lookups.is_empty() && !has_parked_rows(model) {
        return None;
    }
    let (work, parked) = (model.work_table(), model.scratch("parked"));
    let as_json = |columns: String| format!("(select to_jsonb(v.*) from (select {columns}) v)");
    let first_missing =
        lookups.iter().map(|name| format!("case when r.{name} is null then {} end, ", Literal(name.as_str()))).join("");
    let rows = formatdoc! {"
        select {key}, {key_json} as longshore_key, coalesce({first_missing}'') as longshore_lookup, {values} as longshore_values
        from {work} r where r.row_is_current and {is_missing}{is_wanted}",
        key = sql::of("r", &model.key),
        key_json = as_json(sql::of("r", &model.key)),
        values = as_json(sql::of("r", model.names())),
        is_missing = sql::any_null("r", lookups.iter().copied()),
        is_wanted = if model.is_new() { "" } else { " and r.longshore_change <> 'd'" },
    };
    Some(formatdoc! {"
        {create};
        delete from {work} r using {parked} p where {same_key};
        {past_rows}select count(*) from {parked}",
        create = sql::create_scratch(&parked, &rows),
        same_key = sql::equal("r", "p", &model.key),
        past_rows = lookups.iter().map(|name| format!("update {work} set {name} = 0 where {name} is null;\n")).join(""),
    })
}

/// Rows keep the batches from and to which they were parked.
pub fn record(model: &Model, batch: &Batch) -> String {
    let is_same = "(p.key, p.lookup, p.values) = (w.longshore_key, w.longshore_lookup, w.longshore_values)";
    formatdoc! {"
        update longshore.parked_rows p set to_batch = {batch}
        where p.model = {id} and p.to_batch is null and not exists (select from {parked} w where {is_same});
        insert into longshore.parked_rows (model, key, lookup, \"values\", since_batch, from_batch)
        select {id}, longshore_key, longshore_lookup, longshore_values, coalesce(was.since_batch, {batch}), {batch}
        from {parked} w left join longshore.parked_rows was on (was.model, was.to_batch, was.key) = ({id}, {batch}, w.longshore_key)
        where not exists (select from longshore.parked_rows p where p.model = {id} and p.to_batch is null and {is_same})",
        batch = batch.number,
        id = model.id,
        parked = model.scratch("parked"),
    }
}
