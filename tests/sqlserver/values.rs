//! Every type arrives exactly, or by a rule that is counted.

use serde_json::json;

use crate::Shop;

/// A type, a value in the source, and the staged type and value.
const VALUES: [(&str, &str, &str, &str); 32] = [
    ("bit", "1", "boolean", "t"),
    ("tinyint", "255", "smallint", "255"),
    ("smallint", "-32768", "smallint", "-32768"),
    ("bigint", "-9223372036854775808", "bigint", "-9223372036854775808"),
    (
        "decimal(38,10)",
        "-9999999999999999999999999999.9999999999",
        "numeric(38,10)",
        "-9999999999999999999999999999.9999999999",
    ),
    (
        "numeric(38,38)",
        "0.00000000000000000000000000000000000001",
        "numeric(38,38)",
        "0.00000000000000000000000000000000000001",
    ),
    ("money", "922337203685477.5807", "numeric(19,4)", "922337203685477.5807"),
    ("smallmoney", "-214748.3648", "numeric(10,4)", "-214748.3648"),
    ("real", "0.1", "real", "0.1"),
    ("float", "1.7976931348623157e308", "double precision", "1.7976931348623157e+308"),
    ("date", "0001-01-01", "date", "0001-01-01"),
    ("time(3)", "23:59:59.999", "time without time zone", "23:59:59.999"),
    ("datetime", "1753-01-01 00:00:00.007", "timestamp without time zone", "1753-01-01 00:00:00.007"),
    ("datetime", "9999-12-31 23:59:59.997", "timestamp without time zone", "9999-12-31 23:59:59.997"),
    ("smalldatetime", "2079-06-06 23:59:00", "timestamp without time zone", "2079-06-06 23:59:00"),
    ("datetime2(0)", "2024-03-31 02:15:00", "timestamp without time zone", "2024-03-31 02:15:00"),
    ("datetimeoffset(4)", "2024-01-01 12:00:00.1234 +00:00", "timestamp with time zone", "2024-01-01 12:00:00.1234+00"),
    ("uniqueidentifier", "6f9619ff-8b86-d011-b42d-00c04fc964ff", "uuid", "6f9619ff-8b86-d011-b42d-00c04fc964ff"),
    ("char(4)", "ab", "bpchar", "ab  "),
    ("varchar(9) collate SQL_Latin1_General_CP437_CI_AS", "╔═ ", "character varying(9)", "╔═ "),
    ("varchar(8000)", "", "character varying(8000)", ""),
    ("nvarchar(2)", "🌊", "character varying(2)", "🌊"),
    ("ntext", "größe", "character varying", "größe"),
    ("xml", "<a b=\"1\"/>", "character varying", "<a b=\"1\"/>"),
    ("binary(2)", "00ff", "bytea", "\\x00ff"),
    ("varbinary(max)", "", "bytea", "\\x"),
    ("image", "0102", "bytea", "\\x0102"),
    ("timestamp", "00000000000007d1", "bytea", "\\x00000000000007d1"),
    ("hierarchyid", "/1/2.5/", "character varying", "/1/2.5/"),
    ("geography", "SRID=4326;POINT (1 2)", "character varying", "SRID=4326;POINT (1 2)"),
    ("sql_variant", "12.50", "character varying", "12.50"),
    ("vector", "[1,2]", "character varying", "[1,2]"),
];

#[test]
fn every_type_arrives_exactly() {
    let shop = Shop::new("");
    let names: Vec<_> = (0..VALUES.len()).map(|number| format!("c{number}")).collect();
    let columns: Vec<_> = names.iter().zip(VALUES).map(|(name, value)| (name.as_str(), value.0)).collect();
    shop.store("all", &columns, 0, &[VALUES.map(|it| it.1).join("|"), VALUES.map(|_| "NULL").join("|")]);
    let long = "größe 🌊".repeat(20_000);
    shop.store("long", &[("id", "int"), ("body", "nvarchar(max)")], 1, &[format!("1|{long}")]);
    assert_eq!(shop.story.run("").json()["tables"][0].get("altered"), None);

    let warehouse = &shop.story.warehouse;
    let types = "select format_type(atttypid, atttypmod) from pg_attribute where attrelid = 'shop.all'::regclass order by attnum";
    assert_eq!(warehouse.rows(types), VALUES.map(|it| it.2));
    assert_eq!(
        warehouse.rows("select * from shop.all order by c0"),
        [VALUES.map(|it| it.3).join(" | "), VALUES.map(|_| "NULL").join(" | ")]
    );
    assert!(warehouse.value("select body from shop.long") == long);
    shop.story.run("").changed("");
}

#[test]
fn what_postgresql_cannot_hold_is_counted_and_still_seen_to_change() {
    let shop = Shop::new("");
    let columns =
        [("id", "int"), ("until", "datetime2"), ("at", "time"), ("seen", "datetimeoffset"), ("name", "nvarchar(9)")];
    let mut cells =
        ["1", "9999-12-31 23:59:59.9999999", "00:00:00.0000001", "2024-01-01 12:00:00 +05:00", "0x610000d8"];
    shop.store("items", &columns, 1, &[cells.join("|")]);
    let altered =
        [("until", "beyond_microseconds"), ("at", "beyond_microseconds"), ("seen", "offset"), ("name", "broken_text")];
    let altered = altered.map(|(column, rule)| json!({ "column": column, "rule": rule, "values": 1 }));
    assert_eq!(shop.story.run("").json()["tables"][0]["altered"], json!(altered));
    for (place, cell) in [(1, "9999-12-31 23:59:59.9999998"), (3, "2024-01-01 03:30:00 -03:30"), (4, "0x610001d8")] {
        cells[place] = cell;
        shop.store("items", &columns, 1, &[cells.join("|")]);
        shop.story.run("").changed("shop.items ~1");
        shop.story.expect(
            "select * from shop.items",
            "1 | 9999-12-31 23:59:59.999999 | 00:00:00 | 2024-01-01 07:00:00+00 | a\u{fffd}",
        );
    }
}

#[test]
fn keys_that_differ_in_the_seventh_digit_stay_apart() {
    let shop = Shop::new("");
    let rows = [
        "2024-01-01 00:00:00.0000001|2024-01-01 12:00:00 +05:00",
        "2024-01-01 00:00:00.0000002|2024-01-01 12:00:00 +05:00",
    ];
    shop.store("events", &[("at", "datetime2"), ("sent", "datetimeoffset")], 2, &rows);
    shop.story.run("").changed("shop.events +2");
    shop.story.expect(
        "select at, sent::timestamptz from shop.events",
        "2024-01-01 00:00:00.0000001 | 2024-01-01 07:00:00+00 \n 2024-01-01 00:00:00.0000002 | 2024-01-01 07:00:00+00",
    );
}

#[test]
fn keys_of_every_type_are_cut_into_ranges() {
    let shop = Shop::new("sources.shop.range_rows = 2");
    let keys = [
        ("uniqueidentifier", "0000000#-0000-0000-0000-00000000000~"),
        ("varchar(9)", "a'#\\"),
        ("nchar(3)", "ö#"),
        ("decimal(38,10)", "-0.00000000#"),
        ("money", "#.5"),
        ("real", "0.#"),
        ("float", "#e-300"),
        ("date", "000#-01-01"),
        ("datetime", "2020-01-13 10:00:0#.007"),
        ("smalldatetime", "2020-01-13 10:0#:00"),
        ("time", "10:00:00.000000#"),
        ("datetimeoffset(3)", "2020-01-01 00:00:00 +0#:00"),
        ("binary(2)", "0#00"),
        ("hierarchyid", "/#/"),
        ("tinyint", "#"),
    ];
    for (number, (kind, pattern)) in keys.iter().enumerate() {
        let rows: Vec<_> =
            (1..=7).map(|n| pattern.replace('#', &n.to_string()).replace('~', &(8 - n).to_string())).collect();
        shop.store(&format!("t{number}"), &[("id", kind)], 1, &rows);
    }
    assert_eq!(shop.story.longshore("check").succeeded().stdout.matches("in 4 ranges").count(), keys.len());
    shop.story.run("").changed(&(0..keys.len()).map(|number| format!("shop.t{number} +7,")).collect::<String>());
    shop.story.run("").changed("");
}

#[test]
fn a_key_keeps_its_case_where_the_source_minds_it() {
    let shop = Shop::new("");
    shop.store("codes", &[("code", "varchar(9) collate Latin1_General_100_BIN2")], 1, &["ab", "AB"]);
    shop.story.run("").changed("shop.codes +2");
    shop.story.expect("select code from shop.codes where code = 'ab  '", "ab");
}
