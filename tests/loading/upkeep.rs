//! A warehouse keeps loading whatever happens to its sources' keys and to its own tables.

use longshore_harness::story;

use crate::shop::{self, CUSTOMERS, SALES, SALES_KEYS, SOURCE, STAGE_ALL};

#[test]
fn a_table_with_repeated_rows_can_gain_a_key() {
    let story =
        shop::staged("create table t (id int, v text); insert into t values (1, 'a'), (1, 'a'), (1, 'b'), (2, 'c')");
    let clean_up = "delete from t where id = 1; insert into t values (1, 'b'); alter table t add primary key (id)";
    story.night(clean_up, "").changed("shop.t -2");
    story.night("update t set v = 'd' where id = 1", "").changed("shop.t ~1");
    story.expect_staged("t");
}

#[test]
fn a_key_that_is_declared_later_must_be_unique_too() {
    let story = shop::staged("create table t (id int, v text); insert into t values (1, 'a'), (2, 'b')");
    story.project(&format!("{STAGE_ALL}sources.shop.tables.t.key = ['id']"));
    story.run("").changed("");
    story.source.execute("insert into t values (1, 'c')");
    story.refused("", 1, &["more than one row has the key (1)"]);
}

#[test]
fn an_extract_period_does_not_hide_a_repeated_key() {
    let settings = "sources.shop.tables.t = { key = ['id'], date_column = 'day', extract_period_days = 30 }";
    let source = "create table t (id int, day date); insert into t values (1, '2024-01-01')";
    let story = story!(source, &[STAGE_ALL, settings].concat());
    story.run("--at 2024-01-02");
    story.source.execute("insert into t values (1, '2024-01-02')");
    story.refused("--at 2024-01-03", 1, &["more than one row has the key (id)=(1)"]);
}

#[test]
fn a_materialized_view_lets_a_column_be_added_and_is_named_when_it_is_in_the_way() {
    let story = shop::loaded(&[CUSTOMERS]);
    story.warehouse.execute("create materialized view names as select id, name from shop.customers");
    story.night("alter table customers add phone text default '555'", "");
    story.expect_staged("customers");
    story.source.execute("alter table customers alter id type bigint");
    story.refused("", 1, &["materialized view names", "Drop it for this one run"]);
}

#[test]
fn truncated_tables_are_loaded_again() {
    let story = shop::loaded(&[CUSTOMERS, SALES]);
    story.warehouse.execute("truncate dw.sales");
    story.run("").changed("dw.sales +2");
    story.warehouse.execute("truncate dw.customers");
    story.run("").changed("dw.customers +2, dw.sales ~2");
    story.expect("select customer_key from dw.customers", "0 \n 3 \n 4");
    story.expect(SALES_KEYS, "10 | 3 \n 11 | 4");
}

#[test]
fn a_users_foreign_key_holds_while_members_and_their_facts_arrive_together() {
    let story = shop::loaded(&[CUSTOMERS, SALES]);
    story.warehouse.execute("alter table dw.sales add foreign key (customer_key) references dw.customers");
    story.night("insert into customers values (3, 'Cy'); insert into orders values (12, 3)", "");
    story.night("insert into customers values (4, 'Di'); insert into orders values (13, 4), (14, 5)", "");
    story.expect(SALES_KEYS, "10 | 1 \n 11 | 2 \n 12 | 3 \n 13 | 4 \n 14 | 5");
}

const AWKWARD: &str = r#"
[dimensions.t]
key = ["id"]
surrogate_key = "t_key"
sql = "select id, 1 as slot from shop.customers"

[dimensions.r]
key = ["id"]
surrogate_key = "r_key"
sql = "select id from shop.customers where id > 1"

[facts.sales]
pattern = "adjustment"
key = ["id"]
measures = ["amount"]
sql = "select id, customer, false as is_reversal, amount from shop.orders"
lookups.customer_key = { dimension = "t", on = ["customer"], missing = "unknown" }
"#;

#[test]
fn an_adjustment_facts_lookup_can_move_to_another_dimension_whatever_the_names() {
    let story = story!(SOURCE, AWKWARD);
    story.run("");
    story.night("update orders set amount = 9 where id = 11", "").changed("shop.orders ~1, dw.sales ~1");
    story.edit("dimension = \"t\"", "dimension = \"r\"");
    story.run("");
    story.expect("select id, amount, customer_key from dw.sales", "10 | 5 | 0 \n 11 | 2 | 1 \n 11 | 7 | 1");
}
