//! Which version a fact refers to, and what happens while its member is missing.

use longshore_harness::story;

use crate::shop::{self, CUSTOMERS, LEDGER, LEDGER_ROWS, SALES, SALES_KEYS, STAR};

fn unknown(fact: &str) -> String {
    fact.replace("[\"customer\"]", "[\"customer\"], missing = \"unknown\"")
}

#[test]
fn hires_that_name_no_customer_get_key_0_until_the_customer_comes() {
    let story = story!(
        "create table customers as select id, 'Ann' as name, 'Oslo' as city from generate_series(1, 50) id;
         create table orders as
         select id, case when id % 333 = 0 then 99 else id % 50 + 1 end as customer, date '2024-01-01' as day, 1 as amount
         from generate_series(1, 1000) id",
        &[CUSTOMERS, &unknown(SALES).replace("sales", "hires")].concat()
    );
    let matches = "select count(*) filter (where c.id = customer), count(*) filter (where customer_key = 0), count(*)
                   from dw.hires join dw.customers c using (customer_key)";
    story.run("");
    story.expect(matches, "997 | 3 | 1000");
    story
        .night("insert into customers values (99, 'Late', 'Rome')", "")
        .changed("shop.customers +1, dw.customers +1, dw.hires ~3");
    story.expect(matches, "1000 | 0 | 1000");
    story.expect(
        "select id, customer_key from dw.hires where batch_execution_id = 2",
        "333 | 51 \n 666 | 51 \n 999 | 51",
    );
}

#[test]
fn two_facts_share_one_placeholder_which_is_filled_in_where_it_stands() {
    let story = story!(
        &format!("{} insert into orders values (12, 8, '2024-01-01'), (13, 8, null), (14, null, null)", shop::SOURCE),
        &[&CUSTOMERS.replace("history", "fixed = [\"name\"]\nhistory"), SALES, LEDGER].concat()
    );
    let members =
        "select customer_key, id, name, city, row_effective_from, row_is_inferred from dw.customers where id > 2";
    story.run("--at 2024-01-01");
    story.night("insert into orders values (15, 9, '2024-01-02'), (16, 8, '2024-01-02')", "--at 2024-01-02");
    story.expect(members, "3 | 8 | NULL | NULL | -infinity | t \n 4 | 9 | NULL | NULL | -infinity | t");

    story
        .night("insert into customers values (8, 'Cy', 'Cork')", "--at 2024-01-03")
        .changed("shop.customers +1, dw.customers ~1");
    story.expect(members, "3 | 8 | Cy | Cork | -infinity | f \n 4 | 9 | NULL | NULL | -infinity | t");
    for fact in ["sales", "ledger"] {
        story.expect(
            &format!("select id, customer_key from dw.{fact} where id > 11"),
            "12 | 3 \n 13 | 3 \n 14 | 0 \n 15 | 4 \n 16 | 3",
        );
    }
    story.edit("from shop.customers", "from shop.customers where true");
    story.run("--at 2024-01-04").changed("");
}

#[test]
fn another_facts_placeholder_is_still_unknown() {
    let story = shop::loaded(&[CUSTOMERS, &unknown(SALES), LEDGER]);
    let keys = "select s.customer_key, l.customer_key from dw.sales s join dw.ledger l using (id) where id > 11";
    story.night("insert into orders values (12, 9)", "");
    story.night("insert into orders values (13, 9)", "");
    story.expect(keys, "0 | 3 \n 0 | 3");
    story.night("insert into customers values (9)", "");
    story.expect(keys, "3 | 3 \n 3 | 3");
}

#[test]
fn a_member_that_has_left_is_still_found() {
    let story = shop::loaded(&[CUSTOMERS, &unknown(SALES), LEDGER]);
    story
        .night("delete from customers where id = 2; insert into orders values (12, 2, '2024-01-02')", "--at 2024-01-02")
        .changed("shop.customers -1, dw.customers -1, shop.orders +1, dw.sales +1, dw.ledger +1");
    story.expect(SALES_KEYS, "10 | 1 \n 11 | 2 \n 12 | 2");
}

#[test]
fn a_date_means_its_last_instant_and_a_timestamp_itself() {
    let story = story!(
        &format!(
            "{} create table calls (id int primary key, customer int, at timestamptz); insert into calls values
             (1, 1, '-infinity'), (2, 1, '2024-01-02 11:59:59.999999'), (3, 1, '2024-01-02 12:00'), (4, 1, '2024-01-03'), (5, 1, 'infinity')",
            shop::SOURCE
        ),
        &format!(
            r#"{CUSTOMERS}
            [facts.calls]
            key = ["id"]
            date_column = "day"
            sql = "select *, at::date as day, at::timestamp as wall from shop.calls"
            lookups.by_day = {{ dimension = "customers", on = ["customer"] }}
            lookups.by_instant = {{ dimension = "customers", on = ["customer"], as_of = "at" }}
            lookups.by_wall = {{ dimension = "customers", on = ["customer"], as_of = "wall" }}"#
        )
    );
    story.run("--at 2024-01-01");
    story.night("update customers set city = 'Bern' where id = 1", "--at 2024-01-02T12:00Z");
    story.night("update customers set city = 'Cork' where id = 1", "--at 2024-01-03");
    // The first five were re-keyed, and their copies are looked up afresh.
    story.night("insert into calls select id + 10, customer, at from calls", "--at 2024-01-09");
    story.expect(
        "select distinct id % 10, by_day, by_instant, by_wall from dw.calls",
        "1 | 1 | 1 | 1
         2 | 3 | 1 | 1
         3 | 3 | 3 | 3
         4 | 4 | 4 | 4
         5 | 4 | 4 | 4",
    );
}

#[test]
fn without_a_date_a_row_keeps_the_version_current_when_it_got_its_member() {
    let undated = |fact: &str| fact.replace("date_column = \"day\"", "");
    for (sales, ledger) in [(undated(SALES), undated(LEDGER)), (SALES.to_owned(), LEDGER.to_owned())] {
        let story =
            story!(&format!("{} update orders set day = null", shop::SOURCE), &[CUSTOMERS, &sales, &ledger].concat());
        story.run("--at 2024-01-01");
        story.night("update customers set city = 'Bern'; insert into orders values (12, 1)", "--at 2024-01-02");
        story.night(
            "update orders set amount = 6 where id = 10; update orders set customer = 1 where id = 11",
            "--at 2024-01-03",
        );
        story
            .night("update customers set city = 'Cork'", "--at 2024-01-04")
            .changed("shop.customers ~2, dw.customers ~2");
        story.expect(SALES_KEYS, "10 | 1 \n 11 | 3 \n 12 | 3");
        story.expect("select id, customer_key from dw.ledger", "10 | 1 \n 10 | 1 \n 11 | 2 \n 11 | 3 \n 12 | 3");
    }
}

#[test]
fn a_new_version_rekeys_later_facts_in_place_even_past_and_deleted_ones() {
    let story = shop::loaded(STAR);
    story.night("insert into orders values (12, 1, '2024-02-01', 1), (13, 1, '2024-02-01', 1)", "--at 2024-01-02");
    story.night("update orders set amount = 2 where id = 12; delete from orders where id = 13", "--at 2024-01-03");
    story
        .night("update customers set city = 'Bern' where id = 1", "--at 2024-01-04")
        .changed("shop.customers ~1, dw.customers ~1, dw.sales ~2, dw.ledger ~2");
    story.expect(
        "select id, customer_key, row_is_current from dw.sales",
        "10 | 1 | t \n 11 | 2 | t \n 12 | 3 | t \n 13 | 3 | f",
    );

    // A row can change in the batch that re-keys it.
    story.night(
        "update customers set city = 'Cork' where id = 1; update orders set amount = 3 where id = 12",
        "--at 2024-01-05",
    );
    story.expect(
        &format!("{LEDGER_ROWS} where id <> 11"),
        "10 | 5 | 1 | 2024-01-01 | infinity   | t
         12 | 1 | 4 | 2024-01-02 | 2024-01-03 | f
         12 | 2 | 4 | 2024-01-03 | 2024-01-05 | f
         12 | 3 | 4 | 2024-01-05 | infinity   | t
         13 | 1 | 4 | 2024-01-02 | 2024-01-03 | f",
    );
}

#[test]
fn a_late_member_rekeys_past_ledger_rows() {
    let story = shop::loaded(&[CUSTOMERS, &unknown(LEDGER)]);
    story.night("update orders set customer = 9 where id = 10", "--at 2024-01-02");
    story.night("update orders set customer = 2 where id = 10", "--at 2024-01-03");
    story.night("insert into customers values (9)", "--at 2024-01-04");
    story.expect("select customer, customer_key from dw.ledger where id = 10", "1 | 1 \n 9 | 3 \n 2 | 2");
}

#[test]
fn a_lookup_follows_the_order_of_the_dimensions_key() {
    let story = story!(
        "create table bins (aisle varchar(2), shelf int, primary key (aisle, shelf)); insert into bins values ('a', 1), ('a', 2);
         create table picks (id int primary key, s bigint, a text); insert into picks values (1, 2, 'a'), (2, null, 'a'), (3, 1, 'b')",
        r#"dimensions.bins = { key = ["aisle", "shelf"], surrogate_key = "bin_key", sql = "select * from shop.bins" }
           [facts.picks]
           key = ["id"]
           sql = "select * from shop.picks"
           lookups.bin_key = { dimension = "bins", on = ["a", "s"] }"#
    );
    story.run("");
    story.expect(
        "select id, bin_key, aisle, shelf from dw.picks join dw.bins using (bin_key)",
        "1 | 2 | a | 2 \n 2 | 0 | NULL | NULL \n 3 | 3 | b | 1",
    );
    story.source.execute("insert into picks values (4, 1, 'too long')");
    story.refused("", 1, &["dw.picks", "too long", "does not fit the key of dw.bins"]);
}

#[test]
fn a_lookup_that_is_added_or_edited_applies_to_every_row() {
    let story = shop::loaded(&[CUSTOMERS, &unknown(LEDGER).replace("lookups", "# lookups")]);
    story.night("update orders set customer = 9 where id = 10", "");
    story.edit("# lookups", "lookups");
    story.run("");
    story.expect("select customer, customer_key from dw.ledger", "1 | 1 \n 2 | 2 \n 9 | 0");
    story.edit("unknown", "placeholder");
    story.run("").changed("dw.customers +1, dw.ledger ~1");
    story.expect("select customer, customer_key from dw.ledger_current", "2 | 2 \n 9 | 3");
}
