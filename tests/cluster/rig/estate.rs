//! Two sources that are small, yet take several tasks, and a star over them.

/// Every partition is a range, and 25 ranges fill a task.
pub const SOURCE: &str = "
    create table customers (id int primary key, name text, city text);
    insert into customers select n, 'customer ' || n, 'city ' || n % 5 from generate_series(1, 40) n;
    create table orders (id int primary key, customer_id int, amount int) partition by range (id);
    do $$ begin for part in 0..59 loop
      execute format('create table orders_%s partition of orders for values from (%s) to (%s)', part, part * 10, part * 10 + 10);
    end loop; end $$;
    insert into orders select n, n % 42, n from generate_series(0, 599) n where n % 10 < 8;
    create table visits (page text);
    insert into visits select 'page ' || n % 7 from generate_series(1, 30) n;
    create schema crm;
    create table crm.notes (id int primary key, note text);
    insert into crm.notes select n, 'note ' || n from generate_series(1, 20) n;";

/// Its URL differs from that of `shop`, so `crm` has a snapshot of its own.
pub const PROJECT: &str = r#"
sources.shop.include = ["visits"]
sources.crm = { url = "${CRM_URL}", schema = "crm", include = ["notes"] }

[dimensions.dim_customer]
key = ["customer_id"]
history = ["city"]
sql = "select id as customer_id, name, city from shop.customers"

[facts.fact_orders]
key = ["id"]
sql = "select id, customer_id, amount from shop.orders"
lookups.customer_key = { dimension = "dim_customer", on = ["customer_id"] }

[facts.fact_ledger]
pattern = "ledger"
key = ["id"]
sql = "select id, amount from shop.orders"
"#;

pub const NIGHT: &str = "
    update customers set city = 'moved' where id % 8 = 0;
    insert into customers values (41, 'late', 'here');
    update orders set amount = amount + 1 where id % 10 = 1;
    update orders set id = id + 16 where id % 100 = 2;
    delete from orders where id % 50 = 3;
    delete from visits where ctid = (select min(ctid) from visits);
    insert into visits values ('page 2'), ('page 9');
    update crm.notes set note = 'edited' where id < 4;";

/// What [`NIGHT`] does.
pub const NIGHT_CHANGES: &str = "shop.customers +1 ~5, shop.orders +6 ~60 -18, shop.visits +2 -1, crm.notes ~3";

/// Texts that mark the steps of a batch on the wire.
pub const READING_LAST_PARTITION: &str = r#""orders_59" where"#;
pub const FINISHING_A_TASK: &str = "select longshore.finish(";
pub const PUBLISHING: &str = "update longshore.state set published";

/// All that a reader sees, in one statement.
pub fn visible() -> String {
    digest(["dw.dim_customer", "dw.fact_orders", "dw.fact_ledger", "shop.customers", "shop.orders", "crm.notes"])
}

/// Every version of every staged row.
pub fn versions() -> String {
    digest([1, 2, 3, 4].map(|id| format!("longshore.staged_{id}")))
}

fn digest(tables: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let digests = tables.into_iter().map(|table| format!("(select sum(hashtext(t::text)) from {table} t)"));
    format!("select {}", digests.collect::<Vec<_>>().join(", "))
}
