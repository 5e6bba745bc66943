//! The delete guard.

use crate::shop;

const ITEMS: &str = "create table items (id int primary key); insert into items select generate_series(1, 200)";

#[test]
fn an_empty_table_stops_the_batch_until_it_is_allowed() {
    let story = shop::loaded(shop::STAR);
    story.source.execute("truncate orders; update customers set name = 'Anne' where id = 1");
    story.refused("", 1, &["shop.orders came back empty, and had 2 rows", "--allow-deletes shop.orders"]);
    story.refused("--allow-deletes shop.customers", 1, &["shop.orders came back empty"]);
    story
        .run("--allow-deletes shop.orders")
        .changed("shop.orders -2, dw.sales -2, dw.ledger -2, shop.customers ~1, dw.customers ~1");
    story.run("").changed("");
    story.night("insert into orders values (12)", "").changed("shop.orders +1, dw.sales +1, dw.ledger +1");
    story.source.execute("delete from orders");
    story.refused("", 1, &["shop.orders came back empty"]);
}

#[test]
fn a_table_of_a_hundred_rows_may_lose_half() {
    let story = shop::staged(ITEMS);
    story.night("delete from items where id > 100", "").changed("shop.items -100");
    story.source.execute("delete from items where id > 49");
    story.refused("", 1, &["shop.items lost 51 of its 100 rows"]);
    story.night("insert into items values (50)", "").changed("shop.items -50");
    story.night("delete from items where id > 1", "").changed("shop.items -49");
}

#[test]
fn max_deleted_sets_the_share_and_one_turns_the_guard_off() {
    let story = shop::staged(ITEMS);
    story.project(&format!("{}[sources.shop.tables.items]\nmax_deleted = 0.1", shop::STAGE_ALL));
    story.source.execute("delete from items where id > 179");
    story.refused("", 1, &["shop.items lost 21 of its 200 rows", "0.1"]);
    story.edit("0.1", "1.0");
    story.night("truncate items", "").changed("shop.items -200");
}

#[test]
fn a_table_that_was_emptied_and_filled_again_has_lost_nothing() {
    let story = shop::staged(ITEMS);
    story.night("truncate items; insert into items select generate_series(200, 1, -1)", "").changed("");
}
