//! What can go wrong, to whom, when, and for how long.

use std::{
    fs,
    time::{Duration, Instant},
};

use longshore_harness::{Connection, Server};
use rand::{
    RngExt,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};

use crate::rig::{Coordinator, Frozen, Moment, Proxy, Rig, Trap, estate, freeze};

/// A little fewer than an undisturbed batch sends to its databases.
const MESSAGES_PER_BATCH: usize = 330;

pub struct Servers {
    pub source: Server,
    pub warehouse: Server,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Worker(usize),
    /// The coordinator by whose link the message went: the leader, but for a standby's few messages.
    Leader,
    Etcd,
    Source,
    Warehouse,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Harm {
    Kill,
    Freeze,
    /// Its connections are closed, and new ones too.
    Cut,
    /// Its connections carry nothing.
    Stall,
}

#[derive(Debug)]
pub struct Fault {
    victim: Victim,
    harm: Harm,
    /// The harm goes further: etcd loses its data, and a leader its links to the databases too.
    is_severe: bool,
    /// Until the batch has ended, if absent.
    lasts: Option<Duration>,
    moment: Moment,
    /// It strikes at a message with this text, after letting so many pass.
    message: (&'static str, usize),
    /// That message, or its reply, is lost with its connection.
    severs: bool,
}

pub struct Injury {
    pub until: Option<Instant>,
    fault: Fault,
    leader: usize,
    frozen: Frozen,
}

impl Fault {
    /// One to three, each with another victim, in the order in which they can strike.
    pub fn choose(random: &mut StdRng) -> Vec<Self> {
        let mut victims = [
            Victim::Leader,
            Victim::Worker(random.random_range(0..2)),
            Victim::Etcd,
            Victim::Source,
            Victim::Warehouse,
        ];
        let count = random.random_range(1..=3);
        let is_leader_first = random.random_bool(0.4);
        victims[usize::from(is_leader_first)..].shuffle(random);
        let mut faults: Vec<_> = victims[..count].iter().map(|&victim| Self::new(victim, count, random)).collect();
        faults.sort_by_key(|fault| fault.message.0 == estate::PUBLISHING);
        faults
    }

    fn new(victim: Victim, count: usize, random: &mut StdRng) -> Self {
        let can_be_done_without = matches!(victim, Victim::Leader | Victim::Worker(_));
        let lasts = match random.random_range(0..3) {
            0 if can_be_done_without => None,
            1 => Some(random.random_range(20..500)),
            _ => Some(random.random_range(500..3000)),
        };
        let message = match random.random_range(0..5) {
            0 => (estate::PUBLISHING, 0),
            1 => (estate::FINISHING_A_TASK, random.random_range(0..3)),
            2 => ("commit", random.random_range(0..25 / count)),
            _ => ("", random.random_range(0..MESSAGES_PER_BATCH / count)),
        };
        Self {
            victim,
            harm: *[Harm::Kill, Harm::Freeze, Harm::Cut, Harm::Stall].choose(random).unwrap(),
            is_severe: random.random(),
            lasts: lasts.map(Duration::from_millis),
            moment: *[Moment::Before, Moment::After].choose(random).unwrap(),
            message,
            severs: random.random_bool(0.3),
        }
    }

    pub fn lie_in_wait(&self, rig: &Rig) -> Trap {
        rig.traps.set_after(self.message.1, self.moment, self.message.0)
    }

    pub fn strike(self, trap: Trap, rig: &mut Rig, servers: &mut Servers) -> Injury {
        let leader = trap.sprung_by().unwrap();
        let mut frozen = Vec::new();
        match (self.harm, self.victim) {
            (Harm::Kill, Victim::Worker(number)) => drop(rig.workers.remove(number)),
            (Harm::Kill, Victim::Leader) => rig.kill(leader),
            (Harm::Kill, Victim::Etcd) if self.is_severe => rig.etcd.as_mut().unwrap().wipe(),
            (Harm::Kill, Victim::Etcd) => rig.etcd.as_mut().unwrap().kill(),
            (Harm::Kill, Victim::Source) => servers.source.crash().unwrap(),
            (Harm::Kill, Victim::Warehouse) => servers.warehouse.crash().unwrap(),
            (Harm::Freeze, Victim::Worker(number)) => frozen.push(rig.workers[number].id()),
            (Harm::Freeze, Victim::Leader) => frozen.push(rig.coordinator(leader).id()),
            (Harm::Freeze, Victim::Etcd) => frozen.push(rig.etcd.as_ref().unwrap().id()),
            (Harm::Freeze, Victim::Source) => frozen = processes(&servers.source),
            (Harm::Freeze, Victim::Warehouse) => frozen = processes(&servers.warehouse),
            // Workers share the link, and each one's name begins with its process id.
            (Harm::Cut | Harm::Stall, Victim::Worker(number)) => {
                self.links(rig, leader).iter().for_each(|link| link.stall(&format!("{}-", rig.workers[number].id())));
            }
            (Harm::Cut, _) => self.links(rig, leader).into_iter().for_each(Proxy::cut),
            (Harm::Stall, _) => self.links(rig, leader).iter().for_each(|link| link.stall("")),
        }
        let frozen = freeze(frozen);
        if self.severs {
            trap.sever();
        }
        Injury { until: self.lasts.map(|lasts| Instant::now() + lasts), fault: self, leader, frozen }
    }

    fn links<'a>(&self, rig: &'a Rig, leader: usize) -> Vec<&'a Proxy> {
        let of_all = |link: fn(&Coordinator) -> &Proxy| rig.coordinators.iter().map(link).collect();
        let Coordinator { inbound, to_etcd, to_source, to_warehouse, .. } = &rig.coordinators[leader];
        match self.victim {
            Victim::Worker(_) => of_all(|it| &it.inbound),
            Victim::Leader if self.is_severe => vec![inbound, to_etcd, to_source, to_warehouse],
            Victim::Leader => vec![inbound, to_etcd],
            Victim::Etcd => of_all(|it| &it.to_etcd),
            Victim::Source => of_all(|it| &it.to_source),
            Victim::Warehouse => of_all(|it| &it.to_warehouse),
        }
    }
}

impl Injury {
    pub fn heal(self, rig: &mut Rig, servers: &mut Servers) {
        let Self { fault, leader, frozen, .. } = self;
        match (fault.harm, fault.victim) {
            (Harm::Kill, Victim::Worker(_)) => rig.add_worker(""),
            (Harm::Kill, Victim::Leader) => rig.restart(leader),
            (Harm::Kill, Victim::Etcd) => rig.etcd.as_mut().unwrap().restart(),
            (Harm::Kill, Victim::Source) => servers.source.restart().unwrap(),
            (Harm::Kill, Victim::Warehouse) => servers.warehouse.restart().unwrap(),
            (Harm::Freeze, _) => drop(frozen),
            (Harm::Cut | Harm::Stall, _) => fault.links(rig, leader).into_iter().for_each(Proxy::heal),
        }
    }
}

/// The postmaster, and the processes that it has started.
fn processes(server: &Server) -> Vec<u32> {
    let postmaster = fs::read_to_string(server.data_dir().join("postmaster.pid")).unwrap();
    let sql = "select pid from pg_stat_activity where pid <> pg_backend_pid()";
    let children = Connection::open(&server.url("postgres")).rows(sql);
    postmaster.lines().take(1).chain(children.iter().map(String::as_str)).map(|id| id.parse().unwrap()).collect()
}
