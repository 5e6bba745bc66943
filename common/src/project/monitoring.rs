//! `[monitoring]`

use super::{Url, setting::Setting};
use crate::Result;

#[derive(Debug)]
pub struct Monitoring {
    /// Tells this project from others in alerts, in the console and in OpenLineage.
    pub name: String,
    /// Where an alert's reader finds the console. It does not end in a slash.
    pub console_url: Option<String>,
    /// How many batches keep the records of their tables and ranges.
    pub keep_batches: u32,
    pub openlineage: Option<Url>,
}

impl Default for Monitoring {
    fn default() -> Self {
        Self { name: "longshore".to_owned(), console_url: None, keep_batches: 400, openlineage: None }
    }
}

pub(super) fn read(setting: &Setting) -> Result<Monitoring> {
    let section = setting.section(&["name", "console_url", "keep_batches", "openlineage"])?;
    let console_url = section.optional("console_url", |it| match it.text()?.trim() {
        url if url.starts_with("http://") || url.starts_with("https://") => Ok(url.trim_end_matches('/').to_owned()),
        _ => Err(it.must_be("a URL", r#""https://longshore.example:7421""#)),
    })?;
    let keep_batches = section.optional("keep_batches", |it| {
        it.as_count().filter(|&count| count > 0).ok_or_else(|| it.must_be("a whole number, 1 or more", "400"))
    })?;
    let defaults = Monitoring::default();
    Ok(Monitoring {
        name: section.optional("name", Setting::name)?.map_or(defaults.name, |name| name.as_str().to_owned()),
        console_url,
        keep_batches: keep_batches.unwrap_or(defaults.keep_batches),
        openlineage: section.optional("openlineage", web_url)?,
    })
}

pub(super) fn web_url(setting: &Setting) -> Result<Url> {
    Url::read_service(setting, ["https", "http"], r#""${NAME_OF_A_VARIABLE}""#)
}
