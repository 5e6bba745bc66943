use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;
use std::time::Duration;

use longshore_common::postgres::{Client, Endpoint};
use longshore_common::{Error, ErrorKind, Result};
use longshore_sandbox::Server;
use tempfile::TempDir;

/// A server without TLS, for tests that leave it running.
pub static SERVER: LazyLock<Server> = LazyLock::new(|| Server::start(&[]).unwrap());

/// A home folder, and an environment that holds only what a test puts there.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn write(&self, name: &str, contents: &str, mode: u32) -> String {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        path.display().to_string()
    }

    pub fn parse(&self, text: &str, variables: &[(&str, &str)]) -> Result<Endpoint> {
        Endpoint::parse_with(text, &|name| match name {
            "HOME" => Some(self.0.path().display().to_string()),
            _ => variables.iter().find(|(given, _)| *given == name).map(|(_, value)| value.to_string()),
        })
    }
}

pub fn endpoint(text: &str) -> Endpoint {
    Home::new().parse(text, &[]).unwrap()
}

pub async fn superuser(server: &Server) -> Client {
    endpoint(&server.url("postgres")).connect("").await.unwrap()
}

pub async fn value(client: &Client, expression: &str) -> String {
    client.query_one(&format!("SELECT ({expression})::text"), &[]).await.unwrap().get(0)
}

pub async fn ask(endpoint: &Endpoint, expression: &str) -> String {
    value(&endpoint.connect("").await.unwrap(), expression).await
}

pub async fn refusal(endpoint: &Endpoint) -> Error {
    let error = endpoint.connect("").await.expect_err("the connection should fail");
    assert!(error.message.starts_with(&format!("cannot connect to {endpoint}: ")), "{error:?}");
    error
}

#[track_caller]
pub fn assert_error(error: &Error, kind: ErrorKind, message: &str, remedy: &str) {
    assert_eq!(error.kind, kind, "{error:?}");
    assert!(error.message.contains(message), "{error:?}");
    assert!(error.remedy.as_ref().is_some_and(|given| given.contains(remedy)), "{error:?}");
}

pub async fn wait_until(what: &str, holds: impl AsyncFn() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), polling)
        .await
        .unwrap_or_else(|_| panic!("waited in vain until {what}"));
}
