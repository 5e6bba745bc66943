//! Standard and ledger facts.

use longshore_harness::story;

use crate::shop::{self, CUSTOMERS, LEDGER_ROWS, STAR};

const SALES_ROWS: &str = "select id, amount, row_is_current, batch_execution_id from dw.sales";

#[test]
fn a_run_with_nothing_changed_writes_no_row_of_any_model() {
    let always_evaluated = r#"
        [facts.past]
        key = ["id"]
        sql = "select id, amount from shop.orders where day <= longshore.batch_date()"
        [dimensions.days]
        calendar = { from = 2024-01-01, to = 2024-01-31 }"#;
    let story = shop::loaded(&[&STAR.concat(), always_evaluated]);
    story.night(
        "update customers set city = 'Bern'; delete from orders where id = 11; insert into orders values (12, 9, '2024-01-02')",
        "--at 2024-01-02",
    );
    let before = story.published();
    assert_eq!(before.len(), 7);
    story.run("").changed("").used("dw.past", "whole_query");
    story.run("--full").changed("");
    assert_eq!(story.published(), before);
}

#[test]
fn a_changed_row_is_overwritten_or_added_to_the_ledger() {
    let story = shop::loaded(STAR);
    story
        .night("update orders set amount = 6 where id = 10", "--at 2024-01-02")
        .changed("shop.orders ~1, dw.sales ~1, dw.ledger ~1");
    story.expect(SALES_ROWS, "10 | 6 | t | 2 \n 11 | 7 | t | 1");
    story.expect(
        LEDGER_ROWS,
        "10 | 5 | 1 | 2024-01-01 | 2024-01-02 | f
         10 | 6 | 1 | 2024-01-02 | infinity   | t
         11 | 7 | 2 | 2024-01-01 | infinity   | t",
    );
    story.expect("select id, amount from dw.ledger_current", "10 | 6 \n 11 | 7");
}

#[test]
fn a_delete_is_recorded_once_and_a_row_that_returns_is_current_again() {
    let story = shop::loaded(STAR);
    story
        .night("delete from orders where id = 11", "--at 2024-01-02")
        .changed("shop.orders -1, dw.sales -1, dw.ledger -1");
    story.run("--at 2024-01-03").changed("");
    story.run("--at 2024-01-04 --full").changed("");
    story.edit("from shop.orders", "from shop.orders where true");
    story.run("--at 2024-01-05").changed("").used("dw.ledger", "whole_query");
    story.expect(SALES_ROWS, "10 | 5 | t | 1 \n 11 | 7 | f | 2");
    story.expect("select id from dw.sales_current", "10");

    story
        .night("insert into orders values (11, 2, '2024-01-01', 7)", "--at 2024-01-06")
        .changed("shop.orders +1, dw.sales +1, dw.ledger +1");
    story.expect(SALES_ROWS, "10 | 5 | t | 1 \n 11 | 7 | t | 6");
    story.expect(
        &format!("{LEDGER_ROWS} where id = 11"),
        "11 | 7 | 2 | 2024-01-01 | 2024-01-02 | f
         11 | 7 | 2 | 2024-01-06 | infinity   | t",
    );
}

#[test]
fn a_fixed_column_keeps_the_value_first_loaded() {
    let model = |pattern| {
        format!(
            "[facts.{pattern}]\npattern = \"{pattern}\"\nkey = [\"id\"]\nfixed = [\"city\"]
             sql = \"select o.id, city, amount from shop.orders o join shop.customers c on c.id = customer\"\n"
        )
    };
    let story = shop::loaded(&[&model("standard"), &model("ledger")]);
    story.night("update customers set city = 'Bern' where id = 1", "").changed("shop.customers ~1");
    story.night("update orders set amount = 6 where id = 10; insert into orders values (12, 1, null, 1)", "");
    story.expect("select id, city, amount from dw.standard", "10 | Oslo | 6 \n 11 | Rome | 7 \n 12 | Bern | 1");
    story.expect(
        "select id, city, amount from dw.ledger",
        "10 | Oslo | 5 \n 10 | Oslo | 6 \n 11 | Rome | 7 \n 12 | Bern | 1",
    );
}

#[test]
fn rows_follow_both_sides_of_a_join() {
    let story = story!(
        "create table orders (id int primary key, status text); create table lines (id int primary key, order_id int);
         insert into orders values (1, 'open'), (2, 'open'), (3, 'open'); insert into lines values (11, 1), (12, 1), (21, 2), (41, 4)",
        r#"[facts.lines]
           key = ["id"]
           sql = "select l.id, status from shop.lines l join shop.orders o on o.id = order_id"
           [facts.orders]
           key = ["id"]
           sql = "select o.id, count(l.id) from shop.orders o left join shop.lines l on o.id = order_id group by o.id""#
    );
    story.run("");
    story
        .night("delete from lines where order_id = 1; delete from orders where id = 1", "")
        .changed("shop.orders -1, shop.lines -2, dw.orders -1, dw.lines -2");
    story
        .night("insert into lines values (31, 3); insert into orders values (4, 'late')", "")
        .changed("shop.orders +1, shop.lines +1, dw.orders +1 ~1, dw.lines +2")
        .used("dw.lines", "affected_keys")
        .used("dw.orders", "affected_keys");
    story.expect("select id, status from dw.lines_current", "21 | open \n 31 | open \n 41 | late");
    story.expect("select id, count from dw.orders_current", "2 | 1 \n 3 | 1 \n 4 | 1");
}

#[test]
fn a_row_that_leaves_the_filter_is_deleted() {
    let story = shop::loaded(&[CUSTOMERS, &shop::SALES.replace("shop.orders", "shop.orders where amount > 0")]);
    story.night("update orders set amount = 0 where id = 10", "").changed("shop.orders ~1, dw.sales -1");
    story.expect(SALES_ROWS, "10 | 5 | f | 2 \n 11 | 7 | t | 1");
}
