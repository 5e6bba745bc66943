//! After each night of a random history, every model holds what a plain reading of the rules gives.
//! `LONGSHORE_TEST_SEED` chooses another history.

mod checks;
mod recovery;
mod rules;
mod source;

use std::{collections::BTreeSet, env};

use longshore_harness::{Story, story};
use rules::{EVER, NEVER, Warehouse};
use source::{Day, Id, Order, Source, cell};

const NIGHTS: usize = 20;
const DIMENSIONS: [&str; 3] = ["plain", "dated", "moves"];

/// Each with its name, its key's columns and its query.
const AGGREGATES: [(&str, &str, &str); 7] = [
    (
        "by_parent",
        "['city']",
        "select p.city, sum(nullif(amount, 3) - 4) as total, count(name) filter (where amount > 5) from dw.ledger_current join dw.plain p using (plain_key) group by p.city",
    ),
    ("by_order", "['id']", "select id, sum(amount) as total, count(*) from dw.books group by id"),
    ("by_customer", "['customer']", "select customer, max(amount), count(*) from dw.ledger_current group by 1"),
    (
        "by_city",
        "['city', 'day']",
        "select city, day, sum(amount) as total from dw.sales_current join dw.moves using (moves_key) group by 1, 2",
    ),
    ("by_day", "['day']", "select day, sum(total) as total, count(*) from dw.by_city group by 1"),
    (
        "by_name",
        "['name']",
        "select name, count(amount) from dw.dated left join dw.weekly using (dated_key) group by name",
    ),
    ("by_team", "['team']", "select team, count(distinct dated_key) from dw.teams_current group by team"),
];

fn project() -> String {
    let fact = |name: &str, settings: &str| {
        format!(
            "[facts.{name}]\nkey = ['id']\ndate_column = 'day'\nsql = 'select * from shop.orders'\n{settings}
             lookups.plain_key = {{ dimension = 'plain', on = ['customer'] }}
             lookups.dated_key = {{ dimension = 'dated', on = ['customer'] }}
             lookups.moves_key = {{ dimension = 'moves', on = ['customer'], missing = 'unknown' }}\n"
        )
    };
    let facts = [
        fact("sales", ""),
        fact("recent", "active_period_days = 8"),
        fact("patient", "").replace("'unknown'", "'park'"),
        fact("ledger", "pattern = 'ledger'"),
        fact("books", "pattern = 'adjustment'\nmeasures = ['amount']"),
        fact("weekly", "pattern = 'periodic_snapshot'\nperiod = 'week'"),
        fact("pipeline", "pattern = 'accumulating_snapshot'\nmilestones = [{ name = 'large', when = 'amount > 6' }]"),
    ];
    let aggregates = AGGREGATES.map(|(name, key, sql)| format!("[aggregates.{name}]\nkey = {key}\nsql = '{sql}'\n"));
    [include_str!("members.toml"), &facts.concat(), &aggregates.concat()].concat()
}

/// `day_of` gives a time's day, and `plain` and its like name a version as [`rules::Dimension::version`] does.
fn functions() -> String {
    let version = |name| {
        format!(
            "create function {name}(bigint) returns text language sql as $$
             select coalesce(id || ' from ' || day_of(row_effective_from), 'unknown') from dw.{name} where {name}_key = $1 $$;"
        )
    };
    format!(
        "set check_function_bodies = off;
         create function day_of(t timestamptz) returns int return
           case t when '-infinity' then {EVER} when 'infinity' then {NEVER} else t::date - date '2024-01-01' end; {}",
        DIMENSIONS.map(version).concat()
    )
}

struct Night<'a> {
    story: &'a Story,
    source: &'a Source,
    rules: &'a Warehouse,
    label: String,
}

impl Night<'_> {
    /// The columns that [`Self::order`] describes.
    const ORDER: &'static str =
        "id, customer, day_of(day), plain(plain_key), dated(dated_key), moves(moves_key), amount";

    fn order(&self, id: &Id, Order { customer, day, amount }: &Order, as_of: Day) -> String {
        let Warehouse { plain, dated, moves, .. } = self.rules;
        let versions = [plain, dated, moves].map(|dimension| dimension.version(*customer, as_of));
        format!("{id} | {} | {day} | {} | {amount}", cell(*customer), versions.join(" | "))
    }

    fn expect(&self, query: &str, rows: impl IntoIterator<Item = String>) {
        let (found, expected) = (self.story.warehouse.rows(query), Vec::from_iter(rows));
        let only_in = |one: &[String], other: &[String]| -> BTreeSet<_> {
            one.iter().filter(|row| !other.contains(row)).cloned().collect()
        };
        let (lacking, stray) = (only_in(&expected, &found), only_in(&found, &expected));
        assert!(
            lacking.is_empty() && stray.is_empty() && found.len() == expected.len(),
            "{}\n{query}\nlacks {lacking:#?}\nand should not have {stray:#?}",
            self.label
        );
    }

    fn check_dimensions(&self) {
        let Warehouse { plain, dated, moves, .. } = self.rules;
        for (table, dimension, parents) in
            [("plain", plain, "plain"), ("dated", dated, "dated"), ("moves", moves, "dated")]
        {
            let versions = dimension.0.iter().flat_map(|(id, member)| {
                member.cities.spells().map(move |(from, to, city)| {
                    let (name, is_current) = (member.latest.map(|row| row.name), to == NEVER);
                    let parent =
                        if table == "plain" { plain.version(name, from) } else { dated.arrived_version(name, from) };
                    let flags = [is_current, name.is_none(), is_current && member.is_deleted].map(flag).join(" | ");
                    format!("{id} | {from} | {to} | {} | {} | {parent} | {flags}", cell(*city), cell(name))
                })
            });
            let query = format!(
                "select id, day_of(row_effective_from), day_of(row_effective_to), city, name, {parents}(parent_key),
                        row_is_current, row_is_inferred, row_is_deleted from dw.{table} where {table}_key <> 0"
            );
            self.expect(&query, versions);
        }
    }

    fn check_overwritten_facts(&self) {
        let Warehouse { sales, recent, patient, parked, large, .. } = self.rules;
        for (table, fact) in [("sales", sales), ("recent", recent), ("patient", patient), ("pipeline", sales)] {
            self.expect(
                &format!("select {}, row_is_current from dw.{table}", Self::ORDER),
                fact.0
                    .iter()
                    .map(|(id, (row, is_current))| format!("{} | {}", self.order(id, row, row.day), flag(*is_current))),
            );
        }
        self.expect("select key ->> 'id' from longshore.parked", parked.iter().map(Id::to_string));
        self.expect(
            "select id, day_of(large_at) from dw.pipeline where large_reached",
            large.iter().map(|(id, day)| format!("{id} | {}", cell(*day))),
        );
    }

    fn check_growing_facts(&self) {
        let (Warehouse { sales, ledger, weeks, .. }, order) = (self.rules, Self::ORDER);
        let spells = ledger.iter().flat_map(|(id, spells)| spells.spells().map(move |spell| (id, spell)));
        self.expect(
            &format!("select {order}, day_of(row_effective_from), day_of(row_effective_to) from dw.ledger"),
            spells.filter_map(|(id, (from, to, row))| {
                row.map(|row| format!("{} | {from} | {to}", self.order(id, &row, row.day)))
            }),
        );
        self.expect(
            &format!("select {order}, day_of(snapshot_date) from dw.weekly"),
            weeks.iter().flat_map(|(week, (time, rows))| {
                rows.iter().map(move |(id, row)| format!("{} | {week}", self.order(id, row, *time)))
            }),
        );
        let balances = "select id, customer, day, plain_key, dated_key, moves_key, sum(amount) as amount
                        from dw.books group by 1, 2, 3, 4, 5, 6";
        self.expect(
            &format!("select {order} from ({balances}) b where amount <> 0"),
            self.source.orders.iter().filter(|(_, row)| row.amount != 0).map(|(id, row)| self.order(id, row, row.day)),
        );
        self.expect(
            "select id, bool_and((row_sequence = 1) = (transaction_type = 'normal')), max(row_sequence) = count(*),
                    count(plain(plain_key) || dated(dated_key) || moves(moves_key)) = count(*)
             from dw.books group by id",
            sales.0.keys().map(|id| format!("{id} | t | t | t")),
        );
    }

    fn check_bridge(&self) {
        let mut expected = Vec::new();
        for (team, timeline) in &self.rules.teams {
            for day in 0..=self.source.today {
                let shares = &timeline.at(day).1;
                let total: i32 = shares.values().sum();
                expected.extend(shares.iter().map(|(id, &share)| {
                    let (part, whole) = if total == 0 { (1, shares.len() as i32) } else { (share, total) };
                    let factor = f64::from(part) / f64::from(whole);
                    format!("{day} | {team} | {} | {factor:.6} | t", self.rules.dated.version(Some(*id), day))
                }));
            }
        }
        let query = format!(
            "select d, team, dated(dated_key), round(weighting_factor, 6), sum(weighting_factor) over (partition by d, team) = 1
             from dw.teams join generate_series(0, {}) d on d >= day_of(row_effective_from) and d < day_of(row_effective_to)",
            self.source.today
        );
        self.expect(&query, expected);
    }

    fn check_aggregates(&self) {
        for (name, _, sql) in AGGREGATES {
            self.expect(
                &format!(
                    "select to_jsonb(a) - '{{row_is_current, batch_execution_id, checksum}}'::text[] from dw.{name} a"
                ),
                self.story.warehouse.rows(&format!("select to_jsonb(q) from ({sql}) q")),
            );
        }
    }
}

fn flag(value: bool) -> &'static str {
    if value { "t" } else { "f" }
}

fn seed() -> u64 {
    env::var("LONGSHORE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}

/// Loads one more night, checks every model, and returns the batch's number.
fn next_night(story: &Story, source: &mut Source, rules: &mut Warehouse) -> u64 {
    source.next_night();
    rules.load(source);
    let time = story.source.value(&format!("select {}", source::date(source.today)));
    let options = format!("--at {time} --allow-deletes shop");
    story.source.execute(&source.sql());
    let trial = (source.today % 3 == 0).then(|| story.run(&format!("{options} --dry-run")));
    let outcome = story.run(&options);
    if let Some(trial) = trial {
        outcome.did_what_was_tried(&trial);
        story.longshore("verify").succeeded();
    }
    let batch = outcome.json()["batch"].as_u64().unwrap();
    check(story, source, rules, &format!("batch {batch}"));
    batch
}

fn check(story: &Story, source: &Source, rules: &Warehouse, label: &str) {
    let night = Night { story, source, rules, label: format!("seed {}, {label}, day {}", seed(), source.today) };
    night.check_dimensions();
    night.check_overwritten_facts();
    night.check_growing_facts();
    night.check_bridge();
    night.check_aggregates();
}

#[test]
fn a_random_history_gives_what_the_rules_say() {
    let story = story!(source::SCHEMA, &project());
    story.warehouse.execute(&functions());
    let (mut source, mut rules) = (Source::new(seed()), Warehouse::default());
    for _ in 0..NIGHTS {
        next_night(&story, &mut source, &mut rules);
    }

    // Replaying the staged history gives the same again. Only the reversals that re-keying caused are not repeated.
    let unchanged = "plain dated moves teams sales recent ledger weekly pipeline by_city";
    story.longshore(&format!("rebuild --json {unchanged}")).succeeded().changed("");
    story.longshore("rebuild books").succeeded();
    check(&story, &source, &rules, "rebuilt");

    // What was kept up night by night is also what evaluating every query in whole gives.
    story.edit("select ", "select all ");
    story.run(&format!("--full --at {}", story.warehouse.value("select longshore.batch_date()"))).changed("");
}
