//! Dates and times, as people and programs write them.

use super::numbers::take_digits;
use crate::fields::{DAY_MICROS, days};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MINUTE_MICROS: i64 = 60_000_000;

#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub days: i32,
    pub clock: Option<Clock>,
    /// Day and month are different numbers, and only a convention tells which is which.
    pub depends_on_order: bool,
    /// It is `20130102`, which may as well be a number.
    pub is_doubtful: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Clock {
    pub micros: i64,
    /// How far it is ahead of UTC.
    pub offset: Option<i64>,
    pub has_finer_digits: bool,
}

enum Part<'a> {
    Digits(&'a [u8]),
    Month(u32),
}

/// A year must have four digits, since no rule tells a birthday's century from a deadline's.
pub fn parse(mut text: &[u8], month_first: bool) -> Option<Moment> {
    use Part::{Digits, Month};
    let rest = &mut text;
    let mut moment = Moment::default();
    if rest.first()?.is_ascii_alphabetic() && take_name(rest, &WEEKDAYS).is_some() {
        skip(rest, b"., ");
    }
    let (year, month, day) = match take_part(rest)? {
        Digits(all) if all.len() == 8 => {
            moment.is_doubtful = true;
            (&all[..4], value(&all[4..6]), &all[6..])
        }
        first => match (first, take_later_part(rest)?, take_later_part(rest)?) {
            (Digits(year), Digits(month), Digits(day)) if year.len() == 4 && month.len() <= 2 => {
                (year, value(month), day)
            }
            (Digits(year), Month(month), Digits(day)) if year.len() == 4 => (year, month, day),
            (Digits(day), Month(month), Digits(year)) | (Month(month), Digits(day), Digits(year)) => (year, month, day),
            (Digits(a), Digits(b), Digits(year)) if a.len().max(b.len()) <= 2 => {
                moment.depends_on_order = value(a) != value(b);
                if month_first { (year, value(a), b) } else { (year, value(b), a) }
            }
            _ => return None,
        },
    };
    if year.len() != 4 || day.len() > 2 {
        return None;
    }
    moment.days = days(value(year).cast_signed(), month, value(day))?;
    if !rest.is_empty() {
        moment.clock = Some(skip(rest, b"Tt, ").then(|| parse_clock(rest))??);
    }
    Some(moment)
}

pub fn parse_clock(mut text: &[u8]) -> Option<Clock> {
    let rest = &mut text;
    let below = |digits: &[u8], limit| {
        (matches!(digits.len(), 1 | 2) && value(digits) < limit).then(|| i64::from(value(digits)))
    };
    let mut hours = below(take_digits(rest), 24)?;
    let minutes = skip(rest, b":").then(|| below(take_digits(rest), 60))??;
    let seconds = if skip(rest, b":") { below(take_digits(rest), 60)? } else { 0 };
    let fraction = if skip(rest, b".,") { take_digits(rest) } else { &[] };
    let (micros, finer) = fraction.split_at(fraction.len().min(6));
    skip_spaces(rest);
    if let Some(half) = take_name(rest, &["am", "pm"]) {
        hours = (1..=12).contains(&hours).then(|| hours % 12 + 12 * i64::from(half))?;
        skip_spaces(rest);
    }
    let is_utc = take_name(rest, &["z", "utc", "gmt"]).is_some();
    let offset = match *rest {
        [] => is_utc.then_some(0),
        [sign @ (b'+' | b'-'), zone @ ..] => {
            let minutes = match zone {
                [_, _] => &b"00"[..],
                [_, _, b':', minutes @ ..] | [_, _, minutes @ ..] if minutes.len() == 2 => minutes,
                _ => return None,
            };
            let whole = |digits: &[u8], limit| digits.iter().all(u8::is_ascii_digit).then(|| below(digits, limit))?;
            Some(
                (whole(&zone[..2], 24)? * 60 + whole(minutes, 60)?)
                    * if *sign == b'-' { -MINUTE_MICROS } else { MINUTE_MICROS },
            )
        }
        _ => return None,
    };
    let micros = seconds * 1_000_000 + i64::from(value(micros)) * 10i64.pow(6 - micros.len() as u32);
    let has_finer_digits = finer.iter().any(|&digit| digit != b'0');
    Some(Clock { micros: (hours * 60 + minutes) * MINUTE_MICROS + micros, offset, has_finer_digits })
}

impl Moment {
    /// In UTC, if it has an offset.
    pub fn micros(self) -> i64 {
        let Clock { micros, offset, .. } = self.clock.unwrap_or_default();
        i64::from(self.days) * DAY_MICROS + micros - offset.unwrap_or(0)
    }
}

fn take_part<'a>(text: &mut &'a [u8]) -> Option<Part<'a>> {
    match take_digits(text) {
        [] => take_name(text, &MONTHS).map(|number| Part::Month(number + 1)),
        digits => {
            if text.first().is_some_and(u8::is_ascii_lowercase) {
                take_name(text, &["st", "nd", "rd", "th"]);
            }
            Some(Part::Digits(digits))
        }
    }
}

fn take_later_part<'a>(text: &mut &'a [u8]) -> Option<Part<'a>> {
    skip(text, b"-/., ");
    take_part(text)
}

/// Takes a word that is one of the names, or at least its first three letters, and gives that name's place.
fn take_name(text: &mut &[u8], names: &[&str]) -> Option<u32> {
    let (word, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    let matches = |name: &&str| {
        word.len() >= name.len().min(3)
            && name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    let place = names.iter().position(matches)?;
    *text = rest;
    Some(place as u32)
}

/// True if there was any of these to skip.
fn skip(text: &mut &[u8], these: &[u8]) -> bool {
    let count = text.iter().take_while(|byte| these.contains(byte)).count();
    *text = &text[count..];
    count > 0
}

fn skip_spaces(text: &mut &[u8]) {
    *text = text.strip_prefix("\u{202f}".as_bytes()).unwrap_or(text).trim_ascii_start();
}

/// Of up to six digits.
fn value(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn micros(text: &str) -> Option<i64> {
        parse(text.as_bytes(), false).map(Moment::micros)
    }

    #[test]
    fn spellings_of_one_moment_agree() {
        for text in
            ["2000-01-02", "2000/1/2", "20000102", "02.01.2000", "2-JAN-2000", "02Jan2000", "Sunday, January 2nd, 2000"]
        {
            assert_eq!(micros(text), Some(DAY_MICROS), "{text}");
        }
        for text in [
            "2000-01-01T00:30:00.0000000Z",
            "1/1/2000 12:30 AM",
            "1999-12-31 19:00-05:30",
            "Sat, 01 Jan 2000 01:30:00 +0100",
        ] {
            assert_eq!(micros(text), Some(30 * MINUTE_MICROS), "{text}");
        }
    }

    #[test]
    fn what_is_no_certain_moment_is_refused() {
        for text in [
            "2023-02-29",
            "02/01/00",
            "13/13/2000",
            "2000-01",
            "2000-01-02 24:00",
            "2000-01-02 13:00 PM",
            "2000-01-02 1:00 EST",
            "2000-01-02 1:00+a:",
        ] {
            assert_eq!(micros(text), None, "{text}");
        }
    }
}
