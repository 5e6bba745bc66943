use std::fs;

use longshore_harness::{MySqlDatabase, shared_mysql, start_mysql};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tempfile::TempDir;

use crate::{staged, staged_on};

const ITEMS: &str = "create table items (id int primary key, card text); insert into items values (1, '4111')";

#[test]
fn tls_is_used_and_checked_as_the_url_says() {
    let folder = TempDir::new().unwrap();
    let save = |name: &str, pem: String| {
        fs::write(folder.path().join(name), pem).unwrap();
        folder.path().join(name).display().to_string()
    };
    let authority = |name: &str| {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
        CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
    };
    let (ours, key) = (authority("ours"), KeyPair::generate().unwrap());
    let certificate = CertificateParams::new(["localhost".to_owned()]).unwrap().signed_by(&key, &ours).unwrap();
    let (ca, other) = (save("ca.pem", ours.pem()), save("other.pem", authority("other").pem()));
    let (cert, key) = (save("cert.pem", certificate.pem()), save("key.pem", key.serialize_pem()));
    let server = start_mysql(&[&format!("--ssl-ca={ca}"), &format!("--ssl-cert={cert}"), &format!("--ssl-key={key}")]);
    let (mut story, source) = staged_on(MySqlDatabase::on(&server), ITEMS, "");
    let password = &source.password;
    source.execute(&format!(
        "create user sealed identified by '{password}' require ssl; create user known identified by '{password}' require x509;
         grant select on *.* to sealed, known"
    ));

    for (who, parameters, refusal) in [
        ("sealed:{}@127.0.0.1", String::new(), None),
        ("sealed:{}@127.0.0.1", "ssl-mode=disabled".to_owned(), Some("Access denied")),
        ("sealed:{}@127.0.0.1", format!("ssl-ca={ca}"), None),
        ("sealed:{}@127.0.0.1", format!("ssl-mode=REQUIRED&ssl-ca={other}"), Some("TLS failed")),
        ("sealed:{}@127.0.0.1", format!("ssl-mode=verify_identity&ssl-ca={ca}"), Some("not valid for name")),
        ("sealed:{}@localhost", format!("ssl-mode=verify_identity&ssl-ca={ca}"), None),
        ("sealed:{}@localhost", "ssl-mode=verify_identity".to_owned(), Some("TLS failed")),
        ("known:{}@localhost", format!("ssl-ca={ca}"), Some("Access denied")),
        ("known:{}@localhost", format!("ssl-ca={ca}&ssl-cert={cert}&ssl-key={key}"), None),
    ] {
        let url = source.url.replace(&format!("tester:{password}@127.0.0.1"), &who.replace("{}", password));
        story.environment.insert("SHOP_URL", format!("{url}?{parameters}"));
        match refusal {
            None => story.run(""),
            Some(phrase) => story.refused("", 1, &[phrase]),
        };
    }
}

#[test]
fn a_user_needs_only_select_and_may_have_any_password() {
    let (mut story, source) = staged(ITEMS, "");
    let (user, password) = (format!("reader_{}", source.name), "p@s/s:?#%41 ö");
    source.execute(&format!(
        "create user {user} identified by '{password}'; grant select (id), insert (card) on items to {user}"
    ));
    story.edit("${SHOP_URL}", &source.url.replace(&format!("tester:{}", source.password), &format!("{user}:${{PW}}")));
    story.secrets.extend([password.to_owned(), "hunter2".to_owned()]);

    story.environment.insert("PW", "hunter2".to_owned());
    story.longshore("check").failed(1, &["Access denied", "Check the user and the password"]);
    story.environment.insert("PW", password.to_owned());
    story.longshore("check").failed(1, &["card", "GRANT SELECT"]);
    story.edit("sources.shop.include", "sources.shop.tables.items.exclude_columns = ['card']\nsources.shop.include");
    story.run("").changed("shop.items +1");
}

#[test]
fn a_socket_and_the_schema_setting_reach_the_same_tables() {
    let (mut story, source) = staged(ITEMS, "");
    story.run("");
    let server = shared_mysql();
    story.environment.insert("SHOP_URL", format!("{}?socket={}", server.url(""), server.socket().display()));
    story.refused("", 2, &["names no database"]);
    story.edit("sources.shop.include", "sources.shop.schema = 'nowhere'\nsources.shop.include");
    story.refused("", 2, &["no database `nowhere`"]);
    story.edit("nowhere", &source.name);
    story.run("").changed("");
}

#[test]
fn a_wrong_url_is_explained_without_being_shown() {
    let (mut story, source) = staged(ITEMS, "");
    story.secrets.push("hunter2".to_owned());
    let server = source.url.rsplit('@').next().unwrap();
    for (url, phrase) in [
        (format!("mysql://me:hunter2/x@{server}"), "is malformed"),
        (format!("mysql://me:1/hunter2@{server}"), "out of place"),
        (format!("mysql://{server}"), "names no user"),
        (format!("mysql://me:hunter2@{server}?ssl_mod=required"), "`ssl-mode`"),
        (format!("mysql://me:hunter2@{server}?ssl-mode=require"), "`required`"),
        (format!("mysql://me:hunter2@{server}?ssl-mode=verify_ca"), "ssl-ca=FILE"),
        (format!("mysql://me:hunter2@{server}?ssl-ca=nowhere.pem"), "cannot read the `ssl-ca` file"),
    ] {
        story.environment.insert("SHOP_URL", url);
        story.longshore("check").failed(2, &[phrase]);
    }
}
