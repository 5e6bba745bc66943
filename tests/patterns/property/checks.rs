//! With checks that reject on every kind of model, the rejects are just the failing rows, no such row is ever loaded,
//! and neither `verify` nor a rebuild finds anything to change.

use longshore_harness::story;

use super::{
    project, seed,
    source::{self, Source},
};

const NIGHTS: usize = 10;

/// The model, the staged table that it reads, and the condition.
const CHECKS: [(&str, &str, &str); 10] = [
    ("dimensions.plain", "customers", "name <> 2"),
    ("dimensions.dated", "customers", "name <> 3"),
    ("dimensions.moves", "addresses", "city <> 1"),
    ("bridges.teams", "teams", "share <> 1"),
    ("facts.sales", "orders", "amount < 7"),
    ("facts.patient", "orders", "amount < 7"),
    ("facts.ledger", "orders", "amount < 7"),
    ("facts.books", "orders", "amount < 7"),
    ("facts.weekly", "orders", "amount < 7"),
    ("facts.pipeline", "orders", "amount < 7"),
];

#[test]
fn rejected_rows_never_load_in_a_random_history() {
    let checks =
        CHECKS.map(|(model, _, sql)| format!("[{model}.checks]\nc = {{ sql = '{sql}', on_fail = 'reject' }}\n"));
    let (story, mut source) = (story!(source::SCHEMA, &(project() + &checks.concat())), Source::new(seed()));
    for _ in 0..NIGHTS {
        source.next_night();
        let time = story.source.value(&format!("select {}", source::date(source.today)));
        story.night(&source.sql(), &format!("--at {time} --allow-deletes shop"));
        for (model, table, sql) in CHECKS {
            let name = model.split_once('.').unwrap().1;
            let failing = story.source.value(&format!("select count(*) from {table} where not {sql}"));
            story.expect(&format!("select count(*) from longshore.rejects where model = 'dw.{name}'"), &failing);
            // A difference between two good amounts may be anything.
            let is_source_row = if name == "books" { "row_sequence = 1" } else { "true" };
            story.expect(&format!("select count(*) from dw.{name} where {is_source_row} and not {sql}"), "0");
        }
        story.longshore("verify").succeeded();
    }
    story.longshore("rebuild --json plain dated moves teams sales ledger weekly pipeline").succeeded().changed("");
}
