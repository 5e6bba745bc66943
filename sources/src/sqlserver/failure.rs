//! Whether trying again can cure an error from SQL Server, and what a person can do about it.

use std::io;

use longshore_common::{
    Error,
    ErrorKind::{Failed, Outdated, Transient},
};

const AFTER_LOSS: &str = "Check the host, the port and any firewall between, and that the server accepts TCP.";

/// The server ends the session after an error of this severity.
const FATAL: u8 = 20;

pub fn of_driver(error: tiberius::error::Error) -> Error {
    let server = match error {
        tiberius::error::Error::Server(server) => server,
        tiberius::error::Error::Io { message, .. } => return Error::new(Transient, message).remedy(AFTER_LOSS),
        other => return Error::failed(other.to_string()),
    };
    let (kind, remedy) = match server.code() {
        18456 => {
            (Failed, Some("Check the user and the password, and that the server allows SQL Server authentication."))
        }
        4060 => (Failed, Some("Check the database's name, and that the login has a user in it.")),
        229 | 230 => (Failed, Some("Have the owner GRANT SELECT to this user, or use `exclude_columns`.")),
        3952 => (Failed, Some("Set ALLOW_SNAPSHOT_ISOLATION ON in every database that the source's views read.")),
        1205 | 1222 => (Transient, Some("Run again. With ALLOW_SNAPSHOT_ISOLATION ON, reading waits for no writer.")),
        // Azure SQL is moving, throttling or waking the database.
        4221 | 10928 | 10929 | 40197 | 40501 | 40613 | 49918..=49920 => (Transient, Some("Run again in a while.")),
        // A table, a column or a window of the log has gone since the survey.
        207 | 208 | 313 | 3961 => (Outdated, None),
        _ if server.class() >= FATAL => {
            (Transient, Some("Run again. If it keeps happening, look at the server's log."))
        }
        _ => (Failed, None),
    };
    Error {
        remedy: remedy.map(String::from),
        ..Error::new(kind, format!("{} (error {})", server.message(), server.code()))
    }
}

pub fn of_io(error: io::Error) -> Error {
    match error.downcast::<rustls::Error>() {
        Ok(tls) => of_tls(tls),
        Err(error) => Error::new(Transient, error.to_string()).remedy(AFTER_LOSS),
    }
}

pub fn of_tls(error: rustls::Error) -> Error {
    let remedy = match error {
        rustls::Error::InvalidCertificate(_) => {
            "Set `ServerCertificate` to the PEM file of the server or its authority, and `HostNameInCertificate` if it \
             is for another name. `TrustServerCertificate=true` skips the check."
        }
        _ => "The server must offer TLS 1.2 or later, with an ECDHE and AES-GCM cipher suite.",
    };
    Error::failed(format!("TLS failed: {error}")).remedy(remedy)
}
