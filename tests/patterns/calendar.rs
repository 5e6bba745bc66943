//! Fiscal years, and calendars that grow.

use longshore_harness::story;

use crate::shop::{self, ADJUSTMENT, DAYS, fact};

#[test]
fn a_fiscal_year_is_named_for_the_year_in_which_it_ends() {
    let story = story!(
        "",
        "dimensions.april.calendar = { from = 2024-01-01, to = 2024-12-31, fiscal_year_start = 4 }
         dimensions.january = { calendar = { from = 2024-01-01, to = 2024-12-31 }, fiscal_year_start = 1 }"
    );
    story.run("");
    let fiscal = |calendar| {
        format!(
            "select date_key, fiscal_year, fiscal_quarter, fiscal_month from dw.{calendar}
             where date_key in (20240101, 20240331, 20240401, 20241231)"
        )
    };
    story.expect(
        &fiscal("april"),
        "20240101 | 2024 | 4 | 10 \n 20240331 | 2024 | 4 | 12 \n 20240401 | 2025 | 1 | 1 \n 20241231 | 2025 | 3 | 9",
    );
    story.expect(
        &fiscal("january"),
        "20240101 | 2024 | 1 | 1 \n 20240331 | 2024 | 1 | 3 \n 20240401 | 2024 | 2 | 4 \n 20241231 | 2024 | 4 | 12",
    );
}

#[test]
fn fiscal_columns_can_be_added_and_changed() {
    let story = shop::loaded("", &[DAYS]);
    let first_of_march = "select fiscal_year, fiscal_month from dw.days where date_key = 20240301";
    story.edit("2024-03-31 }", "2024-03-31, fiscal_year_start = 3 }");
    story.run("");
    story.expect(first_of_march, "2025 | 1");
    story.edit("start = 3", "start = 10");
    story.run("").changed("dw.days ~91");
    story.expect(first_of_march, "2024 | 6");
}

#[test]
fn extending_a_calendar_re_keys_the_facts_that_had_0() {
    let lookup = "lookups.date_key = { dimension = 'days', on = ['day'] }";
    let story = shop::loaded(
        "insert into orders values (12, 1, '2024-04-02', 1), (13, 1, '2023-12-31', 2), (14, 1, '2030-01-01', 3)",
        &[DAYS, &fact("sales", lookup), &fact("books", &format!("{ADJUSTMENT}\n{lookup}"))],
    );
    story.edit("from = 2024-01-01, to = 2024-03-31", "from = 2023-12-31, to = 2024-04-30");
    story.run("--at 2024-03-02").changed("dw.days +31, dw.sales ~2, dw.books ~2");
    story.expect("select id, date_key from dw.sales where id > 11", "12 | 20240402 \n 13 | 20231231 \n 14 | 0");
    story.expect("select date_key, amount from dw.books where id = 12", "0 | 1 \n 0 | -1 \n 20240402 | 1");
}
