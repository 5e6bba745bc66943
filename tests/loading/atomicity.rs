//! Readers see all of a batch or none of it, whatever happens to the run.

use std::{sync::Arc, thread};

use longshore_harness::{Connection, Database, Story, start_server, story, wait_until};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::shop::{self, SOURCE, STAR};

const FIRST_RUN: &str = "--at 2024-01-01";
const SECOND_RUN: &str = "--at 2024-01-02";
const NIGHT: &str = "
    update customers set city = 'Bern' where id = 1; update customers set name = 'Bob' where id = 2;
    update orders set amount = 6 where id = 10; delete from orders where id = 11;
    insert into orders values (12, 1, '2024-01-02', 1), (13, 9, '2024-01-02', 2)";
const NIGHTS_CHANGES: &str =
    "shop.customers ~2, shop.orders +2 ~1 -1, dw.customers +1 ~2, dw.sales +2 ~1 -1, dw.ledger +2 ~1 -1";

/// Every row that readers can see, without the numbers of batches, which a failed one uses up.
fn contents(warehouse: &Connection) -> Vec<String> {
    let tables = ["shop.customers", "shop.orders", "dw.customers", "dw.sales", "dw.ledger"];
    let rows = |table| format!("select to_jsonb(t) - 'batch_execution_id' from {table} t order by 1");
    tables.into_iter().flat_map(|table| warehouse.try_rows(&rows(table)).unwrap_or_default()).collect()
}

#[test]
fn a_repeated_key_in_the_last_fact_leaves_every_table_as_it_was() {
    let last = "[facts.unique_buyers]\nkey = [\"customer\"]\nsql = \"select customer, amount from shop.orders\"";
    let story = shop::loaded(&[&STAR.concat(), last]);
    story.source.execute(NIGHT);
    story.refused(SECOND_RUN, 1, &["dw.unique_buyers", "(customer) = (1) 2 times"]);
    story.edit(last, "");
    story.run(SECOND_RUN).changed(NIGHTS_CHANGES);
}

#[test]
fn a_run_killed_at_any_point_publishes_all_or_nothing_and_the_next_heals_it() {
    let new_story = || {
        let mut story = story!(SOURCE, &STAR.concat());
        story.environment.insert("LONGSHORE_LOG", "longshore_warehouse=debug".into());
        story
    };
    let statements = |log: &str| log.matches(" DEBUG ").count();
    let steps = [("", FIRST_RUN), (NIGHT, SECOND_RUN)];
    let undisturbed = new_story();
    let results = steps
        .map(|(changes, at)| (statements(&undisturbed.night(changes, at).stderr), contents(&undisturbed.warehouse)));

    let mut random = StdRng::seed_from_u64(1);
    let mut interruptions = 0;
    for _ in 0..5 {
        let story = new_story();
        for ((changes, at), (length, after)) in steps.iter().zip(&results) {
            story.source.execute(changes);
            let before = contents(&story.warehouse);
            for _ in 0..2 {
                let (mut run, point) = (story.start(&format!("run {at}")), random.random_range(1..*length));
                wait_until("the run gets that far", || run.has_ended() || statements(&run.log()) >= point);
                run.kill();
                story.warehouse.wait_until_idle();
                let found = contents(&story.warehouse);
                assert!(found == before || found == *after, "killed after statement {point}: {found:#?}");
                interruptions += usize::from(found == before);
            }
            story.run(at);
            assert_eq!(contents(&story.warehouse), *after);
        }
        story.run("--full").changed("");
    }
    assert!(interruptions > 0);
}

#[test]
fn a_second_run_is_refused_and_told_which_batch_is_running() {
    let story = shop::loaded(STAR);
    story.source.execute(NIGHT);
    let hold = shop::hold_publishing(&story);
    let first = story.start(&format!("run --json {SECOND_RUN}"));
    story.warehouse.wait_until_blocked();
    story.refused(SECOND_RUN, 1, &["batch 2 is running"]);
    story.longshore("status 2").succeeded().printed(&["has been running"]);
    story.longshore("check").succeeded();
    drop(hold);
    first.finish().succeeded().changed(NIGHTS_CHANGES);
}

#[test]
fn the_next_run_ends_the_transaction_that_a_killed_one_left_waiting() {
    let story = shop::loaded(STAR);
    story.source.execute(NIGHT);
    let hold = shop::hold_publishing(&story);
    let first = story.start(&format!("run {SECOND_RUN}"));
    story.warehouse.wait_until_blocked();
    let orphan =
        story.warehouse.value("select pid from pg_locks where not granted and relation = 'dw.ledger'::regclass");
    first.kill();
    wait_until("status shows it", || story.longshore("status 2").stdout.contains("failed: it was interrupted"));

    let second = story.start(&format!("run --json {SECOND_RUN}"));
    story.warehouse.wait_for(&format!("select count(*) = 0 from pg_stat_activity where pid = {orphan}"));
    drop(hold);
    second.finish().succeeded().changed(NIGHTS_CHANGES);
}

#[test]
fn a_run_outlives_a_crash_of_the_warehouse() {
    let mut server = start_server(&[]);
    let mut story = story!(Database::new(), Database::on(&server), SOURCE, &STAR.concat());
    story.run(FIRST_RUN);
    story.source.execute(NIGHT);
    let _hold = shop::hold_publishing(&story);
    let run = story.start(&format!("run --json {SECOND_RUN}"));
    story.warehouse.wait_until_blocked();
    server.crash().unwrap();
    server.restart().unwrap();
    run.finish().succeeded().changed(NIGHTS_CHANGES);
    story.warehouse.reconnect();
    story.expect_staged("orders");
    story.run("--full").changed("");
}

#[test]
fn a_reader_never_sees_two_tables_disagree() {
    let story = shop::loaded(STAR);
    let tables = ["dw.sales_current", "dw.ledger_current", "shop.orders"];
    let sums = tables.map(|table| format!("(select sum(amount) from {table})"));
    let one_statement = sums.join(" union all ");
    let several = format!(
        "begin isolation level repeatable read; {}; commit",
        sums.join("; do $$ begin perform pg_sleep(0.005); end $$; ")
    );
    let (one_statement, several) = (&one_statement, &several);
    // A reader stops when the loader lets go of this, even by a panic.
    let loading = Arc::new(());
    thread::scope(|scope| {
        for query in [one_statement, several] {
            let (reader, loading) = (story.warehouse.connect(), Arc::downgrade(&loading));
            scope.spawn(move || {
                while loading.strong_count() > 0 {
                    let sums = reader.rows(query);
                    assert_eq!(sums, [sums[0].as_str(); 3], "{query}");
                }
            });
        }
        let _loading = loading;
        for night in 1..=5 {
            story.night(
                &format!("update orders set amount = amount + 1; insert into orders values ({night}, 1, null, 1)"),
                "",
            );
        }
    });
    story.expect(one_statement, "37 \n 37 \n 37");
}

fn begin_reading(story: &Story) -> Connection {
    let reader = story.warehouse.connect();
    reader.execute("begin isolation level repeatable read; select 1");
    reader
}

#[test]
fn an_older_snapshot_sees_nothing_of_a_later_batch() {
    let story = story!(SOURCE, &[shop::CUSTOMERS, shop::SALES].concat());
    let reader = begin_reading(&story);
    story.run(FIRST_RUN);
    assert_eq!(contents(&reader), [""; 0]);

    let (reader, before) = (begin_reading(&story), contents(&story.warehouse));
    story.project(&STAR.concat());
    story.night(NIGHT, SECOND_RUN);
    assert_eq!(contents(&reader), before);
}
