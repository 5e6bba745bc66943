//! What is particular to MySQL and MariaDB. The conformance suite has the rest.

mod connecting;
mod reading;
mod types;

use longshore_harness::{MySqlDatabase, Story, story};

/// A project that stages every table of a new MySQL database, as `shop`.
fn staged(sql: &str, settings: &str) -> (Story, MySqlDatabase) {
    staged_on(MySqlDatabase::new(), sql, settings)
}

fn staged_on(source: MySqlDatabase, sql: &str, settings: &str) -> (Story, MySqlDatabase) {
    let mut story = story!("", &format!("sources.shop.include = ['*']\n{settings}"));
    source.execute(sql);
    story.environment.insert("SHOP_URL", source.url.clone());
    story.secrets.push(source.password.clone());
    (story, source)
}
