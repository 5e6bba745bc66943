use std::net::TcpListener;

use longshore_common::ErrorKind::{Failed, Transient};
use longshore_sandbox::Server;

use crate::support::{Home, SERVER, ask, assert_error, endpoint, refusal, superuser, value};

#[tokio::test]
async fn variables_alone_describe_a_connection() {
    let variables = [
        ("PGHOST", "never-looked-up.invalid"),
        ("PGHOSTADDR", "127.0.0.1"),
        ("PGPORT", &SERVER.port().to_string()),
        ("PGUSER", "postgres"),
        ("PGPASSWORD", SERVER.password()),
        ("PGDATABASE", "template1"),
        ("PGAPPNAME", "nightly"),
        ("PGOPTIONS", "-c work_mem=7MB"),
    ];
    let client = Home::new().parse("", &variables).unwrap().connect("SET shop.step = 'set up'").await.unwrap();
    let facts = "concat_ws(', ', current_database(), current_setting('application_name'), current_setting('work_mem'), \
        current_setting('shop.step'))";
    assert_eq!(value(&client, facts).await, "template1, nightly, 7MB, set up");
    assert_eq!(value(&superuser(&SERVER).await, "current_setting('application_name')").await, "longshore");
}

#[tokio::test]
async fn a_password_file_counts_only_while_it_is_private() {
    superuser(&SERVER).await.batch_execute(r"CREATE USER filed PASSWORD 'a:b\c'").await.unwrap();
    let url = format!("postgres://filed@127.0.0.1:{}/postgres", SERVER.port());
    let lines = "*:*:*:other:wrong\n127.0.0.1:*:postgres:filed:a\\:b\\\\c\n";
    let home = Home::new();

    home.write(".pgpass", lines, 0o600);
    assert_eq!(ask(&home.parse(&url, &[]).unwrap(), "user").await, "filed");
    home.write(".pgpass", lines, 0o644);
    assert_error(&refusal(&home.parse(&url, &[]).unwrap()).await, Failed, "none was given", ".pgpass");
    let elsewhere = home.write("passwords", lines, 0o600);
    assert_eq!(ask(&home.parse(&url, &[("PGPASSFILE", &elsewhere)]).unwrap(), "user").await, "filed");
}

#[tokio::test]
async fn a_refusal_gives_cause_and_remedy_but_no_password() {
    superuser(&SERVER).await.batch_execute("CREATE USER crowded PASSWORD 'zq' CONNECTION LIMIT 0").await.unwrap();
    for (query, kind, message, remedy) in [
        ("password=zq", Failed, "password authentication failed", "PGPASSWORD"),
        ("dbname=nowhere", Failed, r#"database "nowhere" does not exist"#, "create it"),
        ("user=crowded&password=zq", Transient, "too many connections", "CONNECTION LIMIT"),
        ("sslmode=require", Failed, "does not offer TLS", "`ssl`"),
        ("channel_binding=require", Failed, "channel binding", "needs TLS"),
        ("target_session_attrs=standby", Transient, "not a standby", "target_session_attrs"),
    ] {
        let error = refusal(&endpoint(&format!("{}?{query}", SERVER.url("postgres")))).await;
        assert_error(&error, kind, message, remedy);
        let shown = format!("{error:?}");
        assert!(!shown.contains("zq") && !shown.contains(SERVER.password()), "{shown}");
    }
}

#[tokio::test]
async fn a_listener_that_never_answers_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://ann@{}", silent.local_addr().unwrap());
    let endpoint = Home::new().parse(&url, &[("PGCONNECT_TIMEOUT", "1")]).unwrap();
    assert_error(&refusal(&endpoint).await, Transient, "timed out after 1 s", "connect_timeout");
}

#[tokio::test]
async fn hosts_are_tried_in_order_until_one_suits() {
    let mut primary = Server::start(&[]).unwrap();
    let mut standby = primary.standby().unwrap();
    let ports = [primary.port(), standby.port()].map(|port| port.to_string());
    let text =
        format!("host=127.0.0.1,127.0.0.1 port={} user=postgres password={}", ports.join(","), primary.password());
    let wanting = |kind| Home::new().parse(&text, &[("PGTARGETSESSIONATTRS", kind)]).unwrap();
    for (kind, index) in
        [("any", 0), ("read-write", 0), ("primary", 0), ("read-only", 1), ("standby", 1), ("prefer-standby", 1)]
    {
        assert_eq!(ask(&wanting(kind), "inet_server_port()").await, ports[index], "{kind}");
    }

    primary.stop().unwrap();
    assert_eq!(ask(&wanting("any"), "inet_server_port()").await, ports[1]);
    assert_error(&refusal(&endpoint(&primary.url("postgres"))).await, Transient, "unreachable", "running");
    let error = refusal(&wanting("read-write")).await;
    assert!(error.message.contains("unreachable") && error.message.contains("is read-only"), "{error}");

    primary.restart().unwrap();
    standby.stop().unwrap();
    assert_eq!(ask(&wanting("prefer-standby"), "inet_server_port()").await, ports[0]);
}

#[tokio::test]
async fn a_unix_socket_needs_no_tls_and_a_crash_is_transient() {
    let mut server = Server::start(&[("unix_socket_directories", ".")]).unwrap();
    let variables = [("PGHOST", server.data_dir().to_str().unwrap()), ("PGSSLMODE", "verify-full")];
    let text = format!("port={} user=postgres password={}", server.port(), server.password());
    let local = Home::new().parse(&text, &variables).unwrap();
    let client = local.connect("").await.unwrap();
    assert_eq!(value(&client, "inet_server_addr() IS NULL").await, "true");

    server.crash().unwrap();
    assert_error(&client.batch_execute("SELECT").await.unwrap_err().into(), Transient, "connection", "Run again");
    assert_error(&refusal(&local).await, Transient, "unreachable", "running");
}
