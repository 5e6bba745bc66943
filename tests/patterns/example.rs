//! The wholesaler example, as its README tells it.

use longshore_harness::{Database, story};

macro_rules! example {
    ($file:literal) => {
        include_str!(concat!("../../examples/wholesaler/", $file))
    };
}

#[test]
fn the_wholesaler_example_loads_three_days() {
    let mut story = story!(example!("day1.sql"), "");
    story.write("longshore.toml", example!("longshore.toml"));
    story.longshore("check").succeeded();
    story.run("--at 2024-04-01T22:00Z");
    story.night(example!("day2.sql"), "--at 2024-04-02T22:00Z");
    story.expect("select model, key from longshore.parked", r#"dw.fact_payments | {"payment_id": 3}"#);
    let by_city = "select year_month, city, amount from dw.sales_by_city";
    story.expect(by_city, "2024-01 | Leeds | 200.00 \n 2024-03 | Leeds | 75.00 \n 2024-03 | York | 60.00");

    story.night(example!("day3.sql"), "--at 2024-04-03T22:00Z");
    story.expect(by_city, "2024-01 | Leeds | 200.00 \n 2024-03 | Hull | 75.00 \n 2024-03 | York | 60.00");
    story.expect(
        "select fiscal_year, amount from dw.fact_revenue join dw.dim_date on date_key = booked_key where order_id = 2",
        "2024 | 100.00 \n 2025 | -25.00",
    );
    story.expect("select status from dw.fact_order_states where order_id = 3", "open \n shipped \n delivered");
    story.expect("select shipped_lag_days, delivered_lag_days from dw.fact_fulfilment where order_id = 3", "3 | 1");
    story.expect(
        "select snapshot_date, in_stock from dw.fact_stock where sku = 'RYE'",
        "2024-04-01 | 500 \n 2024-04-02 | 470 \n 2024-04-03 | 470",
    );
    story.expect("select price, launch_price from dw.dim_product where sku = 'OIL'", "12.00 | 10.00");
    story.expect(
        "select payment_id, city from dw.fact_payments_current join dw.dim_customer using (customer_key)",
        "1 | Leeds \n 2 | Hull \n 3 | Ripon",
    );
    story.expect(
        "select s.name, s.role, manager.name, weighting_factor::real from dw.bridge_account_team_current
         join dw.dim_staff s using (staff_key) join dw.dim_staff manager on manager.staff_key = s.manager_key
         where customer_id = 1",
        "Imani | director | NULL | 0.25 \n Jonas | seller | Imani | 0.75",
    );

    let branch = Database::new();
    story.environment.insert("BRANCH_URL", branch.url.clone());
    story.write("branch.toml", example!("branch.toml"));
    for command in ["verify", "--config branch.toml run", "--config branch.toml verify"] {
        story.longshore(command).succeeded();
    }
    branch.expect(
        "select city, release from dw.dim_customer where customer_key > 0",
        "Leeds | 3 \n Hull | 3 \n York | 1 \n Ripon | 3",
    );
}
