//! The workers that are there now, and how the last batch was shared out.

use itertools::Itertools;
use longshore_common::{Result, Status};
use longshore_warehouse::monitoring::{RangeRecord, RangeStatus};
use maud::html;

use super::{Page, Visit, parts};
use crate::words;

impl Visit<'_> {
    pub(super) async fn workers(&self) -> Result<Page> {
        let last = self.reader.batches(None, 1).await?.pop();
        let (number, is_running) = last.map_or((0, false), |it| (it.batch, it.status == Status::Running));
        let ranges = self.detail(number).await?.map(|(detail, _)| detail.ranges).unwrap_or_default();
        let cluster = self.host.cluster();
        let present = cluster.workers.iter().sorted_by_key(|worker| &worker.name).map(|worker| {
            let held = ranges.iter().filter(|it| is_running && it.worker == worker.name && it.status == RangeStatus::Unfinished);
            let reading = held.map(|range| &range.name).unique().take(3).join(", ");
            html! {
                td { (worker.name) }
                td { @if reading.is_empty() { span.badge.good { "idle" } } @else { span.badge.busy { "reading" } " " (reading) } }
                (parts::number(worker.slots.into()))
                td { (worker.labels.join(", ")) }
                td.faint { (words::duration(worker.silent_for.as_secs_f64())) " ago" }
            }
        });
        let by_worker = ranges.iter().into_group_map_by(|range| range.worker.as_str());
        let shares = by_worker.iter().sorted_by_key(|(worker, _)| **worker).map(|(worker, ranges)| {
            let done = ranges.iter().filter(|range| range.status == RangeStatus::Done);
            let sum = |part: fn(&RangeRecord) -> u64| parts::number(done.clone().map(|range| part(range)).sum());
            html! {
                td { (worker) } (sum(|_| 1))
                (parts::number(ranges.iter().filter(|range| range.status == RangeStatus::Failed).count() as u64))
                (sum(|range| range.rows)) (sum(|range| range.sent))
                (parts::seconds(done.clone().map(|range| range.seconds).sum()))
            }
        });
        let slots: u32 = cluster.workers.iter().map(|worker| worker.slots).sum();
        let body = html! {
            div.tiles {
                @if cluster.leads { (parts::tile("This coordinator", "Leads", "workers report here")) }
                @else { (parts::tile("This coordinator", "Stands by", "workers report to the leader")) }
                (parts::tile("Workers", cluster.workers.len(), format!("with {}", words::counted(slots.into(), "slot"))))
                (parts::tile("Ranges being read", cluster.running_ranges, format!("{} waiting", cluster.waiting_ranges)))
            }
            @if !cluster.workers.is_empty() {
                (parts::card("Now", parts::table(&["Worker", "State", ">Slots", "Labels", "Last heard"], present)))
            } @else if cluster.leads { (parts::empty("No worker has joined. Start one with `longshore worker`.")) }
            @if !ranges.is_empty() {
                @let headings = ["Worker", ">Ranges", ">Failed", ">Rows", ">Sent", ">Busy"];
                (parts::card(&format!("In batch {number}"), parts::table(&headings, shares)))
            }
        };
        Ok(Page::new("Workers", body).reloading(is_running))
    }
}
