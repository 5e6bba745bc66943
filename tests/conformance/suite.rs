//! The stories that hold for every kind of source.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use crate::{
    driver::{Table, Type::*},
    trial::{RANGE_ROWS, Trial},
};

fn items() -> Table {
    Table::new("items", &[("id", Int), ("name", Text)], 1)
}

pub fn rows_are_inserted_updated_and_deleted(mut trial: Trial) {
    let columns = [("id", Int), ("note", Text), ("price", Decimal), ("day", Date), ("at", Timestamp), ("big", BigInt)];
    let orders = Table::new("orders", &columns, 1);
    let [a, b, c, d] = [
        "1|größe 🌊|12.50|2024-02-29|2024-03-31 02:15:00|9223372036854775807",
        "2|NULL|NULL|NULL|NULL|NULL",
        "3|a \"quoted\", broken\nline\\n|-0.01|0001-01-01|9999-12-31 23:59:59.999999|-9223372036854775808",
        "2|'); drop table orders; --|0.00|1999-12-31|1969-12-31 23:59:59.5|0",
    ];
    trial.night(orders.with([a, b])).changed("shop.orders +2");
    trial.run("").changed("");
    trial.night(orders.with([c, d])).changed("shop.orders +1 ~1 -1");
    trial.night(orders.with([a, d, c])).changed("shop.orders +1");
    trial.run("--full").changed("");
    trial.story.expect("set longshore.as_of = 1; select id, price from shop.orders", "1 | 12.50 \n 2 | NULL");
}

pub fn every_small_difference_is_a_change(mut trial: Trial) {
    let table = Table::new("items", &[("id", Int), ("a", Text), ("b", Code), ("n", Int)], 1);
    let empty = if trial.can.tells_null_from_empty { "1||x|1" } else { "1| |x|1" };
    trial.night(table.with(["1|NULL|x|1", "2|ab|c|1", "3|x|oak|1", "4|x|x|5", "5|plumless|x|1", "6|x|x|1"]));
    let changed = table.with([empty, "2|a|bc|1", "3|x|OAK|1", "4|x|x|-5", "5|buckeroo|x|1", "6|x |x|1"]);
    trial.night(changed).changed("shop.items ~6");
}

pub fn keys_of_several_columns_are_kept_apart(mut trial: Trial) {
    let lines = Table::new("lines", &[("a", Int), ("b", Int), ("n", Int)], 2);
    let others = || (0..3 * RANGE_ROWS).map(|number| format!("{}|{}|0", number / 40, number % 40));
    trial.night(lines.with(others().chain(["4|56|1".into(), "45|6|1".into()])));
    trial.night(lines.with(others().chain(["4|56|1".into(), "45|6|2".into()]))).changed("shop.lines ~1");
}

pub fn equal_rows_without_a_key_are_counted(mut trial: Trial) {
    let table = Table { key: 0, ..items() };
    trial.night(table.with(["1|oak", "1|oak", "2|NULL"])).changed("shop.items +3");
    trial.night(table.with(["2|NULL", "1|oak"])).changed("shop.items -1");
    trial.night(table.with(["1|oak", "2|NULL", "1|oak", "1|oak"])).changed("shop.items +2");
}

pub fn text_keys_in_many_ranges_are_each_read_once(mut trial: Trial) {
    let table = Table::new("codes", &[("code", Code), ("n", Int)], 1);
    let row = |number: usize| format!("{}{number}|{number}", ["a", "B", "c", "D", "é", "_", "'", "\\"][number % 8]);
    trial.night(table.with((0..6 * RANGE_ROWS).map(row)));
    let findings = trial.story.longshore("check").succeeded().stdout;
    assert_eq!(findings.contains(" ranges"), trial.can.cuts_by_rows, "{findings}");
    trial.night(table.with((10..12 * RANGE_ROWS).map(row))).changed(&format!("shop.codes +{} -10", 6 * RANGE_ROWS));
    trial.run("").changed("");
}

pub fn only_changed_rows_reach_the_warehouse(mut trial: Trial) {
    let mut rows: BTreeMap<_, _> = (1..=6 * RANGE_ROWS).map(|id| (2 * id, "oak")).collect();
    let table = |rows: &BTreeMap<usize, &str>| items().with(rows.iter().map(|(id, name)| format!("{id}|{name}")));
    trial.night(table(&rows));
    trial.story.warehouse.execute(
        "create sequence public.sent;
         create function public.count_sent() returns trigger language plpgsql as
           $$ begin perform nextval('public.sent'); return new; end $$;
         create trigger counted before insert on longshore.delta_1
           for each row when (new.longshore_seen) execute function public.count_sent()",
    );
    for (night, sent) in [(0, "3"), (1, "6")] {
        // Every later row moves up, and the first row of a range is among those that change.
        rows.extend([(1 + 2 * night, "new"), (5 + 2 * night, "new"), (2 * RANGE_ROWS * (night + 1) + 2, "elm")]);
        rows.remove(&(8 * RANGE_ROWS + 20 + 2 * night));
        trial.night(table(&rows)).changed("shop.items +2 ~1 -1");
        trial.story.expect("select last_value from public.sent", sent);
    }
}

pub fn columns_are_added_widened_and_dropped(mut trial: Trial) {
    trial.models = "facts.stock = { key = ['id'], sql = 'select id, n from shop.items' }";
    let table = |columns: &[_], rows: [&str; 2]| Table::new("items", columns, 1).with(rows);
    trial.night(table(&[("id", Int), ("n", Int)], ["1|5", "2|6"]));
    trial.night(table(&[("id", Int), ("n", Int), ("name", Text)], ["1|5|oak", "2|6|elm"])).changed("");
    let widened = table(&[("id", Int), ("n", BigInt), ("name", Text)], ["1|3000000000|oak", "2|6|elm"]);
    trial.night(widened).changed("shop.items ~1, dw.stock ~1");
    let narrowed = table(&[("id", Int), ("n", BigInt)], ["1|7", "2|6"]);
    trial.night(narrowed).changed("shop.items ~1, dw.stock ~1");
    trial.night(table(&[("id", Int), ("n", Int)], ["1|7", "2|8"])).changed("shop.items ~1, dw.stock ~1");
    trial.store(table(&[("id", Int), ("amount", Int)], ["1|7", "2|8"]));
    trial.story.refused("", 2, &["stock", "\"n\""]);
}

pub fn awkward_names_are_loaded(mut trial: Trial) {
    let columns = [("from", Int), ("a\"b", Text), ("Größe", Text), ("checksum", Int), ("c`d]", Int)];
    let table = Table::new("Order", &columns, 1);
    trial.night(table.with(["1|a|b|2|3"]));
    trial.night(table.with(["1|a|c|2|3", "2|a|b|2|3"]));
}

pub fn keys_join_and_look_up_as_in_the_source(mut trial: Trial) {
    trial.models = "
        dimensions.dim_customer = { key = ['code'], sql = 'select code, name from shop.customers' }
        [facts.joined]
        key = ['id']
        sql = 'select id, name from shop.orders o left join shop.customers c on c.code = o.code'
        [facts.looked_up]
        key = ['id']
        sql = 'select id, code from shop.orders'
        lookups.customer_key = { dimension = 'dim_customer', on = ['code'], missing = 'unknown' }";
    let customers = Table::new("customers", &[("code", Code), ("name", Text)], 1);
    trial.store(customers.with(["AB1|Ada", "CD2|Cy"]));
    trial.night(Table::new("orders", &[("id", Int), ("code", Code)], 1).with(["1|AB1", "2|ab1", "3|AB1 ", "4|AB2"]));
    trial.night(customers.with(["AB1|Ann", "CD2|Cy"]));

    let name = |matches| if matches { "Ann" } else { "NULL" };
    let (by_case, by_spaces) = (name(trial.can.ignores_case), name(trial.can.ignores_trailing_spaces));
    let expected = format!("1 | Ann \n 2 | {by_case} \n 3 | {by_spaces} \n 4 | NULL");
    trial.story.expect("select id, name from dw.joined", &expected);
    trial.story.expect("select id, name from dw.looked_up join dw.dim_customer using (customer_key)", &expected);
}

/// A source that cannot hold a NUL must alter nothing.
pub fn a_nul_is_replaced_and_counted(mut trial: Trial) {
    let nul = if trial.can.holds_nul { '\0' } else { '\u{fffd}' };
    trial.store(items().with([format!("1|a{nul}b"), format!("2|{nul}"), "3|oak".to_owned()]));
    let altered = trial.can.holds_nul.then(|| json!([{ "column": "name", "rule": "nul", "values": 2 }]));
    assert_eq!(trial.story.run("").json()["tables"][0].get("altered"), altered.as_ref());
    trial.story.expect("select * from shop.items", "1 | a\u{fffd}b \n 2 | \u{fffd} \n 3 | oak");
    if trial.can.holds_nul {
        trial.story.longshore("status 1").succeeded().printed(&["shop.items.name 2 a NUL character became U+FFFD"]);
    }
    assert_eq!(trial.story.run("").changed("").json()["tables"][0].get("altered"), None);
}

pub fn a_table_that_empties_or_vanishes_stops_the_batch(mut trial: Trial) {
    trial.night(items().with(["1|oak", "2|elm"]));
    trial.store(items());
    trial.story.refused("", 1, &["shop.items came back empty"]);
    trial.run("--allow-deletes shop.items").changed("shop.items -2");
    trial.night(items().with(["1|oak"])).changed("shop.items +1");
    trial.remove("items");
    let outcome = trial.story.longshore("run");
    assert!(outcome.code != Some(0) && outcome.stderr.contains("items"), "{outcome}");
    trial.story.expect("select * from shop.items", "1 | oak");
}

pub fn excluded_columns_are_not_staged(mut trial: Trial) {
    trial.settings.push("exclude_columns = ['card']".to_owned());
    let table = Table::new("items", &[("id", Int), ("card", Text), ("name", Text)], 1);
    trial.store(table.with(["1|x4111|oak"]));
    trial.story.run("");
    trial.store(table.with(["1|x5500|oak"]));
    trial.story.run("").changed("");
    trial.story.expect("select * from shop.items", "1 | oak");
}

pub fn random_nights_leave_staging_equal_to_the_source(mut trial: Trial) {
    trial.settings.push("max_deleted = 1.0".to_owned());
    let (mut random, mut rows) = (StdRng::seed_from_u64(8), BTreeMap::new());
    for night in 0..10 {
        // A run of neighbouring keys comes or goes, so that ranges swell and empty.
        let (before, start) = (rows.clone(), random.random_range(0..600));
        for id in (start..start + 4 * RANGE_ROWS).chain((0..20).map(|_| random.random_range(0..800))) {
            if night % 3 == 2 {
                rows.remove(&id);
            } else {
                rows.insert(id, ["oak", "elm", "NULL"][(id + night / 2) % 3]);
            }
        }
        let summary = trial.night(items().with(rows.iter().map(|(id, name)| format!("{id}|{name}")))).json();
        let inserted = rows.keys().filter(|id| !before.contains_key(*id)).count();
        let updated = rows.iter().filter(|(id, name)| before.get(*id).is_some_and(|old| old != *name)).count();
        assert_eq!(summary["tables"][0]["method"] == "log", trial.is_in_log_mode() && night > 0, "night {night}");
        let counts = ["inserted", "updated", "deleted"].map(|count| summary["tables"][0][count].clone());
        assert_eq!(counts, [inserted, updated, before.len() + inserted - rows.len()], "night {night}");
    }
}
