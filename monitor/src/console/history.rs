//! Past batches, and those among them that failed.

use longshore_common::Result;
use longshore_warehouse::monitoring::BatchRecord;
use maud::{Markup, html};

use super::{
    Page, Visit,
    charts::{self, Point},
    parts,
};

const BATCHES_PER_PAGE: u32 = 100;
const MOST_ERRORS: u32 = 50;

impl Visit<'_> {
    pub(super) async fn history(&self) -> Result<Page> {
        let batches = self.reader.batches(self.parameter("before").parse().ok(), BATCHES_PER_PAGE).await?;
        let Some(oldest) = batches.last() else { return Ok(Page::new("Batches", parts::empty("There are none yet."))) };
        let rows = batches.iter().map(|it| {
            html! {
                td { (parts::batch_link(it.batch)) @if it.is_rebuild { small { " rebuild" } } }
                td { (parts::badge(it.status)) }
                (parts::seconds(it.seconds.total())) (parts::counts(it.counts))
                td.faint { (self.time(it.started_at)) }
                td.faint { (self.time(it.time)) }
            }
        });
        let headings = ["Batch", "Status", ">Time", ">Inserted", ">Updated", ">Deleted", "Started", "Data as of"];
        let body = html! {
            (trends(&batches))
            section.card { (parts::table(&headings, rows)) }
            @if oldest.batch > 1 { a.more href={ "/batches?before=" (oldest.batch) } { "Earlier batches" } }
        };
        Ok(Page::new("Batches", body))
    }

    pub(super) async fn errors(&self) -> Result<Page> {
        let failures = self.reader.failures(MOST_ERRORS).await?;
        let body = html! {
            @if failures.is_empty() { (parts::empty("No batch has failed.")) }
            @for it in &failures {
                @let title = html! { (parts::batch_link(it.batch)) small { (self.time(it.started_at)) } };
                (parts::problem(title, it.error.as_deref().unwrap_or_default(), it.remedy.as_deref()))
            }
        };
        Ok(Page::new("Errors", body))
    }
}

pub fn trends(batches: &[BatchRecord]) -> Markup {
    let points =
        batches.iter().map(|it| Point { batch: it.batch, status: it.status, counts: it.counts, seconds: &it.seconds });
    charts::trends(&Vec::from_iter(points))
}
