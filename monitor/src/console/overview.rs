//! The first page: whether the night worked, what was slow, what was held back, and what to do.

use jiff::Timestamp;
use longshore_common::{Result, Status};
use longshore_warehouse::monitoring::{BatchRecord, Hold};
use maud::{Markup, html};

use super::{Page, Visit, batch, history, parts, tables};
use crate::{alerts::Alert, words};

const BATCHES_IN_TRENDS: u32 = 30;
const SLOWEST_TABLES: usize = 8;

impl Visit<'_> {
    pub(super) async fn overview(&self) -> Result<Page> {
        let mut recent = self.reader.batches(None, BATCHES_IN_TRENDS).await?;
        let Some((detail, steps)) = self.detail(recent.first().map_or(0, |last| last.batch)).await? else {
            let advice = parts::empty("No batch has run yet. Start one with `longshore run`.");
            return Ok(Page::new("Overview", html! { (advice) div.tiles { (self.next_tile()) } }).reloading(false));
        };
        recent[0] = detail.record.clone();
        let overdue = Alert::overdue(&self.project, &self.reader.standing().await?);
        let mut held = Vec::new();
        for (hold, label) in [(Hold::Rejected, "Rejected rows"), (Hold::Parked, "Parked rows")] {
            held.push((label, self.reader.held(hold).await?));
        }
        let (record, slowest) = (&detail.record, tables::slowest(&detail.tables));
        let changed = detail.tables.iter().filter(|table| table.summary.counts.total() > 0).count();
        let body = html! {
            @if let Some(alert) = overdue {
                (parts::problem(&alert.title, &alert.details.join(" "), alert.remedy.as_deref()))
            }
            (self.headline(record))
            div.tiles {
                (parts::tile("Time", words::duration(record.seconds.total()), usual(&recent[1..])))
                @if record.status == Status::Failed { (parts::tile("Rows changed", 0, "none was published")) } @else {
                    @let note = format!("in {}", words::counted(changed as u64, "table"));
                    (parts::tile("Rows changed", words::count(record.counts.total()), note))
                }
                @for (label, groups) in &held {
                    @let rows = words::count(groups.iter().map(|group| group.count).sum());
                    @match groups.first() {
                        Some(most) => (parts::tile(label, html! { a.warning href="/held" { (rows) } }, format!("most in {}", most.model))),
                        None => (parts::tile(label, rows, "none held back")),
                    }
                }
                (self.next_tile())
            }
            (batch::progress(&detail, &steps))
            (history::trends(&recent))
            @if !slowest.is_empty() {
                (parts::card("Slowest tables", tables::list(&slowest[..slowest.len().min(SLOWEST_TABLES)])))
            }
        };
        let page = Page { title: "Overview".to_owned(), body, reload_seconds: None };
        Ok(page.reloading(record.status == Status::Running))
    }

    fn next_tile(&self) -> Markup {
        let now = Timestamp::now();
        match self.project.schedule.as_ref().and_then(|schedule| schedule.next_after(now)) {
            Some(next) => {
                parts::tile("Next batch in", words::duration(next.duration_since(now).as_secs_f64()), self.time(next))
            }
            None => parts::tile("Next batch", "–", "no schedule is set"),
        }
    }
}

/// The median.
fn usual(earlier: &[BatchRecord]) -> String {
    let ordinary = earlier.iter().filter(|batch| batch.status == Status::Published && !batch.is_rebuild);
    let mut times = Vec::from_iter(ordinary.map(|batch| batch.seconds.total()));
    times.sort_by(f64::total_cmp);
    let median = times.get(times.len().saturating_sub(1) / 2);
    median.map_or("no earlier batch".to_owned(), |seconds| format!("usually {}", words::duration(*seconds)))
}
