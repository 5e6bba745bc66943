//! Columns as the warehouse stores them, and which changes of type lose nothing.

use serde::{Deserialize, Serialize};

use crate::{Ident, TableName};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: Ident,
    /// As PostgreSQL's `format_type` writes it, such as `numeric(15,2)`.
    pub sql_type: String,
    pub collation: Option<Collation>,
}

impl Column {
    pub fn new(name: impl Into<String>, sql_type: &str) -> Self {
        Self { name: Ident::new(name), sql_type: sql_type.to_owned(), collation: None }
    }

    /// The type without its size, as in `numeric` or `timestamp with time zone`. An array keeps its `[]`.
    pub fn base_type(&self) -> String {
        split(&self.sql_type).0
    }

    pub fn is_time(&self) -> bool {
        ["date", "timestamp with time zone", "timestamp without time zone"].contains(&self.base_type().as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Collation {
    /// One that the warehouse has.
    Named(TableName),
    /// An ICU locale that the warehouse may have to create. One that is not deterministic can ignore case.
    Icu { locale: String, deterministic: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeChange {
    /// The stored type holds every value of the new one.
    Fits,
    /// The new type holds every value of the stored one.
    Widens,
    Incompatible,
}

impl TypeChange {
    pub fn between(stored: &str, new: &str) -> Self {
        if holds(stored, new) {
            Self::Fits
        } else if holds(new, stored) {
            Self::Widens
        } else {
            Self::Incompatible
        }
    }
}

/// Whether every value of `narrow` converts to `wide` and keeps its meaning.
fn holds(wide: &str, narrow: &str) -> bool {
    if let (Some(wide), Some(narrow)) = (wide.strip_suffix("[]"), narrow.strip_suffix("[]")) {
        return holds(wide, narrow);
    }
    let ((wide, wide_size), (narrow, narrow_size)) = (split(wide), split(narrow));
    let integer_digits = |name: &str| match name {
        "smallint" => Some(5),
        "integer" => Some(10),
        "bigint" => Some(19),
        _ => None,
    };
    match (wide.as_str(), &wide_size[..], narrow.as_str(), &narrow_size[..]) {
        (a, [], b, _) if a == b => true,
        ("numeric", [digits, scale], "numeric", [fewer_digits, smaller_scale]) => {
            scale >= smaller_scale && digits - scale >= fewer_digits - smaller_scale
        }
        ("bit", size, "bit", other_size) => size == other_size,
        (a, [size], b, [smaller]) if a == b => size >= smaller,
        ("text" | "character varying", [], "text" | "character varying", _) => true,
        ("bpchar", [], "text" | "character varying", _) => true,
        ("double precision", _, "real", _) => true,
        ("numeric", [], b, _) => integer_digits(b).is_some(),
        ("numeric", [digits, scale], b, _) => integer_digits(b).is_some_and(|needed| digits - scale >= needed),
        (a, _, b, _) => integer_digits(a).zip(integer_digits(b)).is_some_and(|(a, b)| a >= b),
    }
}

/// `timestamp(3) with time zone` gives `timestamp with time zone` and `[3]`.
fn split(sql_type: &str) -> (String, Vec<i32>) {
    match sql_type.split_once('(').and_then(|(before, rest)| Some((before, rest.split_once(')')?))) {
        Some((before, (sizes, after))) => {
            (format!("{before}{after}"), sizes.split(',').filter_map(|size| size.parse().ok()).collect())
        }
        None => (sql_type.to_owned(), Vec::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::TypeChange::{self, *};

    #[test]
    fn only_changes_that_lose_nothing_are_allowed() {
        for (stored, new, expected) in [
            ("integer", "bigint", Widens),
            ("bigint", "smallint", Fits),
            ("integer[]", "bigint[]", Widens),
            ("integer", "numeric(12,2)", Widens),
            ("bigint", "numeric(12,2)", Incompatible),
            ("numeric(10,2)", "numeric(12,4)", Widens),
            ("numeric(10,2)", "numeric(10,4)", Incompatible),
            ("character varying(5)", "text", Widens),
            ("text", "character varying(5)", Fits),
            ("timestamp(3) with time zone", "timestamp with time zone", Widens),
            ("timestamp without time zone", "timestamp with time zone", Incompatible),
            ("text", "integer", Incompatible),
        ] {
            assert_eq!(TypeChange::between(stored, new), expected, "{stored} to {new}");
        }
    }
}
