//! The kinds of place that a `url` can name, and how each takes the value of a variable.

use std::{path::PathBuf, sync::LazyLock};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use secrecy::SecretString;

use crate::postgres::Endpoint;

/// A colon stays, so that one variable can hold `user:password`.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b':');

static NAMES_SERVER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(^|;)\s*(server|data source|addr|address|network address)\s*=").expect("the pattern is valid")
});

/// Where a source is, with every variable filled in.
pub enum Location {
    Postgres(Endpoint),
    MySql(SecretString),
    /// A URL or an ADO.NET connection string.
    SqlServer(SecretString),
    Folder(PathBuf),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    PostgresUrl,
    /// libpq's `host=db dbname=erp`.
    Keywords,
    MySqlUrl,
    SqlServerUrl,
    /// `Server=db;Database=erp`.
    AdoNet,
    FileUrl,
    Path,
}

impl Form {
    /// Messages show a path, so what may be a mistyped URL with a password is not taken for one.
    pub fn of(text: &str) -> Option<Self> {
        if text.starts_with(['.', '/']) && !text.starts_with("//") {
            return Some(Self::Path);
        }
        let Some((word, rest)) = text.find([':', '=', '@']).map(|end| text.split_at(end)) else {
            return (!text.is_empty() && !text.starts_with('$')).then_some(Self::Path);
        };
        match word.trim().to_ascii_lowercase().as_str() {
            _ if rest.starts_with('=') && NAMES_SERVER.is_match(text) => Some(Self::AdoNet),
            word if rest.starts_with('=') => {
                word.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_').then_some(Self::Keywords)
            }
            _ if !rest.starts_with("://") => None,
            "postgres" | "postgresql" => Some(Self::PostgresUrl),
            "mysql" | "mariadb" => Some(Self::MySqlUrl),
            "sqlserver" | "mssql" => Some(Self::SqlServerUrl),
            "file" => Some(Self::FileUrl),
            _ => None,
        }
    }

    pub fn is_postgres(self) -> bool {
        matches!(self, Self::PostgresUrl | Self::Keywords)
    }

    /// Escapes `value` if it stands for a user, a password or a parameter's value.
    /// Elsewhere it may hold several parts, such as `host:port/database`.
    pub fn escape(self, value: String, before: &str, after: &str) -> String {
        let follows_equals =
            |separators: &[char]| before.rsplit(separators).next().is_some_and(|part| part.contains('='));
        let in_user_info = after.matches(['@', '/', '?']).next() == Some("@");
        let in_quotes = before.replace(r"\\", "").replace(r"\'", "").matches('\'').count() % 2 == 1;
        let in_settings =
            !before.contains('?') && before.rsplit_once(';').is_some_and(|(_, setting)| setting.contains('='));
        match self {
            Self::SqlServerUrl if in_settings => escape_for_ado_net(value, before, after),
            Self::PostgresUrl | Self::MySqlUrl | Self::SqlServerUrl if in_user_info || follows_equals(&['?', '&']) => {
                utf8_percent_encode(&value, ESCAPED).to_string()
            }
            Self::Keywords if in_quotes || before.trim_end().ends_with('=') || follows_equals(&[' ', '\t', '\n']) => {
                let backslash = |letter: char| (letter.is_whitespace() || "\\'".contains(letter)).then_some('\\');
                value.chars().flat_map(|letter| backslash(letter).into_iter().chain([letter])).collect()
            }
            Self::AdoNet => escape_for_ado_net(value, before, after),
            _ => value,
        }
    }
}

fn escape_for_ado_net(value: String, before: &str, after: &str) -> String {
    let setting = before.rsplit(';').next().unwrap_or_default();
    let ends_setting = after.trim_start().chars().next().is_none_or(|next| next == ';');
    match setting.split_once('=').map(|(_, start)| start.trim_start().chars().next()) {
        Some(Some(quote @ ('"' | '\''))) => value.replace(quote, &format!("{quote}{quote}")),
        Some(None) if ends_setting => format!("\"{}\"", value.replace('"', "\"\"")),
        _ => value,
    }
}
