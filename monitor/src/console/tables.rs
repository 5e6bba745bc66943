//! All tables, and one table's changes from batch to batch.

use itertools::Itertools;
use longshore_common::Result;
use longshore_warehouse::monitoring::{TablePast, TableRecord};
use maud::{Markup, html};

use super::{
    Page, Visit,
    charts::{self, Point},
    lineage, parts,
};
use crate::words;

const BATCHES_SHOWN: u32 = 100;

impl Visit<'_> {
    pub(super) async fn tables(&self) -> Result<Page> {
        let (tables, sought) = (self.reader.tables().await?, self.parameter("find").trim().to_lowercase());
        let found = tables.iter().filter(|table| table.summary.name.to_lowercase().contains(&sought)).collect_vec();
        let body = html! {
            form.find {
                input type="search" name="find" value=(self.parameter("find")) placeholder="Find a table" aria-label="Find a table";
            }
            @if found.is_empty() { (parts::empty("The last published batch has no such table.")) }
            @else { (parts::card("In the last published batch", list(&found))) }
        };
        Ok(Page::new("Tables", body))
    }

    pub(super) async fn table(&self) -> Result<Page> {
        let name = self.parameter("name");
        let past = self.reader.past_of(name, BATCHES_SHOWN).await?;
        if past.is_empty() {
            // It may be in its first batch still.
            return Ok(Page::new(name, parts::empty("No recent batch has a record of this table.")));
        }
        let points = past.iter().map(|TablePast { batch, status, table, .. }| Point {
            batch: *batch,
            status: *status,
            counts: table.summary.counts,
            seconds: &table.summary.seconds,
        });
        let rows = past.iter().map(|it| {
            html! {
                td { (parts::batch_link(it.batch)) }
                td { (parts::badge(it.status)) }
                (changes(&it.table))
                td.faint { (self.time(it.time)) }
            }
        });
        let headings = ["Batch", "Status", ">Time", ">Inserted", ">Updated", ">Deleted", "How", "Data as of"];
        let (trends, rows) = (charts::trends(&points.collect_vec()), parts::table(&headings, rows));
        let tables = self.reader.tables().await?;
        let body = html! {
            p.lead { (kind(&past[0].table)) }
            (trends)
            @if let Some(graph) = lineage::graph(&tables, Some(name)) { (parts::card("Lineage", graph)) }
            (parts::card("Changes", rows))
        };
        Ok(Page::new(name, body))
    }
}

pub fn slowest(tables: &[TableRecord]) -> Vec<&TableRecord> {
    tables.iter().sorted_by(|a, b| b.summary.seconds.total().total_cmp(&a.summary.seconds.total())).collect()
}

pub fn list(tables: &[&TableRecord]) -> Markup {
    let rows = tables.iter().map(|table| {
        html! { td { (parts::table_link(&table.summary.name)) } (changes(table)) td.faint { (kind(table)) } }
    });
    parts::table(&["Table", ">Time", ">Inserted", ">Updated", ">Deleted", "How", "What"], rows)
}

fn changes(TableRecord { summary, .. }: &TableRecord) -> Markup {
    let altered: u64 = summary.altered.iter().map(|it| it.values).sum();
    html! {
        (parts::seconds(summary.seconds.total())) (parts::counts(summary.counts))
        td.faint {
            (words::name(summary.method))
            @if altered > 0 { " " span.badge.warning { (words::counted(altered, "value")) " altered" } }
            @for check in &summary.failed_checks {
                " " span.badge.warning title=(check.first_key) { (words::count(check.rows)) " failed " (check.name) }
            }
        }
    }
}

pub fn kind(table: &TableRecord) -> String {
    match (&table.kind, table.rows) {
        (Some(kind), _) => kind.clone(),
        (None, Some(rows)) => format!("staged, {}", words::counted(rows, "row")),
        (None, None) => String::new(),
    }
}
