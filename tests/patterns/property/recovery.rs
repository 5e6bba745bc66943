//! After any sequence of loads and rollbacks, the warehouse is just as it was at that batch, and goes on from there.

use longshore_harness::story;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{
    functions, next_night, project,
    rules::Warehouse,
    seed,
    source::{self, Source},
};

const STEPS: usize = 16;
const KEPT: usize = 3;

fn loads_and_rollbacks(ways: &[&str]) {
    let story = story!(source::SCHEMA, "");
    story.warehouse.execute(&functions());
    let (mut random, mut source, mut rules) =
        (StdRng::seed_from_u64(seed()), Source::new(seed()), Warehouse::default());
    let mut reachable = Vec::new();
    for step in 0..STEPS {
        let way = ways[random.random_range(0..ways.len())];
        story.project(&format!("warehouse.publish = '{way}'\nwarehouse.keep_batches = {KEPT}\n{}", project()));
        if reachable.len() < 2 || step % 4 != 3 && random.random_ratio(5, 6) {
            let batch = next_night(&story, &mut source, &mut rules);
            reachable.push((batch, story.contents(), rules.clone()));
            reachable.drain(..reachable.len().saturating_sub(KEPT + 1));
            continue;
        }
        reachable.truncate(random.random_range(1..reachable.len()));
        let (batch, contents, past_rules) = reachable.last().unwrap();
        story.longshore(&format!("rollback --to {batch}")).succeeded();
        story.expect_contents(contents, &format!("seed {}, step {step}, by {way} back to batch {batch}", seed()));
        rules = past_rules.clone();
    }
}

#[test]
fn by_merge() {
    loads_and_rollbacks(&["merge"]);
}

#[test]
fn by_exchange() {
    loads_and_rollbacks(&["exchange"]);
}

#[test]
fn by_either() {
    loads_and_rollbacks(&["merge", "exchange", "exchange"]);
}
