//! The shop example, and the demo that is made of it.

use std::{fs::Permissions, os::unix::fs::PermissionsExt};

use longshore_harness::story;

#[test]
fn the_shop_example_loads_two_days() {
    let story = story!(include_str!("../../examples/shop/source.sql"), "");
    story.write("longshore.toml", include_str!("../../examples/shop/longshore.toml"));
    story.run("--at 2024-03-01T23:00Z").changed(
        "shop.customers +3, shop.products +3, shop.orders +3, shop.order_lines +4,
         dw.dim_date +2557, dw.dim_customer +3, dw.dim_product +3, dw.fact_sales +4, dw.fact_orders +3",
    );
    story.night(include_str!("../../examples/shop/next_day.sql"), "--at 2024-03-02T23:00Z");
    story.expect_staged("orders");
    story.expect(
        "select order_id, line, date_key, city, row_is_inferred, amount, f.row_is_current, f.batch_execution_id
         from dw.fact_sales f join dw.dim_customer using (customer_key)",
        "101 | 1 | 20240301 | Lisbon | f | 45.00 | t | 1
         101 | 2 | 20240301 | Lisbon | f | 36.00 | t | 1
         102 | 1 | 20240301 | Oslo   | f | 24.00 | t | 1
         103 | 1 | 20240301 | Ghent  | f |  9.00 | f | 2
         104 | 1 | 20240302 | Porto  | f | 48.00 | t | 2
         105 | 1 | 20240302 | NULL   | t |  9.00 | t | 2",
    );
}

#[test]
fn the_demo_shows_what_changed_and_cleans_up() {
    let mut story = story!("", "");
    // The server may run as another user, who must be able to enter this.
    let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir().unwrap();
    story.environment.insert("TMPDIR", folder.path().to_str().unwrap().into());
    story.longshore("demo").succeeded().printed(&[
        "Published batch 2",
        "Harbour Cafe Lisbon orders@harbour.example -infinity 2024-03-02",
        "Harbour Cafe Porto orders@harbour.example 2024-03-02 infinity",
        "102 shipped 2024-03-02 infinity t",
    ]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
