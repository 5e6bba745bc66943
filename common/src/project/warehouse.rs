//! `[warehouse]`

use std::time::Duration;

use jiff::tz::{self, TimeZone};

use super::{Url, Warehouse, setting::Setting, suggestion::nearest};
use crate::{Ident, Located, Result};

/// With a source on the same server, well within PostgreSQL's default of 100.
const DEFAULT_CONNECTIONS: u32 = 40;
/// One for the run lock, one for publishing, two for preparing and one for a worker.
const FEWEST_CONNECTIONS: u32 = 5;
const DEFAULT_EXCHANGE_WAIT_SECONDS: u32 = 600;

pub(super) fn read(setting: &Setting) -> Result<Warehouse> {
    let section = setting.section(&[
        "url",
        "schema",
        "time_zone",
        "publish",
        "exchange_wait_seconds",
        "keep_batches",
        "keep_history_days",
        "max_connections",
    ])?;
    let url = Url::read_postgres(section.required("url", r#""${WAREHOUSE_URL}""#)?)?;
    let schema = section.optional("schema", Setting::name)?;
    schema.iter().try_for_each(refuse_reserved_schema)?;
    let exchanges = section.optional("publish", |publish| publish.choice(&[("merge", false), ("exchange", true)]))?;
    let count = |key, example| {
        section.optional(key, |it| {
            it.as_count().ok_or_else(|| it.must_be(&format!("a whole number from 0 to {}", u32::MAX), example))
        })
    };
    let wait = count("exchange_wait_seconds", "600")?.unwrap_or(DEFAULT_EXCHANGE_WAIT_SECONDS);
    let max_connections = section.optional("max_connections", |limit| limit.connection_limit(FEWEST_CONNECTIONS))?;
    Ok(Warehouse {
        url,
        schema: schema.map_or_else(|| Ident::new("dw"), |schema| schema.value),
        time_zone: section.optional("time_zone", time_zone)?.unwrap_or(TimeZone::UTC),
        exchange_wait: (exchanges == Some(true)).then(|| Duration::from_secs(wait.into())),
        keep_batches: count("keep_batches", "7")?.unwrap_or(7),
        keep_history_days: count("keep_history_days", "400")?,
        max_connections: max_connections.unwrap_or(DEFAULT_CONNECTIONS),
    })
}

pub(super) fn refuse_reserved_schema(schema: &Located<Ident>) -> Result<()> {
    let owner = match schema.as_str() {
        name if name == "longshore" || name.starts_with("longshore_") => "Longshore",
        name if name == "information_schema" || name.starts_with("pg_") => "PostgreSQL",
        _ => return Ok(()),
    };
    Err(schema
        .place
        .mistake(format!("`{}` would be a schema of the warehouse, where {owner} reserves that name", schema.as_str()))
        .remedy("Choose a name other than `longshore`, `longshore_*`, `pg_*` and `information_schema`."))
}

fn time_zone(setting: &Setting) -> Result<TimeZone> {
    let typed = setting.text()?;
    // Some systems list `localtime`, which is another zone on each machine.
    let zone = TimeZone::get(typed).ok().filter(|zone| zone.iana_name().is_some_and(|name| name != "localtime"));
    zone.ok_or_else(|| {
        let known: Vec<_> = tz::db().available().collect();
        let example = nearest(typed, known.iter().map(|name| name.as_str()).filter(|name| name.contains('/')));
        setting.place.mistake(format!("unknown time zone `{typed}`")).remedy(if known.is_empty() {
            "Install this system's time zone database, usually the package tzdata.".to_owned()
        } else {
            format!("Use an IANA name, such as `{}`.", example.unwrap_or("America/New_York"))
        })
    })
}

#[cfg(test)]
mod tests {
    use crate::project::testing::*;

    #[test]
    fn settings_have_defaults() {
        let summary = |settings: &str| {
            let warehouse = accepted(&format!("{settings}\n{CUSTOMER}")).warehouse;
            format!(
                "{} {} {}",
                warehouse.schema.as_str(),
                warehouse.time_zone.iana_name().unwrap(),
                warehouse.keep_batches
            )
        };
        assert_eq!(summary(""), "dw UTC 7");
        assert_eq!(
            summary("schema = 'public'\ntime_zone = 'europe/berlin'\npublish = 'Merge'\nkeep_batches = 1_000"),
            "public Europe/Berlin 1000"
        );
    }

    #[test]
    fn wrong_settings_are_refused() {
        refused_whole("[»warehouse«]", "has no `url`");
        refused("publish = »'exchnage'«", "`exchange`");
        refused("max_connections = »4«", "a whole number, 5 or more");
        for count in ["-1", "1.5", "'7'", "4294967296"] {
            refused(&format!("keep_batches = »{count}«"), "a whole number from 0");
        }
        for schema in ["longshore", "longshore_x", "pg_catalog", "information_schema"] {
            refused(&format!("schema = »'{schema}'«"), "reserves that name");
        }
    }

    #[test]
    fn a_time_zone_needs_an_iana_name() {
        refused("time_zone = »'Berlin'«", "such as `Europe/Berlin`");
        for zone in ["+02:00", "Etc/Unknown", "localtime", ""] {
            refused(&format!("time_zone = »'{zone}'«"), "unknown time zone");
        }
    }
}
