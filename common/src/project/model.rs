//! What the sections of all models have in common.

use std::collections::HashSet;

use super::{
    Model, Select, Sql,
    setting::{Section, Setting},
};
use crate::{Ident, Located, Result};

const VIEW_SUFFIX: &str = "_current";
const MAX_NAME_BYTES: usize = Ident::MAX_BYTES - VIEW_SUFFIX.len();
const MANAGEMENT_COLUMNS: [&str; 7] = [
    "batch_execution_id",
    "checksum",
    "row_effective_from",
    "row_effective_to",
    "row_is_current",
    "row_is_deleted",
    "row_is_inferred",
];

pub(super) fn name(setting: &Setting) -> Result<Located<Ident>> {
    let bytes = setting.key.len();
    if bytes > MAX_NAME_BYTES {
        return Err(setting
            .key
            .place
            .mistake(format!("this name has {bytes} bytes, and a model's name may have {MAX_NAME_BYTES}"))
            .remedy(format!("Use a shorter name: PostgreSQL must have room to add `{VIEW_SUFFIX}` for its view.")));
    }
    setting.key_as_name()
}

pub(super) fn select(section: &Section) -> Result<Select> {
    let sql = match (section.get("sql"), section.get("sql_file")) {
        (Some(_), Some(file)) => {
            return Err(file.key.place.mistake("a model has both `sql` and `sql_file`").remedy("Remove one of them."));
        }
        (None, Some(file)) => Sql::from_file(file)?,
        (_, None) => Sql::inline(section.required("sql", r#""select ..."` or `sql_file = "model.sql""#)?)?,
    };
    let key = section.required("key", r#"["id"]"#)?.key_columns()?;
    let mut fixed = section.optional("fixed", Setting::distinct_columns)?.unwrap_or_default();
    // A row's key never changes, so fixing it adds nothing.
    fixed.retain(|column| key.iter().all(|part| part.value != column.value));
    Ok(Select { sql, key, fixed })
}

/// Checks the name of a column that Longshore adds, against the columns that the query is known to select.
pub(super) fn check_added_column<'a>(
    added: &Located<Ident>,
    selected: impl IntoIterator<Item = &'a Located<Ident>>,
    remedy: &str,
) -> Result<()> {
    let taken_by = if MANAGEMENT_COLUMNS.contains(&added.as_str()) {
        "one of Longshore's own"
    } else if selected.into_iter().any(|column| column.value == added.value) {
        "one of the query's"
    } else {
        return Ok(());
    };
    let message = format!("the column `{}` cannot be added, because {taken_by} has that name", added.as_str());
    Err(added.place.mistake(message).remedy(remedy))
}

pub(super) fn refuse_view_names(models: &[Model]) -> Result<()> {
    let names: HashSet<_> = models.iter().map(|model| model.name.as_str()).collect();
    for Model { name, .. } in models {
        if let Some(other) = name.as_str().strip_suffix(VIEW_SUFFIX).filter(|other| names.contains(other)) {
            return Err(name
                .place
                .mistake(format!("the name `{}` is kept for the view of the current rows of `{other}`", name.as_str()))
                .remedy("Rename one of the two models."));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::project::testing::*;

    #[test]
    fn a_model_has_one_query() {
        refused("[facts.»f«]\nkey = 'id'", "`sql_file = ");
        refused("[facts.f]\nsql = 'select 1'\n»sql_file« = 'f.sql'", "both `sql` and `sql_file`");
    }

    #[test]
    fn names_leave_room_for_the_view() {
        let body = "sql = 'select 1'\nkey = 'id'";
        accepted(&format!("[facts.{}]\n{body}", "a".repeat(55)));
        refused(&format!("[facts.»{}«]\n{body}", "a".repeat(56)), "may have 55");
        refused(&format!("{CUSTOMER}[facts.»dim_customer_current«]\n{body}"), "kept for the view");
        accepted(&format!("{CUSTOMER}[facts.stock_current]\n{body}"));
    }
}
