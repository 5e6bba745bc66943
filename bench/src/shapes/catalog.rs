//! The shapes. Each takes `fill.sql`, `night.sql` and `longshore.toml` from its folder, or else from `common`.

use std::path::PathBuf;
use std::time::Duration;

use crate::rig::file;

pub struct Shape {
    pub name: &'static str,
    pub label: &'static str,
    pub rows: u32,
    /// The rows of a model that should equal the source's table `item`, as they would follow FROM.
    pub model: Option<&'static str>,
    /// The latency added between the loader and each server.
    pub round_trip: Option<Duration>,
}

const PLAIN: Shape = Shape {
    name: "bigint",
    label: "bigint keys",
    rows: 2_000_000,
    model: Some("dw.fact_item_current"),
    round_trip: None,
};

pub const SHAPES: [Shape; 10] = [
    PLAIN,
    Shape { name: "uuid", label: "uuid keys", ..PLAIN },
    Shape { name: "text", label: "Text keys", ..PLAIN },
    Shape { name: "wide", label: "200 columns", rows: 200_000, ..PLAIN },
    Shape { name: "large-values", label: "Texts of 100 kB", rows: 3_000, ..PLAIN },
    Shape { name: "no-key", label: "No key", ..PLAIN },
    Shape { name: "partitioned", label: "64 partitions", ..PLAIN },
    Shape {
        name: "dimension",
        label: "Type 2 dimension",
        rows: 5_000_000,
        model: Some("dw.dim_item where row_is_current and not row_is_deleted and item_key <> 0"),
        ..PLAIN
    },
    Shape { name: "many-tables", label: "Tables of 1,000 rows", rows: 1_000_000, model: None, ..PLAIN },
    Shape { name: "latency", label: "20 ms to each server", round_trip: Some(Duration::from_millis(20)), ..PLAIN },
];

pub const THREE_ROWS: Shape = Shape { name: "three-rows", label: "Three rows", rows: 3, ..PLAIN };

impl Shape {
    pub fn file(&self, name: &str) -> PathBuf {
        let own = file("shapes").join(self.name).join(name);
        if own.exists() { own } else { file("shapes/common").join(name) }
    }
}
