//! The views, `status`, pruning and JSON logs.

use serde_json::{Value, json};

use crate::{hold_range_of, shop_with};

const BATCHES: &str = "select batch, status, inserted, updated, deleted, seconds > 0 from longshore.batch_history";
const CHANGES: &str = "update orders set amount = 6 where id = 10; delete from orders where id = 11";

#[test]
fn the_views_count_and_time_every_batch_phase_table_and_range() {
    let story = shop_with("");
    story.run("");
    story.source.execute(CHANGES);
    story.run("--dry-run");
    let method = story.run("").method("dw.sales");
    story.expect(BATCHES, "1 | published | 8 | 0 | 0 | t \n 2 | published | 0 | 2 | 2 | t");
    story.expect(
        "select phase from longshore.phase_history where batch = 2 and seconds >= 0",
        "plan \n stage \n prepare \n publish",
    );
    story.expect(
        "select name, kind, method, rows, updated, deleted, read_seconds >= 0, prepare_seconds >= 0
         from longshore.table_history where batch = 2 and updated > 0",
        &format!(
            "shop.orders | staged table | changed_rows | 1 | 1 | 1 | t | NULL
             dw.sales | standard fact | {method} | NULL | 1 | 1 | NULL | t"
        ),
    );
    story.expect(
        "select r.name, r.status, rows, sent, gone, r.seconds < b.seconds, r.started_at between b.started_at and b.finished_at
         from longshore.range_history r join longshore.batch_history b using (batch) where batch = 2",
        "shop.customers | done | 2 | 0 | 0 | t | t \n shop.orders | done | 1 | 1 | 2 | t | t",
    );
    story.expect(
        "select model, input from longshore.lineage",
        "dw.customers | shop.customers \n dw.sales | shop.orders \n dw.sales | dw.customers",
    );
    story.longshore("status 2").succeeded().printed(&["Slowest of 2 ranges", "dw.sales - 1 1", "Published batch 2"]);
    assert_eq!(story.longshore("status 2 --json").succeeded().json()["ranges"].as_array().unwrap().len(), 2);

    story.longshore("rollback").succeeded();
    story.longshore("rebuild sales").succeeded();
    story.longshore("status").succeeded().printed(&["rolled back", "published (rebuild)"]);
}

#[test]
fn a_failed_batch_keeps_what_it_had_done_and_its_remedy() {
    let story = shop_with("");
    story.edit("select id, customer", "select least(id, 11) as id, customer");
    story.run("");
    story.source.execute("insert into orders values (12, 1, null, 1)");
    let failure = story.refused("--json", 1, &["dw.sales"]).json();

    story.expect(BATCHES, "1 | published | 8 | 0 | 0 | t \n 2 | failed | 1 | 0 | 0 | t");
    story.expect(
        "select name, status from longshore.table_history where batch = 2 and inserted = 1",
        "shop.orders | failed",
    );
    story.expect("select count(*), sum(sent) from longshore.range_history where batch = 2", "2 | 1");
    story.expect("select phase from longshore.phase_history where batch = 2", "plan \n stage \n prepare");
    let remedy = failure["remedy"].as_str().unwrap();
    story.longshore("status").succeeded().printed(&["Batch 2 failed.", remedy]);
    story.longshore("status 2").succeeded().printed(&["shop.orders 1 - -", "Seconds by phase: plan", remedy]);
}

#[test]
fn a_running_batch_shows_its_ranges_and_still_does_once_it_is_killed() {
    let story = shop_with("");
    story.run("");
    story.source.execute(CHANGES);
    let (hold, run) = (hold_range_of(&story, "orders"), story.start("run"));
    story
        .warehouse
        .wait_for("select count(*) = 1 from longshore.range_history where (batch, name) = (2, 'shop.orders')");
    story.longshore("status 2").succeeded().printed(&["unfinished", "has been running"]);
    run.kill();
    drop(hold);
    story.warehouse.wait_for("select status = 'failed' from longshore.batch_history where batch = 2");
    story.run("");
    story.longshore("status 2").succeeded().printed(&["unfinished", "failed: it was interrupted", "Run again"]);
}

#[test]
fn a_batch_whose_coordinator_died_before_recording_it_is_recorded_by_the_next() {
    let story = shop_with("");
    story.run("");
    story.warehouse.execute("truncate longshore.batch_records, longshore.table_records, longshore.range_records");
    story.expect(BATCHES, "1 | published | 8 | 0 | 0 | t");
    story.longshore("status 1").succeeded().printed(&["dw.sales 2 - - first load"]);
    story.run("");
    story.expect(
        "select batch, count(*), sum(inserted) from longshore.table_history group by 1",
        "1 | 4 | 8 \n 2 | 4 | 0",
    );
}

#[test]
fn old_batches_lose_their_details_but_not_what_a_rebuild_needs() {
    let story = shop_with("monitoring.keep_batches = 2");
    story.run("--at 2024-01-01");
    story.night("update customers set city = 'Bern' where id = 1", "--at 2024-01-02");
    for day in 3..=5 {
        story.run(&format!("--at 2024-01-0{day}"));
    }
    for view in ["table_history", "range_history"] {
        story.expect(&format!("select distinct batch from longshore.{view}"), "4 \n 5");
    }
    story.expect(
        "select json_array_length(summary -> 'tables') from longshore.batches order by batch",
        "4 \n 2 \n 0 \n 4 \n 4",
    );
    story.expect("select batch, updated from longshore.batch_history where updated > 0", "2 | 2");
    story.longshore("status 2 --json").succeeded().changed("shop.customers ~1, dw.customers ~1");
    story.longshore("rebuild customers --json").succeeded().changed("");
}

#[test]
fn every_line_of_stderr_is_json_on_request() {
    let mut story = shop_with("alerts.bounds.batch.max_changed = 0");
    story.environment.insert("LONGSHORE_LOG", "info".into());
    let find = |stderr: &str, level: &str, field: &str| {
        let lines = Vec::from_iter(stderr.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
        lines.into_iter().find(|line| line["level"] == level && !line[field].is_null()).expect(stderr)[field].clone()
    };
    let logs = story.run("--log-format json").stderr;
    assert_eq!(find(&logs, "INFO", "batch"), json!(1));
    assert!(find(&logs, "WARN", "message").as_str().unwrap().contains("out of bounds"));

    story.environment.insert("LONGSHORE_LOG_FORMAT", "json".into());
    story.edit("history =", "histroy =");
    assert_eq!(find(&story.longshore("run").failed(2, &[]).stderr, "ERROR", "remedy"), "Did you mean `history`?");
}
