//! The web console. The screenshots are left in `target/tmp`, to be looked at.

use longshore_harness::{story, wait_until};

use crate::{Cluster, TOKEN, assert_has, browser::Browser, hold_range_of, shop_with};

macro_rules! example {
    ($file:literal) => {
        include_str!(concat!("../../examples/wholesaler/", $file))
    };
}

const SCRIPT: &str = "<script>alert(1)</script>";
const PAGES: [&str; 8] = ["", "batches", "batches/3", "tables", "lineage", "held", "errors", "workers"];

#[test]
fn a_browser_follows_a_running_batch_and_finds_what_went_wrong_before() {
    let odd_table = format!(r#"create table "{SCRIPT}" (id int primary key); insert into "{SCRIPT}" values (1);"#);
    let mut story = story!(&(odd_table + example!("day1.sql")), "");
    let url = r#"url = "${SHOP_URL}""#;
    story.write("longshore.toml", &example!("longshore.toml").replace(url, &format!("{url}\ninclude = ['<*']")));
    let cluster = Cluster::start(&mut story);
    let way = &cluster.way;
    story.run(&format!("{way} --at 2024-04-01T22:00Z"));
    story.night(example!("day2.sql"), &format!("{way} --at 2024-04-02T22:00Z"));
    story.source.execute(&format!(r#"delete from "{SCRIPT}""#));
    story.refused(&format!("{way} --at 2024-04-03T21:00Z"), 1, &["delete guard"]);
    story.source.execute(&format!(r#"insert into "{SCRIPT}" values (2); {}"#, example!("day3.sql")));

    let (mut browser, page) = (Browser::start(), |path: &str| format!("{}/{path}", cluster.console));
    browser.emulate(1200, "light");
    browser.open(&page("errors"));
    browser.submit("a guess");
    assert_has(&browser.text(), &["That is not the token"]);
    browser.save_screenshot("sign-in");
    browser.submit(TOKEN);
    assert_has(&browser.text(), &["Batch 3", "delete guard", SCRIPT, "What to do", "--allow-deletes"]);
    browser.open(&page("held"));
    assert_has(&browser.text(), &["dw.fact_payments customer_key 1 Batch 2", r#"{"payment_id": 3}"#]);
    browser.save_screenshot("held");
    browser.open(&page("lineage"));
    assert_has(&browser.text(), &["shop source", "shop.orders", "dw.dim_customer", "dw.sales_by_city aggregate"]);
    browser.open(&page("tables?find=SCRIPT"));
    browser.click("td a");
    assert_eq!(browser.evaluate("document.querySelector('h1').textContent"), format!("shop.{SCRIPT}"));
    assert_has(&browser.text(), &["Batch 1 published", "1 – – first load"]);

    let hold = hold_range_of(&story, "orders");
    let run = story.start(&format!("run {way} --at 2024-04-03T22:00Z"));
    story.warehouse.wait_until_blocked();
    browser.open(&page("workers"));
    assert_has(&browser.text(), &["Leads", "with 2 slots", "reading shop."]);
    browser.open(&page(""));
    assert_has(&browser.text(), &["Batch 4 has been running", "Ranges read"]);
    assert_eq!(browser.evaluate("document.querySelector('.reading').getBoundingClientRect().width > 20"), true);
    browser.save_screenshot("running");
    drop(hold);
    run.finish().succeeded();
    wait_until("the page reloads by itself", || {
        browser.wait_for_load();
        browser.text().contains("Batch 4 was published")
    });

    for (width, scheme, background) in
        [(1200, "light", "244, 246, 249"), (1200, "dark", "13, 20, 29"), (390, "light", "244, 246, 249")]
    {
        browser.emulate(width, scheme);
        for path in PAGES.into_iter().chain(["tables?name=dw.fact_revenue"]) {
            browser.open(&page(path));
            let state = "`${document.scripts.length} scripts, ${document.documentElement.scrollWidth} wide, \
                         ${getComputedStyle(document.body).backgroundColor}`";
            assert_eq!(browser.evaluate(state), format!("0 scripts, {width} wide, rgb({background})"), "/{path}");
            browser.save_screenshot(&format!("{width}-{scheme}-{}", path.replace(['/', '?', '='], "-")));
        }
    }
    let requests = browser.reported("Network.requestWillBeSent", "/request/url");
    assert!(
        requests.len() > PAGES.len()
            && requests.iter().all(|url| url.starts_with(&page("")) || url.starts_with("data:")),
        "{requests:?}"
    );
    let complaints = browser.reported("Log.entryAdded", "/entry/text");
    assert!(
        !complaints.iter().any(|text| text.contains("Content Security Policy") || text.contains("404")),
        "{complaints:?}"
    );
}

#[test]
fn all_but_health_needs_the_token_and_no_page_shows_a_secret() {
    let mut story = shop_with("");
    let cluster = Cluster::start(&mut story);
    assert_has(&cluster.get("/").1, &["No batch has run yet"]);
    for _ in 0..3 {
        story.run("");
    }
    let port = cluster.console.rsplit(':').next().unwrap();
    let forged = format!("longshore_{port}=99999999999.AAAA");
    for path in PAGES.into_iter().chain(["metrics"]).map(|page| format!("/{page}")) {
        for header in [("accept", "*/*"), ("authorization", "Bearer guess"), ("cookie", &forged)] {
            let (status, body) = cluster.get_with(&path, header);
            assert!(status == 401 && !body.contains("sales"), "{path} with {header:?}");
        }
        let (status, body) = cluster.get(&path);
        assert!(status == 200 && !story.secrets.iter().any(|secret| body.contains(secret)), "{path}: {body}");
    }
    for path in ["/healthz", "/readyz"] {
        assert_eq!(cluster.get_with(path, ("accept", "*/*")).0, 200);
    }
    for (path, status) in [
        ("/batches/9", 404),
        ("/batches/x", 404),
        ("/nowhere", 404),
        ("/tables?name=%27%5C%00", 200),
        ("/tables?name=%27%5C", 200),
    ] {
        assert_eq!(cluster.get(path).0, status, "{path}");
    }
}

#[test]
fn the_console_says_when_the_project_is_broken_or_the_warehouse_is_away() {
    let mut story = shop_with("");
    let cluster = Cluster::start(&mut story);
    story.run("");
    cluster.get("/");
    story.edit("history =", "histroy =");
    wait_until("the fault shows", || cluster.get("/").1.contains("histroy"));
    assert_has(&cluster.get("/").1, &["longshore.toml:", "was published"]);

    story.source.execute(&format!("alter database {} allow_connections false", story.warehouse.name));
    let (status, page) = cluster.get("/");
    assert!(status == 503 && page.contains("not currently accepting connections"), "{page}");
    assert_has(
        &cluster.get("/metrics").1,
        &["longshore_warehouse_up 0", "longshore_project_valid 0", "longshore_workers 1"],
    );
}
