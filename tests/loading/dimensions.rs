//! Dimensions: type 0, 1 and 2 columns, members that leave, and the calendar.

use longshore_harness::story;

use crate::shop::{self, CUSTOMER_VERSIONS, CUSTOMERS};

#[test]
fn a_first_load_has_the_unknown_member_and_one_endless_version_each() {
    let story = shop::loaded(&[CUSTOMERS]);
    story.expect(
        "select customer_key, id, name, row_effective_from, row_effective_to, row_is_current, row_is_inferred,
                row_is_deleted, batch_execution_id, pg_typeof(customer_key), pg_typeof(checksum)
         from dw.customers",
        "0 | NULL | NULL | -infinity | infinity | t | f | f | 1 | bigint | bigint
         1 | 1    | Ann  | -infinity | infinity | t | f | f | 1 | bigint | bigint
         2 | 2    | Bo   | -infinity | infinity | t | f | f | 1 | bigint | bigint",
    );
}

#[test]
fn a_tracked_value_that_goes_there_and_back_has_three_versions() {
    let story = shop::loaded(&[CUSTOMERS]);
    story
        .night("update customers set city = null where id = 1", "--at 2024-01-02")
        .changed("shop.customers ~1, dw.customers ~1");
    story.night("update customers set city = 'Oslo' where id = 1", "--at 2024-01-03");
    story.expect(
        CUSTOMER_VERSIONS,
        "1 | 1 | Ann | Oslo | -infinity  | 2024-01-02 | f
         2 | 2 | Bo  | Rome | -infinity  | infinity   | t
         3 | 1 | Ann | NULL | 2024-01-02 | 2024-01-03 | f
         4 | 1 | Ann | Oslo | 2024-01-03 | infinity   | t",
    );
    story.expect("select customer_key from dw.customers_current", "0 \n 2 \n 4");
}

#[test]
fn other_columns_are_overwritten_in_all_versions_unless_they_are_fixed() {
    let story =
        shop::loaded(&[&CUSTOMERS.replace("name, city", "name, city, city as first_city"), "fixed = [\"first_city\"]"]);
    let versions =
        "select customer_key, name, city, first_city, batch_execution_id from dw.customers where id is not null";
    story.night("update customers set name = 'Anne', city = 'Bern' where id = 1", "--at 2024-01-02");
    story.expect(versions, "1 | Anne | Oslo | Oslo | 2 \n 2 | Bo | Rome | Rome | 1 \n 3 | Anne | Bern | Oslo | 2");
    story
        .night("update customers set name = 'Anna' where id = 1", "--at 2024-01-03")
        .changed("shop.customers ~1, dw.customers ~1");
    story.expect(versions, "1 | Anna | Oslo | Oslo | 3 \n 2 | Bo | Rome | Rome | 1 \n 3 | Anna | Bern | Oslo | 3");
}

#[test]
fn a_member_that_leaves_keeps_its_version_until_it_returns() {
    let story = shop::loaded(&[CUSTOMERS]);
    let versions =
        "select customer_key, city, row_is_current, row_is_deleted, batch_execution_id from dw.customers where id = 2";
    story.night("delete from customers where id = 2", "--at 2024-01-02").changed("shop.customers -1, dw.customers -1");
    story.run("--at 2024-01-03 --full").changed("");
    story.expect(versions, "2 | Rome | t | t | 2");
    story
        .night("insert into customers values (2, 'Bo', 'Rome')", "--at 2024-01-04")
        .changed("shop.customers +1, dw.customers +1");
    story.expect(versions, "2 | Rome | t | f | 4");

    story.night("delete from customers where id = 2", "--at 2024-01-05");
    story.night("insert into customers values (2, 'Bo', 'Graz')", "--at 2024-01-06");
    story.expect(versions, "2 | Rome | f | f | 6 \n 3 | Graz | t | f | 6");
}

#[test]
fn history_can_be_switched_on_and_off() {
    let story = shop::loaded(&[&CUSTOMERS.replace("history", "# history"), shop::SALES]);
    story.expect("select to_regclass('dw.customers_current')", "NULL");
    story.night("update customers set city = 'Bern' where id = 1", "--at 2024-01-02");
    story.edit("# history", "history");
    story.night(
        "update customers set city = 'Cork' where id = 1; insert into orders values (12, 1, '2024-01-03')",
        "--at 2024-01-03",
    );
    story.expect("select customer_key, city from dw.customers where id = 1", "1 | Bern \n 3 | Cork");
    story.expect("select city from dw.customers_current where id = 1", "Cork");

    story.edit("history", "# history");
    story.night(
        "update customers set city = 'Graz' where id = 1; insert into orders values (13, 1, '2024-01-04')",
        "--at 2024-01-04",
    );
    story.expect("select customer_key, city from dw.customers where id = 1", "1 | Graz \n 3 | Graz");
    story.expect(shop::SALES_KEYS, "10 | 1 \n 11 | 2 \n 12 | 3 \n 13 | 3");
}

#[test]
fn the_calendar_describes_each_day_and_can_be_extended() {
    let story = story!(
        "create table visits (id int primary key, at timestamptz);
         insert into visits values (1, '2024-12-29 20:00+00'), (2, '2025-01-02 00:00+00'), (3, null), (4, 'infinity')",
        r#"warehouse.time_zone = "Asia/Tokyo"
           dimensions.days.calendar = { from = 2024-12-29, to = 2024-12-31 }
           [facts.visits]
           key = ["id"]
           sql = "select * from shop.visits"
           lookups.date_key = { dimension = "days", on = ["at"] }"#
    );
    story.run("").changed("shop.visits +4, dw.days +3, dw.visits +4");
    story.expect(
        "select date_key, date, year, quarter, month_name, day_name, is_weekend, iso_year, iso_week from dw.days",
        "0        | NULL       | NULL | NULL | NULL     | NULL    | NULL | NULL | NULL
         20241229 | 2024-12-29 | 2024 | 4    | December | Sunday  | t    | 2024 | 52
         20241230 | 2024-12-30 | 2024 | 4    | December | Monday  | f    | 2025 | 1
         20241231 | 2024-12-31 | 2024 | 4    | December | Tuesday | f    | 2025 | 1",
    );
    story.expect("select id, date_key from dw.visits", "1 | 20241230 \n 2 | 0 \n 3 | 0 \n 4 | 0");
    story.run("").changed("").used("dw.days", "skipped");

    story.edit("from = 2024-12-29, to = 2024-12-31", "from = 2024-12-31, to = 2025-01-02");
    story.run("").changed("dw.days +2 -2, dw.visits ~2");
    story.expect("select id, date_key from dw.visits", "1 | 0 \n 2 | 20250102 \n 3 | 0 \n 4 | 0");
}
