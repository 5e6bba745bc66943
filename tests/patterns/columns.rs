//! A column or lookup that is added to a model is filled in, and makes no row that tells of a change.

use crate::{
    aggregates::BY_STATUS,
    bridges::{BRIDGE, HOLDERS},
    dated::MOVES,
    shop::{self, ADJUSTMENT, DAILY, DAYS, LATE_MOVE, SHIPPING, fact},
};

#[test]
fn an_adjustment_fact_gets_no_adjustment() {
    let story = shop::loaded("", &[DAYS, &fact("books", ADJUSTMENT)]);
    story.night("update orders set amount = 6 where id = 10", "--at 2024-03-02");
    story.edit("status from", "status, id * 2 as code, id * 10 as tax from");
    story.edit("['amount']", "['amount', 'tax']\nlookups.date_key = { dimension = 'days', on = ['day'] }");
    story.run("--at 2024-03-03");
    story.expect(
        "select id, row_sequence, amount, code, date_key from dw.books",
        "10 | 1 | 5 | 20 | 20240210 \n 10 | 2 | 1 | 20 | 20240210 \n 11 | 1 | 7 | 22 | 20240220",
    );
    story.expect("select id, sum(tax) from dw.books group by id", "10 | 100 \n 11 | 110");
    story.night("update orders set amount = 8 where id = 10", "--at 2024-03-04");
    story.expect("select amount, tax, row_is_reversal from dw.books where batch_execution_id = 4", "2 | 0 | f");
}

#[test]
fn a_periodic_snapshot_has_the_column_from_the_present_period_on_and_the_lookup_in_all() {
    let story = shop::loaded("", &[DAYS, &fact("daily", DAILY)]);
    story.run("--at 2024-03-02");
    story.edit("status from", "status, id * 2 as code from");
    story.edit(DAILY, &format!("{DAILY}\nlookups.date_key = {{ dimension = 'days', on = ['snapshot_date'] }}"));
    story.run("--at 2024-03-02T12:00Z");
    story.expect("select date_key, code from dw.daily where id = 10", "20240301 | NULL \n 20240302 | 20");
}

#[test]
fn a_new_milestone_that_already_holds_has_no_time_and_the_others_keep_theirs() {
    let story = shop::loaded("", &[&fact("pipeline", SHIPPING)]);
    story.night("update orders set status = 'shipped' where id = 10", "--at 2024-03-02");
    story.edit("status from", "status, id * 2 as code from");
    story.edit("\" }]", "\" }, { name = 'large', when = 'amount > 6' }]");
    story.run("--at 2024-03-03");
    story.night("update orders set amount = 9", "--at 2024-03-04");
    story.expect(
        "select code, shipped_at::date, large_reached, large_at::date, large_lag_days from dw.pipeline",
        "20 | 2024-03-02 | t | 2024-03-04 | 2 \n 22 | NULL | t | NULL | NULL",
    );
}

#[test]
fn rows_before_the_active_period_are_filled_in_and_otherwise_left_alone() {
    let story = shop::loaded("", &[&fact("sales", "active_period_days = 2")]);
    story.night("update orders set amount = 0", "--at 2024-03-02");
    story.edit("status from", "status, id * 2 as code from");
    story.run("--at 2024-03-03");
    story.expect("select amount, code from dw.sales", "5 | 20 \n 7 | 22");
}

#[test]
fn a_dated_dimension_gets_no_version() {
    let story = shop::loaded("", &[DAYS]);
    story.night(LATE_MOVE, "--at 2024-03-02");
    story.edit("since from", "since, upper(name) as code, lower(city) as town, date '2024-01-05' as joined from");
    story.edit("[\"city\"]", "['city', 'town']\nlookups.joined_key = { dimension = 'days', on = ['joined'] }");
    story.run("--at 2024-03-03");
    story.expect(
        "select customer_key, city, code, joined_key from dw.customers",
        "0 | NULL | NULL | 0 \n 1 | Oslo | ANN | 20240105 \n 2 | Rome | BO | 20240105 \n 3 | Bern | ANN | 20240105",
    );
    story.expect("select town from dw.customers_current where id = 1", "bern");
}

#[test]
fn a_history_of_several_rows_gives_each_version_its_own_value_of_a_tracked_column() {
    let story = shop::loaded(MOVES, &[]);
    story.edit("since from", "since, lower(city) as town from");
    story.edit("[\"city\"]", "['city', 'town']");
    story.run("--at 2024-03-02");
    story.expect("select town from dw.customers where id = 1", "oslo \n bern \n cork");
}

#[test]
fn a_bridge_gets_no_new_spell() {
    let story = shop::loaded(HOLDERS, &[BRIDGE]);
    story.edit("share from", "share, upper(account) as code from");
    story.run("--at 2024-03-02");
    story.expect(
        "select code, row_effective_from, row_effective_to from dw.holders",
        "JOINT | -infinity | infinity \n JOINT | -infinity | infinity \n OWN | -infinity | infinity",
    );
}

#[test]
fn an_aggregate_may_use_a_column_in_the_batch_that_adds_it() {
    let story = shop::loaded("", &[BY_STATUS, &fact("sales", "")]);
    story.edit("status from", "status, id * 2 as code from");
    story.edit("as largest", "as largest, sum(code) as codes");
    story.run("");
    story.expect("select status, orders, codes from dw.by_status", "open | 2 | 42");
}
