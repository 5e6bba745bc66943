//! One batch.

use longshore_common::{Result, Status};
use longshore_warehouse::monitoring::{BatchRecord, Detail};
use maud::{Markup, html};

use super::{Page, Visit, parts, tables, timeline::timeline};
use crate::{Step, words};

const MOST_RANGES: usize = 20;

impl Visit<'_> {
    pub(super) async fn batch(&self, number: i32) -> Result<Option<Page>> {
        let Some((detail, steps)) = self.detail(number).await? else { return Ok(None) };
        let ranges = detail.slowest_ranges(MOST_RANGES).into_iter().map(|it| {
            html! {
                td { (parts::table_link(&it.name)) }
                td.faint { (it.range) }
                (parts::number(it.rows)) (parts::number(it.sent)) (parts::number(it.gone)) (parts::seconds(it.seconds))
                td.faint { (it.worker) " / " (it.slot) }
                td.bad[it.error.is_some()].wraps { (it.error.clone().unwrap_or_else(|| words::name(it.status))) }
            }
        });
        let headings = ["Table", "Range", ">Rows", ">Sent", ">Gone", ">Time", "Worker", "Outcome"];
        let body = html! {
            (self.headline(&detail.record))
            (progress(&detail, &steps))
            @if !detail.tables.is_empty() {
                (parts::card("Tables, slowest first", tables::list(&tables::slowest(&detail.tables))))
            }
            @if !detail.ranges.is_empty() { (parts::card("Slowest ranges", parts::table(&headings, ranges))) }
        };
        let page = Page { title: format!("Batch {number}"), body, reload_seconds: None };
        Ok(Some(if detail.record.status == Status::Running { page.reloading(true) } else { page }))
    }

    /// Whether it worked, and if not, what to do.
    pub(super) fn headline(&self, record: &BatchRecord) -> Markup {
        let took = words::duration(record.seconds.total());
        html! {
            div.headline.(parts::tone(record.status)) {
                h1 {
                    (parts::batch_link(record.batch))
                    @match record.status {
                        Status::Published => { " was published in " (took) }
                        Status::Running => { " has been running for " (took) }
                        Status::Failed => { " failed" }
                        other => { " was " (words::name(other)) }
                    }
                }
                p {
                    @if record.is_rebuild { "A rebuild, started " } @else { "Started " }
                    (self.time(record.started_at)) " · data as of " (self.time(record.time))
                }
            }
            @if let Some(error) = &record.error {
                (parts::problem("Nothing was published", error, record.remedy.as_deref()))
            }
        }
    }
}

pub fn progress(detail: &Detail, steps: &[Step]) -> Markup {
    let body = html! {
        @if !steps.is_empty() {
            div.steps { @for Step { name, done, total } in steps {
                label {
                    span { (name) } b { (words::count(*done)) " of " (words::count(*total)) }
                    progress value=(done) max=(total.max(&1)) {}
                }
            } }
        }
        (timeline(detail))
    };
    parts::card("Ranges by worker", body)
}
