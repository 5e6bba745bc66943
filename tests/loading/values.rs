//! Values of every type, and awkward names, arrive exactly.

use longshore_harness::story;

use crate::shop;

const USER_TYPES: &str = "
    create extension citext; create extension hstore;
    create type mood as enum ('sad', 'so, so', 'glad');
    create domain price as numeric(8,2) check (value >= 0);
    create domain tags as text[];
    create domain feeling as mood;
    create type item as (name text, cost price, moods mood[]);
    create type span as range (subtype = float8);";

/// A type, and two of its values.
const SAMPLES: &[[&str; 3]] = &[
    ["boolean", "t", "f"],
    ["smallint", "-32768", "32767"],
    ["integer", "-2147483648", "2147483647"],
    ["bigint", "-9223372036854775808", "9223372036854775807"],
    ["numeric(38,10)", "9999999999999999999999999999.9999999999", "NaN"],
    ["numeric", "Infinity", "1.500"],
    ["real", "1.17549435e-38", "-Infinity"],
    ["float8", "0.30000000000000004", "NaN"],
    ["money", "12.34", "-0.01"],
    ["text", "tab\t \\N 'quoted' \\ größe 🚢", ""],
    ["varchar(5)", "ab ", "ab"],
    ["char(4)", "ab", " ab"],
    ["bpchar", "abc", "abd"],
    ["\"char\"", "a", "b"],
    ["name", "one", "two"],
    ["bytea", r"\x00ff00", r"\x"],
    ["date", "infinity", "0044-03-15 BC"],
    ["time", "24:00", "00:00:00.000001"],
    ["timetz", "12:00+02", "11:00+01"],
    ["timestamp", "294276-12-31 23:59:59.999999", "-infinity"],
    ["timestamptz(3)", "2024-10-27 02:30:00.123+02", "2024-10-27 02:30:00.123+01"],
    ["interval", "1 mon -2 days 03:04:05.678", "30 days"],
    ["interval day to second(2)", "1 day", "24:00"],
    ["uuid", "00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"],
    ["json", r#"{"b": 1,  "a": 2, "a": 3}"#, "null"],
    ["jsonb", r#"{"a": [1.0, null]}"#, r#"{"a": [1.00, null]}"#],
    ["jsonpath", "$.a[*]", "$.b"],
    ["xml", "<a>1</a>", "loose <b/>"],
    ["inet", "192.0.2.1/24", "2001:db8::1"],
    ["cidr", "192.0.2.0/24", "2001:db8::/32"],
    ["macaddr", "00:00:5e:00:53:01", "00:00:5e:00:53:02"],
    ["bit(3)", "101", "010"],
    ["varbit", "1", "10"],
    ["point", "(0.1,2)", "(2,0.1)"],
    ["box", "(1,1),(0,0)", "(2,2),(1,1)"],
    ["polygon", "((0,0),(1,1),(1,0))", "((0,0),(2,2),(2,0))"],
    ["tsvector", "a:1 b:2A", "a:1 b:2B"],
    ["tsquery", "a & b", "a <-> b"],
    ["oid", "4294967295", "0"],
    ["pg_lsn", "0/1", "FF/FF"],
    ["regclass", "pg_class", "pg_type"],
    ["int[]", "[0:1][1:2]={{1,NULL},{3,4}}", "{}"],
    ["text[]", r#"{"NULL",NULL,"a,b"}"#, r#"{""}"#],
    ["varchar(3)[]", "{abc}", "{ab}"],
    ["json[]", r#"{"{}"}"#, r#"{"{ }"}"#],
    ["int4range", "[1,5)", "empty"],
    ["tstzrange", "[2024-01-01 00:00+02,)", "(,)"],
    ["nummultirange", "{[1.0,2), [3,4]}", "{}"],
    ["span", "[0.1,0.30000000000000004)", "[0.1,0.3)"],
    ["mood", "so, so", "glad"],
    ["mood[]", r#"{sad,"so, so",NULL}"#, "[2:2]={glad}"],
    ["feeling", "sad", "glad"],
    ["price", "1.5", "0"],
    ["price[]", "{1.5,NULL}", "{}"],
    ["tags", "{a,b}", "{{a},{b}}"],
    ["tags[]", r#"{"{a,b}","{c}"}"#, "{}"],
    ["item", r#"("a ""b""",1.5,"{sad,glad}")"#, "(,,)"],
    ["item[]", r#"{"(a,1,{sad})",NULL}"#, r#"{"(,,)"}"#],
    ["citext", "Oak", "OAK"],
    ["citext[]", "{Oak}", "{OAK}"],
    ["hstore", "a=>1, b=>NULL", "a=>1"],
];

#[test]
fn every_type_arrives_exactly_and_a_change_of_any_is_seen() {
    // Row N has a value only in column N.
    let each = |sql: &dyn Fn(usize, &[&str; 3]) -> String| -> String {
        SAMPLES.iter().enumerate().map(|(n, sample)| sql(n, sample)).collect()
    };
    let (columns, names) = (each(&|n, [name, ..]| format!(", c{n} {name}")), each(&|n, _| format!(", c{n}")));
    let rows = each(&|n, [_, first, _]| format!("insert into t (id, c{n}) values ({n}, $v${first}$v$);"));
    let changes = each(&|n, [.., second]| format!("update t set c{n} = $v${second}$v$ where id = {n};"));
    let story = story!(
        &format!("{USER_TYPES} create table t (id int primary key {columns}); {rows} create table keyless as table t"),
        r#"sources.shop.include = ["keyless"]
           facts.plain = { key = ["id"], sql = "select * from shop.t" }
           facts.ledger = { key = ["id"], pattern = "ledger", sql = "select * from shop.t" }
           dimensions.members = { key = ["id"], surrogate_key = "member_key", sql = "select * from shop.t" }"#
    );
    let expect_source_values = || {
        for table in ["shop.t", "shop.keyless", "dw.plain", "dw.ledger_current", "dw.members"] {
            let rows = |table| format!("select id {names} from {table} where id is not null order by id");
            for (found, expected) in story.warehouse.rows(&rows(table)).iter().zip(story.source.rows(&rows("t"))) {
                assert_eq!(*found, expected, "in {table}");
            }
        }
    };
    let counts = |keyed: &str, keyless: &str| {
        format!("shop.t {keyed}, dw.plain {keyed}, dw.ledger {keyed}, dw.members {keyed}, shop.keyless {keyless}")
            .replace('N', &SAMPLES.len().to_string())
    };
    story.run("").changed(&counts("+N", "+N"));
    expect_source_values();
    story
        .night(&format!("{changes} delete from keyless; insert into keyless table t"), "")
        .changed(&counts("~N", "+N -N"));
    expect_source_values();
    story.expect("select id from dw.ledger group by id having count(distinct checksum) < 2", "");
    story.run("--full").changed("");
}

#[test]
fn a_text_of_50_megabytes_arrives_and_its_last_letter_counts() {
    let story = story!(
        "create table t (id int primary key, n int, body text); alter table t alter body set storage external;
         insert into t values (1, 0, repeat('0123456789', 5000000))",
        r#"facts.t = { key = ["id"], sql = "select * from shop.t" }"#
    );
    story.run("");
    story.night("update t set body = left(body, -1) || '!'", "").changed("shop.t ~1, dw.t ~1");
    story.expect(
        "select octet_length(body), body = repeat('0123456789', 4999999) || '012345678!' from dw.t",
        "50000000 | t",
    );
}

#[test]
fn generated_columns_are_staged_as_values() {
    let story = shop::staged(
        "create table t (id int generated always as identity primary key, n int, twice int generated always as (n * 2) stored);
         insert into t (n) values (1)",
    );
    story.night("update t set n = 4", "").changed("shop.t ~1");
    story.expect("table shop.t", "1 | 4 | 8");
}

#[test]
fn keys_that_ignore_case_join_and_look_up_as_in_the_source() {
    for (setup, text) in [
        ("create extension citext", "citext"),
        (
            "create collation loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
            "text collate loose",
        ),
    ] {
        let story = story!(
            &format!(
                "{setup}; create table customers (code {text} primary key, name text);
                 create table orders (id int primary key, code {text});
                 insert into customers values ('AB1', 'Ann'); insert into orders values (1, 'ab1')"
            ),
            r#"dimensions.customers = { key = ["code"], surrogate_key = "customer_key", sql = "select * from shop.customers" }
               facts.joined = { key = ["id"], sql = "select id, name from shop.orders join shop.customers using (code)" }
               facts.counts = { key = ["code"], sql = "select code, count(*) from shop.orders group by code" }
               [facts.sales]
               key = ["id"]
               sql = "select * from shop.orders"
               lookups.customer_key = { dimension = "customers", on = ["code"] }"#
        );
        story.run("");
        story.night("insert into orders values (2, 'Ab1'), (3, 'cd2'), (4, 'CD2')", "");
        story.night("insert into customers values ('Cd2', 'Cy'); update customers set code = 'aB1', name = 'Anne' where code = 'ab1'", "");
        story.expect(
            "select customer_key, code, name from dw.customers",
            "0 | NULL | NULL \n 1 | aB1 | Anne \n 2 | Cd2 | Cy",
        );
        story.expect(shop::SALES_KEYS, "1 | 1 \n 2 | 1 \n 3 | 2 \n 4 | 2");
        story.expect("select id, name from dw.joined", "1 | Anne \n 2 | Anne \n 3 | Cy \n 4 | Cy");
        story.expect("select lower(code), count from dw.counts", "ab1 | 2 \n cd2 | 2");
        story.expect_staged("customers");
    }
}

#[test]
fn awkward_names_are_loaded() {
    let story = story!(
        r#"create table "Odd 'one'; %s" ("from" int primary key, "a""b" text, größe int, checksum int, "t" int, "$1 \" int);
           insert into "Odd 'one'; %s" values (1, 'x', 2, 3, 4, 5)"#,
        r#"[dimensions.'Dim "x"']
           key = ["from"]
           surrogate_key = "Select"
           history = ['a"b']
           sql = '''select "from", "a""b", größe from shop."Odd 'one'; %s"'''
           [facts."order"]
           pattern = "ledger"
           key = ["from"]
           sql = '''select "from", checksum as d, t, "$1 \" from shop."Odd 'one'; %s"'''
           lookups."Dim's key" = { dimension = 'Dim "x"', on = ["from"] }"#
    );
    story.run("");
    story.night(r#"update "Odd 'one'; %s" set "a""b" = 'y', checksum = 9"#, "");
    story.night(r#"alter table "Odd 'one'; %s" alter "$1 \" type bigint"#, "").changed("");
    story.expect(r#"table shop."Odd 'one'; %s""#, "1 | y | 2 | 9 | 4 | 5");
    story.expect(r#"select "Select", "a""b", größe from dw."Dim ""x""" where "from" = 1"#, "1 | x | 2 \n 2 | y | 2");
    story.expect(r#"select d, "$1 \", "Dim's key" from dw."order""#, "3 | 5 | 1 \n 9 | 5 | 1");
}

#[test]
fn long_names_are_kept_apart() {
    let [a, b] = ["a", "b"].map(|end| format!("{}{end}", "n".repeat(62)));
    let [x, y] = ["x", "y"].map(|end| format!("{}{end}", "m".repeat(54)));
    let model = |name: &str, table: &str| {
        format!("facts.{name} = {{ key = [\"{a}\"], sql = \"select * from shop.{table}\" }}\n")
    };
    let story = story!(
        &format!(
            "create table {a} ({a} int primary key, {b} int); insert into {a} values (1, 2);
             create table {b} ({a} int primary key, {b} int); insert into {b} values (3, 4)"
        ),
        &(model(&x, &a) + &model(&y, &b))
    );
    story.run("");
    story.night(&format!("update {b} set {b} = 5"), "").changed(&format!("shop.{b} ~1, dw.{y} ~1"));
    story.expect(&format!("select {b} from dw.{x}_current union all select {b} from dw.{y}_current"), "2 \n 5");

    // PostgreSQL would cut these to one name.
    story.project(&(model(&format!("{a}1"), &a) + &model(&format!("{a}2"), &b)));
    story.refused("", 2, &["bytes"]);
    story.project(&format!("facts.wide = {{ key = [\"id\"], sql = \"select 1 as id, 2 as {a}1, 3 as {a}2\" }}"));
    story.refused("", 2, &["wide", "63 bytes"]);
}

#[test]
fn a_models_clash_with_a_management_column_is_a_clear_error() {
    let story = story!(
        "create table t (id int primary key, checksum int)",
        r#"facts.t = { key = ["id"], sql = "select * from shop.t" }"#
    );
    story.refused("", 2, &["dw.t", "`checksum` clashes", "another name"]);
}
