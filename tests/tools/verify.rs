//! `verify` finds what was changed behind Longshore's back, and nothing that the project freezes.

use longshore_harness::story;
use serde_json::json;

use crate::{
    BY_CITY, facts,
    shop::{self, fact, missing},
};

#[test]
fn it_shows_values_and_keys_that_differ_whatever_their_checksums_say() {
    let undated = fact("undated", "").replace("date_column = 'day'", "");
    let story = shop::loaded("", &[&facts(""), &undated, BY_CITY]);
    story.night(&format!("{}; update orders set amount = 6 where id = 10", shop::LATE_MOVE), "--at 2024-03-02");
    story.longshore("verify").succeeded().printed(&["as of batch 2"]);

    story.warehouse.execute(
        "update dw.sales set amount = 60 where id = 10;
         delete from dw.sales where id = 11;
         update dw.ledger set customer_key = 1 where id = 10 and not row_is_current;
         update dw.books set amount = 0 where id = 11;
         insert into dw.daily select * from dw.daily where id = 11 and snapshot_date = '2024-03-02';
         insert into dw.pipeline (id, row_is_current) values (99, true);
         update dw.undated set customer_key = 1 where id = 11;
         update dw.customers set name = null where id = 2;
         delete from dw.customers where customer_key = 0",
    );
    let before = story.published();
    story.longshore("verify").failed(1, &["differs from staging in dw.customers, dw.sales", "rebuild"]).printed(&[
        "dw.sales 2",
        "dw.sales (id) = (10) amount is '60', and should be '6'",
        "dw.sales (id) = (11) it is missing",
        "dw.ledger (id) = (10) customer_key is '1', and should be '3'",
        "dw.books (id) = (11) amount is '0', and should be '7'",
        "dw.daily (id) = (11) its rows overlap",
        "dw.pipeline (id) = (99) the query does not give it",
        "dw.undated (id) = (11) customer_key is '1', and should be '2'",
        "dw.customers (id) = (2) name is NULL, and should be 'Bo'",
        "the unknown member is missing",
        "dw.by_city (city) = (Bern) amount is '6', and should be '60'",
    ]);
    assert_eq!(story.published(), before);

    story.longshore("rebuild customers sales ledger books pipeline undated by_city").succeeded();
    let outcome = story.longshore("verify --json").failed(1, &["differs from staging in dw.daily\n"]);
    assert_eq!(outcome.json()["models"][0], json!({"name": "dw.customers", "differing_keys": 0, "first": []}));
}

#[test]
fn what_the_project_freezes_or_holds_out_is_no_difference() {
    let models = [
        fact("fixed", "fixed = ['amount']"),
        fact("recent", "active_period_days = 2"),
        missing("park", &fact("patient", "")),
        fact("pipeline", shop::SHIPPING),
    ];
    let story = shop::loaded("update orders set status = 'shipped'", &[&models.concat()]);
    story.night("update orders set amount = 1, customer = 9, status = 'open'", "--at 2024-03-02");
    // It compares with staging, which has yet to hear of this.
    story.source.execute("delete from orders");
    story.longshore("verify").succeeded();
}

#[test]
fn a_large_fact_is_compared_in_lanes_and_only_the_first_keys_are_shown() {
    let many = "insert into orders select n, 1, '2024-02-01', n from generate_series(100, 25000) n";
    let story =
        shop::loaded(many, &[&fact("sales", "checks.small = { sql = 'amount % 1000 > 0', on_fail = 'reject' }")]);
    story.night("update orders set amount = amount + 1", "--at 2024-03-02");
    story.warehouse.execute("update dw.sales set status = 'x' where id % 100 = 1");
    let sales = &story.longshore("verify --json").failed(1, &["dw.sales"]).json()["models"][1];
    assert_eq!((&sales["differing_keys"], &sales["first"][0]["key"]), (&json!(249), &json!("(id) = (101)")));
    assert_eq!(sales["first"].as_array().unwrap().len(), 10);
}

#[test]
fn it_needs_the_models_to_have_been_loaded() {
    let story = story!(shop::SOURCE, shop::CUSTOMERS);
    story.longshore("verify").failed(1, &["no batch has been published"]);
    story.run("");
    story.edit("select id,", "select id, 1 as one,");
    story.longshore("verify").failed(1, &["dw.customers", "Run `longshore run` first"]);
}
