//! Names and constants in Transact-SQL.

use itertools::Itertools;

pub fn name(name: &str) -> String {
    format!("[{}]", name.replace(']', "]]"))
}

pub fn text(text: &str) -> String {
    format!("N'{}'", text.replace('\'', "''"))
}

pub fn binary(bytes: &[u8]) -> String {
    format!("0x{:02X}", bytes.iter().format(""))
}
