//! Metrics, as Prometheus and the files in `deploy/monitoring` need them.

use std::{fs::File, process::Command};

use crate::{Cluster, assert_has, shop_with};

fn promtool(command: &mut Command) {
    let output = command.output().expect("./dev test installs promtool");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
fn promtool_accepts_the_metrics_and_they_hold_all_that_the_rules_and_the_dashboard_use() {
    let mut story = shop_with("sources.shop.include = ['*']\nschedule.cron = '0 0 29 2 *'");
    story.edit(r#"on = ["customer"]"#, r#"on = ["customer"], missing = "park""#);
    story.edit("[facts.sales]", "[facts.sales]\nchecks.positive = { sql = 'amount > 0', on_fail = 'reject' }");
    story
        .source
        .execute(r#"create table "a""b\c" (id int); insert into orders values (12, 9, null, 1), (13, 1, null, -1)"#);
    let cluster = Cluster::start(&mut story);
    story.run(&cluster.way);
    story.source.execute("truncate orders");
    story.refused(&cluster.way, 1, &["delete guard"]);

    let (_, metrics) = cluster.get("/metrics");
    assert_has(
        &metrics,
        &[
            "longshore_warehouse_up 1",
            "longshore_batches_published_total 1",
            "longshore_batches_failed_total 1",
            "longshore_last_batch_failed 1",
            r#"longshore_table_changed_rows{table="shop.orders",change="inserted"} 4"#,
            r#"longshore_table_seconds{table="shop.a\"b\\c"}"#,
            r#"longshore_parked_rows{model="dw.sales",lookup="customer_key"} 1"#,
            r#"longshore_rejected_rows{model="dw.sales",check="positive"} 1"#,
        ],
    );
    assert_has(&cluster.get("/held").1, &["<code>positive</code>", "{&quot;id&quot;: 13}"]);
    story.write("metrics", &metrics);
    promtool(Command::new("promtool").args(["check", "metrics"]).stdin(File::open(story.path("metrics")).unwrap()));

    let dashboard: serde_json::Value =
        serde_json::from_str(include_str!("../../deploy/monitoring/grafana.json")).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries = Vec::from_iter(targets.map(|target| target["expr"].as_str().unwrap()));
    let used = queries.join(" ") + include_str!("../../deploy/monitoring/rules.yml");
    for name in used
        .split(|letter: char| !letter.is_ascii_lowercase() && letter != '_')
        .filter(|it| it.starts_with("longshore_"))
    {
        assert!(metrics.lines().any(|line| line.split([' ', '{']).next() == Some(name)), "{name} is not a metric");
    }
    // As rules, the dashboard's queries can be parsed too.
    let rules = Vec::from_iter(queries.iter().map(|query| serde_json::json!({ "record": "panel", "expr": query })));
    story.write("panels.yml", &serde_json::json!({ "groups": [{ "name": "panels", "rules": rules }] }).to_string());
    promtool(Command::new("promtool").args(["check", "rules", "--lint=none"]).arg(story.path("panels.yml")));
}

#[test]
fn the_alert_rules_fire_when_they_should() {
    promtool(Command::new("promtool").args(["test", "rules", "deploy/monitoring/rules.test.yml"]));
}
