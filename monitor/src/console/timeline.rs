//! A batch along time: its phases, and a lane of ranges for each slot of each worker.

use std::collections::HashMap;

use itertools::Itertools;
use longshore_common::{Phase, Status};
use longshore_warehouse::monitoring::{Detail, RangeRecord, RangeStatus};
use maud::{Markup, html};

use super::parts::{self, percent};
use crate::words;

const COLOURS: usize = 6;
/// Neighbours that together fill less than this share of the width are drawn as one.
const THINNEST: f64 = 0.004;
const NARROWEST_WITH_TEXT: f64 = 0.04;

struct Bar<'a> {
    range: &'a RangeRecord,
    /// How many more ranges it stands for.
    more: u64,
    start: f64,
    end: f64,
}

pub fn timeline(Detail { record, since, ranges, .. }: &Detail) -> Markup {
    let Some(since) = *since else { return parts::empty("No ranges are on record for this batch.") };
    // An earlier leader's ranges come before this one's phases.
    let origin = ranges.iter().map(|range| range.started_at).fold(since, Ord::min);
    let offset = |time: jiff::Timestamp| time.duration_since(origin).as_secs_f64();
    let phases = record.seconds.0.iter().filter(|(phase, _)| **phase != Phase::Total);
    let phases = Vec::from_iter(phases.scan(offset(since), |start, (phase, seconds)| {
        Some((phase.name(), std::mem::replace(start, *start + seconds), *seconds))
    }));
    let bars = ranges.iter().map(|range| {
        let start = offset(range.started_at);
        Bar { range, more: 0, start, end: start + range.seconds }
    });
    let ends = bars.clone().map(|bar| bar.end).chain(phases.iter().map(|(_, start, seconds)| start + seconds));
    let length = ends.fold(0.001, f64::max);
    let lanes = bars.into_group_map_by(|bar| (bar.range.worker.as_str(), bar.range.slot));
    let colours: HashMap<_, _> = ranges.iter().map(|range| &range.name).unique().zip((0..COLOURS).cycle()).collect();
    html! {
        div.timeline {
            span { "Phases" }
            svg.lane {
                @for (name, start, seconds) in &phases {
                    (block(name, name, &format!("{name}: {}", words::duration(*seconds)), *start, *seconds, length))
                }
            }
            @for ((worker, slot), bars) in lanes.into_iter().sorted_by_key(|(lane, _)| *lane) {
                span title={ "Worker " (worker) ", slot " (slot) } { (worker) small { " / " (slot) } }
                svg.lane {
                    @for bar in merged(bars, length) {
                        @let class = match bar.range.status {
                            RangeStatus::Done => format!("range table-{}", colours[&bar.range.name]),
                            RangeStatus::Unfinished if record.status == Status::Running => "range reading".to_owned(),
                            RangeStatus::Unfinished => "range dropped".to_owned(),
                            RangeStatus::Failed => "range deleted".to_owned(),
                        };
                        @let more = if bar.more > 0 { format!(" +{}", bar.more) } else { String::new() };
                        (block(&class, &(bar.range.name.clone() + &more), &bar.describe(), bar.start, bar.end - bar.start, length))
                    }
                }
            }
            span {}
            div.axis { @for quarter in 0..=4 { span { (words::duration(length * f64::from(quarter) / 4.0)) } } }
        }
    }
}

fn merged(mut bars: Vec<Bar>, length: f64) -> Vec<Bar> {
    bars.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut kept: Vec<Bar> = Vec::new();
    for bar in bars {
        match kept.last_mut() {
            // The ranges of one lease have the same times until it is done.
            Some(last)
                if last.range.status == bar.range.status
                    && (bar.end - last.start < THINNEST * length || (last.start, last.end) == (bar.start, bar.end)) =>
            {
                (last.more, last.end) = (last.more + 1, bar.end);
            }
            _ => kept.push(bar),
        }
    }
    kept
}

/// The inner drawing cuts the label off at the block's end.
fn block(class: &str, label: &str, tip: &str, start: f64, seconds: f64, length: f64) -> Markup {
    html! {
        svg x=(percent(start, length)) width=(percent(seconds.max(length / 600.0), length)) {
            title { (tip) }
            rect class=(class) width="100%" height="100%" rx="3" {}
            @if seconds > NARROWEST_WITH_TEXT * length { text x="7" y="17" { (label) } }
        }
    }
}

impl Bar<'_> {
    fn describe(&self) -> String {
        let RangeRecord { name, range, rows, sent, error, status, .. } = self.range;
        let took = words::duration(self.end - self.start);
        match (error, self.more) {
            (Some(error), _) => format!("{name}: failed after {took}: {error}"),
            (None, 0) if *status == RangeStatus::Done => {
                format!(
                    "{name}, range {range}: sent {} of {} in {took}",
                    words::count(*sent),
                    words::counted(*rows, "row")
                )
            }
            (None, 0) => format!("{name}, range {range}: {took} so far"),
            (None, more) => format!("{name} and {}: {took}", words::counted(more, "more range")),
        }
    }
}
