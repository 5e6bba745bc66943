//! For generated models and changes, evaluating the affected keys equals evaluating the whole query, and both equal
//! the query run on the source. `LONGSHORE_TEST_SEED` chooses other models.

use std::env;

use longshore_harness::story;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

const NIGHTS: usize = 5;
/// Keys and values come from one small range, so that any of them can join.
const VALUES: u32 = 12;
const KEYED_TABLES: [&str; 3] = ["a", "b", "c"];

/// Queries with a unique `k` that is never NULL, and any `g` and `v`. `{L}` and `{R}` stand for two more of the same.
const FORMS: &[&str] = &[
    "select k, g, v from {L} l where {P}",
    "select l.k, r.g, l.v + r.v as v from {L} l join {R} r on r.k = l.g",
    "select l.k, r.g, r.v from {L} l, {R} r where r.k = l.v and {P on l}",
    "select l.k * 1000 + r.k as k, l.v as g, r.v from {L} l join {R} r using (g) where r.k < 1000",
    "select l.k, r.g, coalesce(r.v, l.v) as v from {L} l left join {R} r on r.k = l.g and {P on r}",
    "select l.k, l.g, l.v from {L} l left join {R} r on r.g = l.k where r.k is null",
    "select r.k, l.g, r.v from {L} l right join {R} r on l.k = r.v",
    "select k, l.g, r.v from {L} l full join {R} r using (k)",
    "select x.k, y.g, y.v from {L} x join {L} y on y.k = x.g",
    "select g as k, min(v) as g, count(*) as v from {L} l where g is not null group by l.g",
    "select v as k, max(k) as g, sum(g)::bigint as v from {L} l where v >= 0 group by l.v having count(*) > 1",
    "select l.k, max(r.v) as g, count(r.k) as v from {L} l left join {R} r on r.g = l.k group by l.k",
    "select g as k, count(distinct v) as g, count(*) as v from shop.keyless where g is not null group by 1",
    "select l.k, l.g, n.v from {L} l left join (select g, count(*) as v from shop.keyless group by g) n on n.g = l.v",
    "select k, g, v from {L} l where k < 6 union all select k, v, g from {R} r where k >= 6",
    "select k * 2 as k, g, v from {L} l union all select k * 2 + 1, g, v from {R} r",
    "select k, k % 3 as g, k as v from {L} l union select g, g % 3, g from {R} r where g is not null",
    "select k, g, v from {L} l except select k, g, v from {R} r where {P}",
    "with w as {L} select x.k, x.v as g, y.v from w x left join w y on y.k = x.g",
    "with w as {L}, u as (select * from w where {P}) select r.k, u.g, r.v from {R} r join u on u.k = r.g",
    "select k, g, v from {L} l where exists (select from {R} r where r.g = l.k and {P on r})",
    "select k, g, v from {L} l where not exists (select from {R} r where r.v = l.g)",
    "select k, g, v from {L} l where {P} or exists (select from shop.keyless n where n.g = l.v)",
    "select k, g, v from {L} l where g in (select v from {R} r)",
    "select k, g, v from {L} l where k not in (select g from {R} r where r.v = l.v)",
    "select k, g, (select max(r.v) from {R} r where r.g = l.k) as v from {L} l",
];

const CONDITIONS: [&str; 5] = ["@v > 3", "@g is null", "@g <> @v", "(@k + @v) % 3 > 0", "(@v is null or @g < 8)"];

struct Generator(StdRng);

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.0).unwrap()
    }

    fn query(&mut self, form: &str, depth: u32) -> String {
        let mut query = form.to_owned();
        for (mark, alias) in [("{P}", ""), ("{P on l}", "l."), ("{P on r}", "r.")] {
            query = query.replace(mark, &self.pick(&CONDITIONS).replace('@', alias));
        }
        query.replace("{L}", &self.relation(depth)).replace("{R}", &self.relation(depth))
    }

    fn relation(&mut self, depth: u32) -> String {
        if depth == 0 || self.0.random_bool(0.5) {
            return format!("(select * from shop.{})", self.pick(&KEYED_TABLES));
        }
        let form = self.pick(FORMS);
        format!("({})", self.query(form, depth - 1))
    }

    fn value(&mut self) -> String {
        if self.0.random_bool(0.1) { "null".to_owned() } else { self.0.random_range(0..VALUES).to_string() }
    }

    fn changes(&mut self, count: usize) -> String {
        let mut change = || {
            let (table, k, g, v) =
                (self.pick(&KEYED_TABLES), self.0.random_range(0..VALUES), self.value(), self.value());
            match self.0.random_range(0..8) {
                0 | 1 => format!(
                    "insert into shop.{table} values ({k}, {g}, {v}) on conflict (k) do update set g = {g}, v = {v};"
                ),
                2 => format!("update shop.{table} set g = {g} where k = {k};"),
                3 => format!("update shop.{table} set v = {v} where g = {g};"),
                4 => format!("delete from shop.{table} where k = {k};"),
                5 => format!("insert into shop.keyless values ({g}, {v}), ({g}, {v});"),
                6 => format!(
                    "delete from shop.keyless where ctid = (select min(ctid) from shop.keyless where g >= {k});"
                ),
                _ => format!("insert into shop.{table} values ({k}, {g}, {v}) on conflict do nothing;"),
            }
        };
        (0..count).map(|_| change()).collect()
    }
}

#[test]
fn the_fast_path_equals_whole_evaluation_and_the_source() {
    let seed = env::var("LONGSHORE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut generator = Generator(StdRng::seed_from_u64(seed));
    let queries: Vec<_> = FORMS.iter().map(|form| generator.query(form, 1)).collect();
    let model = |(number, query): (usize, &String)| {
        let settings = format!("key = [\"k\"], pattern = \"{}\"", ["standard", "ledger"][number % 2]);
        format!(
            "facts.fast_{number} = {{ {settings}, sql = \"{query}\" }}
             facts.whole_{number} = {{ {settings}, sql = \"select * from ({query}) q limit 1000000\" }}\n"
        )
    };
    let tables =
        KEYED_TABLES.map(|name| format!("create table shop.{name} (k bigint primary key, g bigint, v bigint);"));
    let story = story!(
        &format!("create schema shop; create table shop.keyless (g bigint, v bigint); {}", tables.concat()),
        &format!("sources.shop.schema = \"shop\"\n{}", queries.iter().enumerate().map(model).collect::<String>())
    );
    story.night(&generator.changes(150), "");

    let mut was_fast = vec![false; queries.len()];
    for night in 1..=NIGHTS {
        let changes = generator.changes(night * 3);
        let outcome = story.night(&changes, "--allow-deletes shop");
        for (number, query) in queries.iter().enumerate() {
            let case = format!("seed {seed}, night {night}\n{query}\n{changes}");
            let rows =
                |table: &str| story.warehouse.rows(&format!("select t::text from dw.{table}_{number} t order by 1"));
            assert_eq!(rows("fast"), rows("whole"), "{case}");
            assert_eq!(
                story.warehouse.rows(&format!("select k, g, v from dw.fast_{number}_current order by k")),
                story.source.rows(&format!("select k, g, v from ({query}) q order by k")),
                "{case}"
            );
            assert_ne!(outcome.method(&format!("dw.whole_{number}")), "affected_keys", "{case}");
            was_fast[number] |= outcome.method(&format!("dw.fast_{number}")) == "affected_keys";
        }
    }
    // A key that comes from an aggregate, or from the optional side of an outer join, rules the fast path out.
    let slow: Vec<_> = queries.iter().zip(was_fast).filter(|(_, was_fast)| !was_fast).map(|(query, _)| query).collect();
    assert!(slow.len() <= queries.len() / 5, "too few models took the fast path, and not these: {slow:#?}");
}
