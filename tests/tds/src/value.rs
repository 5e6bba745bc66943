//! Types and values, and how SQL Server converts and orders them.

use std::cmp::Ordering;

use jiff::civil::{DateTime, Time, date};

use crate::{Failure, unsupported, wire};

pub const TICKS_PER_MINUTE: i64 = 600_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub name: String,
    /// In characters or bytes. Absent for `max`.
    pub size: Option<usize>,
    pub precision: u8,
    pub scale: u8,
    pub collation: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Null,
    /// Times ten to the power of the type's scale.
    Number(i128),
    Float {
        bits: u64,
    },
    /// Also for the types that Longshore has the server turn into text.
    Text(Vec<u16>),
    /// Also a GUID, in the order of the wire.
    Bytes(Vec<u8>),
    /// Ticks of 100 ns from 0001-01-01 in UTC, and minutes east of it.
    Time {
        ticks: i64,
        offset: i16,
    },
}

impl Type {
    /// Such as `decimal(15, 2)`, or `varchar(20) collate Latin1_General_BIN2`.
    pub fn parse(text: &str) -> Self {
        let (text, collation) = text.split_once(" collate ").unwrap_or((text, "SQL_Latin1_General_CP1_CI_AS"));
        let (name, sizes) = text.split_once('(').unwrap_or((text, ""));
        let sizes: Vec<usize> = sizes.split([',', ')']).filter_map(|size| size.trim().parse().ok()).collect();
        let (name, size) = (name.to_lowercase(), sizes.first().copied());
        let (precision, scale) = match name.as_str() {
            "decimal" | "numeric" => (sizes[0], sizes[1]),
            "money" => (19, 4),
            "smallmoney" => (10, 4),
            "time" | "datetime2" | "datetimeoffset" => (0, size.unwrap_or(7)),
            _ => (0, 0),
        };
        Self { name, size, precision: precision as u8, scale: scale as u8, collation: collation.to_owned() }
    }

    pub fn is_text(&self) -> bool {
        self.name.ends_with("char") || self.name.ends_with("text")
    }

    /// Text may be given as `0x` and the bytes of its UTF-16.
    pub fn value(&self, text: &str) -> Value {
        match self.name.as_str() {
            "bit" | "tinyint" | "smallint" | "int" | "bigint" | "decimal" | "numeric" | "money" | "smallmoney" => {
                let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
                Value::Number(format!("{whole}{fraction:0<0$}", usize::from(self.scale)).parse().unwrap())
            }
            "real" => Value::Float { bits: f64::from(text.parse::<f32>().unwrap()).to_bits() },
            "float" => Value::Float { bits: text.parse::<f64>().unwrap().to_bits() },
            "binary" | "varbinary" | "image" | "timestamp" => Value::Bytes(hex(text.trim_start_matches("0x"))),
            "uniqueidentifier" => {
                let mut bytes = hex(&text.replace('-', ""));
                [0..4, 4..6, 6..8].into_iter().for_each(|group| bytes[group].reverse());
                Value::Bytes(bytes)
            }
            "time" => time(date(1, 1, 1).to_datetime(text.parse::<Time>().unwrap()), 0),
            "date" | "datetime" | "smalldatetime" | "datetime2" => time(text.parse().unwrap(), 0),
            "datetimeoffset" => {
                let (local, offset) = text.rsplit_once(' ').unwrap();
                let offset: i16 = offset.replace(':', "").parse().unwrap();
                time(local.parse().unwrap(), offset / 100 * 60 + offset % 100)
            }
            _ => {
                let mut units =
                    text.strip_prefix("0x").map_or_else(|| text.encode_utf16().collect(), |it| wire::units(&hex(it)));
                if let ("char" | "nchar", Some(size)) = (self.name.as_str(), self.size) {
                    units.resize(size, 32);
                }
                Value::Text(units)
            }
        }
    }

    /// Like the server, it cuts what is too long without a word.
    pub fn cast(&self, value: &Value, from: &Self) -> Result<Value, Failure> {
        fn cut<T>(mut items: Vec<T>, size: Option<usize>) -> Vec<T> {
            items.truncate(size.unwrap_or(usize::MAX));
            items
        }
        Ok(match (value, self.name.as_str()) {
            (Value::Null, _) => Value::Null,
            (Value::Text(units), "varbinary") if from.name == "nvarchar" => {
                Value::Bytes(cut(wire::utf16(units.clone()), self.size))
            }
            (Value::Text(units), "nvarchar" | "varchar" | "hierarchyid") => Value::Text(cut(units.clone(), self.size)),
            (Value::Text(units), _) if from.name == "varchar" && self.name != "varbinary" => {
                self.value(&String::from_utf16_lossy(units))
            }
            (Value::Bytes(bytes), "nvarchar") => Value::Text(cut(wire::units(bytes), self.size)),
            (Value::Bytes(bytes), "varbinary") => Value::Bytes(cut(bytes.clone(), self.size)),
            (Value::Number(_), "decimal") if self.scale == from.scale => value.clone(),
            _ => return Err(unsupported(format!("a cast from {} to {}", from.name, self.name))),
        })
    }

    /// Nothing, if either is NULL.
    pub fn compare(&self, left: &Value, right: &Value) -> Option<Ordering> {
        Some(match (left, right) {
            (Value::Number(left), Value::Number(right)) => left.cmp(right),
            (Value::Float { bits: left }, Value::Float { bits: right }) => {
                f64::from_bits(*left).total_cmp(&f64::from_bits(*right))
            }
            (Value::Time { ticks: left, .. }, Value::Time { ticks: right, .. }) => left.cmp(right),
            (Value::Bytes(left), Value::Bytes(right)) if self.name == "uniqueidentifier" => {
                let weigh = |guid: &[u8]| [10..16, 8..10, 6..8, 4..6, 0..4].map(|group| guid[group].to_vec());
                weigh(left).cmp(&weigh(right))
            }
            (Value::Bytes(left), Value::Bytes(right)) => left.cmp(right),
            (Value::Text(left), Value::Text(right)) => {
                let weigh = |units| {
                    let text = String::from_utf16_lossy(units).trim_end_matches(' ').to_owned();
                    if self.collation.contains("_CI_") { text.to_lowercase() } else { text }
                };
                weigh(left).cmp(&weigh(right))
            }
            _ => return None,
        })
    }
}

pub fn hex(digits: &str) -> Vec<u8> {
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

fn time(local: DateTime, offset: i16) -> Value {
    let ticks = (local.duration_since(date(1, 1, 1).into()).as_nanos() / 100) as i64;
    Value::Time { ticks: ticks - i64::from(offset) * TICKS_PER_MINUTE, offset }
}
