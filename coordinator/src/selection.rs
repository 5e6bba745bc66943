//! Which of a source's tables the project stages, and which of them a run reads. No I/O.

use std::collections::BTreeMap;

use longshore_common::{
    Error, Ident, Located, Place, Result, TableName,
    project::{Project, Source, TablePattern, suggestion},
};
use longshore_sources::Listing;

pub type Mentions = BTreeMap<TableName, Option<Place>>;

/// The sources and tables named by an option such as `--only`.
pub struct Names<'a> {
    option: &'static str,
    names: &'a [String],
}

impl<'a> Names<'a> {
    pub fn new(option: &'static str, names: &'a [String]) -> Self {
        Self { option, names }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn covers(&self, table: &TableName) -> bool {
        self.names.iter().any(|name| name == table.schema.as_str() || *name == table.plain())
    }

    pub fn touches(&self, source: &Source) -> bool {
        let within = |name: &String| {
            name.strip_prefix(source.name.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.names.iter().any(within)
    }

    pub fn check<'t>(&self, project: &Project, tables: impl Iterator<Item = &'t TableName>) -> Result<()> {
        let sources = project.sources.iter().map(|source| source.name.as_str().to_owned());
        let known: Vec<String> = sources.chain(tables.map(TableName::plain)).collect();
        match self.names.iter().find(|name| !known.contains(name)) {
            None => Ok(()),
            Some(name) => Err(Error::project(format!(
                "`{} {name}` names no source and no table that the project stages",
                self.option
            ))
            .remedy(suggestion(name, known.iter().map(String::as_str)))),
        }
    }
}

pub fn staged_name(source: &Source, table: &Ident) -> TableName {
    TableName { schema: source.name.value.clone(), name: table.clone() }
}

/// A subordinate table, such as a partition, is staged only if it is asked for by name.
pub fn is_staged(source: &Source, mentions: &Mentions, table: &Ident, is_subordinate: bool) -> bool {
    let includes = |pattern: &Located<TablePattern>| {
        pattern.as_str() == table.as_str() || !is_subordinate && pattern.matches(table)
    };
    mentions.contains_key(&staged_name(source, table))
        || source.include.iter().any(includes) && !source.exclude.iter().any(|pattern| pattern.matches(table))
}

/// Every table that the project names in this source must be there.
pub fn check_listing(source: &Source, mentions: &Mentions, listing: &Listing) -> Result<()> {
    let read = mentions.iter().filter(|(table, _)| table.schema == source.name.value);
    let read = read.filter_map(|(table, place)| Some((table.name.as_str(), place.as_ref()?)));
    let configured = source.tables.iter().map(|(name, settings)| (name.as_str(), &settings.place));
    let included = source.include.iter().filter(|pattern| !pattern.as_str().contains(['*', '?', '[']));
    let included = included.map(|pattern| (pattern.as_str(), &pattern.place));
    let known = || listing.tables.iter().map(|table| table.name.as_str());
    match read.chain(configured).chain(included).find(|(name, _)| !known().any(|known| known == *name)) {
        None => Ok(()),
        Some((name, place)) => {
            let (source, schema) = (source.name.as_str(), listing.schema.as_str());
            let remedy = match known().find(|known| known.eq_ignore_ascii_case(name)) {
                Some(known) => format!(
                    "Its name is `{known}`. In SQL, write {source}.{} to keep the letter case.",
                    Ident::new(known)
                ),
                None => suggestion(name, known()),
            };
            Err(place
                .mistake(format!("the source `{source}` has no table `{name}` in its schema `{schema}`"))
                .remedy(remedy))
        }
    }
}
