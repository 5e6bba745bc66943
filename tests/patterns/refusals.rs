//! A setting that cannot work is refused with its line, before anything loads. `»` marks that line.

use longshore_harness::story;

use crate::shop::{self, CUSTOMERS, fact};

/// Each case is a project and a phrase of the message.
fn refuse(cases: &[(String, &str)]) {
    let story = story!(&format!("{} create table keyless (day date)", shop::SOURCE), "");
    for (models, phrase) in cases {
        let line = models.lines().position(|line| line.contains('»')).unwrap() + 3;
        story.project(&format!("{}\n{CUSTOMERS}", models.replace('»', "")));
        story.refused("", 2, &[phrase, &format!("longshore.toml:{line}:")]);
    }
}

fn model(kind: &str, table: &str, settings: &str) -> String {
    format!("[{kind}]\nkey = ['id']\nsql = 'select * from shop.{table}'\n{settings}\n")
}

#[test]
fn an_adjustment_fact_needs_numbers_to_adjust() {
    let books = |settings| fact("books", &format!("pattern = 'adjustment'\n{settings}"));
    refuse(&[
        (books("»measures = ['amount', 'status']"), "number"),
        (books("»measures = ['amuont']"), "`amount`"),
        (books("»measures = ['id']"), "key"),
        (books("»measures = []"), "measures"),
        (format!("»{}", books("")), "measures"),
        (fact("sales", "»measures = ['amount']"), "adjustment"),
        (
            books("measures = ['amount']").replace("sql = 'select", "»sql = 'select 1 as transaction_type,"),
            "transaction_type",
        ),
    ]);
}

#[test]
fn a_periodic_snapshots_period_is_a_day_a_week_or_a_month() {
    let daily = |settings| fact("daily", &format!("pattern = 'periodic_snapshot'\n{settings}"));
    refuse(&[
        (daily("»period = 'fortnight'"), "`week`"),
        (daily("»active_period_days = 5"), "no active period"),
        (fact("sales", "»period = 'day'"), "periodic_snapshot"),
        (daily("period = 'day'").replace("sql = 'select", "»sql = 'select day as snapshot_date,"), "snapshot_date"),
    ]);
}

#[test]
fn a_milestone_needs_one_condition_or_one_time() {
    let pipeline = |list| fact("pipeline", &format!("pattern = 'accumulating_snapshot'\n»milestones = [{list}]"));
    refuse(&[
        (pipeline(""), "milestones"),
        (pipeline("{ name = 'a' }"), "`when`"),
        (pipeline("{ name = 'a', when = 'true', at = 'day' }"), "`at`"),
        (pipeline("{ name = 'twice', at = 'day' }, { name = 'twice', at = 'day' }"), "twice"),
        (pipeline("{ name = 'a', at = 'status' }"), "date"),
        (pipeline("{ name = 'a', at = 'dya' }"), "dya"),
        (pipeline("{ name = 'a', when = 'staus is null' }"), "staus"),
        (pipeline("{ name = 'a', when = 'amount' }"), "boolean"),
        (fact("sales", "»milestones = [{ name = 'a', at = 'day' }]"), "accumulating_snapshot"),
    ]);
}

#[test]
fn periods_need_a_date_and_must_fit_together() {
    let extract = |table, settings| format!("[sources.shop.tables.{table}]\n{settings}\n");
    let thirty_days = extract("orders", "date_column = 'day'\n»extract_period_days = 30");
    let active = fact("sales", "active_period_days = 5");
    refuse(&[
        (model("facts.sales", "orders", "»active_period_days = 5"), "date_column"),
        (fact("sales", "»active_period_days = -1"), "active_period_days"),
        (thirty_days.clone() + &fact("sales", "active_period_days = 30"), "active_period_days"),
        (thirty_days.clone() + &fact("daily", shop::DAILY), "remove the extract period"),
        (thirty_days + &active + &fact("endless", ""), "endless"),
        (extract("orders", "»extract_period_days = 30") + &active, "date_column"),
        (extract("orders", "»date_column = 'status'\nextract_period_days = 30") + &active, "status"),
        (extract("orders", "»date_column = 'dya'\nextract_period_days = 30") + &active, "dya"),
        (
            "sources.shop.include = ['*']\n".to_owned()
                + &extract("keyless", "date_column = 'day'\n»extract_period_days = 30"),
            "key",
        ),
    ]);
}

#[test]
fn a_dimensions_settings_must_make_sense() {
    let people = |settings| model("dimensions.people", "customers", settings);
    let link = |from: &str, mark: &str, to: &str| {
        let lookup = format!("{mark}lookups.next_key = {{ dimension = '{to}', on = ['id'] }}");
        model(&format!("dimensions.{from}"), "customers", &lookup)
    };
    let calendar = "[dimensions.days]\ncalendar = { from = 2024-01-01, to = 2024-01-02 }\n";
    refuse(&[
        (people("history = ['city']\n»effective_from = 'name'"), "date"),
        (people("history = ['city']\n»effective_from = 'snice'"), "`since`"),
        (people("»lookups.k = { dimension = 'customers', on = ['id'], missing = 'park' }"), "park"),
        (link("a", "»", "b") + &link("b", "", "c") + &link("c", "", "a"), "cycle"),
        (format!("{calendar}»fiscal_year_start = 13"), "12"),
        (people("»fiscal_year_start = 4"), "calendar"),
        ("[dimensions.people]\n»conformed_from = 'nowhere.people'".to_owned(), "nowhere"),
        ("[dimensions.people]\n»conformed_from = 'people'".to_owned(), "conformed_from"),
        ("[dimensions.people]\nconformed_from = 'shop.people'\n»sql = 'select 1'".to_owned(), "`sql`"),
    ]);
}

#[test]
fn a_bridge_needs_a_group_in_its_key_and_a_number_as_its_weight() {
    let bridge = |settings| model("bridges.links", "orders", settings);
    refuse(&[
        (bridge("»group = ['status']"), "key"),
        (bridge("group = ['id']\n»weight = 'status'"), "number"),
        (bridge("»weight = 'amount'"), "group"),
        (bridge("»lookups.k = { dimension = 'customers', on = ['customer'], missing = 'park' }"), "park"),
    ]);
}

#[test]
fn an_aggregate_must_not_count_rows_that_are_no_longer_current() {
    let count = |name: &str, rows: &str| {
        format!("[aggregates.{name}]\nkey = ['id']\n»sql = 'select id, count(*) from {rows} group by id'\n")
    };
    refuse(&[
        (count("counts", "dw.sales") + &fact("sales", ""), "sales_current"),
        (count("counts", "dw.ledger") + &fact("ledger", "pattern = 'ledger'"), "ledger_current"),
        (count("counts", "dw.pipeline") + &fact("pipeline", shop::SHIPPING), "pipeline_current"),
        (count("counts", "(select * from dw.sales) s") + &fact("sales", ""), "sales_current"),
        (count("counts", "dw.nothing"), "nothing"),
        (format!("»{}", count("counts", "dw.counts")), "cycle"),
        ("[facts.again]\nkey = ['id']\n»sql = 'select id from dw.customers'".to_owned(), "dw.customers"),
    ]);
}
