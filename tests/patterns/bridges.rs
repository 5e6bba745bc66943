//! Bridges between groups and the versions of their members.

use longshore_harness::Story;

use crate::shop::{self, LATE_MOVE, with_customer};

pub const HOLDERS: &str = "
    create table holders (account text, customer int, share numeric, primary key (account, customer));
    insert into holders values ('joint', 1, 3), ('joint', 2, 1), ('own', 2, 5);";
pub const BRIDGE: &str = "
[bridges.holders]
key = ['account', 'customer']
group = ['account']
sql = 'select account, customer, share from shop.holders'
lookups.customer_key = { dimension = 'customers', on = ['customer'] }
";
const WEIGHT: &str = "weight = 'share'";

#[track_caller]
fn expect_spells(story: &Story, account: &str, rows: &str) {
    let columns = "customer, city, trim_scale(weighting_factor), f.row_effective_from::date, f.row_effective_to::date";
    story.expect(&format!("{} where account = '{account}'", with_customer(columns, "holders")), rows);
}

#[test]
fn shares_are_dealt_again_when_a_member_joins_or_leaves() {
    let story = shop::loaded(HOLDERS, &[BRIDGE]);
    story.night("insert into holders values ('own', 1), ('new', 1)", "--at 2024-03-02");
    story.night("delete from holders where (account, customer) = ('own', 2)", "--at 2024-03-03");
    story.run("--at 2024-03-04 --full").changed("");
    expect_spells(
        &story,
        "own",
        "2 | Rome | 1   | -infinity  | 2024-03-02
         2 | Rome | 0.5 | 2024-03-02 | 2024-03-03
         1 | Oslo | 0.5 | 2024-03-02 | 2024-03-03
         1 | Oslo | 1   | 2024-03-03 | infinity",
    );
    expect_spells(&story, "new", "1 | Oslo | 1 | -infinity | infinity");
    story.expect(
        "select account, customer, batch_execution_id from dw.holders_current",
        "joint | 1 | 1 \n joint | 2 | 1 \n new | 1 | 2 \n own | 1 | 3",
    );
}

#[test]
fn a_group_that_returns_has_a_gap() {
    let story = shop::loaded(HOLDERS, &[BRIDGE]);
    story
        .night("delete from holders where account = 'own'", "--at 2024-03-02")
        .changed("shop.holders -1, dw.holders -1");
    story.night("insert into holders values ('own', 1)", "--at 2024-03-03").changed("shop.holders +1, dw.holders +1");
    expect_spells(&story, "own", "2 | Rome | 1 | -infinity | 2024-03-02 \n 1 | Oslo | 1 | 2024-03-03 | infinity");
}

#[test]
fn rows_follow_the_versions_of_their_member_however_late_they_are_dated() {
    let story = shop::loaded(HOLDERS, &[BRIDGE, WEIGHT]);
    story.night("update holders set share = 1 where customer = 1", "--at 2024-03-02");
    let spells = |moved: &str| {
        format!(
            "1 | Oslo | 0.75 | -infinity  | {moved}
             1 | Bern | 0.75 | {moved}    | 2024-03-02
             1 | Bern | 0.5  | 2024-03-02 | infinity
             2 | Rome | 0.25 | -infinity  | 2024-03-02
             2 | Rome | 0.5  | 2024-03-02 | infinity"
        )
    };
    story.night(LATE_MOVE, "--at 2024-03-03").changed("shop.customers ~1, dw.customers ~1, dw.holders ~1");
    expect_spells(&story, "joint", &spells("2024-02-01"));
    story.night("update customers set since = '2024-01-01' where id = 1", "--at 2024-03-04");
    expect_spells(&story, "joint", &spells("2024-01-01"));
}

#[test]
fn factors_sum_to_exactly_1_whatever_the_weights() {
    let story = shop::loaded(
        &format!(
            "{HOLDERS} insert into holders values ('thirds', 1, 1), ('thirds', 2, 1), ('thirds', 3, 1),
             ('null', 1, null), ('null', 2, 2), ('zero', 1, 0), ('zero', 2, null)"
        ),
        &[BRIDGE, WEIGHT],
    );
    story.expect(
        "select account, trim_scale(min(weighting_factor)), trim_scale(max(weighting_factor)), sum(weighting_factor) = 1
         from dw.holders group by 1",
        "joint  | 0.25           | 0.75           | t
         own    | 1              | 1              | t
         thirds | 0.333333333333 | 0.333333333334 | t
         null   | 0              | 1              | t
         zero   | 0.5            | 0.5            | t",
    );
}

#[test]
fn without_a_group_every_factor_is_1() {
    let story = shop::loaded(HOLDERS, &[&BRIDGE.replace("group = ['account']", "")]);
    story.night("delete from holders where (account, customer) = ('joint', 2)", "--at 2024-03-02");
    expect_spells(&story, "joint", "1 | Oslo | 1 | -infinity | infinity \n 2 | Rome | 1 | -infinity | 2024-03-02");
}

#[test]
fn an_equal_batch_time_amends_the_rows_that_began_then() {
    let story = shop::loaded(HOLDERS, &[BRIDGE]);
    story.night("insert into holders values ('own', 1)", "--at 2024-03-02");
    story.night("delete from holders where (account, customer) = ('own', 1)", "--at 2024-03-02");
    expect_spells(&story, "own", "2 | Rome | 1 | -infinity | infinity");
}

#[test]
fn a_missing_member_is_filled_in_when_it_arrives() {
    for choice in ["placeholder", "unknown"] {
        let story = shop::loaded(HOLDERS, &[&shop::missing(choice, BRIDGE)]);
        story.night("insert into holders values ('late', 9)", "--at 2024-03-02");
        expect_spells(&story, "late", "9 | NULL | 1 | -infinity | infinity");
        story.night("insert into customers values (9, 'Cy', 'Cork')", "--at 2024-03-03");
        expect_spells(&story, "late", "9 | Cork | 1 | -infinity | infinity");
    }
}

#[test]
fn a_hierarchy_follows_the_versions_of_both_of_its_ends() {
    let story = shop::loaded(
        "create table links (parent int, child int); insert into links values (1, 2)",
        &["[bridges.links]
           key = ['parent', 'child']
           sql = 'select * from shop.links'
           lookups.parent_key = { dimension = 'customers', on = ['parent'] }
           lookups.child_key = { dimension = 'customers', on = ['child'] }"],
    );
    story.night(&format!("{LATE_MOVE}; update customers set city = 'Cork' where id = 2"), "--at 2024-03-02");
    story.expect(
        "select p.city, c.city, l.row_effective_from::date, l.row_effective_to::date from dw.links l
         left join dw.customers p on p.customer_key = parent_key left join dw.customers c on c.customer_key = child_key",
        "Oslo | Rome | -infinity  | 2024-02-01
         Bern | Rome | 2024-02-01 | 2024-03-02
         Bern | Cork | 2024-03-02 | infinity",
    );
}
