//! Numbers, times and messages as people read them.

use indicatif::HumanCount;
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

pub fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

/// As in "1 row" and "2,000 rows".
pub fn counted(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", count(number), if number == 1 { "" } else { "s" })
}

pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match seconds {
        ..0.9995 => format!("{:.0} ms", seconds.max(0.0) * 1000.0),
        ..59.95 => format!("{seconds:.1} s"),
        ..3599.5 => format!("{} min {} s", whole / 60, whole % 60),
        ..172_800.0 => format!("{} h {} min", whole / 3600, whole / 60 % 60),
        _ => format!("{} days", whole / 86_400),
    }
}

pub fn time(time: Timestamp, zone: &TimeZone) -> String {
    time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

/// A variant, as in "changed rows".
pub fn name(variant: impl Serialize) -> String {
    serde_json::to_value(variant).unwrap_or_default().as_str().unwrap_or_default().replace('_', " ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_duration_rounds_into_the_next_unit() {
        let durations = [0.0, 0.9996, 59.96, 3599.6, 93_600.0, 200_000.0].map(super::duration);
        assert_eq!(durations, ["0 ms", "1.0 s", "1 min 0 s", "1 h 0 min", "26 h 0 min", "2 days"]);
    }
}
