//! Resolves names as PostgreSQL does.

use std::iter;

use sqlparser::ast::{Cte, TableAlias};

use super::Outcome;
use crate::Table;
use crate::shape::{Id, Value};
use crate::tokens::name;

pub const UNNAMED: &str = "a column of a subquery that has no alias";

#[derive(Clone)]
pub struct Column {
    /// None where PostgreSQL makes up a name that is not worked out here.
    pub name: Option<String>,
    pub value: Value,
}

impl Column {
    pub fn is_named(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name)
    }
}

pub fn rename(columns: &mut [Column], alias: &TableAlias) {
    for (column, new) in columns.iter_mut().zip(&alias.columns) {
        column.name = Some(name(&new.name));
    }
}

/// The column of that name. It is an error if only an unnamed one could be it.
pub fn find<'a>(columns: &'a [Column], name: &str) -> Outcome<Option<&'a Column>> {
    match columns.iter().find(|column| column.is_named(name)) {
        None if columns.iter().any(|column| column.name.is_none()) => Err(UNNAMED.into()),
        found => Ok(found),
    }
}

/// An item of FROM that can qualify a column.
pub struct Range {
    pub name: String,
    /// Set for a table without an alias.
    pub schema: Option<String>,
    pub columns: Vec<Column>,
}

/// What some items of FROM bring into scope.
#[derive(Default)]
pub struct Names {
    pub ranges: Vec<Range>,
    /// The columns of `*`, which need no qualifier.
    pub columns: Vec<Column>,
}

impl Names {
    pub fn extend(&mut self, other: Names) {
        self.ranges.extend(other.ranges);
        self.columns.extend(other.columns);
    }

    pub fn make_nullable(&mut self, side: Id) {
        for column in self.ranges.iter_mut().flat_map(|range| &mut range.columns).chain(&mut self.columns) {
            column.value.needs.insert(side);
        }
    }
}

pub enum Scope<'a> {
    Empty,
    Ctes { ctes: &'a [Cte], outer: &'a Scope<'a> },
    Names { names: &'a Names, level: usize, outer: &'a Scope<'a> },
}

impl<'a> Scope<'a> {
    fn outwards(&'a self) -> impl Iterator<Item = &'a Scope<'a>> {
        iter::successors(Some(self), |scope| match scope {
            Scope::Empty => None,
            Scope::Ctes { outer, .. } | Scope::Names { outer, .. } => Some(*outer),
        })
    }

    fn levels(&'a self) -> impl Iterator<Item = (&'a Names, usize)> {
        self.outwards().filter_map(|scope| match scope {
            Scope::Names { names, level, .. } => Some((*names, *level)),
            _ => None,
        })
    }

    pub fn level(&self) -> usize {
        self.levels().next().map_or(0, |(_, level)| level)
    }

    /// A CTE, and the scope in which it is defined.
    pub fn cte(&'a self, wanted: &str) -> Option<(&'a Cte, Scope<'a>)> {
        self.outwards().find_map(|scope| {
            let Scope::Ctes { ctes, outer } = scope else { return None };
            let position = ctes.iter().position(|cte| name(&cte.alias.name) == wanted)?;
            Some((&ctes[position], Scope::Ctes { ctes: &ctes[..position], outer }))
        })
    }

    /// The columns and the level of `alias` or `schema.table`.
    pub fn range(&'a self, qualifier: &[String]) -> Option<(&'a [Column], usize)> {
        let schema = Table::named(qualifier).map(|table| table.schema);
        let matches =
            |range: &&Range| qualifier.last() == Some(&range.name) && (schema.is_none() || schema == range.schema);
        self.levels().find_map(|(names, level)| Some((names.ranges.iter().find(matches)?.columns.as_slice(), level)))
    }

    /// The value and the level of a column.
    pub fn column(&'a self, path: &[String]) -> Outcome<(&'a Value, usize)> {
        let candidates = match path {
            [_] => self.levels().map(|(names, level)| (names.columns.as_slice(), level)).collect(),
            [qualifier @ .., _] => Vec::from_iter(self.range(qualifier)),
            [] => Vec::new(),
        };
        for (columns, level) in candidates {
            if let Some(column) = find(columns, &path[path.len() - 1])? {
                return Ok((&column.value, level));
            }
        }
        Err(match self.range(path) {
            Some(_) => whole_row(&path.join(".")),
            None => format!("the name {}, which is not a column", path.join(".")),
        })
    }
}

pub fn whole_row(name: &str) -> String {
    format!("the whole-row reference {name}")
}
