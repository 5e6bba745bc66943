//! A project folder with a source, called `shop`, and a warehouse.

use std::{collections::BTreeMap, env, fs, path::PathBuf, process::Command};

use tempfile::TempDir;

use crate::{Database, Outcome, Process};

pub struct Story {
    pub source: Database,
    pub warehouse: Database,
    /// Given to every command. It starts with `SHOP_URL` and `WAREHOUSE_URL`.
    pub environment: BTreeMap<&'static str, String>,
    /// No output may hold one of these. It starts with the servers' passwords.
    pub secrets: Vec<String>,
    binary: &'static str,
    folder: TempDir,
}

impl Story {
    #[track_caller]
    pub fn new(binary: &'static str, source: Database, warehouse: Database, source_sql: &str, models: &str) -> Self {
        source.execute(source_sql);
        let environment = [("SHOP_URL", source.url.clone()), ("WAREHOUSE_URL", warehouse.url.clone())].into();
        let secrets = vec![source.password.clone(), warehouse.password.clone()];
        let story = Self { source, warehouse, environment, secrets, binary, folder: TempDir::new().unwrap() };
        story.project(models);
        story
    }

    /// Writes the project file. Its first two lines hold the URLs as dotted keys, so `text` can go on with such as
    /// `warehouse.time_zone = "Asia/Tokyo"` or `sources.shop.include = ["*"]`, before any `[section]`.
    pub fn project(&self, text: &str) {
        let urls = "warehouse.url = \"${WAREHOUSE_URL}\"\nsources.shop.url = \"${SHOP_URL}\"";
        self.write("longshore.toml", &format!("{urls}\n{text}"));
    }

    /// Replaces text of the project file.
    #[track_caller]
    pub fn edit(&self, old: &str, new: &str) {
        let text = fs::read_to_string(self.path("longshore.toml")).unwrap();
        assert!(text.contains(old), "the project has no `{old}`");
        self.write("longshore.toml", &text.replace(old, new));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Starts `longshore` in the project's folder. `arguments` are split at spaces.
    pub fn start(&self, arguments: &str) -> Process {
        let mut command = Command::new(self.binary);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
            command.env_remove(name);
        }
        command.env("HOME", self.folder.path()).envs(&self.environment);
        command.current_dir(&self.folder).args(arguments.split_whitespace());
        Process::start(command, self.secrets.clone())
    }

    /// Runs any command to its end.
    #[track_caller]
    pub fn longshore(&self, arguments: &str) -> Outcome {
        self.start(arguments).finish()
    }

    /// A `run --json` that must succeed.
    #[track_caller]
    pub fn run(&self, options: &str) -> Outcome {
        self.longshore(&format!("run --json {options}")).succeeded()
    }

    /// Changes the source, then runs.
    #[track_caller]
    pub fn night(&self, changes: &str, options: &str) -> Outcome {
        self.source.execute(changes);
        self.run(options)
    }

    /// A `run` that must fail as [`Outcome::failed`] says, and leave all that readers see as it was.
    #[track_caller]
    pub fn refused(&self, options: &str, code: i32, phrases: &[&str]) -> Outcome {
        let before = self.published();
        let outcome = self.longshore(&format!("run {options}")).failed(code, phrases);
        assert_eq!(self.published(), before, "a failed run changed the warehouse");
        outcome
    }

    /// See [`crate::Connection::expect`].
    #[track_caller]
    pub fn expect(&self, warehouse_query: &str, rows: &str) {
        self.warehouse.expect(warehouse_query, rows);
    }

    /// Asserts that the staged table holds just the source's rows.
    #[track_caller]
    pub fn expect_staged(&self, table: &str) {
        let digest = |schema| {
            format!("select count(*), md5(string_agg(md5(t::text), '' order by md5(t::text))) from {schema}.{table} t")
        };
        assert_eq!(self.warehouse.value(&digest("shop")), self.source.value(&digest("public")), "staging of {table}");
    }

    /// Every row of the models, of staging and of `parked` and `rejects`, in order. Columns that are NULL are left out.
    pub fn contents(&self) -> Vec<String> {
        self.warehouse.rows(&self.contents_query())
    }

    /// One statement, for the tables that there are now.
    pub fn contents_query(&self) -> String {
        let queries = self.warehouse.rows(
            "select format('select %L || jsonb_strip_nulls(to_jsonb(t))::text from %1$s t', c.oid::regclass)
             from pg_class c join pg_namespace n on n.oid = relnamespace
             where (nspname, relkind) in (('dw', 'r'), ('shop', 'v')) or (nspname, relname) in (('longshore', 'parked'), ('longshore', 'rejects'))",
        );
        format!("{} order by 1", queries.join(" union all "))
    }

    #[track_caller]
    pub fn expect_contents(&self, expected: &[String], when: &str) {
        let found = self.contents();
        let only_in =
            |one: &[String], other: &[String]| Vec::from_iter(one.iter().filter(|row| !other.contains(row)).cloned());
        assert!(
            found == expected,
            "{when}: lacks {:#?}\nand should not have {:#?}",
            only_in(expected, &found),
            only_in(&found, expected)
        );
    }

    /// The count and a digest of the rows of each table in `dw` and each view in `shop` that has any. A model's digest
    /// changes whenever a row is written, even with the same values.
    pub fn published(&self) -> Vec<String> {
        let queries = self.warehouse.rows(
            "select format($$select %L, count(*), sum(hashtextextended(%s || t::text, 0)) from %s t having count(*) > 0$$,
                           c.oid::regclass, case relkind when 'r' then 't.xmin::text' else $$''$$ end, c.oid::regclass)
             from pg_class c join pg_namespace n on n.oid = relnamespace
             where (nspname, relkind) in (('dw', 'r'), ('shop', 'v')) order by 1",
        );
        self.warehouse.rows(&queries.join(";"))
    }
}
