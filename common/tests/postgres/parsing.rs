use longshore_common::ErrorKind::Project;
use longshore_common::postgres::Endpoint;
use secrecy::ExposeSecret;

use crate::support::{Home, assert_error, endpoint};

#[test]
fn every_spelling_gives_the_same_endpoint() {
    let url = endpoint("postgres://ann:it's%20a%2Fb@db:5432/my%20shop");
    assert_eq!(format!("{url} {url:?}"), "ann@db:5432/my shop Endpoint(ann@db:5432/my shop)");
    for text in [
        "postgresql://ann:it's a%2fb@db/my%20shop?",
        "postgres://?host=db&user=ann&password=it's%20a/b&dbname=my%20shop",
        r"host = db user=ann password='it\'s a/b'  dbname=my\ shop",
    ] {
        assert_eq!(endpoint(text), url, "{text}");
    }
    assert_ne!(endpoint("postgres://ann:other@db/my%20shop"), url);
    assert_eq!(Endpoint::unseal(url.seal().expose_secret()).unwrap(), url);
    assert_eq!(endpoint("postgres://ann:a?b#c:d@db"), endpoint("host=db user=ann password=a?b#c:d"));
}

#[test]
fn hosts_pair_up_with_ports() {
    for (text, shown) in [
        ("postgres://ann@a:1,[::1]:2,[::2],b/shop", "ann@a:1,[::1]:2,[::2]:5432,b:5432/shop"),
        ("user=ann host=a,b port=7", "ann@a:7,b:7/ann"),
        ("user=ann hostaddr=127.0.0.1", "ann@127.0.0.1:5432/ann"),
        ("postgres://ann@%2Fsockets/shop", "ann@/sockets:5432/shop"),
        ("postgres://db/shop?user=ann@corp", "ann@corp@db:5432/shop"),
    ] {
        assert_eq!(endpoint(text).to_string(), shown);
    }
    assert_error(&Home::new().parse("host=a,b,c port=1,2", &[]).unwrap_err(), Project, "differ in length", "`port`");
}

#[test]
fn the_defaults_are_the_system_user_and_the_local_socket() {
    let user = nix::unistd::User::from_uid(nix::unistd::geteuid()).unwrap().unwrap().name;
    let shown = endpoint("postgres://").to_string();
    assert!(
        ["/var/run/postgresql", "/tmp"].iter().any(|folder| shown == format!("{user}@{folder}:5432/{user}")),
        "{shown}"
    );

    let home = Home::new();
    home.write(".pgpass", "localhost:5432:*:*:local", 0o600);
    assert_eq!(home.parse("", &[]).unwrap(), endpoint("password=local"));
}

#[test]
fn the_string_wins_over_the_environment() {
    let variables = [("PGHOST", "other"), ("PGPORT", "7"), ("PGUSER", "bob"), ("PGDATABASE", "crm")];
    assert_eq!(Home::new().parse("postgres://ann@db", &variables).unwrap().to_string(), "ann@db:7/crm");
}

#[test]
fn no_piece_of_a_badly_escaped_password_is_shown() {
    let marks = ["@", "/", "?", "#", ":", "%", "%ff", "&", "=", ",", "[", " ", "'", "\\", ""];
    let home = Home::new();
    let mut texts = Vec::new();
    for (first, second, start) in itertools::iproduct!(marks, marks, ["zq", "4711"]) {
        let password = format!("{start}{first}zq{second}zq");
        texts.extend([
            format!("postgres://ann:{password}@db/shop"),
            format!("postgres://ann:{password}@db"),
            format!("postgres://db:5432?password={password}"),
            format!("postgres://ann@db/shop?password={password}"),
            format!("postgre://ann:{password}@db/shop"),
            format!("host=db password={password} user=ann"),
        ]);
    }
    texts.extend(
        [
            "user= password=zq",
            "host=db;Password=zq",
            "postgres://db/shop&password=zq",
            "dbname=postgres://ann:zq@db",
            "postgres://ann:zq",
        ]
        .map(String::from),
    );
    for text in texts {
        let shown = format!("{:?}", home.parse(&text, &[]));
        assert!(!shown.contains("zq") && !shown.contains("4711"), "{text} shows {shown}");
    }
    assert!(!format!("{:?}", Endpoint::unseal(r#"{"hosts":"zq"}"#).unwrap_err()).contains("zq"));
}

#[test]
fn a_setting_that_cannot_be_honoured_is_refused() {
    let home = Home::new();
    for (setting, message, remedy) in [
        ("sslmod=require", "unknown parameter", "`sslmode`"),
        ("sslmode=verify", "one of disable, allow", "Correct"),
        ("port=0", "from 1 to 65535", "Correct"),
        ("connect_timeout=soon", "whole number", "Correct"),
        ("gssencmode=require", "cannot honour", "disable or prefer"),
        ("sslcrl=list.crl", "cannot honour", "Remove"),
        ("sslmode=verify-ca", "no authority", "sslrootcert"),
        ("sslmode=require sslrootcert=system", "name is checked", "verify-full"),
        ("sslmode=require sslrootcert=missing.crt", "missing.crt", "PGSSLROOTCERT"),
        ("sslcert=client.crt", "has no key", "sslkey"),
    ] {
        assert_error(&home.parse(&format!("host=db {setting}"), &[]).unwrap_err(), Project, message, remedy);
    }
    assert_error(&home.parse("host=db", &[("PGSERVICE", "erp")]).unwrap_err(), Project, "PGSERVICE", "Remove");
    home.write(".postgresql/root.crt", "not a certificate", 0o644);
    assert_error(&home.parse("host=db", &[]).unwrap_err(), Project, "no certificate", "PEM");
    assert_eq!(endpoint("postgres://db?ssl=true"), endpoint("host=db requiressl=1"));
}
