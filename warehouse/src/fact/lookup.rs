//! Finds the surrogate key of the dimension version that a fact row refers to.

use longshore_common::{Column, Place, project::Missing};

use crate::{
    model::{Outcome, Prepared},
    sql,
};

pub struct Lookup {
    pub column: Column,
    pub place: Place,
    /// Its place in the list of models.
    pub dimension: usize,
    /// The fact's columns, each with the column of the dimension's key.
    pub on: Vec<(Column, Column)>,
    /// Absent when the dimension has no versions to choose from.
    pub as_of: Option<Column>,
    pub missing: Missing,
    pub is_calendar: bool,
    /// Without a date, a row stays with the version that it first got. That needs stored keys that still mean the same.
    pub keeps_stored_keys: bool,
    /// The fact was out of the project for a while, and its dimension has moved on.
    pub missed_batches: bool,
    /// New, or changed in a way that can give any row another key.
    pub is_edited: bool,
    pub fingerprints: (u64, u64),
}

impl Lookup {
    pub fn takes_placeholders(&self) -> bool {
        self.missing == Missing::Placeholder
    }

    /// The join condition between a fact's row and any version of its member. Text compares as in the dimension.
    pub fn names_member(&self, row: &str, member: &str) -> String {
        sql::all(self.on.iter().map(|(on, key)| {
            let cast = if self.is_calendar || key.sql_type == "citext" {
                format!("::{}", key.sql_type)
            } else {
                String::new()
            };
            let collation =
                key.collation.iter().map(|it| format!(" collate {}", sql::collation_name(it))).collect::<String>();
            format!("{member}.{} = {row}.{}{cast}{collation}", key.name, on.name)
        }))
    }

    /// The row's natural key, with the dimension's names and types.
    pub fn member_key(&self, row: &str) -> String {
        sql::list(self.on.iter().map(|(on, key)| format!("{row}.{}::{} as {}", on.name, sql::full_type(key), key.name)))
    }

    /// An item for a select list: the stored row's key, if the new row names the same member.
    pub fn kept_key(&self, new: &str, stored: &str) -> String {
        if !self.keeps_stored_keys {
            return String::new();
        }
        let (name, same_member) = (&self.column.name, sql::equal(new, stored, self.on.iter().map(|(on, _)| &on.name)));
        format!(",\n  case when {same_member} then {stored}.{name} end as {name}")
    }

    /// The key for the row `r`, and the joins that find it. It is NULL where a placeholder is needed.
    pub fn resolve(&self, number: usize, dimension: &Prepared) -> (String, String) {
        let (model, surrogate_key) = (dimension.model, sql::list(dimension.model.surrogate_key()));
        let otherwise = match self.missing {
            Missing::Unknown => "0".to_owned(),
            Missing::Placeholder => {
                format!("case when {} then 0 end", sql::any_null("r", self.on.iter().map(|(on, _)| &on.name)))
            }
        };
        if let Some(key) = self.find_in_array(dimension) {
            return (format!("coalesce({key}, {otherwise})"), String::new());
        }
        let work = model.work_table();
        // The changes hold every version whose span is new, so a match there overrides a stored one.
        let (tables, has_removals) = match dimension.outcome {
            Outcome::Unchanged => (vec![(&model.table, "")], false),
            Outcome::NewTable => (vec![(&work, "")], false),
            Outcome::Changes { removals, .. } => (vec![(&work, "longshore_remove"), (&model.table, "")], removals > 0),
        };
        let (mut choices, mut joins) = (Vec::new(), String::new());
        if self.keeps_stored_keys {
            let kept = format!("r.{}", self.column.name);
            let mut conditions = vec![format!("{kept} <> 0")];
            conditions.extend(self.as_of.iter().map(|as_of| format!("r.{} is null", as_of.name)));
            conditions.extend(
                has_removals
                    .then(|| format!("{kept} not in (select {surrogate_key} from {work} where longshore_remove)")),
            );
            conditions.extend(self.missed_batches.then(|| format!("{kept} in (select {surrogate_key} from {})", model.table)));
            choices.push(format!("case when {} then {kept} end", sql::all(conditions)));
        }
        for (place, (table, is_removed)) in tables.into_iter().enumerate() {
            let d = format!("d{number}_{place}");
            let mut conditions = vec![self.names_member("r", &d)];
            conditions.extend(model.definition.has_versions.then(|| self.is_in_effect(&d)));
            conditions.extend((!is_removed.is_empty()).then(|| format!("not {d}.{is_removed}")));
            joins += &format!("\nleft join {table} {d} on {}", sql::all(conditions));
            choices.push(match self.missing {
                _ if self.is_calendar => format!("case when {d}.row_is_deleted then 0 else {d}.{surrogate_key} end"),
                Missing::Unknown => format!("case when {d}.row_is_inferred then 0 else {d}.{surrogate_key} end"),
                Missing::Placeholder => format!("{d}.{surrogate_key}"),
            });
        }
        choices.push(otherwise);
        (format!("coalesce({})", sql::list(choices)), joins)
    }

    /// A date means its last instant, which a version holds if it starts on or before that day and ends after it.
    fn is_in_effect(&self, version: &str) -> String {
        let Some(as_of) = &self.as_of else { return format!("{version}.row_is_current") };
        let (at, cast) = (format!("r.{}", as_of.name), if as_of.sql_type == "date" { "::date" } else { "" });
        format!(
            "coalesce({version}.row_effective_from{cast} <= {at} and ({version}.row_is_current or {at} < {version}.row_effective_to{cast}), \
             {version}.row_is_current)"
        )
    }
}
