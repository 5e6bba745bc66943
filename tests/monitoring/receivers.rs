//! A web server and a mail server on loopback, which keep what they are sent.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    process::{Child, Command},
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
};
use longshore_harness::wait_until;
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;

pub struct Web {
    pub url: String,
    posts: Arc<Mutex<Vec<Post>>>,
    _runtime: Runtime,
}

struct Post {
    path: String,
    headers: HeaderMap,
    body: Value,
}

impl Web {
    /// It fails the first post to `/flaky`, and all to any path under `/gone`.
    pub fn start() -> Self {
        let (socket, runtime) = (TcpListener::bind("127.0.0.1:0").unwrap(), Runtime::new().unwrap());
        socket.set_nonblocking(true).unwrap();
        let (url, posts) = (format!("http://{}", socket.local_addr().unwrap()), Arc::<Mutex<Vec<Post>>>::default());
        let kept = posts.clone();
        let router = Router::new().fallback(move |uri: Uri, headers: HeaderMap, body: String| async move {
            let (mut posts, path) = (kept.lock().unwrap(), uri.path().to_owned());
            let status = match &path[..] {
                "/flaky" if posts.iter().all(|post| post.path != path) => StatusCode::SERVICE_UNAVAILABLE,
                path if path.starts_with("/gone") => StatusCode::NOT_FOUND,
                _ => StatusCode::OK,
            };
            posts.push(Post { path, headers, body: serde_json::from_str(&body).unwrap() });
            status
        });
        runtime.spawn(async { axum_server::from_tcp(socket).unwrap().serve(router.into_make_service()).await });
        Self { url, posts, _runtime: runtime }
    }

    pub fn posts(&self, path: &str) -> Vec<Value> {
        self.posts.lock().unwrap().iter().filter(|post| post.path == path).map(|post| post.body.clone()).collect()
    }

    pub fn last_header(&self, name: &str) -> String {
        self.posts.lock().unwrap().last().unwrap().headers[name].to_str().unwrap().to_owned()
    }
}

/// aiosmtpd, which prints each message. It offers no TLS.
pub struct Mail {
    pub address: String,
    server: Child,
    inbox: NamedTempFile,
}

impl Mail {
    pub fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let inbox = NamedTempFile::new().unwrap();
        let mut command = Command::new("aiosmtpd");
        command.args(["--nosetuid", "--listen", &address]).env("PYTHONUNBUFFERED", "1").stdout(inbox.reopen().unwrap());
        let mail = Self { server: command.spawn().expect("./dev test installs aiosmtpd"), address, inbox };
        wait_until("the mail server listens", || TcpStream::connect(&mail.address).is_ok());
        mail
    }

    /// With long lines joined up again.
    pub fn inbox(&self) -> String {
        fs::read_to_string(&self.inbox).unwrap().replace("=\n", "")
    }
}

impl Drop for Mail {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
