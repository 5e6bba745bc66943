//! The checks that rows of a batch failed.

use indicatif::HumanCount;
use longshore_common::{Result, Summary, project::OnFail};

use super::{columns, print};

pub fn failed(summary: &Summary) -> Result<()> {
    let failures = summary.tables.iter().flat_map(|table| table.failed_checks.iter().map(move |check| (table, check)));
    let rows = Vec::from_iter(failures.map(|(table, check)| {
        let outcome = if check.on_fail == OnFail::Reject { "rejected" } else { "warned of" };
        let rows = HumanCount(check.rows).to_string();
        vec![table.name.clone(), check.name.clone(), rows, outcome.to_owned(), check.first_key.clone()]
    }));
    if rows.is_empty() {
        return Ok(());
    }
    print(&format!("\n{}", columns(&["Model", "Failed check", "Rows", "Outcome", "First key"], 2..3, rows.into_iter())))
}
