//! Which files make up which table.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::{Path, PathBuf},
};

use encoding_rs::Encoding;
use glob::{MatchOptions, Pattern};
use itertools::Itertools;
use longshore_common::{
    Error, Ident, Result,
    project::{self, FileSettings},
};
use serde::{Deserialize, Serialize};

use super::header::tidy_name;
use crate::{Listed, Listing, names};

const EXTENSIONS: [&str; 4] = ["csv", "tsv", "psv", "txt"];

/// A lease need not carry any of this, since each recipe is complete.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Folder {
    #[serde(skip)]
    pub(super) path: PathBuf,
    #[serde(skip)]
    usual: FileSettings,
    #[serde(skip)]
    tables: BTreeMap<Ident, FileSettings>,
}

/// Refuses the settings that would be without effect on this kind of source.
pub fn check_settings(source: &project::Source, is_folder: bool) -> Result<()> {
    for settings in source.files.iter().chain(source.tables.values().filter_map(|table| table.files.as_ref())) {
        if !is_folder {
            return Err(settings
                .place
                .mistake("this setting is for a folder of files, and the source is a database")
                .remedy("Remove it."));
        }
        if let Some(name) =
            settings.encoding.as_ref().filter(|name| Encoding::for_label_no_replacement(name.as_bytes()).is_none())
        {
            return Err(settings
                .place
                .mistake(format!("unknown `encoding` `{name}`"))
                .remedy("Use a name such as windows-1252, utf-16le or shift_jis."));
        }
    }
    match source.schema.as_ref().filter(|_| is_folder) {
        Some(schema) => {
            Err(schema.place.mistake("a folder has no `schema`").remedy("Name the inner folder in the `url`."))
        }
        None => Ok(()),
    }
}

impl Folder {
    pub fn new(path: PathBuf, source: &project::Source) -> Self {
        let tables = source.tables.iter().filter_map(|(name, table)| Some((name.clone(), table.files.clone()?.value)));
        Self { path, usual: source.files.clone().map(|it| it.value).unwrap_or_default(), tables: tables.collect() }
    }

    pub(super) fn settings(&self, table: &Ident) -> FileSettings {
        self.tables.get(table).cloned().unwrap_or_default().or(self.usual.clone())
    }

    pub(super) fn list(&self) -> Result<Listing> {
        // A `.txt` may as well be a note, so it is read only when it is asked for by name.
        let is_note = |name: &Ident, path: &PathBuf| {
            self.settings(name).pattern.is_none() && split(path).is_some_and(|(_, extension)| extension == "txt")
        };
        let tables = self
            .files()?
            .into_iter()
            .map(|(name, paths)| Listed { subordinate: paths.iter().any(|path| is_note(&name, path)), name });
        Ok(Listing { schema: Ident::new(self.path.display().to_string()), tables: tables.collect() })
    }

    fn is_in_hidden_folder(&self, path: &Path) -> bool {
        let mut parts = path.strip_prefix(&self.path).into_iter().flatten();
        parts.any(|part| part != ".." && part.as_encoded_bytes().starts_with(b"."))
    }

    /// The files of each table. One that a pattern takes in is not a table of its own.
    pub(super) fn files(&self) -> Result<BTreeMap<Ident, Vec<PathBuf>>> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::failed(format!("cannot list the folder {}: {cause}", self.path.display()))
                .remedy("Check the source's `url`. A relative path starts at the project file.")
        };
        let entries: Vec<_> =
            fs::read_dir(&self.path).and_then(Iterator::collect).map_err(|error| unreadable(&error))?;
        let mut tables: BTreeMap<Ident, Vec<PathBuf>> = BTreeMap::new();
        for (name, pattern) in self.tables.iter().filter_map(|(name, it)| Some((name, it.pattern.as_ref()?))) {
            let pattern = format!("{}/{}", Pattern::escape(&self.path.to_string_lossy()), in_any_case(pattern));
            let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
            let paths = glob::glob_with(&pattern, options).map_err(|error| unreadable(&error))?;
            let paths: Vec<_> = paths.try_collect().map_err(|error| unreadable(&error))?;
            tables.insert(
                name.clone(),
                paths.into_iter().filter(|path| is_data(path) && !self.is_in_hidden_folder(path)).collect(),
            );
        }
        let taken: HashSet<_> = tables.values().flatten().cloned().collect();
        let others =
            entries.iter().map(fs::DirEntry::path).filter(|path| is_data(path) && !taken.contains(path)).sorted();
        let others = others.filter_map(|path| Some((names::fold(&[&tidy_name(&split(&path)?.0)]).pop()?, path)));
        for (name, mut paths) in others.into_group_map() {
            if paths.iter().any(|path| split(path).is_some_and(|(_, extension)| extension != "txt")) {
                paths.retain(|path| split(path).is_some_and(|(_, extension)| extension != "txt"));
            }
            tables.entry(name).or_insert(paths);
        }
        Ok(tables)
    }
}

/// The library looks a part without wildcards up as it is written, so each gets one.
fn in_any_case(pattern: &str) -> String {
    let with_wildcard = |part: &str| match part.char_indices().find(|(_, letter)| letter.is_alphanumeric()) {
        Some((at, letter)) if !part.contains(['*', '?', '[']) => {
            format!("{}[{letter}]{}", &part[..at], &part[at + letter.len_utf8()..])
        }
        _ => part.to_owned(),
    };
    pattern.split('/').map(with_wildcard).join("/")
}

/// Hidden files, and those with which spreadsheets lock theirs, are passed over.
fn is_data(path: &Path) -> bool {
    !path.is_dir() && path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with(['.', '~']))
}

/// `Orders.CSV.gz` gives `orders` and `csv`. Nothing, for another kind of file.
fn split(path: &Path) -> Option<(String, &'static str)> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let (stem, extension) = name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.')?;
    Some((stem.to_owned(), EXTENSIONS.into_iter().find(|known| *known == extension)?))
}
