//! `[sources.NAME]` and its tables.

use super::{
    Changes, FileSettings, Source, TableSettings, Url, files,
    setting::{Setting, shared_column},
    warehouse::refuse_reserved_schema,
};
use crate::{Ident, Located, Result};

const DEFAULT_CONNECTIONS: u32 = 20;
/// One holds the snapshot, and one reads.
const FEWEST_CONNECTIONS: u32 = 2;
const DEFAULT_RANGE_ROWS: u32 = 250_000;
const MOST_RANGE_ROWS: u32 = 500_000;

/// A table's name with `*`, `?` and `[a-z]` as wildcards. Case counts.
#[derive(Clone, Debug)]
pub struct TablePattern(glob::Pattern);

impl TablePattern {
    pub fn matches(&self, table: &Ident) -> bool {
        self.0.matches(table.as_str())
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    fn read(setting: &Setting) -> Result<Located<Self>> {
        let pattern = glob::Pattern::new(setting.text()?).ok().filter(|pattern| !pattern.as_str().is_empty());
        let pattern =
            pattern.ok_or_else(|| setting.must_be("names or patterns of tables", r#"["orders", "stock_*"]"#))?;
        Ok(Located { value: Self(pattern), place: setting.place.clone() })
    }
}

pub(super) fn read(setting: &Setting, warehouse_schema: &Ident) -> Result<Source> {
    let name = setting.key_as_name()?;
    refuse_reserved_schema(&name)?;
    if name.value == *warehouse_schema || name.as_str() == "public" {
        return Err(name
            .place
            .mistake(format!("a source is staged in a schema of its name, and `{}` is for other tables", name.as_str()))
            .remedy("Rename the source. Its `schema` setting says which schema to read."));
    }
    let keys =
        ["url", "schema", "include", "exclude", "tables", "max_connections", "label", "range_rows", "one_snapshot"];
    let section = setting.section(&[&keys[..], &files::SOURCE_KEYS].concat())?;
    let patterns = |key| section.optional(key, |list| list.list(TablePattern::read)).map(Option::unwrap_or_default);
    let tables = section.optional("tables", Setting::entries)?.unwrap_or_default();
    let max_connections = section.optional("max_connections", |limit| limit.connection_limit(FEWEST_CONNECTIONS))?;
    Ok(Source {
        name,
        url: Url::read(section.required("url", r#""${SOURCE_URL}""#)?)?,
        schema: section.optional("schema", Setting::name)?,
        max_connections: max_connections.unwrap_or(DEFAULT_CONNECTIONS),
        label: section.optional("label", label)?,
        range_rows: section.optional("range_rows", range_rows)?.unwrap_or(DEFAULT_RANGE_ROWS),
        one_snapshot: section.optional("one_snapshot", Setting::flag)?.unwrap_or(false),
        files: FileSettings::read(&section)?,
        include: patterns("include")?,
        exclude: patterns("exclude")?,
        tables: tables.iter().map(table).collect::<Result<_>>()?,
    })
}

/// Whether this can label a source and a worker.
pub fn is_label(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter))
}

fn label(setting: &Setting) -> Result<String> {
    let label = Some(setting.text()?).filter(|text| is_label(text));
    label.map(str::to_owned).ok_or_else(|| setting.must_be("made of letters, digits, `-`, `_` and `.`", r#""eu-west""#))
}

fn range_rows(setting: &Setting) -> Result<u32> {
    let rows = setting.as_count().filter(|rows| (1..=MOST_RANGE_ROWS).contains(rows));
    rows.ok_or_else(|| setting.must_be(&format!("a whole number from 1 to {MOST_RANGE_ROWS}"), "50000"))
}

fn table(setting: &Setting) -> Result<(Ident, Located<TableSettings>)> {
    let name = setting.key_as_name()?;
    let keys = ["key", "changes", "exclude_columns", "exact_text", "max_deleted", "date_column", "extract_period_days"];
    let section = setting.section(&[&keys[..], &files::SOURCE_KEYS, &files::TABLE_KEYS].concat())?;
    let changes =
        section.optional("changes", |it| it.choice(&[("compare", Changes::Compare), ("log", Changes::Log)]))?;
    let changes = changes.unwrap_or(Changes::Compare);
    let key = section.optional("key", Setting::key_columns)?;
    let exclude_columns = section.optional("exclude_columns", Setting::distinct_columns)?.unwrap_or_default();
    if let Some(column) = shared_column(&exclude_columns, key.as_deref().unwrap_or_default()) {
        return Err(column
            .place
            .mistake(format!("`{}` is in the key of `{}`, so it must be read", column.as_str(), name.as_str()))
            .remedy("Take it out of `exclude_columns`, or choose another key."));
    }
    let max_deleted = section.optional("max_deleted", |share| {
        let number = share.as_number().filter(|number| (0.0..=1.0).contains(number));
        number.ok_or_else(|| share.must_be("a share from 0 to 1", "0.5"))
    })?;
    let max_deleted = max_deleted.unwrap_or(TableSettings::default().max_deleted);
    let exact_text = section.optional("exact_text", Setting::distinct_columns)?.unwrap_or_default();
    let files = FileSettings::read(&section)?;
    let extract_period = section.period("extract_period_days")?;
    Ok((
        name.value,
        Located {
            value: TableSettings { changes, key, exclude_columns, exact_text, max_deleted, files, extract_period },
            place: name.place,
        },
    ))
}

#[cfg(test)]
mod tests {
    use crate::{Ident, project::testing::*};

    const ERP: &str = "[sources.erp]\nurl = '${URL}'\ninclude = 'gr??e_*'\n";

    #[test]
    fn a_source_alone_is_a_project() {
        let project = accepted(&format!(
            "{ERP}schema = 'Sales'\nexclude = ['a', 'b']\ntables.plain = {{}}\n\
             tables.Orders = {{ key = 'id', changes = 'COMPARE', exclude_columns = ['card'], max_deleted = 1 }}"
        ));
        let source = &project.sources[0];
        assert_eq!(source.schema.as_ref().unwrap().as_str(), "Sales");
        assert_eq!(source.exclude[1].as_str(), "b");
        assert!(source.include[0].matches(&Ident::new("größe_a/b")));
        assert!(!source.include[0].matches(&Ident::new("Größe_a")));
        let (orders, plain) = (&source.tables[&Ident::new("Orders")], &source.tables[&Ident::new("plain")]);
        assert_eq!(names(orders.key.as_ref().unwrap()), ["id"]);
        assert_eq!(names(&orders.exclude_columns), ["card"]);
        assert_eq!((orders.max_deleted, plain.max_deleted), (1.0, 0.5));
    }

    #[test]
    fn a_source_may_limit_its_connections_and_its_readers() {
        let source = accepted(&format!("{ERP}max_connections = 2\nlabel = 'eu-west'")).sources.remove(0);
        assert_eq!((source.max_connections, source.label.as_deref()), (2, Some("eu-west")));
        refused(&format!("{ERP}max_connections = »1«"), "a whole number, 2 or more");
        refused(&format!("{ERP}label = »'eu,us'«"), "letters, digits");
    }

    #[test]
    fn a_source_needs_a_schema_name_of_its_own() {
        for name in ["dw", "public"] {
            refused(&format!("[sources.»{name}«]"), "Rename the source");
        }
        for name in ["longshore", "longshore_erp", "pg_erp", "information_schema"] {
            refused(&format!("[sources.»{name}«]"), "reserves that name");
        }
    }

    #[test]
    fn wrong_table_settings_are_refused() {
        refused(&format!("{ERP}exclude = [»'a['«]"), "patterns of tables");
        let table = format!("{ERP}[sources.erp.tables.orders]\n");
        refused(&format!("{table}key = 'id'\nexclude_columns = [»'id'«]"), "must be read");
        refused(&format!("{table}changes = »'cdc'«"), "`compare`");
        refused(&format!("{table}»extract_period_days« = 400"), "needs a `date_column`");
        for share in ["-0.1", "1.01", "50", "nan", "'50%'"] {
            refused(&format!("{table}max_deleted = »{share}«"), "a share from 0 to 1");
        }
    }
}
