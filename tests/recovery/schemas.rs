//! Changes to sources and models, with what comes before and after them.

use crate::{WAYS, loaded, shop::CUSTOMER_VERSIONS};

#[test]
fn added_and_widened_columns_make_no_versions_before_or_after_a_rollback() {
    for way in WAYS {
        let story = loaded(way, "");
        story.night("update customers set city = 'Bern' where id = 1", "--at 2024-01-02");
        let (versions, sales) =
            (story.warehouse.rows(CUSTOMER_VERSIONS).join("\n"), "select id, amount from dw.ledger");
        story.edit("name, city from", "name, city, tier from");
        story.edit("[\"city\"]\nsql = \"select id", "[\"city\", \"tier\"]\nsql = \"select id");
        story
            .source
            .execute("alter table customers add tier int default 1; alter table orders alter amount type bigint");
        for tier in [1, 2] {
            story.night(&format!("update customers set tier = {tier}"), "--at 2024-01-03").changed("dw.customers ~2");
            story.expect(CUSTOMER_VERSIONS, &versions);
            story.expect("select distinct tier from dw.customers where id > 0", &tier.to_string());
            story.night("update orders set amount = 3000000000 where id = 10", "--at 2024-01-04");
            story.longshore("rollback --to 2").succeeded();
            story.expect("select distinct tier from dw.customers", "NULL");
            story.expect(sales, "10 | 5 \n 11 | 7");
            story.source.execute("update orders set amount = 5 where id = 10");
        }
    }
}

#[test]
fn a_renamed_column_keeps_its_history_and_a_replaced_one_does_not() {
    let story = loaded("merge", "");
    story.night("update customers set city = 'Bern' where id = 1", "--at 2024-01-02");
    story.source.execute(
        "alter table customers rename city to town; alter table customers drop name, add nick text default 'x'",
    );
    story.refused("", 2, &["customers", "\"name\" does not exist"]);
    story.edit("select id, name, city from", "select id, nick, town as city from");
    story.run("--at 2024-01-03").changed("dw.customers ~2");
    story.longshore("rebuild --json customers").succeeded().changed("");
    story.expect("select nick, city from dw.customers where id = 1", "x | Oslo \n x | Bern");
}

#[test]
fn a_changed_history_applies_from_now_on_and_to_the_past_by_a_rebuild() {
    let story = loaded("merge", "");
    story.night("update customers set name = 'Anna' where id = 1", "--at 2024-01-02");
    story.night("update customers set city = 'Bern' where id = 1", "--at 2024-01-03");
    story.edit("history = [\"city\"]", "history = [\"name\"]");
    story.run("--at 2024-01-04").changed("");
    story.longshore("rebuild customers").succeeded();
    story.expect(
        &format!("{CUSTOMER_VERSIONS} and id = 1"),
        "1 | 1 | Ann  | Bern | -infinity  | 2024-01-02 | f
         4 | 1 | Anna | Bern | 2024-01-02 | infinity   | t",
    );
}

#[test]
fn edited_sql_is_applied_again_after_a_rollback() {
    let story = loaded("merge", "");
    story.edit("day, amount from", "day, amount * 2 as amount from");
    for _ in 0..2 {
        story.run("").changed("dw.sales ~2, dw.ledger ~2, dw.by_city ~2");
        story.longshore("rollback").succeeded();
    }
}
