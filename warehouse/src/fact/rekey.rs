//! Finds the stored fact rows to which a change in a dimension may give another key, without scanning the fact.

use indoc::formatdoc;
use itertools::Itertools;
use longshore_common::project::Missing;

use super::Lookup;
use crate::{
    Batch,
    model::{Model, Outcome, Prepared},
    sql,
};

/// Leaves out the rows that are among the model's changes, whose lookups are fresh.
pub fn rows_to_rekey(model: &Model, batch: &Batch, dimensions: &[&Prepared]) -> Option<String> {
    let rows = if model.lookups.iter().any(|lookup| lookup.is_edited || lookup.missed_batches) {
        format!("(select ctid, * from {})", model.table)
    } else {
        let lookups = model.lookups.iter().zip(dimensions);
        let conditions = lookups.flat_map(|(lookup, dimension)| lookup.concerned_by(dimension, batch));
        let searches =
            conditions.map(|condition| format!("select ctid from {} t where {condition}", model.table)).collect_vec();
        if searches.is_empty() {
            return None;
        }
        format!("(select t.ctid, t.* from {} t where t.ctid in ({}))", model.table, searches.join("\nunion\n"))
    };
    Some(formatdoc! {"
        select t.ctid as longshore_target, false as longshore_remove, 'u'::\"char\" as longshore_change, t.*
        from {rows} t
        where not exists (select from {work} c where c.longshore_target = t.ctid)",
        work = model.work_table(),
    })
}

impl Lookup {
    /// Conditions on the stored row `t`.
    fn concerned_by(&self, dimension: &Prepared, batch: &Batch) -> Vec<String> {
        let Outcome::Changes { inserts, removals, .. } = dimension.outcome else { return Vec::new() };
        let work = dimension.model.work_table();
        let member_changed = format!("exists (select from {work} d where {})", self.names_member("t", "d"));
        let mut conditions = Vec::new();
        if let Some(unknown) = self.is_unknown() {
            conditions.push(format!("{unknown} and {member_changed}"));
        }
        if let Some(recent) = self.is_recent(batch).filter(|_| inserts > 0) {
            conditions.push(format!("{recent} and {member_changed}"));
        }
        if removals > 0 {
            let surrogate_key = sql::list(dimension.model.surrogate_key());
            conditions
                .push(format!("{} in (select {surrogate_key} from {work} where longshore_remove)", self.column.name));
        }
        conditions
    }

    /// The columns and condition of each partial index that those searches use.
    pub(crate) fn rekey_indexes(&self, batch: &Batch) -> impl Iterator<Item = (String, String)> {
        let on = self.on.iter().map(|(on, _)| &on.name);
        let unknown = self.is_unknown().map(|condition| (sql::list(on.chain([&self.column.name])), condition));
        let recent =
            self.as_of.iter().zip(self.is_recent(batch)).map(|(as_of, condition)| (as_of.name.to_string(), condition));
        unknown.into_iter().chain(recent)
    }

    /// Names a member that is not there. A calendar gains members only by an edit, which re-keys every row.
    fn is_unknown(&self) -> Option<String> {
        let names = self.on.iter().map(|(on, _)| format!("{} is not null", on.name));
        (self.missing == Missing::Unknown && !self.is_calendar)
            .then(|| format!("{} = 0 and {}", self.column.name, sql::all(names)))
    }

    /// Versions start at a batch's time, which never goes back, so only rows from then on can fall into a new one.
    /// The extra day covers any time zone.
    fn is_recent(&self, batch: &Batch) -> Option<String> {
        let since = batch.date.yesterday().unwrap_or(batch.date);
        self.as_of.as_ref().map(|as_of| format!("{} >= '{since}'", as_of.name))
    }
}
