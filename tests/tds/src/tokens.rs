//! The tokens of a reply, as the TDS specification lays them out.

use std::net::SocketAddr;

use crate::{
    Failure, unsupported,
    value::{TICKS_PER_MINUTE, Type, Value},
    wire::utf16,
};

const LATIN_COLLATION: [u8; 5] = [0x09, 0x04, 0xd0, 0x00, 0x34];
const TICKS_PER_DAY: i64 = 24 * 60 * TICKS_PER_MINUTE;
const DAYS_TO_1900: i64 = 693_595;
/// Long values come in several chunks, of a size that splits their characters.
const CHUNK_BYTES: usize = 4001;

pub const DONE_MORE: u16 = 0x01;
pub const DONE_ERROR: u16 = 0x02;

#[derive(Default)]
pub struct Tokens(pub Vec<u8>);

impl Tokens {
    fn put(&mut self, parts: &[&[u8]]) {
        parts.iter().for_each(|part| self.0.extend_from_slice(part));
    }

    fn sized(&mut self, token: u8, parts: &[&[u8]]) {
        let body = parts.concat();
        self.put(&[&[token], &(body.len() as u16).to_le_bytes(), &body]);
    }

    pub fn accept_login(&mut self, packet_bytes: usize) {
        self.sized(0xe3, &[&[7, 5], &LATIN_COLLATION, &[0]]);
        self.sized(0xad, &[&[1, 0x74, 0, 0, 4], &short_text("Microsoft SQL Server"), &[16, 0, 0x03, 0xe8]]);
        self.sized(0xe3, &[&[4], &short_text(&packet_bytes.to_string()), &short_text("4096")]);
    }

    pub fn redirect(&mut self, to: SocketAddr) {
        let route = [&[0][..], &to.port().to_le_bytes(), &long_text(&to.ip().to_string())].concat();
        self.sized(0xe3, &[&[20], &(route.len() as u16).to_le_bytes(), &route, &[0, 0]]);
    }

    pub fn error(&mut self, (number, message): &Failure) {
        self.sized(
            0xaa,
            &[&number.to_le_bytes(), &[1, 16], &long_text(message), &short_text("erp"), &[0], &[1, 0, 0, 0]],
        );
    }

    pub fn done(&mut self, status: u16) {
        self.put(&[&[0xfd], &status.to_le_bytes(), &[0; 10]]);
    }

    pub fn columns(&mut self, columns: &[(String, Type)]) -> Result<(), Failure> {
        let described: Vec<_> = columns.iter().map(|(_, kind)| describe(kind)).collect::<Result<_, _>>()?;
        self.put(&[&[0x81], &(columns.len() as u16).to_le_bytes()]);
        for ((name, _), description) in columns.iter().zip(described) {
            self.put(&[&[0, 0, 0, 0, 1, 0], &description, &short_text(name)]);
        }
        Ok(())
    }

    pub fn row(&mut self, columns: &[(String, Type)], values: &[Value]) {
        self.0.push(0xd1);
        for ((_, kind), value) in columns.iter().zip(values) {
            match (encode(kind, value), long_length(kind)) {
                (None, None) => self.0.push(0),
                (Some(bytes), None) => self.put(&[&[bytes.len() as u8], &bytes]),
                (None, Some(u16::MAX)) => self.put(&[&[0xff; 8]]),
                (Some(bytes), Some(u16::MAX)) => {
                    self.put(&[&(bytes.len() as u64).to_le_bytes()]);
                    for chunk in bytes.chunks(CHUNK_BYTES).chain([&[][..]]) {
                        self.put(&[&(chunk.len() as u32).to_le_bytes(), chunk]);
                    }
                }
                (None, Some(_)) => self.put(&[&[0xff; 2]]),
                (Some(bytes), Some(_)) => self.put(&[&(bytes.len() as u16).to_le_bytes(), &bytes]),
            }
        }
    }
}

/// The greatest length of a type whose lengths take more than a byte.
fn long_length(kind: &Type) -> Option<u16> {
    match kind.name.as_str() {
        "nvarchar" => Some(kind.size.map_or(u16::MAX, |size| 2 * size as u16)),
        "binary" | "varbinary" => Some(kind.size.map_or(u16::MAX, |size| size as u16)),
        "timestamp" => Some(8),
        _ => None,
    }
}

fn width(kind: &Type) -> usize {
    match (kind.name.as_str(), kind.precision, kind.scale) {
        ("bit" | "tinyint", ..) => 1,
        ("smallint", ..) => 2,
        ("int" | "real" | "smalldatetime", ..) | ("decimal" | "numeric", ..=9, _) => 4,
        ("bigint" | "float" | "datetime", ..) | ("decimal" | "numeric", ..=19, _) => 8,
        ("decimal" | "numeric", ..=28, _) => 12,
        ("decimal" | "numeric" | "uniqueidentifier", ..) => 16,
        // The time of day, by its scale.
        (_, _, ..=2) => 3,
        (_, _, ..=4) => 4,
        _ => 5,
    }
}

fn describe(kind: &Type) -> Result<Vec<u8>, Failure> {
    let (width, long) = (width(kind) as u8, long_length(kind).unwrap_or(0).to_le_bytes());
    Ok(match kind.name.as_str() {
        "bit" => vec![0x68, width],
        "tinyint" | "smallint" | "int" | "bigint" => vec![0x26, width],
        "real" | "float" => vec![0x6d, width],
        "decimal" => vec![0x6a, width + 1, kind.precision, kind.scale],
        "numeric" => vec![0x6c, width + 1, kind.precision, kind.scale],
        "uniqueidentifier" => vec![0x24, width],
        "date" => vec![0x28],
        "time" => vec![0x29, kind.scale],
        "datetime2" => vec![0x2a, kind.scale],
        "datetimeoffset" => vec![0x2b, kind.scale],
        "datetime" | "smalldatetime" => vec![0x6f, width],
        "varbinary" => [&[0xa5][..], &long].concat(),
        "binary" | "timestamp" => [&[0xad][..], &long].concat(),
        "nvarchar" => [&[0xe7][..], &long, &LATIN_COLLATION].concat(),
        name => return Err(unsupported(format!("a column of {name} without a cast"))),
    })
}

fn encode(kind: &Type, value: &Value) -> Option<Vec<u8>> {
    let low = |number: i64, bytes: usize| number.to_le_bytes()[..bytes].to_vec();
    Some(match *value {
        Value::Null => return None,
        Value::Number(number) if kind.precision > 0 => {
            [&[u8::from(number >= 0)], &number.abs().to_le_bytes()[..width(kind)]].concat()
        }
        Value::Number(number) => low(number as i64, width(kind)),
        Value::Float { bits } if kind.name == "real" => (f64::from_bits(bits) as f32).to_le_bytes().to_vec(),
        Value::Float { bits } => bits.to_le_bytes().to_vec(),
        Value::Text(ref units) => utf16(units.iter().copied()),
        Value::Bytes(ref bytes) => bytes.clone(),
        Value::Time { ticks, offset } => {
            let (days, ticks) = (ticks / TICKS_PER_DAY, ticks % TICKS_PER_DAY);
            let time = || low(ticks / 10i64.pow(7 - u32::from(kind.scale)), width(kind));
            match kind.name.as_str() {
                "date" => low(days, 3),
                "time" => time(),
                "datetime2" => [time(), low(days, 3)].concat(),
                "datetimeoffset" => [time(), low(days, 3), low(offset.into(), 2)].concat(),
                "datetime" => [low(days - DAYS_TO_1900, 4), low((ticks * 3 + 50_000) / 100_000, 4)].concat(),
                _ => [low(days - DAYS_TO_1900, 2), low(ticks / TICKS_PER_MINUTE, 2)].concat(),
            }
        }
    })
}

fn short_text(text: &str) -> Vec<u8> {
    [vec![text.encode_utf16().count() as u8], utf16(text.encode_utf16())].concat()
}

fn long_text(text: &str) -> Vec<u8> {
    [(text.encode_utf16().count() as u16).to_le_bytes().to_vec(), utf16(text.encode_utf16())].concat()
}
