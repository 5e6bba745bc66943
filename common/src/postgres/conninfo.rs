//! The two forms of a connection string, read into keywords and values.
//!
//! Any part of a mistyped string may be a piece of the password, so no message here quotes the input.

use std::iter::Peekable;
use std::str::Chars;

use itertools::Itertools;
use percent_encoding::percent_decode_str;

use crate::{Error, Result};

pub(super) const ESCAPING: &str = "In a URL's user name, password and database, write @ as %40, / as %2F, ? as %3F \
    and % as %25. In key=value form, put a value with spaces in single quotes.";

type Pairs = Vec<(String, String)>;

/// The pairs in the order given. Of two with one keyword, the later counts.
pub(super) fn parse(text: &str) -> Result<Pairs> {
    let text = text.trim();
    match ["postgres://", "postgresql://"].into_iter().find_map(|scheme| text.strip_prefix(scheme)) {
        Some(url) => parse_url(url),
        None => parse_pairs(text),
    }
}

fn malformed(fault: &str) -> Error {
    Error::project(format!("the connection string {fault}")).remedy(ESCAPING)
}

fn parse_url(url: &str) -> Result<Pairs> {
    let (credentials, rest) = url.split_once('@').filter(|(before, _)| !before.contains('/')).unwrap_or(("", url));
    let (location, query) = split(rest, '?');
    // Either way, what would be shown as the host or the database may be the end of a password.
    if location.contains('@') || split(credentials, '?').1.contains('=') {
        return Err(malformed("does not make clear where the password ends"));
    }
    let (user, password) = split(credentials, ':');
    let (servers, database) = split(location, '/');
    let (hosts, ports): (Vec<_>, Vec<_>) =
        servers.split(',').map(host_and_port).try_collect::<_, Vec<_>, _>()?.into_iter().unzip();
    let hosts = hosts.join(",");
    let ports = if ports.iter().all(|port| port.is_empty()) { String::new() } else { ports.join(",") };

    let mut pairs = Pairs::new();
    for (keyword, value) in
        [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)]
    {
        if !value.is_empty() {
            pairs.push((keyword.to_owned(), decode(value)?));
        }
    }
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (keyword, value) =
            match parameter.split_once('=').ok_or_else(|| malformed("has a parameter without `=`"))? {
                ("ssl", "true") => ("sslmode", "require"),
                pair => pair,
            };
        pairs.push((decode(keyword)?, decode(value)?));
    }
    Ok(pairs)
}

fn split(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

fn host_and_port(server: &str) -> Result<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else { return Ok(split(server, ':')) };
    let parts = bracketed.split_once("]:").or_else(|| Some((bracketed.strip_suffix(']')?, "")));
    parts.ok_or_else(|| malformed("has an IPv6 address that is not of the form [address]:port"))
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8().map_err(|_| malformed("has a %-escape that is not UTF-8"))?;
    Ok(decoded.into_owned())
}

fn parse_pairs(text: &str) -> Result<Pairs> {
    let mut chars = text.chars().peekable();
    let mut pairs = Pairs::new();
    while skip_space(&mut chars).peek().is_some() {
        let keyword: String = chars.peeking_take_while(|&c| c != '=' && !c.is_whitespace()).collect();
        if skip_space(&mut chars).next() != Some('=') || keyword.contains(':') {
            return Err(malformed("is neither a postgres:// URL nor a list of key=value pairs"));
        }
        pairs.push((keyword, value(skip_space(&mut chars))?));
    }
    Ok(pairs)
}

fn skip_space<'a, 'text>(chars: &'a mut Peekable<Chars<'text>>) -> &'a mut Peekable<Chars<'text>> {
    while chars.next_if(|c| c.is_whitespace()).is_some() {}
    chars
}

fn value(chars: &mut Peekable<Chars<'_>>) -> Result<String> {
    let quoted = chars.next_if_eq(&'\'').is_some();
    let mut value = String::new();
    loop {
        match chars.next() {
            Some('\\') => value.extend(chars.next()),
            Some('\'') if quoted => return Ok(value),
            Some(c) if quoted || !c.is_whitespace() => value.push(c),
            None if quoted => return Err(malformed("has a quote that is never closed")),
            _ => return Ok(value),
        }
    }
}
