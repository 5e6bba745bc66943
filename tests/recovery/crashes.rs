//! Each command, killed at any point, has done all or nothing, and can be given again.

use longshore_harness::{Story, wait_until};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{NIGHT, loaded};

const KILLS: usize = 5;

/// Without the numbers of batches, which a failed one uses up.
fn contents(story: &Story) -> Vec<String> {
    story.warehouse.rows(&story.contents_query().replace("to_jsonb(t)", "to_jsonb(t) - 'batch_execution_id'"))
}

fn kill_each_command(way: &str) {
    let [story, undisturbed] = [(); 2].map(|()| {
        let mut story = loaded(way, "");
        story.night("update customers set city = '???'", "--at 2024-01-02");
        story.environment.insert("LONGSHORE_LOG", "longshore_warehouse=debug".into());
        story.source.execute(NIGHT);
        story
    });
    let statements = |log: &str| log.matches(" DEBUG ").count();
    let mut random = StdRng::seed_from_u64(1);
    let commands = [
        "run --at 2024-01-03",
        "rebuild customers --skip 2",
        "rollback --to 2",
        "forget shop.customers 1",
        "run --at 2024-01-04",
    ];
    for command in commands {
        let length = statements(&undisturbed.longshore(command).succeeded().stderr);
        let (before, after) = (contents(&story), contents(&undisturbed));
        for _ in 0..KILLS {
            let (mut process, point) = (story.start(command), random.random_range(1..length));
            wait_until("it gets that far", || process.has_ended() || statements(&process.log()) >= point);
            process.kill();
            story.warehouse.wait_until_idle();
            let found = contents(&story);
            assert!(found == before || found == after, "`{command}` was killed after statement {point}: {found:#?}");
        }
        story.longshore(command).succeeded();
        assert_eq!(contents(&story), after, "{command}");
    }
    story.run("--full").changed("");
}

#[test]
fn by_merge() {
    kill_each_command("merge");
}

#[test]
fn by_exchange() {
    kill_each_command("exchange");
}
