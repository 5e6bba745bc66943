//! `[schedule]`

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule},
};
use jiff::{Timestamp, tz::TimeZone};

use super::setting::Setting;
use crate::Result;

const EXAMPLE: &str = r#""30 2 * * *""#;

#[derive(Clone, Debug)]
pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        self.cron.find_next_occurrence(&self.local(time)?, false).ok().map(|next| next.timestamp())
    }

    pub fn last_until(&self, time: Timestamp) -> Option<Timestamp> {
        self.cron.find_previous_occurrence(&self.local(time)?, true).ok().map(|last| last.timestamp())
    }

    /// In whole seconds, so that all who ask find the very same instants.
    fn local(&self, time: Timestamp) -> Option<jiff::ZonedDateTime> {
        Some(Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(self.zone.clone()))
    }
}

pub(super) fn read(setting: &Setting, zone: &TimeZone) -> Result<Schedule> {
    let section = setting.section(&["cron"])?;
    let setting = section.required("cron", EXAMPLE)?;
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
    let cron = parser.parse(setting.text()?).map_err(|error| {
        setting.must_be(&format!("a minute, an hour, a day, a month and a weekday ({error})"), EXAMPLE)
    })?;
    let schedule = Schedule { cron, zone: zone.clone() };
    match schedule.next_after(Timestamp::now()) {
        Some(_) => Ok(schedule),
        None => Err(setting.must_be("a time that will come", EXAMPLE)),
    }
}

#[cfg(test)]
mod tests {
    use std::iter::successors;

    use crate::project::testing::*;

    #[test]
    fn a_time_comes_once_on_the_nights_when_clocks_change() {
        let text = format!("time_zone = 'Europe/Berlin'\n[schedule]\ncron = '30 2 * * *'\n{CUSTOMER}");
        let schedule = accepted(&text).schedule.unwrap();
        for (start, expected) in [
            ("2024-03-30T12:00:00.5Z", ["2024-03-31T01:00:00Z", "2024-04-01T00:30:00Z"]),
            ("2024-10-26T12:00:00.5Z", ["2024-10-27T00:30:00Z", "2024-10-28T01:30:00Z"]),
        ] {
            let times = successors(start.parse().ok(), |&time| schedule.next_after(time)).skip(1);
            assert_eq!(Vec::from_iter(times.take(2).map(|time| time.to_string())), expected);
            // The coordinator looks backwards, from any moment of the day.
            let first: jiff::Timestamp = expected[0].parse().unwrap();
            for minutes in [0, 1, 45, 60, 61, 600] {
                assert_eq!(schedule.last_until(first + jiff::SignedDuration::from_mins(minutes)), Some(first));
            }
        }
    }

    #[test]
    fn a_wrong_schedule_is_refused() {
        refused(&format!("{CUSTOMER}[schedule]\ncron = »'at night'«"), "a minute, an hour");
        refused(&format!("{CUSTOMER}[schedule]\ncron = »'0 0 30 2 *'«"), "a time that will come");
    }
}
