//! What `check` asks of the sources' administrators, laid out so that it can be pasted into a session.

use std::collections::BTreeMap;

use longshore_common::Result;
use longshore_coordinator::{Advice, Finding};

use super::{print, tame};

pub fn print_advice(findings: &[Finding]) -> Result<()> {
    let mut by_database: BTreeMap<&str, Vec<&Advice>> = BTreeMap::new();
    for (database, advice) in findings.iter().flat_map(|finding| &finding.advice) {
        let known = by_database.entry(database).or_default();
        if !known.contains(&advice) {
            known.push(advice);
        }
    }
    for (database, advice) in by_database {
        let (warnings, chores): (Vec<_>, Vec<_>) = advice.into_iter().partition(|it| it.statements.is_empty());
        for warning in warnings {
            print(&format!("\nIn {}, {}", tame(database), tame(&warning.problem)))?;
        }
        if !chores.is_empty() {
            print(&format!("\nOn {}, a DBA should run:\n", tame(database)))?;
        }
        for Advice { problem, statements } in chores {
            print(&format!("    -- Because {}.", tame(problem)))?;
            statements.iter().try_for_each(|statement| print(&format!("    {}", tame(statement))))?;
        }
    }
    Ok(())
}
