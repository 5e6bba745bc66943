//! The `checksum` column. Changes are found by comparing values, so it only serves the warehouse's readers.

use longshore_common::Column;

use crate::sql;

/// PostgreSQL's own hashes of `bigint`, `numeric` and others give distinct values the same hash, and `record_send`
/// is slow. So each common type is hashed in the fastest way that sees all of it, seeded with its place in the row.
pub(super) fn checksum(alias: &str, columns: &[Column]) -> String {
    let (mut hashes, mut as_record, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for (seed, Column { name, sql_type, .. }) in (1..).zip(columns) {
        let value = format!("{alias}.{name}");
        match sql_type.split('(').next().filter(|_| !sql_type.ends_with(']')).unwrap_or_default() {
            "smallint" | "integer" => hashes.push(format!("hashint4extended({value}, {seed})")),
            "bigint" => hashes.push(format!("hashint8extended({value}, ({value} >> 32) # ({seed}::int8 << 32))")),
            "text" | "character varying" | "numeric" => {
                hashes.push(format!("hashtextextended({value}::text collate \"C\", {seed})"));
            }
            "uuid" => hashes.push(format!("uuid_hash_extended({value}, {seed})")),
            "date" | "boolean" => as_record.push(value),
            _ => others.push(value),
        }
    }
    if !others.is_empty() {
        as_record.push(format!("record_send(row({}))", sql::list(others)));
    }
    if !as_record.is_empty() {
        hashes.push(format!("hash_record_extended(row({}), 1)", sql::list(as_record)));
    }
    hashes.iter().map(|hash| format!("coalesce({hash}, 0)")).collect::<Vec<_>>().join("\n  # ")
}
