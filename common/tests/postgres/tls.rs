use std::sync::LazyLock;

use longshore_common::ErrorKind::{Failed, Project};
use longshore_common::postgres::Endpoint;
use longshore_sandbox::Server;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use secrecy::ExposeSecret;

use crate::support::{Home, ask, assert_error, refusal};

const ENCRYPTED: &str = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
const RULES: &str = "hostssl all certified 127.0.0.1/32 cert
hostssl all only_tls 127.0.0.1/32 trust
hostnossl all only_plain 127.0.0.1/32 trust
host all postgres 127.0.0.1/32 scram-sha-256";

type Authority = CertifiedIssuer<'static, KeyPair>;

static AUTHORITY: LazyLock<Authority> = LazyLock::new(|| self_signed(params("Shop CA", &[])));
static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let (certificate, key) = issue(&params("ignored.test", &["db.test"]));
    let server = serve(&certificate, &key);
    let users = "CREATE USER certified; CREATE USER only_tls; CREATE USER only_plain";
    assert!(server.tool("psql").args(["-Xqc", users]).status().unwrap().success());
    server
});

fn params(common_name: &str, names: &[&str]) -> CertificateParams {
    let mut params = CertificateParams::new(names.iter().map(|name| name.to_string()).collect::<Vec<_>>()).unwrap();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

fn self_signed(mut params: CertificateParams) -> Authority {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn issue(params: &CertificateParams) -> (String, String) {
    let key = KeyPair::generate().unwrap();
    (params.signed_by(&key, &AUTHORITY).unwrap().pem(), key.serialize_pem())
}

fn serve(certificate: &str, key: &str) -> Server {
    let mut server = Server::start(&[]).unwrap();
    for (name, contents) in [
        ("server.crt", certificate),
        ("server.key", key),
        ("ca.crt", &AUTHORITY.pem()),
        ("pg_hba.conf", RULES),
        ("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'ca.crt'"),
    ] {
        server.write_file(name, contents).unwrap();
    }
    server.restart().unwrap();
    server
}

/// `hostaddr` lets a test give the server any name without looking it up.
fn text(server: &Server, settings: &str) -> String {
    let (port, password) = (server.port(), server.password());
    format!("host=db.test hostaddr=127.0.0.1 port={port} dbname=postgres user=postgres password={password} {settings}")
}

fn trusting(root: Option<&Authority>, server: &Server, settings: &str) -> Endpoint {
    let home = Home::new();
    if let Some(root) = root {
        home.write(".postgresql/root.crt", &root.pem(), 0o644);
    }
    home.parse(&text(server, settings), &[]).unwrap()
}

#[tokio::test]
async fn each_mode_encrypts_when_libpq_would() {
    for (settings, encrypted) in [
        ("", true),
        ("sslmode=disable", false),
        ("sslmode=allow", false),
        ("sslmode=allow user=only_tls", true),
        ("sslmode=prefer", true),
        ("sslmode=prefer user=only_plain", false),
        ("sslmode=require host=other.test", true),
        ("channel_binding=require", true),
    ] {
        assert_eq!(ask(&trusting(None, &SERVER, settings), ENCRYPTED).await, encrypted.to_string(), "{settings}");
    }
    for settings in ["sslmode=disable user=only_tls", "sslmode=require user=only_plain", "user=stranger"] {
        assert_error(&refusal(&trusting(None, &SERVER, settings)).await, Failed, "no pg_hba.conf entry", "pg_hba.conf");
    }
}

#[tokio::test]
async fn only_verify_full_checks_the_name() {
    let with = |settings| trusting(Some(&AUTHORITY), &SERVER, settings);
    assert_eq!(ask(&with("sslmode=verify-ca host=other.test"), ENCRYPTED).await, "true");
    assert_eq!(ask(&with("sslmode=verify-full"), ENCRYPTED).await, "true");
    for settings in
        ["sslmode=verify-full host=other.test", "sslmode=verify-full host=ignored.test", "sslmode=verify-full host=''"]
    {
        assert_error(&refusal(&with(settings)).await, Failed, "is for another name", "verify-ca");
    }
}

#[tokio::test]
async fn a_given_authority_is_checked_in_every_mode() {
    let other = self_signed(params("Other CA", &[]));
    let with = |settings| trusting(Some(&other), &SERVER, settings);
    for settings in
        ["sslmode=require", "sslmode=verify-ca", "sslmode=verify-full", "sslrootcert=system", "user=only_tls"]
    {
        assert_error(&refusal(&with(settings)).await, Failed, "is not trusted", "sslrootcert");
    }
    assert_eq!(ask(&with("sslmode=prefer"), ENCRYPTED).await, "false");
}

#[tokio::test]
async fn a_self_signed_certificate_with_only_a_common_name_can_be_its_own_authority() {
    let own = self_signed(params("db.test", &[]));
    let server = serve(&own.pem(), &own.key().serialize_pem());
    assert_eq!(ask(&trusting(Some(&own), &server, "sslmode=verify-full"), ENCRYPTED).await, "true");
    let misnamed = trusting(Some(&own), &server, "sslmode=verify-full host=other.test");
    assert_error(&refusal(&misnamed).await, Failed, "is for another name", "verify-ca");
    let untrusted = trusting(Some(&AUTHORITY), &server, "sslmode=verify-ca");
    assert_error(&refusal(&untrusted).await, Failed, "is not trusted", "sslrootcert");
}

#[tokio::test]
async fn an_expired_certificate_is_refused_even_as_its_own_authority() {
    let mut old = params("db.test", &[]);
    old.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let own = self_signed(old);
    let server = serve(&own.pem(), &own.key().serialize_pem());
    assert_error(&refusal(&trusting(Some(&own), &server, "sslmode=verify-ca")).await, Failed, "at this time", "Renew");
}

#[tokio::test]
async fn a_sealed_endpoint_logs_in_by_certificate_after_its_files_are_gone() {
    let (certificate, key) = issue(&params("certified", &[]));
    let text = text(&SERVER, "user=certified password=''");
    let home = Home::new();
    assert_error(&refusal(&home.parse(&text, &[]).unwrap()).await, Failed, "client certificate", "client certificate");

    let variables = [
        ("PGSSLMODE", "verify-full"),
        ("PGSSLROOTCERT", &home.write("ca.crt", &AUTHORITY.pem(), 0o644)),
        ("PGSSLCERT", &home.write("client.crt", &certificate, 0o644)),
        ("PGSSLKEY", &home.write("client.key", &key, 0o644)),
    ];
    assert_error(&home.parse(&text, &variables).unwrap_err(), Project, "others have access", "chmod 600");
    home.write("client.key", &key, 0o600);
    let sealed = home.parse(&text, &variables).unwrap().seal();
    drop(home);
    assert_eq!(ask(&Endpoint::unseal(sealed.expose_secret()).unwrap(), "user").await, "certified");
}
