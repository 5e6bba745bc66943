//! Where a database is, as the project writes it: a secret, with `${NAME}` still to be filled in.

use std::{
    env::{self, VarError},
    sync::LazyLock,
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use secrecy::{ExposeSecret, SecretString};

use super::setting::Setting;
use crate::{Place, Result, postgres::Endpoint};

pub(super) static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}").expect("the pattern is valid"));

/// A colon stays, so that one variable can hold `user:password`.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b':');

#[derive(Clone, Debug)]
pub struct Url {
    text: SecretString,
    place: Place,
}

#[derive(Clone, Copy)]
enum Form {
    Url,
    Keywords,
}

impl Form {
    /// The start of the text is enough to tell.
    fn of(text: &str) -> Option<Self> {
        let (word, rest) = text.split_at(text.find([':', '='])?);
        let word = word.trim().to_ascii_lowercase();
        if rest.starts_with('=') {
            word.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_').then_some(Self::Keywords)
        } else {
            (rest.starts_with("://") && matches!(word.as_str(), "postgres" | "postgresql")).then_some(Self::Url)
        }
    }

    /// Escapes `value` if it stands for a user, a password or a parameter's value.
    /// Elsewhere it may hold several parts, such as `host:port/database`.
    fn escape(self, value: String, before: &str, after: &str) -> String {
        let follows_equals =
            |separators: &[char]| before.rsplit(separators).next().is_some_and(|part| part.contains('='));
        let in_user_info = after.matches(['@', '/', '?']).next() == Some("@");
        let in_quotes = before.replace(r"\\", "").replace(r"\'", "").matches('\'').count() % 2 == 1;
        match self {
            Self::Url if in_user_info || follows_equals(&['?', '&']) => {
                utf8_percent_encode(&value, ESCAPED).to_string()
            }
            Self::Keywords if in_quotes || before.trim_end().ends_with('=') || follows_equals(&[' ', '\t', '\n']) => {
                let backslash = |letter: char| (letter.is_whitespace() || "\\'".contains(letter)).then_some('\\');
                value.chars().flat_map(|letter| backslash(letter).into_iter().chain([letter])).collect()
            }
            _ => value,
        }
    }
}

impl Url {
    pub(super) fn read(setting: &Setting) -> Result<Self> {
        let text = setting.text()?.trim();
        let url = Self { text: text.into(), place: setting.place.clone() };
        if VARIABLE.split(text).any(|between| between.contains("${")) {
            return Err(url
                .place
                .mistake("`${` does not start a variable here")
                .remedy("Write ${NAME}, with only letters, digits and `_` in the name."));
        }
        let before_variables = VARIABLE.split(text).next().unwrap_or_default();
        if before_variables == text || before_variables.contains("://") {
            url.require_postgres(before_variables)?;
        }
        Ok(url)
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    /// Fills in `${NAME}` and what libpq would take from the environment.
    pub fn resolve(&self) -> Result<Endpoint> {
        Endpoint::parse(self.expand(|name| env::var(name))?.expose_secret()).map_err(|error| error.at(&self.place))
    }

    fn expand(&self, variable: impl Fn(&str) -> Result<String, VarError>) -> Result<SecretString> {
        let written = self.text.expose_secret();
        let (mut expanded, mut done) = (String::new(), 0);
        for found in VARIABLE.captures_iter(written) {
            let (range, name) = (found.get_match().range(), &found[1]);
            let value = self.usable(name, variable(name))?;
            expanded += &written[done..range.start];
            expanded += &match Form::of(&expanded) {
                Some(form) => form.escape(value, &written[..range.start], &written[range.end..]),
                None => value.trim().to_owned(),
            };
            done = range.end;
        }
        expanded += &written[done..];
        self.require_postgres(&expanded)?;
        Ok(expanded.into())
    }

    fn usable(&self, name: &str, value: Result<String, VarError>) -> Result<String> {
        let fault = match value {
            Ok(value) if !value.is_empty() => return Ok(value),
            Ok(_) => "is empty",
            Err(VarError::NotPresent) => "is not set",
            Err(VarError::NotUnicode(_)) => "is not UTF-8 text",
        };
        Err(self
            .place
            .mistake(format!("the environment variable {name} {fault}"))
            .remedy(format!("Set it before you run Longshore: export {name}=...")))
    }

    fn require_postgres(&self, text: &str) -> Result<Form> {
        Form::of(text).ok_or_else(|| {
            self.place.mistake("only PostgreSQL is supported, and this is not a PostgreSQL URL").remedy(
                "Use postgres://user@host:5432/database, or `host=... dbname=...`, or ${NAME} for a variable that \
                 holds one of them.",
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::testing::*;

    const PASSWORD: &str = r"p@s/s:?#%41 'ö\&=${X}";

    fn url(written: &str) -> Url {
        load(&format!("[warehouse]\nurl = \"{written}\"\n{CUSTOMER}")).unwrap().warehouse.url
    }

    fn expand(written: &str, value: &str) -> Result<String> {
        let variable = |name: &str| if name == "V" { Ok(value.to_owned()) } else { Err(VarError::NotPresent) };
        url(written).expand(variable).map(|text| text.expose_secret().to_owned())
    }

    #[test]
    fn a_variable_may_hold_the_whole_url_or_several_parts() {
        for (written, value, expected) in [
            ("${V}", "postgres://me:a%40b@db/dw\r", "postgres://me:a%40b@db/dw"),
            ("postgres://me@${V}?user=a@b", "db:5/dw", "postgres://me@db:5/dw?user=a@b"),
            ("postgres://${V}@db", "me:pw", "postgres://me:pw@db"),
            ("host=db ${V}", "port=5 user=me", "host=db port=5 user=me"),
        ] {
            assert_eq!(expand(written, value).unwrap(), expected);
        }
    }

    #[test]
    fn a_password_from_a_variable_arrives_as_it_is() {
        let endpoint = |text: &str| Endpoint::parse(text).unwrap();
        let expected = endpoint(r"host=db user=me dbname=dw password='p@s/s:?#%41 \'ö\\&=${X}'");
        for written in [
            "postgres://me:${V}@db/dw",
            "postgres://me@db/dw?password=${V}",
            "password=${V} host=db user=me dbname=dw",
            "host=db password = '${V}' user=me dbname=dw",
        ] {
            assert_eq!(endpoint(&expand(written, PASSWORD).unwrap()), expected, "{written}");
        }
    }

    #[test]
    fn a_variable_without_a_value_is_named_at_its_line() {
        assert_says(&expand("${V}", "").unwrap_err(), "V is empty");
        let error = url("${LONGSHORE_NEVER_SET}").resolve().unwrap_err();
        assert_says(&error, "LONGSHORE_NEVER_SET is not set");
        assert_eq!(error.place.unwrap().line(), 2);
    }

    #[test]
    fn a_malformed_variable_is_refused() {
        for written in ["${", "${}", "${URL:-x}"] {
            refused_whole(&format!("[warehouse]\nurl = »'{written}'«"), "does not start a variable");
        }
    }

    #[test]
    fn other_kinds_of_source_are_refused() {
        for other in ["sqlserver://${HOST}/erp", "mysql://db/erp?a=b", "./exports/day=1", "exports", "$ERP_URL", ""] {
            refused(&format!("[sources.erp]\nurl = »'{other}'«"), "only PostgreSQL is supported");
        }
        assert_says(&expand("${V}", "mysql://db/erp").unwrap_err(), "only PostgreSQL is supported");
    }

    #[test]
    fn a_password_shows_neither_in_debug_nor_in_an_error() {
        let url = url("postgres://me:hunter2@db/dw?sslmode=sometimes");
        let error = url.resolve().unwrap_err();
        let place = error.place.as_deref().unwrap();
        assert_eq!(place, url.place());
        assert!(!format!("{url:?} {error:?} {}", place.text).contains("hunter2"));
    }
}
