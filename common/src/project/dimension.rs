//! `[dimensions.NAME]`

use itertools::Itertools;
use jiff::civil::Date;

use super::{
    Calendar, Dimension, Model, ModelKind, OnFail, Source, check,
    lookup::{self, Owner},
    model,
    setting::{Section, Setting, shared_column},
    suggestion,
};
use crate::{Ident, Located, Result, TableName};

const KEYS: &[&str] = &[
    "sql",
    "sql_file",
    "key",
    "surrogate_key",
    "history",
    "fixed",
    "effective_from",
    "lookups",
    "calendar",
    "fiscal_year_start",
    "conformed_from",
    "checks",
];

/// Each dimension comes after those that it looks up.
pub(super) fn read_all(settings: &[Setting], sources: &mut [Source]) -> Result<Vec<Model>> {
    let plain: Vec<Model> = settings.iter().map(|setting| read(setting, sources)).try_collect()?;
    let mut waiting = plain.clone();
    for (model, setting) in waiting.iter_mut().zip(settings) {
        if let ModelKind::Dimension(dimension) = &mut model.kind {
            dimension.lookups =
                lookup::read_all(&setting.section(KEYS)?, Owner::Versioned, &dimension.select.key, &plain)?;
        }
    }
    let mut ordered: Vec<Model> = Vec::new();
    while let Some(first) = waiting.first() {
        let blocker = |model: &Model| {
            let mut others = model.lookups().iter().filter(|lookup| lookup.dimension != model.name.value);
            others.find_map(|lookup| {
                Some((lookup.column.place.clone(), waiting.iter().find(|it| it.name.value == lookup.dimension)?))
            })
        };
        let Some(ready) = waiting.iter().position(|model| blocker(model).is_none()) else {
            // Following blockers for long enough ends up inside the cycle.
            let walk = std::iter::successors(blocker(first), |(_, model)| blocker(model)).skip(waiting.len());
            let cycle = walk.take(waiting.len()).unique_by(|(_, model)| model.name.value.clone()).collect_vec();
            let names = cycle.iter().map(|(_, model)| model.name.as_str()).join("`, `");
            return Err(cycle[0]
                .0
                .mistake(format!("the lookups of `{names}` form a cycle"))
                .remedy("Remove one of them. A dimension may look up itself, but two cannot wait for each other."));
        };
        ordered.push(waiting.remove(ready));
    }
    Ok(ordered)
}

/// Without its lookups.
fn read(setting: &Setting, sources: &mut [Source]) -> Result<Model> {
    let name = model::name(setting)?;
    let section = setting.section(KEYS)?;
    let kind = match (section.get("calendar"), section.get("conformed_from"), section.get("fiscal_year_start")) {
        (Some(range), ..) => ModelKind::Calendar(calendar(&section, range)?),
        (_, Some(owner), _) => ModelKind::Conformed(conformed(&section, owner, sources)?),
        (.., Some(month)) => {
            return Err(month.key.place.mistake("only a calendar has a fiscal year").remedy("Remove it."));
        }
        _ => ModelKind::Dimension(dimension(&name, &section)?),
    };
    let checks = check::read_all(&section)?;
    if let (ModelKind::Conformed(_), Some(check)) = (&kind, checks.iter().find(|it| it.on_fail == OnFail::Reject)) {
        let error = check.name.place.mistake("a conformed dimension cannot reject rows, or its versions would overlap");
        return Err(error.remedy("Use `stop` or `warn` here, and reject rows in the warehouse that owns it."));
    }
    Ok(Model { name, kind, checks })
}

fn conformed(section: &Section, owner: &Setting, sources: &mut [Source]) -> Result<Located<TableName>> {
    if let Some(Setting { key, .. }) =
        section.settings.iter().find(|other| ![owner.key.value, "checks"].contains(&other.key.value))
    {
        return Err(key
            .place
            .mistake(format!("a conformed dimension takes no `{}`", key.value))
            .remedy("Remove it. The warehouse that owns the dimension decides that."));
    }
    let (source_name, table) =
        owner.text()?.split_once('.').ok_or_else(|| owner.must_be("SOURCE.DIMENSION", r#""hq.dim_customer""#))?;
    let remedy = suggestion(source_name, sources.iter().map(|source| source.name.as_str()));
    let source = sources.iter_mut().find(|source| source.name.as_str() == source_name);
    let source = source
        .ok_or_else(|| owner.place.mistake(format!("the project has no source `{source_name}`")).remedy(remedy))?;
    source.schema.get_or_insert_with(|| Located { value: Ident::new("dw"), place: source.name.place.clone() });
    Ok(Located { value: TableName::new(source_name, table), place: owner.place.clone() })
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
    let effective_from = section.optional("effective_from", Setting::name)?;
    for (list, columns) in [("key", &select.key), ("fixed", &select.fixed)] {
        if let Some(column) = shared_column(effective_from.as_slice(), columns) {
            return Err(column
                .place
                .mistake(format!("`{}` is in `{list}`, so it cannot date a change", column.as_str()))
                .remedy(format!("Take it out of `{list}`. The query may return several rows for one key.")));
        }
    }
    Ok(Dimension { select, surrogate_key, history, effective_from, lookups: Vec::new() })
}

fn calendar(dimension: &Section, range: &Setting) -> Result<Calendar> {
    if let Some(Setting { key, .. }) =
        dimension.settings.iter().find(|other| !["calendar", "fiscal_year_start", "checks"].contains(&other.key.value))
    {
        return Err(key.place.mistake(format!("a calendar takes no `{}`", key.value)).remedy(
            "Remove it. A calendar makes its own rows, with the key `date` and the surrogate key `date_key`.",
        ));
    }
    let section = range.section(&["from", "to", "fiscal_year_start"])?;
    let from = date(section.required("from", "2000-01-01")?)?;
    let to = date(section.required("to", "2049-12-31")?)?;
    if from > to {
        return Err(range
            .place
            .mistake(format!("the calendar ends on {to}, before it begins on {from}"))
            .remedy("Put the earlier date in `from`."));
    }
    let month = |month: &Setting| {
        month
            .as_count()
            .filter(|month| (1..=12).contains(month))
            .ok_or_else(|| month.must_be("a month from 1 to 12", "4"))
    };
    let fiscal_year_start =
        section.get("fiscal_year_start").or(dimension.get("fiscal_year_start")).map(month).transpose()?;
    Ok(Calendar { from, to, fiscal_year_start })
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
        refused(
            "[dimensions.d]\ncalendar = { from = 2024-01-01, to = 2024-01-02, fiscal_year_start = »13« }",
            "a month",
        );
        refused("[dimensions.d]\ncalendar = {}\n»sql« = 'select 1'", "takes no `sql`");
    }
}
