//! On a real server, every key whose rows differ between two states is returned by a probe.

use std::collections::{BTreeMap, BTreeSet};

use longshore_planner::{Incremental, Plan, plan};
use longshore_sandbox::Server;
use rand::prelude::*;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use crate::generator::Generator;
use crate::{catalog, words};

/// The third table has another type, so that UNION and USING convert values.
const TABLES: [(&str, &str); 3] = [("a", "int"), ("b", "int"), ("c", "numeric")];
const STATES: usize = 8;

type Row = Vec<Option<String>>;

struct Database {
    client: Client,
    _server: Server,
}

impl Database {
    async fn start() -> Self {
        let server = Server::start(&[("fsync", "off"), ("jit", "off")]).unwrap();
        let (client, connection) = tokio_postgres::connect(&server.url("postgres"), NoTls).await.unwrap();
        tokio::spawn(connection);
        let database = Self { client, _server: server };
        database.rows("create schema erp; create schema history").await;
        for (table, kind) in TABLES {
            let create = format!(
                "create table history.{table} (state int, x {kind}, y {kind}, z {kind});
                 create view erp.{table} as
                 select x, y, z from history.{table} where state = current_setting('test.state')::int"
            );
            database.rows(&create).await;
        }
        database
    }

    async fn rows(&self, sql: &str) -> Vec<Row> {
        let messages = self.client.simple_query(sql).await.unwrap_or_else(|error| panic!("{sql}\n{error:?}"));
        let rows = messages.into_iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|index| row.get(index).map(String::from)).collect())
            }
            _ => None,
        });
        rows.collect()
    }

    /// The columns of a query in some state, with equal numbers written alike.
    async fn numbers(&self, state: usize, columns: &[String], query: &str) -> Vec<Row> {
        let columns: Vec<_> = columns.iter().map(|column| format!("trim_scale({column}::numeric)")).collect();
        self.rows(&format!("set test.state = {state}; select {} from {query}", columns.join(", "))).await
    }

    /// Fills every state. Most differ from the one before in a row or two, so that no probe covers for another.
    async fn fill(&self, rng: &mut StdRng) {
        let row = |rng: &mut StdRng| [(); 3].map(|()| *["null", "0", "1", "1", "2", "3"].choose(rng).unwrap());
        let mut tables = TABLES.map(|_| Vec::from_iter((0..rng.random_range(1..7)).map(|_| row(rng))));
        let mut script = TABLES.map(|(table, _)| format!("delete from history.{table};")).concat();
        for state in 0..STATES {
            for _ in 0..*[1, 1, 2, 6].choose(rng).unwrap() {
                let rows = tables.choose_mut(rng).unwrap();
                let (index, new) = (rng.random_range(0..rows.len().max(1)), row(rng));
                match rng.random_range(0..7) {
                    0 | 1 if !rows.is_empty() => drop(rows.remove(index)),
                    2 | 3 if !rows.is_empty() => rows[index][rng.random_range(0..3)] = new[0],
                    4 if !rows.is_empty() => rows.push(rows[index]),
                    _ => rows.push(new),
                }
            }
            for ((table, _), rows) in TABLES.iter().zip(&tables) {
                let insert =
                    |row: &[&str; 3]| format!("insert into history.{table} values ({state}, {});", row.join(","));
                script.extend(rows.iter().map(insert));
            }
        }
        self.rows(&script).await;
    }

    async fn rows_by_key(&self, state: usize, sql: &str, key: &[String]) -> BTreeMap<Row, Vec<Row>> {
        let mut rows = self.numbers(state, &[key, &words("x y z")].concat(), &format!("({sql}) model")).await;
        rows.sort();
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for row in rows {
            by_key.entry(row[..key.len()].to_vec()).or_default().push(row);
        }
        by_key
    }

    /// The keys that the probes give in a state, for the rows which the other state lacks.
    async fn probed(&self, plan: &Incremental, key: &[String], state: usize, other: usize) -> BTreeSet<Row> {
        let mut keys = BTreeSet::new();
        for probe in &plan.probes {
            let rows = |state| format!("select x, y, z from history.{} where state = {state}", probe.table.name);
            let sql = probe.sql(&format!("({} except all {})", rows(state), rows(other)));
            keys.extend(self.numbers(state, key, &format!("({sql}) probe ({})", key.join(", "))).await);
        }
        keys
    }

    /// Checks each step from one state to the next, and returns how many keys changed.
    async fn check(&self, sql: &str, key: &[String], plan: &Incremental) -> usize {
        let mut changed = 0;
        let mut old = self.rows_by_key(0, sql, key).await;
        for state in 1..STATES {
            let new = self.rows_by_key(state, sql, key).await;
            let differing: BTreeSet<_> =
                old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
            // The first step always runs the probes, to show that they can run.
            if state == 1 || !differing.is_empty() {
                let probed =
                    &self.probed(plan, key, state - 1, state).await | &self.probed(plan, key, state, state - 1).await;
                let missed = differing.iter().find(|key| !probed.contains(**key));
                assert_eq!(missed, None, "state {state}, key {key:?} of {sql}");
            }
            changed += differing.len();
            old = new;
        }
        changed
    }
}

fn plan_of(sql: &str, key: &[String]) -> Plan {
    plan(sql, key, &catalog(&TABLES.map(|(table, _)| (table, "x y z"))))
}

/// `PLANNER_SEEDS` sets the number of queries.
#[tokio::test]
async fn probes_find_every_changed_key_of_random_queries() {
    let seeds = std::env::var("PLANNER_SEEDS").map_or(200, |seeds| seeds.parse().unwrap());
    let database = Database::start().await;
    let (mut incremental, mut changed) = (0, 0);
    for seed in 0..seeds {
        let mut generator = Generator::new(seed);
        let depth = generator.pick(&[1, 1, 2]);
        let (sql, key) = (generator.query(depth, &[]), words(generator.pick(&["x", "x", "y", "x y"])));
        if let Plan::Incremental(plan) = plan_of(&sql, &key) {
            database.fill(&mut generator.rng).await;
            incremental += 1;
            changed += u64::from(database.check(&sql, &key, &plan).await > 0);
        }
        if seed % 100 == 0 {
            database.rows("vacuum analyze history.a, history.b, history.c").await;
        }
    }
    println!("{incremental} of {seeds} queries were incremental, and the results of {changed} changed");
    assert!(incremental * 5 > seeds * 2 && changed * 2 > incremental);
}

#[tokio::test]
async fn probes_keep_the_meaning_of_tricky_queries() {
    let database = Database::start().await;
    let key = words("x");
    for sql in [
        "select * from erp.a where x = 1 and y is distinct from 2 or z = 1",
        "select * from erp.a where x = 1 is not true and y = z notnull and - -z > 0",
        "select * from erp.a where x between 0 and 1 = (y > 0) and not y = z",
        "select * from erp.a where x | 1 in (select x from erp.b)",
        "select * from erp.a where (x in (select y from erp.b)) is null",
        r"select * from erp.a where x + length('''''' || 'a\' || E'\xc3\xa9\'' || $q$'$q$) = 8",
        "select x / 2 x, y, z from (select * from erp.a union all select * from erp.c) u",
        "select x / 2 x, a.y, c.z from erp.a left join erp.c using (x)",
        "select * from erp.a where exists (select from (select y as w from erp.b) b where w = x)",
        "select * from erp.a where exists (select from erp.b p, erp.c join (select 1) o (w) on a.y = z where p.x = w)",
        "select a.* from erp.a, (select from erp.b order by count(*)) one",
        "select a.* from erp.a, (select from erp.b having true) one",
        "select a.* from erp.a join (select (x, y) r from erp.b) b on r = (a.x, a.y)",
        "select x, sum(y) over w y, 1 z from erp.a window w as (partition by x order by (select max(z) from erp.b))",
        "select * from erp.a where exists (select from erp.b where b.x = a.x offset (select min(x) from erp.c))",
        "select a.* from erp.a, lateral (select one from erp.b left join (select x, 1 one from erp.c) c using (x) \
         where b.y = a.y order by b.z, one limit 1) l where one = 1",
    ] {
        let Plan::Incremental(plan) = plan_of(sql, &key) else { panic!("{sql}: {:?}", plan_of(sql, &key)) };
        let mut changed = 0;
        for seed in 0..8 {
            database.fill(&mut StdRng::seed_from_u64(seed)).await;
            changed += database.check(sql, &key, &plan).await;
        }
        assert!(changed > 0, "{sql} never changed");
    }
}
