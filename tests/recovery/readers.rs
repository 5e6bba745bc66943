//! What readers see of an exchange or a rollback, and how long they and it wait for each other.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use longshore_harness::{Connection, Story, wait_until};

use crate::{NIGHT, WAYS, loaded};

const LEVELS: [&str; 3] = ["read committed", "repeatable read", "serializable"];

/// Each gives the total of all orders.
const TOTALS: [&str; 4] = [
    "select sum(amount) from dw.sales_current",
    "select sum(amount) from shop.orders",
    "select sum(amount) from dw.by_city",
    "select sum(amount) from dw.ledger_current",
];

fn with_snapshot(story: &Story, level: &str) -> Connection {
    let reader = story.warehouse.connect();
    reader.execute(&format!("begin isolation level {level}; select 1"));
    reader
}

fn totals(reader: &Connection) -> [String; 4] {
    TOTALS.map(|query| reader.value(query))
}

/// Until the exchange has built everything, and is looking at who reads.
fn wait_until_built(story: &Story) {
    story.warehouse.wait_for(
        "select count(*) > 0 from pg_stat_activity
         where datname = current_database() and pid <> pg_backend_pid() and query like '%json_object_agg(virtualtransaction%'",
    );
}

#[test]
fn snapshots_from_before_during_and_after_the_build_each_see_one_batch() {
    for level in LEVELS {
        let story = loaded("exchange", "");
        story.source.execute(NIGHT);
        let (before, report) = (with_snapshot(&story, level), story.warehouse.connect());
        // This holds the build up half way.
        report.execute("begin; lock table dw.ledger in access exclusive mode");
        let mut run = story.start("run --at 2024-01-02");
        story.warehouse.wait_until_blocked();
        let during = with_snapshot(&story, level);
        report.execute("end; begin; select from dw.sales");
        wait_until_built(&story);
        let (after, untouched) = (with_snapshot(&story, level), with_snapshot(&story, level));
        for reader in [before, during, after] {
            assert_eq!(totals(&reader), ["12"; 4], "{level}");
        }
        assert!(!run.has_ended());
        drop(report);
        run.finish().succeeded();
        assert_eq!(totals(&untouched), ["9"; 4], "{level}");
    }
}

#[test]
fn readers_at_every_level_see_one_batch_through_loads_and_rollbacks() {
    for way in WAYS {
        let (story, is_over) = (loaded(way, ""), AtomicBool::new(false));
        let read = |level: &str, reader: Connection| {
            let mut seen = Vec::new();
            while !is_over.load(Ordering::Relaxed) {
                reader.execute(&format!("begin isolation level {level} read only; select pg_sleep(0.02)"));
                let totals = match level {
                    "read committed" => reader.rows(&TOTALS.join(" union all ")),
                    _ => totals(&reader).into(),
                };
                reader.execute("end");
                assert!(totals.iter().all(|total| *total == totals[0]), "{way}, {level}: {totals:?}");
                seen.push(totals[0].clone());
            }
            seen.dedup();
            seen.len()
        };
        thread::scope(|scope| {
            let readers = LEVELS.map(|level| {
                let reader = story.warehouse.connect();
                scope.spawn(move || read(level, reader))
            });
            let outcomes = ["run", "run", "rollback", "run", "rollback --to 1", "run"].map(|command| {
                story.source.execute("update orders set amount = amount + 1");
                story.longshore(command)
            });
            is_over.store(true, Ordering::Relaxed);
            outcomes.into_iter().for_each(|outcome| drop(outcome.succeeded()));
            assert!(readers.into_iter().all(|reader| reader.join().unwrap() > 2));
        });
    }
}

#[test]
fn a_long_report_delays_an_exchange_to_its_deadline_and_no_other_reader() {
    let story = loaded("exchange", "warehouse.exchange_wait_seconds = 2");
    let first = story.contents();
    story.source.execute(NIGHT);
    for level in ["read committed", "repeatable read"] {
        let (report, other) = (with_snapshot(&story, level), story.warehouse.connect());
        let process = report.value("select pg_backend_pid() from dw.sales limit 1");
        other.execute("set lock_timeout = 1");
        let mut run = story.start("run");
        wait_until_built(&story);
        wait_until("the exchange gives up", || {
            assert_eq!(totals(&other), ["12"; 4]);
            run.has_ended()
        });
        run.finish().failed(1, &["waited 2 s", &format!("process {process}"), "exchange_wait_seconds"]);
        story.expect_contents(&first, level);
    }
    story.run("");
    assert_eq!(totals(&story.warehouse), ["9"; 4]);
}
