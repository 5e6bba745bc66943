//! Seeded chaos. Each seed takes a cluster through a first load and a night, with faults in both.
//!
//! `LONGSHORE_CHAOS_SEEDS` says how many seeds to run, and `LONGSHORE_CHAOS_FIRST` from which on. A seed fixes the
//! faults and the messages at which they strike. How the processes interleave is left to chance.

mod fault;
mod reader;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Mutex,
    thread,
    time::Instant,
};

use fault::{Fault, Injury, Servers};
use longshore_harness::{Database, Outcome, Story, start_server, wait_until};
use rand::{SeedableRng, rngs::StdRng};
use reader::Reader;

use crate::rig::{Etcd, Rig, estate, story_on};

/// Seeds mostly wait, so several run at once, each on servers of its own.
const LANES: u64 = 5;
const DEFAULT_SEEDS: u64 = 10;

/// The source's changes before each batch, and its time. The last is run alone and in peace, to show that the
/// indexes which the others left are sound.
const BATCHES: [(&str, &str); 3] = [
    ("", "--at 2024-03-01"),
    (estate::NIGHT, "--at 2024-03-02"),
    ("update orders set amount = 0 where id % 10 < 2; update customers set name = '' where id = 8", "--at 2024-03-03"),
];

/// How a batch ended.
#[derive(Debug, PartialEq)]
struct Ending {
    counts: Vec<String>,
    visible: String,
    versions: String,
    batches: Vec<String>,
}

impl Ending {
    fn of(story: &Story, run: &Outcome) -> Self {
        let summary = run.json();
        let line = |it: &serde_json::Value| {
            ["name", "inserted", "updated", "deleted"].map(|key| it[key].to_string()).join(" ")
        };
        Self {
            counts: summary["tables"].as_array().unwrap().iter().map(line).collect(),
            visible: story.warehouse.value(&estate::visible()),
            versions: story.warehouse.value(&estate::versions()),
            batches: story.warehouse.rows("select batch, time, status from longshore.batches order by 1"),
        }
    }
}

#[test]
fn every_disturbed_run_ends_as_an_undisturbed_one() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (setting("LONGSHORE_CHAOS_FIRST", 1), setting("LONGSHORE_CHAOS_SEEDS", DEFAULT_SEEDS));
    let story = story_on(Database::new(), Database::new());
    let expected = BATCHES.map(|(changes, time)| Ending::of(&story, &story.night(changes, time)));

    let (seeds, failed, struck) = (Mutex::new(first..first + count), Mutex::new(Vec::new()), Mutex::new(0));
    let lane = || {
        let mut servers = None;
        while let Some(seed) = { seeds.lock().unwrap().next() } {
            let own =
                servers.get_or_insert_with(|| Servers { source: start_server(&[]), warehouse: start_server(&[]) });
            match catch_unwind(AssertUnwindSafe(|| play(seed, own, &expected))) {
                Ok(faults) => *struck.lock().unwrap() += faults,
                Err(_) => {
                    println!("seed {seed} failed");
                    failed.lock().unwrap().push(seed);
                    servers = None;
                }
            }
        }
    };
    thread::scope(|scope| (0..LANES.min(count)).for_each(|_| drop(scope.spawn(lane))));
    let (failed, struck) = (failed.into_inner().unwrap(), struck.into_inner().unwrap());
    println!("{count} seeds from {first} on, with {struck} faults");
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    assert!(struck >= count, "too few faults struck before their batches ended");
}

/// Returns how many faults struck.
fn play(seed: u64, servers: &mut Servers, expected: &[Ending; 3]) -> u64 {
    let mut random = StdRng::seed_from_u64(seed);
    let story = story_on(Database::on(&servers.source), Database::on(&servers.warehouse));
    let mut rig = Rig::new(story, Some(Etcd::start()));
    rig.options = "--lease-seconds 1".into();
    rig.populate(2);

    let reader = Reader::start(&rig.story.warehouse.url);
    let mut struck = 0;
    for ((changes, time), expected) in BATCHES.iter().zip(expected).take(2) {
        rig.story.source.execute(changes);
        let (run, faults) = disturb(&mut rig, servers, time, Fault::choose(&mut random), seed);
        assert_eq!(Ending::of(&rig.story, &run.succeeded()), *expected, "seed {seed}");
        struck += faults;
    }
    let seen = reader.finish();
    let whole = [0, 1].map(|batch| expected[batch].visible.clone());
    assert!(whole.ends_with(&seen) && !seen.is_empty(), "seed {seed}: a reader saw {seen:#?}");

    (0..rig.coordinators.len()).for_each(|number| rig.kill(number));
    rig.workers.clear();
    rig.story.warehouse.wait_until_idle();
    let last = rig.story.night(BATCHES[2].0, BATCHES[2].1);
    assert_eq!(last.stderr, "", "seed {seed}");
    assert_eq!(Ending::of(&rig.story, &last), expected[2], "seed {seed}");
    struck
}

/// Runs one batch. Each fault lies in wait from the moment that the one before has struck, so they may overlap.
fn disturb(rig: &mut Rig, servers: &mut Servers, time: &str, faults: Vec<Fault>, seed: u64) -> (Outcome, u64) {
    let mut faults = faults.into_iter();
    let mut next = faults.next().map(|fault| (fault.lie_in_wait(rig), fault));
    let (mut run, mut injuries, mut struck) = (rig.start_run(time), Vec::<Injury>::new(), 0);
    wait_until("the run ends", || {
        if let Some((trap, fault)) = next.take_if(|(trap, _)| trap.sprung_by().is_some()) {
            println!("seed {seed}: {fault:?}");
            next = faults.next().map(|fault| (fault.lie_in_wait(rig), fault));
            injuries.push(fault.strike(trap, rig, servers));
            struck += 1;
        }
        for injury in injuries.extract_if(.., |injury| injury.until.is_some_and(|until| until <= Instant::now())) {
            injury.heal(rig, servers);
        }
        run.has_ended()
    });
    drop(next);
    injuries.into_iter().for_each(|injury| injury.heal(rig, servers));
    rig.story.source.reconnect();
    rig.story.warehouse.reconnect();
    (run.finish(), struck)
}
