//! Whoever has lost a lease changes nothing, however late they wake.

use crate::rig::{Moment, Rig, estate, freeze, wait_for_log};

const DISPLACING: &str = "select pg_terminate_backend(pid) from pg_stat_activity";

/// All that a late writer could touch.
fn state(rig: &Rig) -> Vec<String> {
    let records = "table longshore.state; select batch, status from longshore.batches order by 1;
                   select count(*) from longshore.range_indexes; select count(*) from longshore.delta_2";
    [rig.story.published(), rig.story.warehouse.rows(&estate::versions()), rig.story.warehouse.rows(records)].concat()
}

#[test]
fn a_frozen_worker_that_wakes_changes_nothing() {
    for step in ["select longshore.enter(1, 1, 1)", estate::FINISHING_A_TASK] {
        let mut rig = Rig::sole("--lease-seconds 1");
        let trap = rig.traps.set(Moment::Before, step);
        rig.add_worker("");
        let run = rig.start_run("");
        trap.wait();
        // Unable to hear that its lease has ended, it will go on to the warehouse.
        rig.coordinators[0].inbound.stall(&format!("{}-", rig.workers[0].id()));
        let frozen = freeze([rig.workers[0].id()]);
        rig.add_worker("");
        run.finish().failed(0, &["its worker fell silent"]);
        let before = state(&rig);

        drop((trap, frozen));
        wait_for_log(&rig.workers[0], "task 1 failed");
        assert_eq!(state(&rig), before);
        rig.expect_loaded();
    }
}

#[test]
fn a_leader_frozen_at_its_commit_changes_nothing() {
    let rig = Rig::elected(2);
    rig.run("");
    rig.story.source.execute(estate::NIGHT);
    let (trap, run) = (rig.traps.set(Moment::Before, estate::PUBLISHING), rig.start_run(""));
    trap.wait();
    let frozen = freeze([rig.coordinator(0).id()]);
    assert_eq!(run.finish().succeeded().json()["batch"], 2);
    rig.story.source.execute("update orders set amount = 0");
    rig.run("");
    let before = state(&rig);

    // Without etcd, it goes on believing that it leads.
    rig.coordinators[0].to_etcd.cut();
    drop((trap, frozen));
    wait_for_log(rig.coordinator(0), "Starting the batch again after: cannot reach etcd");
    rig.coordinators[0].to_etcd.heal();
    wait_for_log(rig.coordinator(0), "standing by");
    assert_eq!(state(&rig), before);
    rig.expect_loaded();
}

#[test]
fn a_leader_that_stalls_while_displacing_another_cannot_displace_its_successor() {
    let mut rig = Rig::elected(2);
    let (run, _first_trap) = rig.run_until_last_task("");
    let displacing = rig.traps.set(Moment::Before, DISPLACING);
    let _first = freeze([rig.coordinator(0).id()]);
    assert_eq!(displacing.wait(), 1);
    let second = freeze([rig.coordinator(1).id()]);
    let last_trap = rig.traps.set(Moment::Before, estate::READING_LAST_PARTITION);
    let third = rig.add_coordinator();
    assert_eq!(last_trap.wait(), third);
    let generation = rig.story.warehouse.value("table longshore.turn");

    drop((displacing, second));
    wait_for_log(rig.coordinator(1), &format!("while http://127.0.0.1:{} leads", rig.coordinators[third].inbound.port));
    drop(last_trap);
    // The third got the snapshot from the frozen first.
    assert!(
        !run.finish().failed(0, &["Continuing with the source `shop`"]).stderr.contains("Starting the batch again")
    );
    rig.story.expect("table longshore.turn", &generation);
    rig.expect_loaded();
}

#[test]
fn a_leader_from_a_rebuilt_etcd_displaces_one_from_the_old() {
    let mut rig = Rig::elected(2);
    let (run, _trap) = rig.run_until_last_task("");
    let frozen = freeze([rig.coordinator(0).id()]);
    let etcd = rig.etcd.as_mut().unwrap();
    etcd.wipe();
    etcd.restart();
    assert_eq!(run.finish().succeeded().json()["batch"], 1);
    let before = state(&rig);

    drop(frozen);
    wait_for_log(rig.coordinator(0), "standing by");
    assert_eq!(state(&rig), before);
    rig.expect_loaded();
}

#[test]
fn a_second_run_is_refused_and_a_lone_run_is_never_displaced() {
    let rig = Rig::elected(1);
    let (run, trap) = rig.run_until_last_task("");
    rig.start_run("").finish().failed(1, &["batch 1 is running"]);
    rig.story.longshore("run").failed(1, &["batch 1 is running"]);
    drop(trap);
    run.finish().succeeded();

    let blocker = rig.story.source.connect();
    blocker.execute("begin; lock table customers");
    let lone = rig.story.start("run");
    rig.story.source.wait_until_blocked();
    rig.start_run("").finish().failed(1, &["batch 2 is running"]);
    blocker.execute("rollback");
    assert_eq!(lone.finish().succeeded().stderr, "");
}
