//! A night with enough changes for each fact to be split among several connections.

use crate::{
    aggregates::BY_STATUS,
    shop::{self, ADJUSTMENT, DAILY, LATE_MOVE, SHIPPING, fact, missing, with_customer},
};

#[test]
fn every_pattern_takes_a_large_night_with_the_fewest_connections() {
    let story = shop::loaded(
        "truncate orders; insert into orders select n, n % 2 + 1, '2024-02-10', 1, 'open' from generate_series(1, 44000) n",
        &[
            "warehouse.max_connections = 5",
            BY_STATUS,
            &missing("park", &fact("sales", "")),
            &fact("books", ADJUSTMENT),
            &fact("daily", DAILY),
            &fact("pipeline", SHIPPING),
        ],
    );
    story.night(
        &format!(
            "{LATE_MOVE}; update orders set amount = 2, status = 'shipped' where id % 4 < 2;
             delete from orders where id % 1000 = 3; insert into orders values (0, 9, '2024-03-01', 100)"
        ),
        "--at 2024-03-01T12:00Z",
    );
    let totals = |model| format!("{} group by 1 having sum(amount) > 0", with_customer("city, sum(amount)", model));
    let known = "Bern | 33000 \n Rome | 32956";
    story.expect(&totals("sales_current"), known);
    for model in ["books", "daily", "pipeline_current"] {
        story.expect(&totals(model), &format!("{known} \n NULL | 100"));
    }
    story.expect("select key from longshore.parked", r#"{"id": 0}"#);
    story.expect("select count(shipped_at) from dw.pipeline", "22000");
    story.expect("select status, orders from dw.by_status", "open | 21956 \n shipped | 22000");
}
