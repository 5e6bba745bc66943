//! `[facts.NAME]` and its lookups.

use itertools::Itertools;

use super::{Fact, Lookup, Missing, Model, ModelKind, Pattern, model, setting::Setting, suggestion};
use crate::{Ident, Located, Result};

const PATTERNS: &[(&str, Pattern)] = &[("standard", Pattern::Standard), ("ledger", Pattern::Ledger)];
const MISSING: &[(&str, Missing)] = &[("placeholder", Missing::Placeholder), ("unknown", Missing::Unknown)];

pub(super) fn read(setting: &Setting, dimensions: &[Model]) -> Result<Model> {
    let name = model::name(setting)?;
    let section = setting.section(&["sql", "sql_file", "key", "pattern", "date_column", "fixed", "lookups"])?;
    let select = model::select(&section)?;
    let pattern = section.optional("pattern", |pattern| pattern.choice(PATTERNS))?.unwrap_or(Pattern::Standard);
    let date_column = section.optional("date_column", Setting::name)?;
    let lookups = section.optional("lookups", Setting::entries)?.unwrap_or_default();
    let lookups: Vec<_> = lookups.iter().map(|entry| lookup(entry, date_column.as_ref(), dimensions)).try_collect()?;
    for added in &lookups {
        let read_by_lookups = lookups.iter().flat_map(|lookup| lookup.on.iter().chain(&lookup.as_of));
        model::check_added_column(
            &added.column,
            select.key.iter().chain(&date_column).chain(read_by_lookups),
            "Give the lookup another name. It names the new column that holds the surrogate key.",
        )?;
    }
    Ok(Model { name, kind: ModelKind::Fact(Fact { select, pattern, date_column, lookups }) })
}

fn lookup(setting: &Setting, date_column: Option<&Located<Ident>>, dimensions: &[Model]) -> Result<Lookup> {
    let column = setting.key_as_name()?;
    let section = setting.section(&["dimension", "on", "missing", "as_of"])?;
    let dimension = find(&section.required("dimension", r#""dim_customer""#)?.name()?, dimensions)?;
    let (key, takes_placeholders) = match &dimension.kind {
        ModelKind::Dimension(dimension) => (dimension.select.key.iter().map(|part| part.as_str()).collect(), true),
        _ => (vec!["date"], false),
    };

    let written_on = section.required("on", r#"["customer_id"]"#)?;
    let on = written_on.list(Setting::name)?;
    if on.len() != key.len() {
        let message = format!(
            "`on` must have as many columns as the key of `{}`: {}, not {}",
            dimension.name.as_str(),
            key.len(),
            on.len()
        );
        return Err(written_on
            .place
            .mistake(message)
            .remedy(format!("List the fact's columns that match `{}`, in that order.", key.join("`, `"))));
    }

    let missing = section.optional("missing", |missing| match missing.choice(MISSING)? {
        Missing::Placeholder if !takes_placeholders => Err(missing
            .place
            .mistake(format!("`{}` is a calendar, which takes no placeholders", dimension.name.as_str()))
            .remedy("Remove `missing`. A date outside the calendar gets the key 0.")),
        choice => Ok(choice),
    })?;
    Ok(Lookup {
        column,
        dimension: dimension.name.value.clone(),
        on,
        missing: missing.unwrap_or(if takes_placeholders { Missing::Placeholder } else { Missing::Unknown }),
        as_of: section.optional("as_of", Setting::name)?.or_else(|| date_column.cloned()),
    })
}

fn find<'a>(name: &Located<Ident>, dimensions: &'a [Model]) -> Result<&'a Model> {
    dimensions.iter().find(|dimension| dimension.name.value == name.value).ok_or_else(|| {
        name.place.mistake(format!("the project has no dimension `{}`", name.as_str())).remedy(match dimensions {
            [] => "Define it in a [dimensions.NAME] section.".to_owned(),
            _ => suggestion(name.as_str(), dimensions.iter().map(|dimension| dimension.name.as_str())),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::testing::*;

    fn sales(settings: &str) -> String {
        format!(
            "{CUSTOMER}[dimensions.dim_date]\ncalendar = {{ from = 2024-01-01, to = 2024-01-01 }}\n\
             [facts.sales]\nsql = 'select 1'\nkey = 'id'\n{settings}"
        )
    }

    fn fact(settings: &str) -> Fact {
        let ModelKind::Fact(fact) = accepted(&sales(settings)).models.remove(2).kind else { panic!("no fact") };
        fact
    }

    #[test]
    fn the_pattern_is_standard_or_ledger() {
        assert_eq!(fact("").pattern, Pattern::Standard);
        assert_eq!(fact("pattern = 'Ledger'").pattern, Pattern::Ledger);
        refused(&sales("pattern = »'leger'«"), "Did you mean `ledger`?");
        refused(&sales("pattern = »'adjustment'«"), "The choices are `standard`, `ledger`.");
    }

    #[test]
    fn lookups_keep_their_order_and_have_defaults() {
        let fact = fact(
            "date_column = 'sold'\n[facts.sales.lookups]\n\
             payer_key = { dimension = 'dim_customer', on = 'payer', missing = 'UNKNOWN', as_of = 'paid' }\n\
             buyer_key = { dimension = 'dim_customer', on = ['buyer'] }\n\
             date_key = { dimension = 'dim_date', on = ['sold'] }",
        );
        let lookups = fact.lookups.iter().map(|lookup| {
            (lookup.column.as_str(), lookup.on[0].as_str(), lookup.missing, lookup.as_of.as_ref().unwrap().as_str())
        });
        assert_eq!(
            lookups.collect_vec(),
            [
                ("payer_key", "payer", Missing::Unknown, "paid"),
                ("buyer_key", "buyer", Missing::Placeholder, "sold"),
                ("date_key", "sold", Missing::Unknown, "sold"),
            ]
        );
    }

    #[test]
    fn a_wrong_lookup_is_refused() {
        for (lookup, says) in [
            ("k = { dimension = »'customer'«, on = 'c' }", "Did you mean `dim_customer`?"),
            ("k = { dimension = »'sales'«, on = 'c' }", "no dimension `sales`"),
            ("»k« = { dimension = 'dim_customer' }", "has no `on`"),
            ("k = { dimension = 'dim_customer', on = »['a', 'b']« }", "1, not 2"),
            ("k = { dimension = 'dim_date', on = »[]« }", "match `date`"),
            ("k = { dimension = 'dim_date', on = 'd', missing = »'placeholder'« }", "takes no placeholders"),
            ("k = { dimension = 'dim_customer', on = 'c', missing = »'park'« }", "unknown value"),
            ("»c« = { dimension = 'dim_customer', on = 'c' }", "one of the query's"),
        ] {
            refused(&sales(&format!("lookups.{lookup}")), says);
        }
    }
}
