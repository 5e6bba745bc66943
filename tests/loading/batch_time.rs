//! `--at`, the project's time zone, and batches that amend the one before.

use longshore_harness::story;

use crate::shop::{self, CUSTOMER_VERSIONS, CUSTOMERS, LEDGER, LEDGER_ROWS, SALES_KEYS, SOURCE, STAR};

#[test]
fn a_date_means_its_midnight_in_the_projects_time_zone() {
    let clock =
        r#"facts.clock = { key = ["id"], sql = "select 1 as id, longshore.batch_time(), longshore.batch_date()" }"#;
    let story = story!("", &format!("warehouse.time_zone = \"Asia/Tokyo\"\n{clock}"));
    assert_eq!(story.run("--at 2024-01-02").json()["time"], "2024-01-01T15:00:00Z");
    story.expect("select batch_time, batch_date from dw.clock", "2024-01-01 15:00:00+00 | 2024-01-02");

    story.run("--at 2024-01-02T17:30:00+01:00").changed("dw.clock ~1");
    story.expect("select batch_time, batch_date from dw.clock", "2024-01-02 16:30:00+00 | 2024-01-03");
    story.expect("select longshore.batch_time(), longshore.batch_date()", "2024-01-02 16:30:00+00 | 2024-01-03");
}

#[test]
fn an_analyst_can_run_a_models_sql_with_the_batch_date() {
    let story = shop::loaded(STAR);
    let role = shop::new_role(&story);
    story.warehouse.execute(&format!(
        "grant usage on schema shop to {role}; grant select on all tables in schema shop to {role}; set role {role}"
    ));
    story.expect("select id, longshore.batch_date() - day from shop.orders", "10 | 0 \n 11 | 0");
}

#[test]
fn an_earlier_time_is_refused() {
    let story = shop::loaded(STAR);
    story.source.execute("update orders set amount = 0");
    story.refused("--at 2023-12-31T23:59:59Z", 2, &["before that of batch 1", "2024-01-01T00:00:00Z"]);
}

#[test]
fn an_equal_time_amends_a_dimensions_version_and_facts_follow() {
    let story = shop::loaded(STAR);
    story.night(
        "update customers set city = 'Bern' where id = 1; insert into orders values (12, 1, '2024-01-02', 1)",
        "--at 2024-01-02",
    );
    story
        .night("update customers set city = 'Cork' where id = 1", "--at 2024-01-02")
        .changed("shop.customers ~1, dw.customers ~1");
    story.expect(
        CUSTOMER_VERSIONS,
        "1 | 1 | Ann | Oslo | -infinity  | 2024-01-02 | f
         2 | 2 | Bo  | Rome | -infinity  | infinity   | t
         3 | 1 | Ann | Cork | 2024-01-02 | infinity   | t",
    );
    story.expect(SALES_KEYS, "10 | 1 \n 11 | 2 \n 12 | 3");

    story
        .night("update customers set city = 'Oslo' where id = 1", "--at 2024-01-02")
        .changed("shop.customers ~1, dw.customers ~1, dw.sales ~1, dw.ledger ~1");
    story.expect(
        CUSTOMER_VERSIONS,
        "1 | 1 | Ann | Oslo | -infinity | infinity | t \n 2 | 2 | Bo | Rome | -infinity | infinity | t",
    );
    story.expect(SALES_KEYS, "10 | 1 \n 11 | 2 \n 12 | 1");
    story.expect("select id, customer_key from dw.ledger", "10 | 1 \n 11 | 2 \n 12 | 1");

    // The key of the version that was taken back is not used again.
    story.night("update customers set city = 'Graz' where id = 1", "--at 2024-01-02");
    story.expect(SALES_KEYS, "10 | 1 \n 11 | 2 \n 12 | 4");
}

#[test]
fn a_fact_without_a_date_leaves_a_version_that_is_taken_back() {
    let story = shop::loaded(&[CUSTOMERS, &shop::SALES.replace("date_column = \"day\"", "")]);
    story
        .night("update customers set city = 'Bern' where id = 1; insert into orders values (12, 1)", "--at 2024-01-02");
    story.expect(SALES_KEYS, "10 | 1 \n 11 | 2 \n 12 | 3");
    story.night("update customers set city = 'Oslo' where id = 1", "--at 2024-01-02");
    story.expect(SALES_KEYS, "10 | 1 \n 11 | 2 \n 12 | 1");
}

#[test]
fn an_equal_time_amends_ledger_rows() {
    let story = shop::loaded(&[CUSTOMERS, LEDGER]);
    let amend = |change: &str, rows: &str| {
        story.night(change, "--at 2024-01-02");
        story.expect(&format!("{LEDGER_ROWS} where id <> 11"), rows);
    };
    let (untouched, closed) = ("10 | 5 | 1 | 2024-01-01 | infinity | t", "10 | 5 | 1 | 2024-01-01 | 2024-01-02 | f");
    let changed_to = |amount| format!("{closed} \n 10 | {amount} | 1 | 2024-01-02 | infinity | t");
    amend("update orders set amount = 6 where id = 10", &changed_to(6));
    amend("update orders set amount = 8 where id = 10", &changed_to(8));
    amend("update orders set amount = 5 where id = 10", untouched);
    amend("update orders set amount = 9 where id = 10", &changed_to(9));
    amend("delete from orders where id = 10", closed);
    amend(
        "insert into orders values (10, 1, '2024-01-01', 5), (12, 1, '2024-01-02', 1)",
        &format!("{untouched} \n 12 | 1 | 1 | 2024-01-02 | infinity | t"),
    );
    amend("delete from orders where id = 12", untouched);
}

#[test]
fn three_time_zones_agree_on_instants_and_keep_zoneless_times() {
    let mut story = story!(
        "create type stay as (since timestamptz, day date);
         create table events (id int primary key, instant timestamptz, wall timestamp, stay stay);
         insert into events values (1, '2024-03-31 01:15+00', '2024-03-31 02:15', ('2024-03-31 01:15+00', '2024-02-01'))",
        r#"warehouse.time_zone = "Europe/Berlin"
           facts.events = { key = ["id"], sql = "select * from shop.events" }"#
    );
    let mut run_in = |[source, warehouse, worker]: [&str; 3], style: &str| {
        for (database, zone) in [(&story.source, source), (&story.warehouse, warehouse)] {
            let alter = format!("alter database {} set", database.name);
            database.execute(&format!("{alter} timezone = '{zone}'; {alter} datestyle = '{style}'"));
        }
        story.environment.insert("TZ", worker.into());
        story.run("--full")
    };
    run_in(["Europe/Berlin", "America/Lima", "Asia/Tokyo"], "German");
    run_in(["Asia/Tokyo", "Europe/Berlin", "America/Lima"], "SQL, MDY").changed("");
    story.expect(
        "select instant, wall, stay from dw.events",
        r#"2024-03-31 01:15:00+00 | 2024-03-31 02:15:00 | ("2024-03-31 01:15:00+00",2024-02-01)"#,
    );
}

#[test]
fn a_day_ends_in_the_projects_time_zone() {
    let story = story!(SOURCE, &["warehouse.time_zone = \"Asia/Tokyo\"", CUSTOMERS, shop::SALES].concat());
    story.run("--at 2024-01-01");
    story.night("update customers set city = 'Bern' where id = 1", "--at 2024-01-01T14:59:59Z");
    story.night("update customers set city = 'Cork' where id = 2", "--at 2024-01-01T15:00:00Z");
    story.expect("select s.id, city from dw.sales s join dw.customers using (customer_key)", "10 | Bern \n 11 | Rome");
}
