//! A dimension that one warehouse owns and another receives.

use longshore_harness::{Story, story};

use crate::shop::{self, DAYS, LATE_MOVE, fact, with_customer};

const VERSIONS: &str = "select customer_key, id, name, city, since, row_effective_from, row_effective_to,
                               row_is_current, row_is_inferred, row_is_deleted
                        from dw.customers order by 1";

/// The head office, and a branch with the same orders, each after its first batch.
fn offices(more_models: &str) -> (Story, Story) {
    let head = shop::loaded("", &[DAYS, &fact("sales", "")]);
    let models = format!(
        "sources.hq.url = '${{HQ_URL}}'\ndimensions.customers.conformed_from = 'hq.customers'\n{}",
        fact("sales", more_models)
    );
    let mut branch = story!(shop::SOURCE, &models);
    branch.environment.insert("HQ_URL", head.warehouse.url.clone());
    branch.run("--at 2024-03-01");
    (head, branch)
}

#[track_caller]
fn receive(head: &Story, branch: &Story) {
    branch.run("");
    assert_eq!(branch.warehouse.rows(VERSIONS), head.warehouse.rows(VERSIONS));
    assert_eq!(
        branch.warehouse.rows("select customer_key, release from dw.customers order by 1"),
        head.warehouse.rows("select customer_key, batch_execution_id from dw.customers order by 1")
    );
}

#[test]
fn the_copy_has_the_owners_keys_versions_and_release() {
    let (head, branch) = offices("");
    head.run("--at 2024-03-02");
    head.night(
        &format!("{LATE_MOVE}; delete from customers where id = 2; insert into orders values (12, 9)"),
        "--at 2024-03-03",
    );
    branch.expect("select max(release) from dw.customers", "1");

    receive(&head, &branch);
    branch.expect(
        "select id, city, release, batch_execution_id from dw.customers_current where customer_key > 0",
        "1 | Bern | 3 | 2 \n 2 | Rome | 3 | 2 \n 9 | NULL | 3 | 2",
    );
    branch.expect(&with_customer("f.id, city", "sales"), "10 | Bern \n 11 | Rome");
    branch.run("").changed("");
}

#[test]
fn a_version_that_the_owner_removes_goes_and_its_facts_are_re_keyed() {
    let (head, branch) = offices("");
    head.night(LATE_MOVE, "--at 2024-03-02");
    receive(&head, &branch);
    head.night("update customers set since = '2024-01-15' where id = 1", "--at 2024-03-03");
    receive(&head, &branch);
    branch.expect(&with_customer("customer_key, city", "sales"), "4 | Bern \n 2 | Rome");
}

#[test]
fn a_member_that_the_owner_lacks_is_unknown_until_it_is_released() {
    let (head, branch) = offices("");
    let key = "select customer_key from dw.sales where id = 12";
    branch.night("insert into orders values (12, 9)", "").changed("shop.orders +1, dw.sales +1");
    branch.expect(key, "0");
    head.night("insert into customers values (9, 'Cy', 'Cork')", "");
    receive(&head, &branch);
    branch.expect(key, "3");
}

#[test]
fn a_column_that_the_owner_adds_arrives() {
    let (head, branch) = offices("");
    head.edit("city, since from", "city, since, upper(name) as code from");
    head.run("");
    receive(&head, &branch);
    branch.expect("select code from dw.customers where customer_key > 0", "ANN \n BO");
}

#[test]
fn a_calendar_can_be_conformed() {
    let (_head, branch) = offices(
        "lookups.date_key = { dimension = 'days', on = ['day'] }\n[dimensions.days]\nconformed_from = 'hq.days'",
    );
    branch.expect(
        "select date_key, day_name from dw.sales join dw.days using (date_key)",
        "20240210 | Saturday \n 20240220 | Tuesday",
    );
}

#[test]
fn only_a_dimension_can_be_received_and_it_takes_no_placeholders() {
    let (_head, branch) = offices("");
    branch.edit("hq.customers", "hq.sales");
    branch.refused("", 2, &["sales", "longshore.toml:4:"]);
    branch.edit("hq.sales", "hq.customers");
    branch.edit("on = ['customer']", "on = ['customer'], missing = 'placeholder'");
    branch.refused("", 2, &["placeholder", "longshore.toml:9:"]);
}

#[test]
fn a_copy_of_a_copy_has_the_first_owners_release() {
    let (head, branch) = offices("");
    head.run("--at 2024-03-02");
    head.night(LATE_MOVE, "--at 2024-03-03");
    receive(&head, &branch);
    let mut outlet = story!("", "dimensions.customers.conformed_from = 'shop.customers'");
    outlet.environment.insert("SHOP_URL", branch.warehouse.url.clone());
    receive(&head, &outlet);
}

#[test]
fn an_owners_own_column_named_release_is_refused() {
    let (head, branch) = offices("");
    head.edit("city, since from", "city, since, 7 as release from");
    head.run("");
    branch.refused("", 2, &["has a column `release`"]);
}
