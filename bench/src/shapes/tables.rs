//! Copying and comparing whichever tables a source has.

use anyhow::{Result, ensure};
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use crate::database::{Database, psql, reading};
use crate::process::{Background, wait_for};

const LIST: &str = "
    select oid::regclass, string_agg(quote_ident(attname), ', ' order by attnum),
           string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' order by attnum)
    from pg_class join pg_attribute on attrelid = oid and attnum > 0 and not attisdropped
    where relnamespace = 'public'::regnamespace and relkind in ('r', 'p') and not relispartition
    group by oid order by oid";

pub struct Tables(Vec<Table>);

struct Table {
    name: String,
    columns: String,
    typed_columns: String,
}

impl Table {
    /// A query for the count and checksum of this table's columns in `rows`.
    fn digest(&self, rows: &str) -> String {
        format!("select count(*), sum(hashtextextended(q::text, 0)) from (select {} from {rows}) q;", self.columns)
    }
}

impl Tables {
    pub fn of(source: &Database) -> Result<Self> {
        let list = source.query(LIST)?;
        let tables = list.lines().filter_map(|line| {
            let mut fields = line.split('|').map(String::from);
            Some(Table { name: fields.next()?, columns: fields.next()?, typed_columns: fields.next()? })
        });
        Ok(Self(tables.collect()))
    }

    /// One line for each table.
    fn script(&self, line: impl Fn(&Table) -> String) -> String {
        self.0.iter().map(|table| line(table) + "\n").collect()
    }

    pub fn create_in(&self, warehouse: &Database) -> Result<()> {
        warehouse
            .query(&self.script(|table| format!("create table {} ({});", table.name, table.typed_columns)))
            .map(drop)
    }

    /// Streams every table from one psql to another. A binary COPY ends only with its input, so each has its own pipe.
    pub fn pipe(&self, source: &Database, warehouse: &Database) -> Result<()> {
        let pipes = tempfile::tempdir()?;
        for table in &self.0 {
            mkfifo(&pipes.path().join(&table.name), Mode::S_IRWXU)?;
        }
        let start = |database: &Database, script: String| {
            Background::start(reading(psql(&database.url())?, &script)?.current_dir(&pipes))
        };
        let mut reader = start(source, self.script(|table| format!(r"\copy (table {0}) to {0} binary", table.name)))?;
        let mut writer = start(warehouse, self.script(|table| format!(r"\copy {0} from {0} binary", table.name)))?;
        // Both are polled, because one that fails leaves the other waiting on a pipe.
        wait_for("the copy to end", || Ok(reader.is_done()? & writer.is_done()?))
    }

    /// Compares each staged table, and `model` if there is one, with the source.
    pub fn check(&self, source: &Database, warehouse: &Database, model: Option<&str>) -> Result<()> {
        let wanted = source.query(&self.script(|table| table.digest(&table.name)))?;
        let compare = |rows: &dyn Fn(&Table) -> String| {
            let found = warehouse.query(&self.script(|table| table.digest(&rows(table))))?;
            for ((table, wanted), found) in self.0.iter().zip(wanted.lines()).zip(found.lines()) {
                ensure!(wanted == found, "{} differs: source {wanted}, warehouse {found}", rows(table));
            }
            Ok(())
        };
        compare(&|table| format!("erp.{}", table.name))?;
        model.map_or(Ok(()), |model| compare(&|_| model.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use longshore_sandbox::Server;

    use super::*;

    #[test]
    fn a_piped_copy_passes_the_check_until_one_value_differs() -> Result<()> {
        let server = Server::start(&[("fsync", "off")])?;
        let (source, warehouse) = (Database::create(&server, "source")?, Database::create(&server, "warehouse")?);
        source.query("create table one as select 1 id, 'oak' wood; create table two as select 2 id, 5.0 amount")?;
        let tables = Tables::of(&source)?;
        tables.create_in(&warehouse)?;

        tables.pipe(&source, &warehouse)?;
        warehouse.query("alter schema public rename to erp")?;
        tables.check(&source, &warehouse, None)?;

        warehouse.query("update erp.two set amount = -amount")?;
        let error = tables.check(&source, &warehouse, None).unwrap_err();
        assert!(error.to_string().starts_with("erp.two differs"), "{error}");
        Ok(())
    }
}
