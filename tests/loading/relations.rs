//! Sources that are not one small, plain table.

use std::thread;

use longshore_harness::{story, wait_until};

use crate::shop::{self, STAGE_ALL, STAR};

#[test]
fn a_view_is_read_whole_in_every_batch() {
    let story = story!(
        &format!("{} create view large as select id, amount from orders where amount > 1", shop::SOURCE),
        "sources.shop.include = [\"large\"]\nsources.shop.tables.large.key = [\"id\"]"
    );
    story.run("").changed("shop.large +2");
    story.run("").changed("").used("shop.large", "all_rows");
    story.night("update orders set amount = amount - 4", "").changed("shop.large ~1 -1");
    story.night("create or replace view large as select id, amount from orders", "").changed("shop.large +1");
    story.expect_staged("large");
}

#[test]
fn a_materialized_view_changes_when_it_is_refreshed() {
    let story = story!(
        &format!("{} create materialized view kept as table orders; create unique index on kept (id)", shop::SOURCE),
        "sources.shop.include = [\"kept\"]\nsources.shop.tables.kept.key = [\"id\"]"
    );
    story.run("").changed("shop.kept +2");
    story.night("update orders set amount = 0 where id = 10", "").changed("");
    story.night("refresh materialized view kept", "").changed("shop.kept ~1");
    story
        .night("delete from orders where id = 10; refresh materialized view concurrently kept", "")
        .changed("shop.kept -1");
    story.source.execute("refresh materialized view kept with no data");
    story.refused("", 1, &["kept", "has not been populated"]);
}

#[test]
fn partitions_come_and_go_with_their_rows() {
    let story = shop::staged(
        "create table t (id int primary key, n int) partition by range (id);
         create table low partition of t for values from (0) to (10);
         create table mid partition of t for values from (10) to (20) partition by hash (id);
         create table mid_0 partition of mid for values with (modulus 1, remainder 0);
         insert into t values (1, 0), (2, 0), (11, 0), (12, 0)",
    );
    story.expect("select viewname from pg_views where schemaname = 'shop'", "t");
    story.project("sources.shop.include = [\"t\"]");
    let night = |change, counts| {
        story.night(change, "").changed(counts);
        story.expect_staged("t");
    };
    night("update t set id = 13 where id = 2; update t set n = 1 where id = 11", "shop.t +1 ~1 -1");
    night(
        "create table high (n int, id int not null); insert into high values (5, 21);
         alter table t attach partition high for values from (20) to (30)",
        "shop.t +1",
    );
    night("alter table t detach partition mid", "shop.t -3");
    night("", "");
    night("alter table t attach partition mid for values from (10) to (20)", "shop.t +3");
    night("drop table low; truncate high", "shop.t -2");
}

#[test]
fn a_parent_holds_its_childrens_rows_even_with_the_same_key() {
    let story = story!(
        "create table parent (id int primary key, n int); create table child (extra text) inherits (parent);
         insert into parent values (1, 0); insert into child values (1, 0, 'x'), (2, 0, 'y')",
        STAGE_ALL
    );
    story.run("").changed("shop.parent +3, shop.child +2");
    story.night("delete from child where id = 1", "").changed("shop.parent -1, shop.child -1");
    story.night("alter table child no inherit parent", "").changed("shop.parent -1");
    story.expect_staged("parent");
}

#[test]
fn an_excluded_column_needs_no_privilege_and_is_never_staged() {
    let mut story = story!(
        "create table cards (id int primary key, holder text, number text);
         insert into cards values (1, 'Ann', '4111'), (2, 'Bo', '4222'); grant select (id, holder) on cards to public",
        STAGE_ALL
    );
    let role = shop::new_role(&story);
    shop::connect_as(&mut story, &role, "SHOP_URL");
    story.refused("", 1, &["permission denied", "`number`", "exclude_columns"]);
    story.project(&format!("{STAGE_ALL}sources.shop.tables.cards.exclude_columns = [\"number\"]"));
    story.run("").changed("shop.cards +2");
    story
        .night("update cards set number = '0'; update cards set holder = 'Anne' where id = 1", "")
        .changed("shop.cards ~1");
    story.expect("table shop.cards", "1 | Anne \n 2 | Bo");
}

#[test]
fn excluding_a_staged_column_removes_its_past_values() {
    let story =
        shop::staged("create table cards (id int primary key, number text); insert into cards values (1, 'gold')");
    story.project(&format!("{STAGE_ALL}sources.shop.tables.cards.exclude_columns = [\"number\"]"));
    story.run("").changed("");
    story.expect("select count(*), count(*) filter (where t::text like '%gold%') from longshore.staged_1 t", "1 | 0");
}

#[test]
fn rows_move_between_the_ranges_of_a_large_table_as_it_grows_and_shrinks() {
    // Each row has a page to itself, and a range has 4,096 pages.
    let story = story!(
        "create table t (code text primary key, n int, padding text) with (fillfactor = 10);
         insert into t select substr('aBcD', n % 4 + 1, 1) || n, n, repeat('x', 450) from generate_series(1, 8000) n",
        STAGE_ALL
    );
    let night = |change, options, counts| {
        story.night(change, options).changed(counts);
        story.expect_staged("t");
    };
    let expect_ranges = |phrase| {
        story.longshore("check").succeeded().printed(&[phrase]);
    };
    night("", "--workers 3", "shop.t +8000");
    expect_ranges("in 2 ranges");
    let move_rows = |rows: &str| {
        format!(
            "with gone as (delete from t where {rows} returning *)
             insert into t select code, n, case when n % 100 = 0 then translate(padding, 'xy', 'yx') else padding end from gone"
        )
    };
    let (to_the_end, back) = (move_rows("n <= 500"), move_rows("ctid >= '(8000,0)'"));
    night(&to_the_end, "", "shop.t ~5");
    expect_ranges("in 3 ranges");

    story.source.wait_until_vacuumed("t");
    story.source.execute("delete from t where n between 4000 and 4199 or n between 401 and 500");
    story.source.connect().execute(&back);
    wait_until("the table has shrunk", || {
        story.source.execute("vacuum t");
        story.source.value("select pg_relation_size('t') <= 64 << 20") == "t"
    });
    night("", "", "shop.t ~4 -300");
    expect_ranges("in 2 ranges");
    night("", "--full", "");
    night("delete from t where n % 2 = 1 and n > 1000; cluster t using t_pkey", "", "shop.t -3400");
}

#[test]
fn every_table_is_read_as_of_one_instant() {
    let story = shop::loaded(STAR);
    story.source.execute("update orders set amount = 6 where id = 10");
    let hold = shop::hold_before_reading(&story);
    let run = story.start("run --json");
    story.warehouse.wait_until_blocked();
    story.source.execute("insert into customers values (3); delete from orders where id = 10");
    drop(hold);
    run.finish().succeeded().changed("shop.orders ~1, dw.sales ~1, dw.ledger ~1");
    story.run("").changed("shop.customers +1, dw.customers +1, shop.orders -1, dw.sales -1, dw.ledger -1");
}

#[test]
fn ddl_that_queues_behind_the_snapshot_makes_the_batch_start_again() {
    let story = shop::loaded(STAR);
    let hold = shop::hold_before_reading(&story);
    let run = story.start("run --json");
    story.warehouse.wait_until_blocked();
    let session = story.source.connect();
    let refill = thread::spawn(move || {
        session.execute(
            "truncate orders; alter table orders add note text; insert into orders values (10, 1, '2024-01-01', 5)",
        );
    });
    story.source.wait_until_blocked();
    drop(hold);
    let outcome = run.finish().failed(0, &["Starting the batch again", "another session waits to alter a table"]);
    outcome.changed("shop.orders -1, dw.sales -1, dw.ledger -1");
    refill.join().unwrap();
    story.expect_staged("orders");
}

#[test]
fn a_lost_snapshot_makes_the_batch_start_again() {
    let story = shop::loaded(STAR);
    let hold = shop::hold_before_reading(&story);
    let run = story.start("run --json");
    story.warehouse.wait_until_blocked();
    story.source.expect(
        "select pg_terminate_backend(pid, 60000) from pg_stat_activity
         where datname = current_database() and state = 'idle in transaction'",
        "t",
    );
    story.source.execute("delete from orders where id = 10");
    drop(hold);
    run.finish().failed(0, &["Starting the batch again"]).changed("shop.orders -1, dw.sales -1, dw.ledger -1");
}
