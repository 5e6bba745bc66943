//! The web console. Its pages are made here, whole, and hold no script.

mod batch;
mod charts;
mod frame;
mod held;
mod history;
mod lineage;
mod overview;
mod parts;
mod tables;
mod timeline;
mod workers;

use std::sync::Arc;

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
pub use frame::sign_in;
use jiff::Timestamp;
use longshore_common::{Result, Status, project::Project};
use longshore_warehouse::monitoring::{Detail, Reader};
use maud::{Markup, html};

use crate::{
    Host, Step,
    web::{Parameters, Site},
    words,
};

const SECONDS_WHILE_RUNNING: u32 = 2;
const SECONDS_WHILE_IDLE: u32 = 15;

/// One request for a page.
struct Visit<'a> {
    host: &'a dyn Host,
    project: Arc<Project>,
    reader: Reader,
    parameters: Parameters,
}

struct Page {
    title: String,
    body: Markup,
    reload_seconds: Option<u32>,
}

pub async fn show(site: &Site, path: &str, parameters: Parameters) -> Response {
    let (mut name, mut fault) = (String::new(), None);
    let page: Result<_> = async {
        let project;
        (project, fault) = site.host.project().read()?;
        name.clone_from(&project.monitoring.name);
        let (reader, _turn) = site.reader(&project).await?;
        Visit { host: &*site.host, project, reader, parameters }.page(path).await
    }
    .await;
    let (status, page) = match page {
        Ok(Some(page)) => (StatusCode::OK, page),
        Ok(None) => (StatusCode::NOT_FOUND, Page::new("Not found", parts::empty("There is no such page or batch."))),
        Err(error) => {
            let body = parts::problem("The records cannot be read", &error.message, error.remedy.as_deref());
            (StatusCode::SERVICE_UNAVAILABLE, Page::new("Unavailable", body).reloading(false))
        }
    };
    (status, frame::around(page, path, &name, fault.as_ref())).into_response()
}

impl Visit<'_> {
    async fn page(&self, path: &str) -> Result<Option<Page>> {
        match Vec::from_iter(path.split('/').filter(|part| !part.is_empty()))[..] {
            [] => self.overview().await.map(Some),
            ["batches"] => self.history().await.map(Some),
            ["batches", number] => self.batch(number.parse().unwrap_or(0)).await,
            ["tables"] if self.parameters.contains_key("name") => self.table().await.map(Some),
            ["tables"] => self.tables().await.map(Some),
            ["workers"] => self.workers().await.map(Some),
            ["held"] => self.held().await.map(Some),
            ["errors"] => self.errors().await.map(Some),
            ["lineage"] => self.lineage().await.map(Some),
            _ => Ok(None),
        }
    }

    /// As of this instant if it runs here, and else as last written.
    async fn detail(&self, batch: i32) -> Result<Option<(Detail, Vec<Step>)>> {
        let Some(mut detail) = self.reader.detail(batch).await? else { return Ok(None) };
        let live =
            self.host.live().filter(|live| live.account.batch == batch && detail.record.status == Status::Running);
        let Some(live) = live else { return Ok(Some((detail, Vec::new()))) };
        live.account.refresh(&mut detail);
        Ok(Some((detail, live.steps)))
    }

    fn parameter(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", String::as_str)
    }

    fn time(&self, time: Timestamp) -> Markup {
        html! { time datetime=(time) { (words::time(time, &self.project.warehouse.time_zone)) } }
    }
}

impl Page {
    fn new(title: &str, body: Markup) -> Self {
        Self { title: title.to_owned(), body: html! { h1 { (title) } (body) }, reload_seconds: None }
    }

    fn reloading(self, is_running: bool) -> Self {
        Self { reload_seconds: Some(if is_running { SECONDS_WHILE_RUNNING } else { SECONDS_WHILE_IDLE }), ..self }
    }
}
