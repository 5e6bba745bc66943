//! Projects for the tests of this module, written to real files.

use std::fs;

use tempfile::TempDir;

use super::Project;
use crate::{Error, ErrorKind, Ident, Located, Result};

pub const MAIN: &str = "longshore.toml";
pub const WAREHOUSE: &str = "[warehouse]\nurl = '${WAREHOUSE_URL}'\n";
pub const CUSTOMER: &str = "[dimensions.dim_customer]\nsql = 'select 1 as id'\nkey = ['id']\n";

/// The folder's name holds wildcards, which `include` must take literally.
pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::with_prefix("project [1] ").unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

pub fn load_in(folder: &TempDir) -> Result<Project> {
    Project::load(&folder.path().join(MAIN))
}

pub fn load(text: &str) -> Result<Project> {
    load_in(&folder(&[(MAIN, text)]))
}

/// `text` follows [`WAREHOUSE`].
#[track_caller]
pub fn accepted(text: &str) -> Project {
    load(&format!("{WAREHOUSE}{text}")).unwrap()
}

/// `marked` follows [`WAREHOUSE`].
#[track_caller]
pub fn refused(marked: &str, says: &str) {
    refused_whole(&format!("{WAREHOUSE}{marked}"), says);
}

/// The error must point at what stands between `»` and `«`.
#[track_caller]
pub fn refused_whole(marked: &str, says: &str) {
    let error = load(&marked.replace(['»', '«'], "")).unwrap_err();
    assert_says(&error, says);
    let span = marked.find('»').unwrap()..marked.find('«').unwrap() - '»'.len_utf8();
    assert_eq!(error.place.unwrap().span, span, "{marked}");
}

#[track_caller]
pub fn assert_says(error: &Error, part: &str) {
    assert!(error.kind == ErrorKind::Project && error.place.is_some(), "{error:?}");
    let said = format!("{}. {}", error.message, error.remedy.as_ref().unwrap());
    assert!(said.contains(part), "{said}");
}

pub fn names(names: &[Located<Ident>]) -> Vec<&str> {
    names.iter().map(|name| name.as_str()).collect()
}

pub fn model_names(project: &Project) -> Vec<&str> {
    project.models.iter().map(|model| model.name.as_str()).collect()
}
