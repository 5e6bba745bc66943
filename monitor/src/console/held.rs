//! The rows that are kept out of their models.

use longshore_common::Result;
use longshore_warehouse::monitoring::Hold;
use maud::html;

use super::{Page, Visit, parts};
use crate::words;

const ROWS_SHOWN: u32 = 20;
/// Each costs a query.
const GROUPS_WITH_ROWS: usize = 10;

impl Visit<'_> {
    pub(super) async fn held(&self) -> Result<Page> {
        let mut sections = Vec::new();
        for (hold, title, cause, advice) in [
            (
                Hold::Rejected,
                "Rejected",
                "Check",
                "Each failed a check, and loads once it is mended in its source. `longshore.rejects` has them all.",
            ),
            (
                Hold::Parked,
                "Parked",
                "Lookup",
                "Each names a member that has not arrived, and loads when it does. `longshore.parked` has them all.",
            ),
        ] {
            let (groups, mut samples) = (self.reader.held(hold).await?, Vec::new());
            for group in groups.iter().take(GROUPS_WITH_ROWS) {
                samples.push(self.reader.sample(hold, group, ROWS_SHOWN).await?);
            }
            let totals = groups.iter().map(|it| {
                html! {
                    td { (parts::table_link(&it.model)) } td { code { (it.cause) } }
                    (parts::number(it.count)) td { (parts::batch_link(it.since_batch)) }
                }
            });
            let body = html! {
                @if groups.is_empty() { (parts::empty("None.")) } @else {
                    p.lead { (parts::prose(advice)) }
                    (parts::table(&["Model", cause, ">Rows", "Since"], totals))
                }
                @for (group, rows) in groups.iter().zip(&samples) {
                    h3 { (group.model) " · " (group.cause) small { (rows.len()) " of " (words::counted(group.count, "row")) } }
                    (parts::table(&["Key", "Values", "Since"], rows.iter().map(|row| html! {
                        td.json { (row.key) } td.json.wraps { (row.values) } td { (parts::batch_link(row.batch)) }
                    })))
                }
            };
            sections.push(parts::card(title, body));
        }
        Ok(Page::new("Held rows", html! { @for section in sections { (section) } }))
    }
}
