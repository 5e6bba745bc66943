//! Writes values as the fields of PostgreSQL's binary COPY, for sources that do not speak it.

use longshore_common::{Column, Error, ErrorKind, Result, Rule};

use crate::Rows;

pub const DAY_MICROS: i64 = 86_400_000_000;

/// Days from 2000-01-01, by the Gregorian calendar. `None` for a date that it lacks, and for years outside 1 to 9999.
pub fn days(year: i32, month: u32, day: u32) -> Option<i32> {
    const BEFORE_MONTH: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    const FROM_YEAR_ONE: i32 = 730_119;
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let before = |month: u32| Some(BEFORE_MONTH.get(month.checked_sub(1)? as usize)? + u32::from(is_leap && month > 2));
    let (start, end, years) = (before(month)?, before(month + 1)?, year - 1);
    ((1..=9999).contains(&year) && (1..=end - start).contains(&day))
        .then(|| years * 365 + years / 4 - years / 100 + years / 400 + (start + day - 1) as i32 - FROM_YEAR_ONE)
}

/// How staging holds a number, which may be wider than the source now does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Width {
    SmallInt,
    Integer,
    BigInt,
    Real,
    Double,
    Numeric,
}

impl Width {
    pub fn of(column: &Column) -> Self {
        match column.sql_type.as_str() {
            "smallint" => Self::SmallInt,
            "integer" => Self::Integer,
            "bigint" => Self::BigInt,
            "real" => Self::Real,
            "double precision" => Self::Double,
            _ => Self::Numeric,
        }
    }
}

impl Rows {
    pub fn null(&mut self) {
        self.fields.extend_from_slice(&(-1i32).to_be_bytes());
        self.column += 1;
    }

    /// For `bytea` and `uuid`, and for text that is known to be UTF-8 without NUL.
    #[inline]
    pub fn bytes(&mut self, value: &[u8]) {
        self.fields.extend_from_slice(&(value.len() as u32).to_be_bytes());
        self.fields.extend_from_slice(value);
        self.column += 1;
    }

    pub fn boolean(&mut self, value: bool) {
        self.bytes(&[u8::from(value)]);
    }

    /// Fails if the column cannot hold the value, as when the source's type was widened after the survey.
    #[inline]
    pub fn integer(&mut self, width: Width, value: i128) -> Result<()> {
        let written = match width {
            Width::SmallInt => i16::try_from(value).map(|value| self.bytes(&value.to_be_bytes())).is_ok(),
            Width::Integer => i32::try_from(value).map(|value| self.bytes(&value.to_be_bytes())).is_ok(),
            Width::BigInt => i64::try_from(value).map(|value| self.bytes(&value.to_be_bytes())).is_ok(),
            Width::Numeric => {
                self.decimal(value, 0);
                true
            }
            Width::Real | Width::Double => false,
        };
        if written { Ok(()) } else { Err(Error::new(ErrorKind::Outdated, "a column's type has changed")) }
    }

    pub fn float(&mut self, width: Width, value: f64) {
        match width {
            Width::Real => self.bytes(&(value as f32).to_be_bytes()),
            _ => self.bytes(&value.to_be_bytes()),
        }
    }

    /// `unscaled` times ten to the power of minus `scale`.
    pub fn decimal(&mut self, unscaled: i128, scale: u8) {
        const MOST_DIGITS: usize = 39;
        let mut digits = [b'0'; MOST_DIGITS + 1];
        let (mut rest, mut start) = (unscaled.unsigned_abs(), digits.len());
        // Dividing 128 bits is slow, and seldom needed.
        while rest > u128::from(u64::MAX) {
            start -= 1;
            (digits[start], rest) = (b'0' + (rest % 10) as u8, rest / 10);
        }
        let mut rest = rest as u64;
        while rest > 0 {
            start -= 1;
            (digits[start], rest) = (b'0' + (rest % 10) as u8, rest / 10);
        }
        let point = digits.len() - MOST_DIGITS.min(scale.into());
        self.digits(unscaled < 0, &digits[start.min(point)..point], &digits[point..], scale.into());
    }

    /// A `numeric` from the ASCII digits before and after its point. It is shown with `scale` places, or with as many
    /// as it needs, so that zeros at either end make no difference to the field.
    pub fn digits(&mut self, is_negative: bool, whole: &[u8], fraction: &[u8], scale: u16) {
        let whole = &whole[whole.iter().take_while(|&&digit| digit == b'0').count()..];
        let fraction = &fraction[..fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)];
        let value = |digits: &[u8]| digits.iter().fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0'));

        // A length and four words of header, then groups of four digits, counted from the point.
        let start = self.fields.len();
        self.fields.extend_from_slice(&[0; 12]);
        whole.rchunks(4).rev().for_each(|group| self.fields.extend_from_slice(&value(group).to_be_bytes()));
        for group in fraction.chunks(4) {
            self.fields.extend_from_slice(&(value(group) * [1000, 100, 10, 1][group.len() - 1]).to_be_bytes());
        }
        let groups = (self.fields.len() - start - 12) / 2;
        let weight = whole.len().div_ceil(4) as i16 - 1;
        let sign = if is_negative && groups > 0 { 0x4000 } else { 0 };
        let words = [groups as u16, weight.cast_unsigned(), sign, scale.max(fraction.len() as u16)];
        self.fields[start..start + 4].copy_from_slice(&(8 + 2 * groups as u32).to_be_bytes());
        self.fields[start + 4..start + 12].copy_from_slice(words.map(u16::to_be_bytes).as_flattened());
        self.column += 1;
    }

    /// Text that should be UTF-8.
    #[inline]
    pub fn text(&mut self, value: &[u8]) {
        // Without a branch for each byte, this is compiled to vector instructions.
        if value.iter().fold(true, |is_plain, &byte| is_plain & (byte.cast_signed() > 0)) {
            return self.bytes(value);
        }
        let text = String::from_utf8_lossy(value);
        if text.as_bytes() != value {
            self.alter(Rule::BrokenText, value);
        }
        if text.contains('\0') {
            self.alter(Rule::Nul, value);
            return self.bytes(text.replace('\0', "\u{fffd}").as_bytes());
        }
        self.bytes(text.as_bytes());
    }

    pub fn utf16(&mut self, units: impl Iterator<Item = u16>) {
        let units: Vec<u16> = units.collect();
        let text = String::from_utf16(&units).unwrap_or_else(|_| {
            self.alter(Rule::BrokenText, &units.iter().flat_map(|unit| unit.to_be_bytes()).collect::<Vec<_>>());
            String::from_utf16_lossy(&units)
        });
        self.text(text.as_bytes());
    }

    /// As [`days`] counts them. `i32::MIN` is `-infinity`.
    pub fn date(&mut self, days: i32) {
        self.bytes(&days.to_be_bytes());
    }

    /// From 2000-01-01, in UTC if the column has a time zone. `i64::MIN` is `-infinity`.
    pub fn timestamp(&mut self, micros: i64) {
        self.bytes(&micros.to_be_bytes());
    }

    /// From midnight.
    pub fn time(&mut self, micros: i64) {
        self.bytes(&micros.to_be_bytes());
    }

    /// A span without days or months, which show as hours.
    pub fn interval(&mut self, micros: i64) {
        self.bytes([micros, 0].map(i64::to_be_bytes).as_flattened());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(write: impl FnOnce(&mut Rows)) -> Vec<u8> {
        let mut rows = Rows::default();
        write(&mut rows);
        rows.fields.split_off(4)
    }

    #[test]
    fn days_follow_the_calendar() {
        let dates = [(2000, 1, 1), (2000, 3, 1), (1970, 1, 1), (9999, 12, 31), (1900, 2, 29), (0, 6, 15), (2020, 0, 1)];
        let found = dates.map(|(year, month, day)| days(year, month, day));
        assert_eq!(found, [Some(0), Some(60), Some(-10_957), Some(2_921_939), None, None, None]);
    }

    #[test]
    fn a_number_has_one_field_however_it_is_spelled() {
        // What `numeric_send(-12345.60)` gives.
        let expected = [0, 3, 0, 1, 0x40, 0, 0, 2, 0, 1, 0x09, 0x29, 0x17, 0x70];
        assert_eq!(written(|rows| rows.decimal(-1_234_560, 2)), expected);
        assert_eq!(written(|rows| rows.digits(true, b"012345", b"6000", 2)), expected);
        assert_eq!(written(|rows| rows.digits(true, b"0", b"00", 0)), written(|rows| rows.decimal(0, 0)));
        let (whole, fraction) = b"170141183460469231731687303715884105727".split_at(1);
        assert_eq!(
            written(|rows| rows.decimal(i128::MAX, 38)),
            written(|rows| rows.digits(false, whole, fraction, 38))
        );
    }

    #[test]
    fn text_that_postgresql_cannot_hold_is_mended_and_noted() {
        let mut rows = Rows::default();
        rows.text("größe".as_bytes());
        rows.text(b"a\0b");
        rows.utf16([0x61, 0xd800].into_iter());
        rows.end_row();
        let row = rows.iter().next().unwrap();
        let notes: Vec<_> = row.notes.iter().map(|note| (note.column, note.rule)).collect();
        assert_eq!(notes, [(1, Rule::Nul), (2, Rule::BrokenText)]);
        assert!(row.fields.ends_with("a\u{fffd}b\0\0\0\u{4}a\u{fffd}".as_bytes()));
    }
}
