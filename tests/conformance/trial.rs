//! A project that stages every table of a source, and what that source should hold.

use std::collections::BTreeMap;

use longshore_common::Ident;
use longshore_harness::{Outcome, Story, story};

use crate::driver::{Abilities, Driver, Table};

pub const RANGE_ROWS: usize = 50;
pub const LOG_MODE: &str = "changes = 'log'";

pub struct Trial {
    pub story: Story,
    pub can: Abilities,
    /// The rest of the project file.
    pub models: &'static str,
    /// Given to every table.
    pub settings: Vec<String>,
    driver: Box<dyn Driver>,
    tables: BTreeMap<String, Table>,
}

impl Trial {
    pub fn new(driver: impl Driver + 'static) -> Self {
        let mut story = story!("", "");
        story.environment.insert("SHOP_URL", driver.url());
        story.environment.insert("TZ", "America/St_Johns".to_owned());
        story.secrets.extend(driver.password());
        let (can, driver) = (driver.abilities(), Box::new(driver));
        Self { story, can, models: "", settings: Vec::new(), driver, tables: BTreeMap::new() }
    }

    pub fn store(&mut self, table: Table) {
        self.driver.store(self.tables.get(&table.name), Some(&table));
        self.tables.insert(table.name.clone(), table);
        self.write_project();
        if self.is_in_log_mode() {
            self.driver.administer(&self.story.longshore("check").statements());
        }
    }

    pub fn is_in_log_mode(&self) -> bool {
        self.tables.values().flat_map(|table| self.driver.settings(table)).any(|setting| setting == LOG_MODE)
    }

    /// The project goes on naming the table.
    pub fn remove(&mut self, name: &str) {
        self.driver.store(self.tables.get(name), None);
    }

    /// Stores the table and runs.
    #[track_caller]
    pub fn night(&mut self, table: Table) -> Outcome {
        self.store(table);
        self.run("")
    }

    /// A run after which staging must equal the source.
    #[track_caller]
    pub fn run(&self, options: &str) -> Outcome {
        let outcome = self.story.run(options);
        for table in self.tables.values() {
            let columns: Vec<_> = table.columns.iter().map(|(name, _)| self.staged(name)).collect();
            let query = format!("select {} from shop.{}", columns.join(", "), self.staged(&table.name));
            let rows = table.rows.iter().map(|row| row.iter().map(|cell| cell.as_deref().unwrap_or("NULL")));
            let mut expected: Vec<_> = rows.map(|cells| cells.collect::<Vec<_>>().join(" | ")).collect();
            let mut found = self.story.warehouse.rows(&query);
            expected.sort();
            found.sort();
            assert_eq!(found, expected, "{query}");
        }
        outcome
    }

    fn staged(&self, name: &str) -> String {
        Ident::new(if self.can.folds_names { name.to_lowercase() } else { name.to_owned() }).to_string()
    }

    fn write_project(&self) {
        let mut text = format!("sources.shop.include = ['*']\nsources.shop.range_rows = {RANGE_ROWS}\n");
        for table in self.tables.values() {
            let settings = [self.driver.settings(table), self.settings.clone()].concat().join(", ");
            text += &format!("sources.shop.tables.{} = {{ {settings} }}\n", self.staged(&table.name));
        }
        self.story.project(&(text + self.models));
    }
}
