//! Records, alerts, the schedule, metrics and the console, through the real binary on real servers.

mod alerts;
mod browser;
mod console;
mod metrics;
mod receivers;
mod records;
mod schedule;
#[allow(dead_code, reason = "some of it serves only the tests of loading")]
#[path = "../loading/shop.rs"]
mod shop;

use longshore_harness::{Process, Story, story, wait_until};

const TOKEN: &str = "the-token-of-these-tests";

/// The shop with a dimension and a fact, before its first batch.
fn shop_with(settings: &str) -> Story {
    story!(shop::SOURCE, &format!("{settings}\n{}{}", shop::CUSTOMERS, shop::SALES))
}

/// A coordinator with a worker of two slots.
struct Cluster {
    coordinator: Process,
    _worker: Process,
    /// The option that leads to it.
    way: String,
    console: String,
}

impl Cluster {
    fn start(story: &mut Story) -> Self {
        story.environment.insert("LONGSHORE_TOKEN", TOKEN.into());
        story.secrets.push(TOKEN.into());
        let coordinator = story.start("coordinator --listen 127.0.0.1:0 --http 127.0.0.1:0");
        let url_after = |text| Some(coordinator.log().split_once(text)?.1.split_once('\n')?.0.to_owned());
        wait_until("the coordinator starts", || {
            url_after("listening on ").is_some() || coordinator.log().contains("help:")
        });
        let way =
            format!("--coordinator {}", url_after("listening on ").unwrap_or_else(|| panic!("{}", coordinator.log())));
        let (console, worker) =
            (url_after("serving HTTP on ").unwrap(), story.start(&format!("worker --slots 2 {way}")));
        wait_until("the worker joins", || coordinator.log().contains("has joined"));
        Self { coordinator, _worker: worker, way, console }
    }

    /// The status and the body.
    fn get_with(&self, path: &str, header: (&str, &str)) -> (u16, String) {
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
        let mut reply = agent.get(format!("{}{path}", self.console)).header(header.0, header.1).call().unwrap();
        (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap())
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.get_with(path, ("authorization", &format!("Bearer {TOKEN}")))
    }
}

/// Until the returned session ends, the worker that has changes of this table cannot deliver them.
fn hold_range_of(story: &Story, table: &str) -> longshore_harness::Connection {
    let id = story.warehouse.value(&format!("select id from longshore.staged_tables where name = '{table}'"));
    let session = story.warehouse.connect();
    session.execute(&format!("begin; lock table longshore.delta_{id} in exclusive mode"));
    session
}

#[track_caller]
fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "expected `{phrase}` in:\n{text}");
    }
}
