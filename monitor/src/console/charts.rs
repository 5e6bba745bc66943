//! Trends over batches, as stacked columns.

use longshore_common::{Counts, Phase, Status, Timings};
use maud::{Markup, html};

use super::parts::{self, percent};
use crate::words;

/// With fewer batches, columns keep the width that they would have with this many.
const FEWEST_PLACES: usize = 20;

pub struct Point<'a> {
    pub batch: i32,
    pub status: Status,
    pub counts: Counts,
    pub seconds: &'a Timings,
}

/// `points` are newest first.
pub fn trends(points: &[Point]) -> Markup {
    let phases = |point: &Point| {
        let phases = point.seconds.0.iter().filter(|(phase, _)| **phase != Phase::Total);
        phases.map(|(phase, seconds)| (phase.name(), *seconds)).collect()
    };
    let changes = |Point { counts, .. }: &Point| {
        let changes = [("inserted", counts.inserted), ("updated", counts.updated), ("deleted", counts.deleted)];
        changes.map(|(name, rows)| (name.to_owned(), rows as f64)).into()
    };
    html! {
        div.pair {
            (parts::card("Time taken", columns(points, phases, words::duration)))
            (parts::card("Rows changed", columns(points, changes, |rows| words::count(rows as u64))))
        }
    }
}

fn columns(points: &[Point], split: impl Fn(&Point) -> Vec<(String, f64)>, show: fn(f64) -> String) -> Markup {
    let stacks = Vec::from_iter(points.iter().rev().map(|point| (point, split(point))));
    let sum = |stack: &[(String, f64)]| stack.iter().map(|(_, value)| value).sum::<f64>();
    let top = stacks.iter().map(|(_, stack)| sum(stack)).fold(0.0, f64::max);
    let places = stacks.len().max(FEWEST_PLACES) as f64;
    let fullest = stacks.iter().map(|(_, stack)| stack).max_by_key(|stack| stack.len());
    html! {
        div.scale { (show(top)) }
        svg.columns width="100%" height="128" role="img" aria-label="One column for each batch" {
            @for (place, (point, stack)) in stacks.iter().enumerate() {
                @let (x, width) = (percent(place as f64 + 0.12, places), percent(0.76, places));
                @let has_failed = point.status == Status::Failed;
                a href={ "/batches/" (point.batch) } {
                    title { "Batch " (point.batch) ", " (words::name(point.status)) ": " (show(sum(stack))) }
                    rect.behind.failed[has_failed] x=(x) width=(width) height="100%" {}
                    @for (layer, (name, value)) in stack.iter().enumerate() {
                        rect.(if has_failed { "deleted" } else { name.as_str() }) x=(x) width=(width)
                            y=(percent(top - sum(&stack[..=layer]), top)) height=(percent(*value, top)) {}
                    }
                }
            }
        }
        div.legend {
            @for (name, _) in fullest.into_iter().flatten() { span { i.(name) {} (name) } }
            @if let (Some(last), Some(first)) = (points.first(), points.last()) {
                span.span { "Batches " (first.batch) " to " (last.batch) }
            }
        }
    }
}
