//! FreeTDS shares no code with tiberius or the stand-in, so it shows that the two have not agreed on a mistake.

use std::{fs, process::Command};

use longshore_tds::{DATABASE, PASSWORD, USER};

use crate::Shop;

/// A type, a value, and how FreeTDS writes it, which is to the millisecond.
const VALUES: [(&str, &str, &str); 23] = [
    ("bit", "1", "1"),
    ("tinyint", "255", "255"),
    ("smallint", "-32768", "-32768"),
    ("int", "2147483647", "2147483647"),
    ("bigint", "-9223372036854775807", "-9223372036854775807"),
    ("decimal(9,2)", "-0.01", "-0.01"),
    ("decimal(19,4)", "922337203685477.5807", "922337203685477.5807"),
    ("decimal(25,0)", "1234567890123456789012345", "1234567890123456789012345"),
    ("numeric(38,10)", "-9999999999999999999999999999.9999999999", "-9999999999999999999999999999.9999999999"),
    ("real", "0.5", "0.5"),
    ("float", "-1.25", "-1.25"),
    ("date", "2024-02-29", "2024-02-29 00:00:00.000"),
    ("time(3)", "23:59:59.999", "1900-01-01 23:59:59.999"),
    ("datetime", "1753-01-01 00:00:00.007", "1753-01-01 00:00:00.007"),
    ("smalldatetime", "2079-06-06 23:59:00", "2079-06-06 23:59:00.000"),
    ("datetime2(0)", "2024-03-31 02:15:00", "2024-03-31 02:15:00.000"),
    ("datetime2", "9999-12-31 23:59:59.9999999", "9999-12-31 23:59:59.999"),
    ("datetimeoffset(4)", "2024-01-01 02:00:00.1234 +05:30", "2024-01-01 02:00:00.123"),
    ("uniqueidentifier", "6f9619ff-8b86-d011-b42d-00c04fc964ff", "6F9619FF-8B86-D011-B42D-00C04FC964FF"),
    ("nvarchar(9)", "größe 🌊", "größe 🌊"),
    ("binary(2)", "00ff", "00ff"),
    ("varbinary(9)", "0102", "0102"),
    ("timestamp", "00000000000007d1", "00000000000007d1"),
];

/// Copies the query's rows out over TLS. Returns them, or else what FreeTDS said.
fn copy_out(shop: &Shop, query: &str) -> Result<String, String> {
    let (host, port) = (shop.server.address.ip(), shop.server.address.port());
    let settings = format!(
        "[erp]\nhost = {host}\nport = {port}\ntds version = 7.4\nencryption = require\nclient charset = UTF-8\n"
    );
    shop.story.write("freetds.conf", &settings);
    let rows = shop.story.path("rows");
    let output = Command::new("freebcp")
        .args([
            query,
            "queryout",
            rows.to_str().unwrap(),
            "-c",
            "-t",
            "|",
            "-S",
            "erp",
            "-D",
            DATABASE,
            "-U",
            USER,
            "-P",
            PASSWORD,
        ])
        .env("FREETDSCONF", shop.story.path("freetds.conf"))
        .output()
        .expect("FreeTDS is installed, as by `./dev test`");
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(fs::read_to_string(rows).unwrap()) } else { Err(said) }
}

#[test]
fn freetds_reads_what_the_stand_in_sends() {
    let shop = Shop::new("");
    let names: Vec<_> = (0..VALUES.len()).map(|number| format!("c{number}")).collect();
    let columns: Vec<_> = names.iter().zip(VALUES).map(|(name, value)| (name.as_str(), value.0)).collect();
    shop.store("every", &columns, 0, &[VALUES.map(|it| it.1).join("|"), VALUES.map(|_| "NULL").join("|")]);
    let rows = copy_out(&shop, &format!("select t.{} from dbo.every as t", names.join(", t."))).unwrap();
    assert_eq!(rows.lines().collect::<Vec<_>>(), [VALUES.map(|it| it.2).join("|"), VALUES.map(|_| "").join("|")]);

    let long = "größe".repeat(5000);
    shop.store("long", &[("body", "nvarchar(max)")], 0, &[&long, "NULL"]);
    assert!(copy_out(&shop, "select t.body from dbo.long as t").unwrap() == format!("{long}\n\n"));
    let said = copy_out(&shop, "select t.body from dbo.absent as t").unwrap_err();
    assert!(said.contains("208") && said.contains("Invalid object name"), "{said}");
}
