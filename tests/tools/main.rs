//! Checks, dry runs, `verify` and `init`, through the real binary on real servers.

mod checks;
mod dry_run;
mod init;
#[allow(dead_code, reason = "some of it serves only the tests of patterns")]
#[path = "../patterns/shop.rs"]
mod shop;
mod verify;

use shop::{ADJUSTMENT, DAILY, SHIPPING, fact};

const BY_CITY: &str = r#"
[aggregates.by_city]
key = ["city"]
sql = "select city, sum(amount) as amount from dw.sales_current join dw.customers using (customer_key) group by city"
"#;

/// A fact of each pattern, all with these settings.
fn facts(settings: &str) -> String {
    let patterns = [
        ("sales", ""),
        ("ledger", "pattern = 'ledger'"),
        ("books", ADJUSTMENT),
        ("daily", DAILY),
        ("pipeline", SHIPPING),
    ];
    patterns.map(|(name, pattern)| fact(name, &format!("{pattern}\n{settings}"))).concat()
}

/// What [`longshore_harness::Outcome::changed`] takes, when every one of those facts has the same counts.
fn each_fact(counts: &str) -> String {
    ["sales", "ledger", "books", "daily", "pipeline"].map(|name| format!("dw.{name} {counts}")).join(", ")
}
