//! A `mysql://` URL, and the connection that it describes.

use std::{fmt, fs, time::Duration};

use longshore_common::{Context, Error, ErrorKind, Result, project::suggestion};
use mysql_async::{ClientIdentity, Conn, DriverError, OptsBuilder, SslOpts};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::Url;

use super::failure::{explain, name_in_certificate};

const PARAMETERS: [&str; 7] = ["ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket", "connect-timeout", "charset"];
const MODES: [(&str, Mode); 5] = [
    ("disabled", Mode::Disabled),
    ("preferred", Mode::Preferred),
    ("required", Mode::Required),
    ("verify_ca", Mode::VerifyCa),
    ("verify_identity", Mode::VerifyIdentity),
];
/// The most that any server allows.
const LARGEST_ROW_BYTES: usize = 1 << 30;
const KEEP_ALIVE: Duration = Duration::from_secs(30);

/// It displays as `user@host:port`, without secrets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    host: String,
    port: u16,
    socket: Option<String>,
    user: String,
    password: Option<String>,
    pub(super) database: Option<String>,
    connect_seconds: u64,
    mode: Mode,
    /// In PEM, as are the next two. Without it, each machine's own authorities count.
    authority: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
enum Mode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

impl Settings {
    /// No error quotes any part of the URL, since a stray character can turn the password into any other part.
    pub fn parse(text: &str) -> Result<Self> {
        let malformed = |fault: &str| {
            Error::project(format!("the MySQL URL {fault}")).remedy(
                "Write mysql://user:password@host:3306/database. Percent-encode `/`, `?`, `#` and `@` in the password, \
                 or put ${NAME} in its place.",
            )
        };
        let url = Url::parse(text).map_err(|error| malformed(&format!("is malformed: {error}")))?;
        if url.fragment().is_some() || [url.path(), url.query().unwrap_or_default()].concat().contains('@') {
            return Err(malformed("has a `#` or `@` out of place"));
        }
        let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let given = |part: &str| Some(decode(part)).filter(|part| !part.is_empty());
        let mut settings = Self {
            host: decode(url.host_str().unwrap_or("localhost").trim_matches(['[', ']'])),
            port: url.port().unwrap_or(3306),
            socket: None,
            user: given(url.username()).ok_or_else(|| malformed("names no user"))?,
            password: url.password().map(decode).or_else(|| std::env::var("MYSQL_PWD").ok()),
            database: given(url.path().trim_start_matches('/')),
            connect_seconds: 10,
            mode: Mode::Preferred,
            authority: None,
            certificate: None,
            key: None,
        };
        let mut mode = None;
        for (name, value) in url.query_pairs() {
            let name = name.to_ascii_lowercase().replace('_', "-").replace("sslmode", "ssl-mode");
            let read = || {
                fs::read_to_string(&*value).map(Some).map_err(|error| {
                    Error::project(format!("cannot read the `{name}` file: {error}")).remedy("Name a file in PEM.")
                })
            };
            match name.as_str() {
                "ssl-mode" => mode = Some(Mode::named(&value)?),
                "ssl-ca" => settings.authority = read()?,
                "ssl-cert" => settings.certificate = read()?,
                "ssl-key" => settings.key = read()?,
                "socket" => settings.socket = Some(value.into_owned()),
                "connect-timeout" => {
                    let seconds = value.parse().ok().filter(|&seconds| seconds > 0);
                    settings.connect_seconds =
                        seconds.ok_or_else(|| malformed("has a `connect-timeout` that is no number of seconds"))?;
                }
                // Other tools' URLs have it. Text is always read as Unicode.
                "charset" => {}
                _ => {
                    return Err(malformed("has an unknown parameter").remedy(suggestion(&name, PARAMETERS)));
                }
            }
        }
        // An authority that is given is never left unused.
        settings.mode = match (mode, &settings.authority) {
            (None | Some(Mode::Preferred | Mode::Required), Some(_)) => Mode::VerifyCa,
            (Some(Mode::VerifyCa), None) => {
                return Err(Error::project("ssl-mode=verify_ca proves nothing without an authority of your own")
                    .remedy("Add ssl-ca=FILE, or set ssl-mode=verify_identity."));
            }
            (mode, _) => mode.unwrap_or(Mode::Preferred),
        };
        if settings.certificate.is_some() != settings.key.is_some() {
            return Err(Error::project("`ssl-cert` and `ssl-key` go together").remedy("Give both, or neither."));
        }
        Ok(settings)
    }

    pub(super) async fn connect(&self) -> Result<Conn> {
        let connected = tokio::time::timeout(Duration::from_secs(self.connect_seconds), self.negotiate()).await;
        let late = |_| {
            Err(Error::new(ErrorKind::Transient, format!("no answer within {} s", self.connect_seconds))
                .remedy("Check the host, the port and any firewall between. For a slow server, raise connect-timeout."))
        };
        connected.map_or_else(late, |result| result.map_err(explain)).context(format!("cannot connect to {self}"))
    }

    async fn negotiate(&self) -> mysql_async::Result<Conn> {
        let tls = (self.mode != Mode::Disabled && self.socket.is_none()).then(|| self.tls());
        let error = match self.open(tls.clone()).await {
            Ok(connection) => return Ok(connection),
            Err(error) => error,
        };
        match (self.mode, &error, name_in_certificate(&error)) {
            (Mode::Preferred, mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer), _) => {
                self.open(None).await
            }
            // The driver's own way of passing over the name no longer works with rustls.
            (Mode::VerifyCa, _, Some(name)) => {
                self.open(tls.map(|tls| tls.with_danger_tls_hostname_override(Some(name)))).await
            }
            _ => Err(error),
        }
    }

    async fn open(&self, tls: Option<SslOpts>) -> mysql_async::Result<Conn> {
        let options = OptsBuilder::default()
            .ip_or_hostname(&self.host)
            .tcp_port(self.port)
            .socket(self.socket.as_ref())
            // Else the driver opens whatever socket the server names, on this machine.
            .prefer_socket(false)
            .user(Some(&self.user))
            .pass(self.password.as_ref())
            .tcp_keepalive(Some(KEEP_ALIVE))
            .max_allowed_packet(Some(LARGEST_ROW_BYTES))
            .stmt_cache_size(4)
            .ssl_opts(tls);
        Conn::new(options).await
    }

    fn tls(&self) -> SslOpts {
        let bytes = |pem: &String| pem.clone().into_bytes().into();
        let identity = self.certificate.as_ref().zip(self.key.as_ref());
        let tls = SslOpts::default().with_client_identity(
            identity.map(|(certificate, key)| ClientIdentity::new(bytes(certificate), bytes(key))),
        );
        if self.mode < Mode::VerifyCa {
            return tls.with_danger_accept_invalid_certs(true);
        }
        let roots = match &self.authority {
            Some(pem) => vec![bytes(pem)],
            None => rustls_native_certs::load_native_certs().certs.iter().map(|der| der.to_vec().into()).collect(),
        };
        tls.with_disable_built_in_roots(true).with_root_certs(roots)
    }
}

impl Mode {
    fn named(typed: &str) -> Result<Self> {
        let typed = typed.to_ascii_lowercase().replace('-', "_");
        MODES.iter().find(|(name, _)| *name == typed).map(|&(_, mode)| mode).ok_or_else(|| {
            Error::project("the MySQL URL has an unknown `ssl-mode`")
                .remedy(suggestion(&typed, MODES.iter().map(|&(name, _)| name)))
        })
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.socket {
            Some(socket) => write!(f, "{}@{socket}", self.user),
            None => write!(f, "{}@{}:{}", self.user, self.host, self.port),
        }
    }
}
