//! The shop that most stories start from: Ann of Oslo and Bo of Rome, with an order each.

use longshore_harness::{Story, story};

pub const SOURCE: &str = "
    create table customers (id int primary key, name text, city text, since date);
    create table orders (id int primary key, customer int, day date, amount int, status text);
    insert into customers values (1, 'Ann', 'Oslo', '2023-01-01'), (2, 'Bo', 'Rome', '2023-01-01');
    insert into orders values (10, 1, '2024-02-10', 5, 'open'), (11, 2, '2024-02-20', 7, 'open');";

/// A move is dated by `since`.
pub const CUSTOMERS: &str = r#"
[dimensions.customers]
key = ["id"]
surrogate_key = "customer_key"
history = ["city"]
effective_from = "since"
sql = "select id, name, city, since from shop.customers"
"#;

pub const DAYS: &str = "[dimensions.days]\ncalendar = { from = 2024-01-01, to = 2024-03-31 }\n";

pub const ADJUSTMENT: &str = "pattern = 'adjustment'\nmeasures = ['amount']";
pub const DAILY: &str = "pattern = 'periodic_snapshot'\nperiod = 'day'";
pub const SHIPPING: &str =
    "pattern = 'accumulating_snapshot'\nmilestones = [{ name = 'shipped', when = \"status = 'shipped'\" }]";

/// Ann has lived in Bern since before her order.
pub const LATE_MOVE: &str = "update customers set city = 'Bern', since = '2024-02-01' where id = 1";

/// A fact of the orders that looks up their customers.
pub fn fact(name: &str, settings: &str) -> String {
    format!(
        "[facts.{name}]
         key = ['id']
         date_column = 'day'
         sql = 'select id, customer, day, amount, status from shop.orders'
         lookups.customer_key = {{ dimension = 'customers', on = ['customer'] }}
         {settings}\n"
    )
}

/// Says what the lookups of customers in `models` do about a missing one.
pub fn missing(choice: &str, models: &str) -> String {
    models.replace("on = ['customer']", &format!("on = ['customer'], missing = '{choice}'"))
}

/// The shop, with more source rows, after a first batch on 1 March 2024 of the customers and `models`.
pub fn loaded(more_source: &str, models: &[&str]) -> Story {
    let story = story!(&format!("{SOURCE}{more_source}"), &format!("{}\n{CUSTOMERS}", models.concat()));
    story.run("--at 2024-03-01");
    story
}

/// Selects from a model's rows, `f`, each with the version of the customer that it points to, `c`.
pub fn with_customer(columns: &str, model: &str) -> String {
    format!("select {columns} from dw.{model} f left join dw.customers c using (customer_key)")
}
