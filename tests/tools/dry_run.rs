//! A dry run reports what the run then does, and leaves no trace.

use longshore_harness::{Story, story};

use crate::{BY_CITY, facts, shop};

/// Every schema, relation and column, and all the records that a later batch goes by.
fn traces(story: &Story) -> Vec<String> {
    let mut queries = vec![
        "select nspname::text from pg_namespace where nspname !~ '^pg_'",
        "select format('%s %s %s', c.oid::regclass, attname, format_type(atttypid, atttypmod))
         from pg_class c join pg_namespace n on n.oid = relnamespace join pg_attribute on attrelid = c.oid and attnum > 0
         where nspname !~ '^pg_|^information'",
    ];
    if story.warehouse.value("select to_regclass('longshore.state') is not null") == "t" {
        queries.extend([
            "select t::text from longshore.batches t",
            "select t::text from longshore.models t",
            "select t::text from longshore.staged_tables t",
            "select t::text from longshore.held_rows t",
        ]);
    }
    [story.warehouse.rows(&format!("{} order by 1", queries.join(" union all "))), story.published()].concat()
}

/// Changes the source, and compares a dry run with the real one.
#[track_caller]
fn night(story: &Story, changes: &str, at: &str) {
    story.source.execute(changes);
    let before = traces(story);
    let trial = story.run(&format!("--dry-run --at {at}"));
    assert_eq!(traces(story), before, "after {changes}");
    assert_eq!(trial.json()["status"], "dry_run");
    story.run(&format!("--at {at}")).did_what_was_tried(&trial);
}

fn unloaded(way: &str) -> Story {
    let facts = facts("checks.positive = { sql = 'amount > 0', on_fail = 'reject' }");
    let models = [&facts.replace("id, customer, day, amount, status", "*"), BY_CITY, shop::CUSTOMERS].concat();
    story!(shop::SOURCE, &format!("warehouse.publish = '{way}'\n{models}"))
}

#[test]
fn a_first_load_and_an_ordinary_night() {
    for way in ["merge", "exchange"] {
        let story = unloaded(way);
        night(&story, "", "2024-03-01");
        let changes = "delete from orders where id = 11; insert into orders values (12, 9, null, 3), (13, 1, null, -1)";
        night(&story, &format!("{}; {changes}", shop::LATE_MOVE), "2024-03-02");
        story.longshore("run --dry-run").succeeded().printed(&["what batch 3 would do", "Nothing was changed"]);
    }
}

#[test]
fn columns_and_tables_are_added_widened_and_dropped_only_in_private() {
    for way in ["merge", "exchange"] {
        let story = unloaded(way);
        story.run("--at 2024-03-01");
        let widen = "alter table orders add note text default 'n', alter amount type bigint;
                     update orders set amount = 3000000000 where id = 10";
        night(&story, widen, "2024-03-02");

        story.edit("select id, name, city", "select id, upper(name) as shout, city");
        story.edit("[aggregates", "[facts.tags]\nkey = ['id']\nsql = 'select * from shop.tags'\n[aggregates");
        night(&story, "create table tags as select 1 as id; alter table customers add spare int", "2024-03-03");

        story.warehouse.execute("drop view shop.orders");
        night(
            &story,
            "alter table customers drop spare; alter table tags add n int; update orders set amount = 1",
            "2024-03-04",
        );
    }
}

#[test]
fn a_layout_that_a_failed_batch_left_is_not_filled_in() {
    let story = unloaded("merge");
    story.run("--at 2024-03-01");
    story
        .source
        .execute("alter table orders add note text default 'n'; create table kept as table orders; truncate orders");
    story.longshore("run --at 2024-03-02").failed(1, &["delete guard"]);
    night(&story, "insert into orders table kept", "2024-03-02");
}

#[test]
fn it_fails_as_the_run_would_and_is_not_on_record() {
    let story = unloaded("merge");
    story.run("--at 2024-03-01");
    story.source.execute("alter table orders add note text; truncate orders");
    let before = traces(&story);
    story.longshore("run --dry-run").failed(1, &["delete guard"]);
    assert_eq!(traces(&story), before);
}

#[test]
fn the_next_run_removes_what_a_killed_one_left() {
    let story = unloaded("merge");
    story.run("--at 2024-03-01");
    story.source.execute("alter table customers add spare int; update orders set amount = 1");
    let reader = story.warehouse.connect();
    reader.execute("begin; lock table dw.sales in share mode");
    let trial = story.start("run --dry-run");
    story.warehouse.wait_until_blocked();
    drop((trial, reader));
    story.warehouse.wait_until_idle();
    assert_eq!(story.run("--at 2024-03-02").json()["batch"], 2);
    story.expect("select nspname from pg_namespace where nspname ~ 'trial'", "");
}

#[test]
fn an_aggregate_may_read_a_fact_through_a_view() {
    let story = unloaded("merge");
    story.run("--at 2024-03-01");
    story.warehouse.execute("create view mine as table dw.sales_current");
    story.edit("from dw.sales_current", "from public.mine");
    story.run("--at 2024-03-01");
    night(&story, "update orders set amount = amount + 1", "2024-03-02");
}
