//! SQL Server as a source, through the real binary and tiberius, on the stand-in of `tests/tds`.

mod capture;
mod connecting;
mod freetds;
mod reading;
mod values;

use longshore_harness::{Story, story};
use longshore_tds::{PASSWORD, Server};

/// A project that stages every table.
struct Shop {
    server: Server,
    story: Story,
}

impl Shop {
    fn new(settings: &str) -> Self {
        Self::on(Server::start(), settings)
    }

    fn on(server: Server, settings: &str) -> Self {
        let mut story = story!("", &format!("sources.shop.include = '*'\n{settings}"));
        story.environment.insert("SHOP_URL", server.url());
        story.secrets.push(PASSWORD.to_owned());
        Self { server, story }
    }

    /// Each row is such as `1|oak|NULL`.
    fn store(&self, table: &str, columns: &[(&str, &str)], key: usize, rows: &[impl AsRef<str>]) {
        let rows = rows.iter().map(|row| row.as_ref().split('|').map(|cell| (cell != "NULL").then_some(cell)));
        self.server.state().database.store(table, columns, key, rows);
    }

    fn items(&self, rows: &[&str]) {
        self.store("Items", &[("ID", "int"), ("Name", "nvarchar(20)")], 1, rows);
    }

    fn obey_check(&self) {
        let outcome = self.story.longshore("check").succeeded();
        outcome.statements().iter().for_each(|statement| self.server.state().database.administer(statement));
    }
}
