//! A source that is named on the command line.

use std::path::Path;

use toml::{Table, Value};

use super::{Source, file::File, setting::Section, source};
use crate::{Ident, Result};

impl Source {
    /// It is read as that of a project in the working folder would be, and so by the same rules.
    pub fn typed(name: &str, url: &str, schema: Option<&str>) -> Result<Self> {
        let settings = [("url", url)].into_iter().chain(schema.map(|schema| ("schema", schema)));
        let settings = Table::from_iter(settings.map(|(key, text)| (key.to_owned(), Value::from(text))));
        let file =
            File::new(Path::new("arguments"), Table::from_iter([(name.to_owned(), settings.into())]).to_string());
        let table = file.parse()?;
        source::read(Section::top(&file, &table, &[name])?.required(name, "{}")?, &Ident::new("dw"))
    }
}
