//! What a server and its tables need before their log can be read, and the statements that provide it.

use std::collections::BTreeMap;

use itertools::Itertools;
use longshore_common::{Ident, Literal, Result, TableName, postgres::Client};
use serde::Deserialize;
use tokio_postgres::types::Json;

use super::{Lsn, slot};
use crate::{
    Advice,
    postgres::{SERVER, catalog},
};

/// A slot is pointed out when it holds this much, or half of the server's limit.
const MUCH_WAL_BYTES: u64 = 1 << 30;

#[derive(Deserialize)]
pub struct Server {
    role: Ident,
    /// Tells it from the databases of any server.
    pub database: String,
    pub is_standby: bool,
    is_logical: bool,
    may_replicate: bool,
    wal_limit: Option<u64>,
    most_slots: u32,
    used_slots: u32,
    /// Absent without a publication. False if it leaves some changes out.
    publishes_all: Option<bool>,
    pub end_of_log: Lsn,
    slots: Vec<Slot>,
    /// Changes with a restart.
    #[serde(skip)]
    pub life: String,
}

#[derive(Deserialize)]
pub struct Slot {
    name: String,
    /// Absent when the slot is lost.
    pub confirmed: Option<Lsn>,
    held_bytes: u64,
}

#[derive(Deserialize)]
pub struct Table {
    pub leaves: Vec<Leaf>,
    /// Changes whenever the publication may have missed a write to the table.
    pub stamp: String,
    /// Of the columns that the log can carry.
    pub types: BTreeMap<Ident, String>,
    /// It is partitioned and has a primary key, so later partitions will have a replica identity too.
    hands_key_down: bool,
}

#[derive(Deserialize)]
pub struct Leaf {
    pub oid: u32,
    name: TableName,
    pub is_logged: bool,
    is_published: bool,
    identity: Vec<Ident>,
    has_full_identity: bool,
    bars_full_identity: bool,
}

impl Server {
    pub async fn inspect(client: &Client) -> Result<Self> {
        let sql = format!("select ({}), {SERVER}", include_str!("server.sql"));
        let row = client.query_typed_one(&sql, &[]).await?;
        Ok(Self { life: row.try_get(1)?, ..row.try_get::<_, Json<Self>>(0)?.0 })
    }

    pub fn slot(&self, name: &str) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.name == name)
    }

    /// What stands in the way of every table.
    pub fn lacks(&self, slot: &str) -> Vec<Advice> {
        let mut lacks = Vec::new();
        let mut add = |problem: &str, statements: &[&str]| lacks.push(Advice::new(problem, statements.iter().copied()));
        if !self.is_logical {
            add("the server needs a restart with `wal_level = logical`", &["ALTER SYSTEM SET wal_level = logical;"]);
        }
        if self.slot(slot).is_none() && self.used_slots >= self.most_slots {
            let raise = format!("ALTER SYSTEM SET max_replication_slots = {};", self.most_slots + 1);
            add("the server needs a restart with room for another replication slot", &[&raise]);
        }
        if self.wal_limit.is_none() {
            add(
                "nothing limits the WAL that a replication slot may hold, so one could fill the server's disk. \
                 A limit applies to every slot, those of standbys too",
                &["ALTER SYSTEM SET max_slot_wal_keep_size = '10GB';", "SELECT pg_reload_conf();"],
            );
        }
        if !self.may_replicate {
            add("the role may not use replication slots", &[&format!("ALTER ROLE {} REPLICATION;", self.role)]);
        }
        let create = "CREATE PUBLICATION longshore;";
        match self.publishes_all {
            None => add("the database has no publication `longshore`", &[create]),
            Some(false) => {
                add("the publication `longshore` leaves changes out", &["DROP PUBLICATION longshore;", create])
            }
            Some(true) => {}
        }
        lacks
    }

    pub fn warnings(&self, own_slot: &str) -> Vec<Advice> {
        let much = self.wal_limit.map_or(MUCH_WAL_BYTES, |limit| MUCH_WAL_BYTES.min(limit / 2));
        let warn = |Slot { name, held_bytes, .. }: &Slot| {
            let remedy = if name == own_slot {
                "Each published batch frees what it has read, unless a transaction is still open".to_owned()
            } else {
                format!("It is not this warehouse's. If no other uses it, run: {}", slot::drop_statement(name))
            };
            let name = Literal(name);
            Advice::warning(format!("the replication slot {name} is holding {} MB of WAL. {remedy}", held_bytes >> 20))
        };
        self.slots.iter().filter(|slot| slot.held_bytes >= much).map(warn).collect()
    }
}

impl Table {
    pub async fn inspect(client: &Client, names: &[&TableName]) -> Result<Vec<Self>> {
        let rows = catalog::query(client, include_str!("tables.sql"), names).await?;
        rows.iter().map(|row| Ok(row.try_get::<_, Json<Self>>(0)?.0)).collect()
    }

    pub fn is_published(&self) -> bool {
        self.leaves.iter().all(|leaf| leaf.is_published)
    }

    /// Reading its log would take a full replica identity, with which the source would refuse to update it.
    pub fn would_refuse_updates(&self, key: &[Ident]) -> bool {
        let needs_full = |leaf: &Leaf| {
            leaf.has_full_identity && !leaf.is_published || !key.iter().all(|column| leaf.identity.contains(column))
        };
        self.leaves.iter().any(|leaf| leaf.bars_full_identity && needs_full(leaf))
    }

    /// The source refuses to update a published table that has no replica identity, so that comes first. It is never
    /// one that rests on an index, which could be dropped.
    pub fn lacks(&self, name: &TableName, key: &[Ident], server: &Server) -> Vec<Advice> {
        let nameless = self.leaves.iter().filter(|leaf| !key.iter().all(|column| leaf.identity.contains(column)));
        let identify = nameless.map(|leaf| format!("ALTER TABLE {} REPLICA IDENTITY FULL;", leaf.name)).collect_vec();
        let unpublished = self.leaves.iter().filter(|leaf| !leaf.is_published || server.publishes_all != Some(true));
        let mut unpublished = unpublished.map(|leaf| &leaf.name).collect_vec();
        if self.hands_key_down && !unpublished.is_empty() {
            unpublished = vec![name];
        }
        let publish = unpublished.iter().map(|table| format!("ALTER PUBLICATION longshore ADD TABLE ONLY {table};"));
        let lacks = [
            Advice::new(format!("the replica identity of {} does not cover its key", name.plain()), identify),
            Advice::new(format!("the publication `longshore` lacks {}", name.plain()), publish),
        ];
        lacks.into_iter().filter(|advice| !advice.statements.is_empty()).collect()
    }
}
