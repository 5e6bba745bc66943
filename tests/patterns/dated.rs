//! Dimensions whose changes are dated by the source, with `effective_from`.

use longshore_harness::Story;

use crate::shop::{self, LATE_MOVE, fact, with_customer};

const ANN: &str = "select city, row_effective_from::date, row_effective_to::date, row_is_current
                   from dw.customers where id = 1";
/// Lets Ann have a row for each city.
pub const MOVES: &str = "alter table customers drop constraint customers_pkey;
                     insert into customers values (1, 'Ann', 'Bern', '2024-01-01'), (1, 'Ann', 'Cork', '2024-02-15');";

fn sales(more_source: &str) -> Story {
    shop::loaded(more_source, &[&fact("sales", "")])
}

#[track_caller]
fn expect_order_10_in(story: &Story, city: &str) {
    story.expect(&format!("{} where f.id = 10", with_customer("city", "sales")), city);
}

#[test]
fn a_back_dated_change_splits_a_version_and_re_keys_the_facts_after_it() {
    let story = shop::loaded(
        "insert into orders values (8, 1, '2024-01-31', 1), (9, 1, '2024-02-01', 1)",
        &[&fact("sales", ""), &fact("ledger", "pattern = 'ledger'")],
    );
    story.night("update orders set amount = 6 where id = 10; delete from orders where id = 9", "--at 2024-03-02");
    story.night(LATE_MOVE, "--at 2024-03-03");
    story.expect(ANN, "Oslo | -infinity | 2024-02-01 | f \n Bern | 2024-02-01 | infinity | t");
    story.expect(
        &with_customer("f.id, city, f.batch_execution_id", "sales"),
        "8 | Oslo | 1 \n 9 | Bern | 3 \n 10 | Bern | 3 \n 11 | Rome | 1",
    );
    story.expect(
        &with_customer("f.id, amount, city", "ledger"),
        "8 | 1 | Oslo \n 9 | 1 | Bern \n 10 | 5 | Bern \n 10 | 6 | Bern \n 11 | 7 | Rome",
    );
}

#[test]
fn a_late_fact_gets_the_version_in_effect_on_its_date() {
    let story = sales(MOVES);
    story.night(
        "insert into orders values (12, 1, '2001-01-01'), (13, 1, '2024-02-14'), (14, 1, '2024-02-15')",
        "--at 2024-03-02",
    );
    story.expect(
        &format!("{} where f.id > 11", with_customer("f.id, city", "sales")),
        "12 | Oslo \n 13 | Bern \n 14 | Cork",
    );
}

#[test]
fn a_change_whose_date_did_not_advance_takes_the_batch_time() {
    let story = sales("");
    story.night("update customers set city = 'Bern' where id = 1", "--at 2024-03-02");
    story.night("update customers set city = 'Cork', since = '2020-01-01' where id = 1", "--at 2024-03-03");
    story.night("update customers set name = 'Anna' where id = 1", "--at 2024-03-04");
    story.edit("from shop.customers", "from shop.customers where true");
    story.run("--at 2024-03-05").changed("");
    story.expect(
        ANN,
        "Oslo | -infinity | 2024-03-02 | f \n Bern | 2024-03-02 | 2024-03-03 | f \n Cork | 2024-03-03 | infinity | t",
    );
    expect_order_10_in(&story, "Oslo");
}

#[test]
fn a_date_that_advances_alone_starts_no_version() {
    let story = sales("");
    story.night(LATE_MOVE, "--at 2024-03-02");
    story.night("update customers set since = '2024-03-03', name = 'Anna' where id = 1", "--at 2024-03-03");
    story.expect(ANN, "Oslo | -infinity | 2024-02-01 | f \n Bern | 2024-02-01 | infinity | t");
    story.expect("select distinct name from dw.customers where id = 1", "Anna");
}

#[test]
fn a_date_that_moves_back_alone_corrects_the_start_under_a_new_key() {
    let story = sales("");
    let keys = "select customer_key, city from dw.customers where id = 1";
    story.night("update customers set city = 'Bern', since = '2024-02-20' where id = 1", "--at 2024-03-02");
    story.expect(keys, "1 | Oslo \n 3 | Bern");
    expect_order_10_in(&story, "Oslo");

    story.night(LATE_MOVE, "--at 2024-03-03").changed("shop.customers ~1, dw.customers ~1, dw.sales ~1");
    story.expect(ANN, "Oslo | -infinity | 2024-02-01 | f \n Bern | 2024-02-01 | infinity | t");
    story.expect(keys, "1 | Oslo \n 4 | Bern");
    expect_order_10_in(&story, "Bern");
}

#[test]
fn several_rows_are_a_history_whose_equal_neighbours_merge() {
    let story = sales(&format!(
        "{MOVES} insert into customers values (1, 'Annie', 'Bern', '2024-01-20'), (1, 'Anna', 'Oslo', '2024-02-25')"
    ));
    story.expect(
        ANN,
        "Oslo | -infinity  | 2024-01-01 | f
         Bern | 2024-01-01 | 2024-02-15 | f
         Cork | 2024-02-15 | 2024-02-25 | f
         Oslo | 2024-02-25 | infinity   | t",
    );
    story.expect("select distinct name from dw.customers where id = 1", "Anna");
    story.edit("from shop.customers", "from shop.customers where true");
    story.run("--at 2024-03-02").changed("");
}

#[test]
fn a_row_put_into_the_history_splits_it_and_taken_out_merges_it_again() {
    let story = sales(MOVES);
    let versions = "select customer_key, row_effective_from, row_effective_to from dw.customers order by 1";
    let before = story.warehouse.rows(versions);
    story.night(
        "insert into customers values (1, 'Ann', 'Lyon', '2024-02-05'), (1, 'Ann', 'Bern', '2024-02-12')",
        "--at 2024-03-02",
    );
    story.expect(
        ANN,
        "Oslo | -infinity  | 2024-01-01 | f
         Bern | 2024-01-01 | 2024-02-05 | f
         Lyon | 2024-02-05 | 2024-02-12 | f
         Bern | 2024-02-12 | 2024-02-15 | f
         Cork | 2024-02-15 | infinity   | t",
    );
    expect_order_10_in(&story, "Lyon");

    story.night("delete from customers where city = 'Lyon'", "--at 2024-03-03");
    assert_eq!(story.warehouse.rows(versions), before);
    expect_order_10_in(&story, "Bern");
}

#[test]
fn versions_older_than_the_sources_history_stay() {
    let story = sales(MOVES);
    story.night("delete from customers where city = 'Oslo'", "--at 2024-03-02").changed("shop.customers -1");
    story.night("update customers set city = 'Lyon' where city = 'Bern'", "--at 2024-03-03");
    story.expect(
        ANN,
        "Oslo | -infinity | 2024-01-01 | f \n Lyon | 2024-01-01 | 2024-02-15 | f \n Cork | 2024-02-15 | infinity | t",
    );
    expect_order_10_in(&story, "Lyon");
}

#[test]
fn a_null_date_means_since_ever_and_a_repeated_date_stops_the_batch() {
    let story = sales(&format!("{MOVES} update customers set since = null where city = 'Oslo'"));
    story.expect(&format!("{ANN} and city = 'Oslo'"), "Oslo | -infinity | 2024-01-01 | f");
    story.source.execute("insert into customers values (1, 'Ann', 'Lyon', '2024-02-15')");
    story.refused("--at 2024-03-02", 1, &["customers", "2024-02-15"]);
}

#[test]
fn a_placeholder_becomes_the_first_version_of_a_member_that_arrives_with_a_history() {
    let story = sales(&format!("{MOVES} insert into orders values (12, 9, '2024-01-05'), (13, 9, '2024-02-05')"));
    let placeholder = story.warehouse.value("select customer_key from dw.customers where row_is_inferred");
    story.night(
        "insert into customers values (9, 'Cy', 'Lyon', '2024-01-01'), (9, 'Cy', 'Graz', '2024-02-01')",
        "--at 2024-03-02",
    );
    let columns = format!("f.id, city, row_is_inferred, customer_key = {placeholder}");
    story.expect(
        &format!("{} where customer = 9", with_customer(&columns, "sales")),
        "12 | Lyon | f | t \n 13 | Graz | f | f",
    );
}

#[test]
fn a_member_that_leaves_keeps_its_history_and_continues_it_on_its_return() {
    let story = sales(MOVES);
    let flags = "select city, row_is_deleted from dw.customers where id = 1";
    story.night("delete from customers where id = 1", "--at 2024-03-02").changed("shop.customers -3, dw.customers -1");
    story.expect(flags, "Oslo | f \n Bern | f \n Cork | t");
    story
        .night("insert into customers values (1, 'Ann', 'Lyon', '2024-02-20')", "--at 2024-03-03")
        .changed("shop.customers +1, dw.customers +1");
    story.expect(flags, "Oslo | f \n Bern | f \n Cork | f \n Lyon | f");
    story.expect(&format!("{ANN} and row_is_current"), "Lyon | 2024-02-20 | infinity | t");
}

#[test]
fn a_date_starts_at_midnight_in_the_projects_time_zone() {
    let story = shop::loaded(MOVES, &["warehouse.time_zone = 'Asia/Tokyo'"]);
    story.expect("select row_effective_from from dw.customers where city = 'Cork'", "2024-02-14 15:00:00+00");
}

#[test]
fn a_version_may_start_in_the_future_so_effective_from_cannot_be_removed() {
    let story = sales("");
    story.night("update customers set city = 'Bern', since = '2024-06-01' where id = 1", "--at 2024-03-02");
    story.expect(ANN, "Oslo | -infinity | 2024-06-01 | f \n Bern | 2024-06-01 | infinity | t");
    expect_order_10_in(&story, "Oslo");
    story.edit("effective_from = \"since\"", "");
    story.refused("--at 2024-03-03", 2, &["customers", "`effective_from`"]);
}
