//! A throwaway etcd of one member, with elections quick enough for leases of one second.

use std::{
    fs::{self, File},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
};

use longshore_harness::wait_until;
use tempfile::TempDir;

use super::http;

/// Below the ports of the PostgreSQL servers and of outgoing connections, so that it can be taken again.
const PORTS: std::ops::Range<u16> = 10_000..15_000;

pub struct Etcd {
    pub port: u16,
    /// If they include a certificate, it serves with TLS.
    pub options: Vec<String>,
    folder: TempDir,
    process: Option<Child>,
}

impl Etcd {
    pub fn start() -> Self {
        let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
        let port = std::iter::repeat_with(|| rand::random_range(PORTS)).find(is_free).unwrap();
        let mut etcd = Self { port, options: Vec::new(), folder: TempDir::new().unwrap(), process: None };
        etcd.restart();
        etcd
    }

    pub fn url(&self) -> String {
        let has_tls = self.options.iter().any(|option| option.starts_with("--cert-file"));
        format!("{}://127.0.0.1:{}", if has_tls { "https" } else { "http" }, self.port)
    }

    pub fn id(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Kills it and loses its data.
    pub fn wipe(&mut self) {
        self.kill();
        fs::remove_dir_all(self.folder.path().join("data")).unwrap();
    }

    pub fn restart(&mut self) {
        self.kill();
        let log = self.folder.path().join("log");
        let mut command = Command::new("etcd");
        command.current_dir(&self.folder).stderr(File::create(&log).unwrap()).args(&self.options);
        command.args(["--data-dir=data", "--heartbeat-interval=40", "--election-timeout=200"]);
        command.args(["--listen-client-urls", &self.url(), "--advertise-client-urls", &self.url()]);
        command.arg("--listen-peer-urls=http://127.0.0.1:0");
        let process = self.process.insert(command.spawn().expect("etcd is installed, as `./dev test` sees to"));
        wait_until("etcd serves", || {
            let log = fs::read_to_string(&log).unwrap();
            assert!(process.try_wait().unwrap().is_none(), "etcd ended:\n{log}");
            log.contains("ready to serve client requests") && TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    /// Through its JSON gateway, so before it has TLS.
    pub fn require_password(&self, user: &str, password: &str) {
        for (path, body) in [
            ("user/add", r#"{"name": "root", "password": "unused"}"#.to_owned()),
            ("role/add", r#"{"name": "root"}"#.to_owned()),
            ("user/grant", r#"{"user": "root", "role": "root"}"#.to_owned()),
            ("user/add", format!(r#"{{"name": "{user}", "password": "{password}"}}"#)),
            ("role/add", r#"{"name": "member"}"#.to_owned()),
            // The key is `/longshore/default/leader`.
            (
                "role/grant",
                r#"{"name": "member", "perm": {"permType": 2, "key": "L2xvbmdzaG9yZS9kZWZhdWx0L2xlYWRlcg=="}}"#
                    .to_owned(),
            ),
            ("user/grant", format!(r#"{{"user": "{user}", "role": "member"}}"#)),
            ("enable", "{}".to_owned()),
        ] {
            let reply = http(self.port, &format!("POST /v3/auth/{path}"), "", &body);
            assert!(reply.contains("200 OK"), "{path}: {reply}");
        }
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        self.kill();
    }
}
