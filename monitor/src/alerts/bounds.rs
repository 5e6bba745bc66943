//! Holds a batch's counts and durations against the project's bounds. No I/O.

use longshore_common::{
    Counts, Method, TableSummary,
    project::{Bound, Limit, Measure},
};

use crate::words;

/// A sentence for each figure that is out of bounds. A bound that names no table is one too, or a misspelling would
/// silence it.
pub fn breaches(bounds: &[Bound], seconds: f64, tables: &[TableSummary]) -> Vec<String> {
    let mut found = Vec::new();
    for Bound { tables: pattern, limits } in bounds {
        let Some(pattern) = pattern else {
            found.extend(outside(limits, "The batch", tables.iter().map(|table| table.counts).sum(), seconds));
            continue;
        };
        let is_meant = |name: &str| pattern.as_str() == name || pattern.matches(name);
        let meant = Vec::from_iter(tables.iter().filter(|table| is_meant(&table.name)));
        if meant.is_empty() {
            found.push(format!("No table matches the bound on `{pattern}`."));
        }
        // Bounds describe an ordinary night.
        for table in meant.iter().filter(|table| table.method != Method::FirstLoad) {
            found.extend(outside(limits, &table.name, table.counts, table.seconds.total()));
        }
    }
    found
}

fn outside(limits: &[Limit], subject: &str, counts: Counts, seconds: f64) -> Vec<String> {
    let breach = |Limit { measure, allowed }: &Limit| {
        let rows = |rows| (rows as f64, format!("{} {}", measure.name(), words::counted(rows, "row")));
        let (value, deed) = match measure {
            Measure::Inserted => rows(counts.inserted),
            Measure::Updated => rows(counts.updated),
            Measure::Deleted => rows(counts.deleted),
            Measure::Changed => rows(counts.total()),
            Measure::Seconds => (seconds, format!("took {seconds} s")),
        };
        let (end, limit) = if value < *allowed.start() { ("min", allowed.start()) } else { ("max", allowed.end()) };
        (!allowed.contains(&value)).then(|| format!("{subject} {deed}, and `{end}_{}` is {limit}.", measure.name()))
    };
    limits.iter().filter_map(breach).collect()
}
