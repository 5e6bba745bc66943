//! `rebuild`

use longshore_harness::{Story, story};

use crate::{
    BY_CITY, NIGHT, WAYS, loaded,
    shop::{self, CUSTOMER_VERSIONS, CUSTOMERS, LEDGER_ROWS, SALES_KEYS, SOURCE},
};

pub const UNDATED: &str = r#"
[facts.undated]
key = ["id"]
sql = "select id, customer from shop.orders"
lookups.customer_key = { dimension = "customers", on = ["customer"] }
"#;

const HISTORY: &str = "
    select id, name, city, row_effective_from::date, row_effective_to::date, row_is_deleted, row_is_inferred from dw.customers";

fn cities(story: &Story, fact: &str) -> Vec<String> {
    story.warehouse.rows(&format!(
        "select f.id, city, c.row_effective_from from dw.{fact} f left join dw.customers c using (customer_key) order by 1, 2, 3"
    ))
}

#[test]
fn skipping_a_botched_upgrade_gives_the_history_that_there_would_have_been() {
    let good = "insert into customers values (1, 'Ann', 'Bern'), (2, 'Bo', 'Kyiv'), (3, 'Cy', 'Lima')";
    let nights = [
        ("update customers set city = 'Bern' where id = 1", ""),
        ("", "delete from customers"),
        ("", "insert into customers values (1, 'Ann', '???'), (2, 'Bo', '???'), (7, 'Test', 'Test')"),
        ("", "delete from customers; insert into customers values (1, 'Bo', 'Rome'), (2, 'Ann', 'Bern')"),
        (&format!("delete from customers; {good}"), ""),
        ("update customers set city = 'Riga' where id = 1", ""),
    ];
    for way in WAYS {
        let [story, undisturbed] = [(); 2].map(|()| loaded(way, UNDATED));
        for (day, (changes, damage)) in (2..).zip(nights) {
            let orders = format!(
                "insert into orders values ({day}01, 1, '2024-01-0{day}', 1), ({day}02, 2, '2024-01-0{day}', 2)"
            );
            story
                .night(&format!("{changes}; {damage}; {orders}"), &format!("--at 2024-01-0{day} --allow-deletes shop"));
            undisturbed.night(&format!("{changes}; {orders}"), &format!("--at 2024-01-0{day}"));
        }
        let first_keys =
            "select customer_key from dw.customers where row_effective_from < '2024-01-03' and id < 4 order by 1";
        let (damaged, keys) = (story.contents(), story.warehouse.rows(first_keys));

        story.longshore("rebuild --json customers --skip 3 --skip 4,5").succeeded().used("dw.customers", "replayed");
        story.expect(HISTORY, &undisturbed.warehouse.rows(HISTORY).join("\n"));
        assert_eq!(story.warehouse.rows(first_keys), keys);
        for fact in ["sales", "ledger", "undated"] {
            assert_eq!(cities(&story, fact), cities(&undisturbed, fact), "{fact} by {way}");
        }
        let by_city = "select city, amount from dw.by_city order by 1";
        assert_eq!(story.warehouse.rows(by_city), undisturbed.warehouse.rows(by_city));

        story.longshore("rebuild --json dw.customers").succeeded().changed("");
        story.longshore("rollback --to 7").succeeded();
        story.expect_contents(&damaged, way);
    }
}

#[test]
fn a_dropped_dimension_gets_its_history_back_without_the_source() {
    for way in WAYS {
        let mut story = loaded(way, "");
        story.night(NIGHT, "--at 2024-01-02");
        let (history, sales) = (story.warehouse.rows(HISTORY).join("\n"), cities(&story, "sales"));
        story.warehouse.execute("drop table dw.customers cascade");
        let source = story.environment.remove("SHOP_URL").unwrap();
        story.longshore("rebuild customers").succeeded();
        story.expect(HISTORY, &history);
        assert_eq!(cities(&story, "sales"), sales);
        story.expect("select min(customer_key) from dw.sales", "5");
        story.environment.insert("SHOP_URL", source);
        story.run("--at 2024-01-03").changed("");
    }
}

#[test]
fn mended_logic_reaches_into_the_past_for_chosen_keys_or_all() {
    let story = story!(SOURCE, &shop::STAR.concat().replace("name, city from", "name, left(city, 1) as city from"));
    story.run("--at 2024-01-01");
    story.night(
        "update customers set city = left(city, 1) || 'x'; update orders set day = '2024-01-02' where id = 10",
        "--at 2024-01-02",
    );
    story.edit("left(city, 1) as city", "city");
    story.longshore("rebuild customers --key 1").failed(2, &["edited", "without `--key`"]);
    story.run("--at 2024-01-03");
    story
        .longshore("rebuild --json customers --key 1")
        .succeeded()
        .changed("dw.customers ~1, dw.sales ~1, dw.ledger ~1");
    story.expect(
        CUSTOMER_VERSIONS,
        "1 | 1 | Ann | Oslo | -infinity  | 2024-01-02 | f
         5 | 1 | Ann | Ox   | 2024-01-02 | infinity   | t
         2 | 2 | Bo  | R    | -infinity  | 2024-01-03 | f
         4 | 2 | Bo  | Rx   | 2024-01-03 | infinity   | t",
    );
    story.expect(SALES_KEYS, "10 | 5 \n 11 | 2");
    story.longshore("rebuild --json customers").succeeded().changed("dw.customers ~1");
    story.expect("select city from dw.customers where id = 2", "Rome \n Rx");
}

#[test]
fn a_new_pattern_or_key_needs_a_rebuild_which_a_rollback_undoes() {
    for way in WAYS {
        let story = loaded(way, "");
        story.night(NIGHT, "--at 2024-01-02");
        story.warehouse.execute("create view mine as select id, amount from dw.sales_current");
        let before = story.contents();
        story.edit("[facts.sales]", "[facts.sales]\npattern = 'ledger'");
        story.edit("key = [\"city\"]\nsql = \"select city,", "key = [\"name\"]\nsql = \"select name,");
        story.edit("group by city", "group by name");
        story.edit("\"customer_key\"", "\"version_key\"");
        story.edit("using (customer_key)", "on version_key = sales_current.customer_key");
        story.refused("", 2, &["longshore rebuild customers"]);
        story.longshore("rebuild customers sales by_city").succeeded();
        story.expect(&LEDGER_ROWS.replace("ledger", "sales"), &story.warehouse.rows(LEDGER_ROWS).join("\n"));
        story.expect("select name, amount from dw.by_city", "Ann | 7 \n NULL | 2");
        story.night("update orders set amount = 3 where id = 12", "--at 2024-01-03");
        story.expect("table mine", "10 | 6 \n 12 | 3 \n 13 | 2");

        story.longshore("rollback --to 2").succeeded();
        story.expect_contents(&before, way);
        story.project(&format!("warehouse.publish = '{way}'\n{}{BY_CITY}", shop::STAR.concat()));
        story.run("--at 2024-01-03").changed("shop.orders ~1, dw.sales ~1, dw.ledger ~1, dw.by_city ~1");
    }
}

#[test]
fn a_table_or_column_counts_as_having_always_had_its_first_values() {
    let story = shop::loaded(&[CUSTOMERS]);
    story.night("update customers set city = 'Bern' where id = 1", "--at 2024-01-02");
    story.edit(
        "name, city from shop.customers",
        "name, city, tier, land from shop.customers join shop.cities using (city)",
    );
    story.edit("[\"city\"]", "[\"city\", \"tier\", \"land\"]");
    story.night(
        "alter table customers add tier int default 1; create table cities (city text primary key, land text);
         insert into cities values ('Oslo', 'NO'), ('Bern', 'CH'), ('Rome', 'IT')",
        "--at 2024-01-03",
    );
    story.longshore("rebuild customers").succeeded();
    story.expect("select city, tier, land from dw.customers where id = 1", "Oslo | 1 | NO \n Bern | 1 | CH");
}

#[test]
fn mistakes_are_refused_with_their_remedy() {
    let story = story!(SOURCE, &shop::STAR.concat());
    story.longshore("rebuild customers").failed(1, &["no batch has been published"]);
    story.run("--at 2024-01-01");
    story.night("insert into orders values (12, 1)", "--at 2024-01-02");
    story.night("delete from orders where id = 12", "--at 2024-01-03");
    let before = story.contents();
    story.longshore("rebuild customer").failed(2, &["no model `customer`", "`customers`"]);
    story.longshore("rebuild customers --skip 99").failed(2, &["`--skip 99` names no published batch"]);
    story.longshore("rebuild customers --skip 3").failed(2, &["still holds the rows", "longshore rollback"]);
    story.longshore("rebuild customers --key abc").failed(2, &["invalid input syntax"]);
    story.longshore("rebuild customers --key 99").failed(1, &["never had the key 99"]);
    story.longshore("rebuild customers sales --key 1").failed(2, &["goes with one model"]);
    story.edit("[facts.sales]\nkey = [\"id\"]", "[facts.sales]\nkey = [\"customer\"]");
    story.longshore("rebuild sales").failed(1, &["replaying batch 2", "(customer) = (1) 2 times", "--skip 2"]);
    story.expect_contents(&before, "after failed rebuilds");
    story.longshore("rebuild sales --skip 2").succeeded();
}
