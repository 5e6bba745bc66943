//! `[dimensions.NAME]`

use jiff::civil::Date;

use super::{
    Calendar, Dimension, Model, ModelKind, model,
    setting::{Section, Setting, shared_column},
};
use crate::{Ident, Located, Result};

pub(super) fn read(setting: &Setting) -> Result<Model> {
    let name = model::name(setting)?;
    let section = setting.section(&["sql", "sql_file", "key", "surrogate_key", "history", "fixed", "calendar"])?;
    let kind = match section.get("calendar") {
        Some(range) => ModelKind::Calendar(calendar(&section, range)?),
        None => ModelKind::Dimension(dimension(&name, &section)?),
    };
    Ok(Model { name, kind })
}

fn dimension(name: &Located<Ident>, section: &Section) -> Result<Dimension> {
    let select = model::select(section)?;
    let history = section.optional("history", Setting::distinct_columns)?.unwrap_or_default();
    for (list, columns) in [("key", &select.key), ("fixed", &select.fixed)] {
        if let Some(column) = shared_column(&history, columns) {
            return Err(column
                .place
                .mistake(format!("`{}` is in `{list}`, so it never changes and has no history", column.as_str()))
                .remedy(format!("Take it out of `history` or out of `{list}`.")));
        }
    }
    let surrogate_key = section.optional("surrogate_key", Setting::name)?.unwrap_or_else(|| {
        let stem = name.as_str().strip_prefix("dim_").unwrap_or(name.as_str());
        Located { value: Ident::new(format!("{stem}_key")), place: name.place.clone() }
    });
    model::check_added_column(
        &surrogate_key,
        select.key.iter().chain(&select.fixed).chain(&history),
        "Set `surrogate_key` to another name.",
    )?;
    Ok(Dimension { select, surrogate_key, history })
}

fn calendar(dimension: &Section, range: &Setting) -> Result<Calendar> {
    if let Some(Setting { key, .. }) = dimension.settings.iter().find(|other| other.key.value != range.key.value) {
        return Err(key.place.mistake(format!("a calendar takes no `{}`", key.value)).remedy(
            "Remove it. A calendar makes its own rows, with the key `date` and the surrogate key `date_key`.",
        ));
    }
    let section = range.section(&["from", "to"])?;
    let from = date(section.required("from", "2000-01-01")?)?;
    let to = date(section.required("to", "2049-12-31")?)?;
    if from > to {
        return Err(range
            .place
            .mistake(format!("the calendar ends on {to}, before it begins on {from}"))
            .remedy("Put the earlier date in `from`."));
    }
    Ok(Calendar { from, to })
}

fn date(setting: &Setting) -> Result<Date> {
    let date = setting.as_date().filter(|date| date.year() >= 1);
    date.ok_or_else(|| setting.must_be("a date as year, month and day, in the years 1 to 9999", "2024-12-31"))
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;
    use crate::project::testing::*;

    fn only_dimension(text: &str) -> Dimension {
        let ModelKind::Dimension(dimension) = accepted(text).models.remove(0).kind else { panic!("no dimension") };
        dimension
    }

    #[test]
    fn the_surrogate_key_is_named_after_the_dimension() {
        for (text, expected) in [
            (CUSTOMER.to_owned(), "customer_key"),
            (CUSTOMER.replace("dim_customer", "dimple"), "dimple_key"),
            (format!("{CUSTOMER}surrogate_key = 'sk'"), "sk"),
        ] {
            assert_eq!(only_dimension(&text).surrogate_key.as_str(), expected);
        }
    }

    #[test]
    fn the_surrogate_key_needs_a_name_of_its_own() {
        refused("[dimensions.»dim_part«]\nsql = 'select 1'\nkey = 'part_key'", "Set `surrogate_key`");
        refused(&format!("{CUSTOMER}surrogate_key = »'checksum'«"), "Longshore's own");
    }

    #[test]
    fn a_column_changes_in_one_way() {
        let dimension = only_dimension(&format!("{CUSTOMER}history = 'city'\nfixed = ['id', 'born']"));
        assert_eq!((names(&dimension.history), names(&dimension.select.fixed)), (vec!["city"], vec!["born"]));
        refused(&format!("{CUSTOMER}history = [»'id'«]"), "is in `key`");
        refused(&format!("{CUSTOMER}history = [»'city'«]\nfixed = ['city']"), "is in `fixed`");
    }

    #[test]
    fn calendar_dates_may_be_quoted() {
        let project = accepted("[dimensions.d]\ncalendar = { from = 0001-01-01, to = '9999-12-31' }");
        let ModelKind::Calendar(calendar) = project.models[0].kind else { panic!("no calendar") };
        assert_eq!((calendar.from, calendar.to), (date(1, 1, 1), date(9999, 12, 31)));
    }

    #[test]
    fn a_wrong_calendar_is_refused() {
        for from in ["0000-12-31", "'2023-02-29'", "'01/02/2024'", "2024-01-01T10:00:00", "2024"] {
            refused(&format!("[dimensions.d]\ncalendar = {{ from = »{from}«, to = 2030-01-01 }}"), "must be a date");
        }
        refused("[dimensions.d]\ncalendar = »{ from = 2024-01-02, to = 2024-01-01 }«", "before it begins");
        refused("[dimensions.d]\n»calendar« = { from = 2024-01-02 }", "has no `to`");
        refused("[dimensions.d]\ncalendar = { »fiscal_year_start« = 4 }", "unknown key");
        refused("[dimensions.d]\ncalendar = {}\n»sql« = 'select 1'", "takes no `sql`");
    }
}
