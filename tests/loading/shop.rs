//! The small star that most stories start from.

use longshore_harness::{Connection, Story, story};

pub const SOURCE: &str = "
    create table customers (id int primary key, name text, city text);
    create table orders (id int primary key, customer int, day date, amount int);
    insert into customers values (1, 'Ann', 'Oslo'), (2, 'Bo', 'Rome');
    insert into orders values (10, 1, '2024-01-01', 5), (11, 2, '2024-01-01', 7);";

pub const CUSTOMERS: &str = r#"
[dimensions.customers]
key = ["id"]
surrogate_key = "customer_key"
history = ["city"]
sql = "select id, name, city from shop.customers"
"#;

pub const SALES: &str = r#"
[facts.sales]
key = ["id"]
date_column = "day"
sql = "select id, customer, day, amount from shop.orders"
lookups.customer_key = { dimension = "customers", on = ["customer"] }
"#;

pub const LEDGER: &str = r#"
[facts.ledger]
pattern = "ledger"
key = ["id"]
date_column = "day"
sql = "select id, customer, day, amount from shop.orders"
lookups.customer_key = { dimension = "customers", on = ["customer"] }
"#;

pub const STAR: &[&str] = &[CUSTOMERS, SALES, LEDGER];
pub const STAGE_ALL: &str = "sources.shop.include = [\"*\"]\n";

pub const CUSTOMER_VERSIONS: &str = "
    select customer_key, id, name, city, row_effective_from::date, row_effective_to::date, row_is_current
    from dw.customers where customer_key > 0";
pub const LEDGER_ROWS: &str =
    "select id, amount, customer_key, row_effective_from::date, row_effective_to::date, row_is_current from dw.ledger";
pub const SALES_KEYS: &str = "select id, customer_key from dw.sales";

/// The shop after its first batch, of 1 January 2024.
pub fn loaded(models: &[&str]) -> Story {
    let story = story!(SOURCE, &models.concat());
    story.run("--at 2024-01-01");
    story
}

/// Any source after a first batch that stages all of it.
pub fn staged(source_sql: &str) -> Story {
    let story = story!(source_sql, STAGE_ALL);
    story.run("");
    story
}

/// Until the returned session ends, a run waits after taking its snapshot and before reading any row.
pub fn hold_before_reading(story: &Story) -> Connection {
    let id = story.warehouse.value("select id from longshore.staged_tables where name = 'orders'");
    hold(story, &format!("longshore.staged_{id} in access exclusive mode"))
}

/// Until the returned session ends, a run that changes the ledger waits in the middle of its publish.
pub fn hold_publishing(story: &Story) -> Connection {
    hold(story, "dw.ledger in exclusive mode")
}

fn hold(story: &Story, lock: &str) -> Connection {
    let session = story.warehouse.connect();
    session.execute(&format!("begin; lock table {lock}"));
    session
}

/// Makes a role with no privileges, named after the story's source, and returns its name.
pub fn new_role(story: &Story) -> String {
    let role = format!("role_{}", story.source.name);
    story.source.execute(&format!("create role {role} login password '{}'", story.source.password));
    role
}

/// Has later commands connect to one of the databases as that role.
pub fn connect_as(story: &mut Story, role: &str, variable: &str) {
    let url = story.environment.get_mut(variable).unwrap();
    *url = url.replace("//postgres:", &format!("//{role}:"));
}
