//! libpq's keywords: which there are, their variables, and their values for one connection.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use itertools::Itertools;
use nix::unistd::{Uid, User};

use super::conninfo::{self, ESCAPING};
use crate::{Error, Result};

enum Support {
    Full,
    /// It bears on neither security nor results.
    Ignored,
    /// Any other value asks for something that we cannot give, and is refused.
    Only(&'static [&'static str]),
}
use Support::{Full, Ignored, Only};

const KEYWORDS: &[(&str, Option<&str>, Support)] = &[
    ("host", Some("PGHOST"), Full),
    ("hostaddr", Some("PGHOSTADDR"), Full),
    ("port", Some("PGPORT"), Full),
    ("dbname", Some("PGDATABASE"), Full),
    ("user", Some("PGUSER"), Full),
    ("password", Some("PGPASSWORD"), Full),
    ("passfile", Some("PGPASSFILE"), Full),
    ("options", Some("PGOPTIONS"), Full),
    ("application_name", Some("PGAPPNAME"), Full),
    ("fallback_application_name", None, Full),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT"), Full),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS"), Full),
    ("channel_binding", Some("PGCHANNELBINDING"), Full),
    ("sslmode", Some("PGSSLMODE"), Full),
    ("requiressl", Some("PGREQUIRESSL"), Full),
    ("sslrootcert", Some("PGSSLROOTCERT"), Full),
    ("sslcert", Some("PGSSLCERT"), Full),
    ("sslkey", Some("PGSSLKEY"), Full),
    ("keepalives", None, Full),
    ("keepalives_idle", None, Full),
    ("keepalives_interval", None, Full),
    ("keepalives_count", None, Full),
    ("tcp_user_timeout", None, Full),
    ("client_encoding", None, Ignored),
    ("sslcompression", None, Ignored),
    ("krbsrvname", None, Ignored),
    // Hosts are always tried in order, since all who share a snapshot must reach the same one.
    ("load_balance_hosts", None, Ignored),
    ("gssencmode", Some("PGGSSENCMODE"), Only(&["disable", "prefer"])),
    ("sslcertmode", Some("PGSSLCERTMODE"), Only(&["allow"])),
    ("sslnegotiation", Some("PGSSLNEGOTIATION"), Only(&["postgres"])),
    ("sslsni", Some("PGSSLSNI"), Only(&["1"])),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION"), Only(&["TLSv1", "TLSv1.1", "TLSv1.2"])),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION"), Only(&["TLSv1.3"])),
    ("sslcrl", Some("PGSSLCRL"), Only(&[])),
    ("sslcrldir", Some("PGSSLCRLDIR"), Only(&[])),
    ("sslpassword", None, Only(&[])),
    ("require_auth", Some("PGREQUIREAUTH"), Only(&[])),
    ("requirepeer", Some("PGREQUIREPEER"), Only(&[])),
    ("service", Some("PGSERVICE"), Only(&[])),
];

/// A connection string over the environment. A keyword given as empty hides its variable and takes the default.
pub(super) struct Keywords {
    values: BTreeMap<String, String>,
    home: Option<PathBuf>,
}

impl Keywords {
    pub(super) fn gather(text: &str, environment: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let mut values: BTreeMap<_, _> = KEYWORDS
            .iter()
            .filter_map(|&(keyword, variable, _)| Some((keyword.to_owned(), environment(variable?)?)))
            .collect();
        values.extend(conninfo::parse(text)?);
        for (keyword, value) in &values {
            check(keyword, value)?;
        }
        let home = environment("HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        Ok(Self { values, home: home.or_else(|| Some(system_user()?.dir)) })
    }

    pub(super) fn get(&self, keyword: &str) -> Option<&str> {
        self.values.get(keyword).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn list(&self, keyword: &str) -> Vec<&str> {
        self.get(keyword).map_or_else(Vec::new, |list| list.split(',').collect())
    }

    pub(super) fn number<T: FromStr>(&self, keyword: &str) -> Result<Option<T>> {
        self.get(keyword).map(|text| text.trim().parse().map_err(|_| invalid(keyword, "a whole number"))).transpose()
    }

    pub(super) fn choice<T: Copy>(&self, keyword: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(given) = self.get(keyword) else { return Ok(None) };
        match choices.iter().find(|(name, _)| *name == given) {
            Some(&(_, choice)) => Ok(Some(choice)),
            None => Err(invalid(keyword, &format!("one of {}", choices.iter().map(|(name, _)| name).join(", ")))),
        }
    }

    /// The file that the keyword names, or else the usual one in the home folder if that exists.
    pub(super) fn file(&self, keyword: &str, usual: &str) -> Option<PathBuf> {
        self.get(keyword)
            .map(PathBuf::from)
            .or_else(|| Some(self.home.as_ref()?.join(usual)).filter(|path| path.exists()))
    }
}

pub(super) fn system_user() -> Option<User> {
    User::from_uid(Uid::effective()).ok().flatten()
}

/// The value is not shown, since it may be a stray piece of the password.
pub(super) fn invalid(keyword: &str, expected: &str) -> Error {
    Error::project(format!("the connection setting {} is not {expected}", label(keyword)))
        .remedy(format!("Correct it. {ESCAPING}"))
}

fn label(keyword: &str) -> String {
    match KEYWORDS.iter().find(|(known, ..)| *known == keyword) {
        Some((_, Some(variable), _)) => format!("`{keyword}` (or {variable})"),
        _ => format!("`{keyword}`"),
    }
}

fn check(keyword: &str, value: &str) -> Result<()> {
    let Some((.., support)) = KEYWORDS.iter().find(|(known, ..)| *known == keyword) else {
        let alike = KEYWORDS.iter().find(|(known, ..)| strsim::normalized_damerau_levenshtein(known, keyword) > 0.7);
        return Err(Error::project("the connection string has an unknown parameter").remedy(match alike {
            Some((known, ..)) => format!("Did you mean `{known}`?"),
            None => format!("Use only libpq's parameters. {ESCAPING}"),
        }));
    };
    // After a wrong or missing separator, a value that messages show would hold the password.
    let swallows_password = value.to_lowercase().contains("password=") || value.contains("://");
    match support {
        Full if swallows_password && !["password", "options"].contains(&keyword) => {
            Err(invalid(keyword, "a single value: it runs on into other settings"))
        }
        Only(values) if !value.is_empty() && !values.contains(&value) => {
            let remedy = match values {
                [] => "Remove it.".to_owned(),
                _ => format!("Remove it, or set it to {}.", values.join(" or ")),
            };
            Err(Error::project(format!("Longshore cannot honour the connection setting {}", label(keyword)))
                .remedy(remedy))
        }
        Full | Ignored | Only(_) => Ok(()),
    }
}
