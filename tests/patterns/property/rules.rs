//! What the warehouse should hold, by the documented rules applied one row at a time.

use std::collections::{BTreeMap, BTreeSet};

use super::source::{Address, City, Day, Id, Order, Source};

pub const EVER: Day = -999;
pub const NEVER: Day = 999;
const ACTIVE_DAYS: Day = 8;

/// Values by the day on which each starts to hold. Neighbours differ, and the first has always held.
#[derive(Clone, Debug, Default)]
pub struct Timeline<T>(Vec<(Day, T)>);

impl<T: PartialEq> Timeline<T> {
    /// Makes `value` hold from `day` on.
    fn set(&mut self, day: Day, value: T) {
        self.0.retain(|(from, _)| *from < day);
        match self.0.last() {
            None => self.0.push((EVER, value)),
            Some((_, last)) if *last != value => self.0.push((day, value)),
            Some(_) => {}
        }
    }

    pub fn at(&self, day: Day) -> &(Day, T) {
        self.0.iter().rfind(|(from, _)| *from <= day).unwrap()
    }

    pub fn spells(&self) -> impl Iterator<Item = (Day, Day, &T)> {
        let ends = self.0.iter().skip(1).map(|(from, _)| *from).chain([NEVER]);
        self.0.iter().zip(ends).map(|((from, value), to)| (*from, to, value))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Member {
    pub cities: Timeline<City>,
    /// The source's latest row. A placeholder has none.
    pub latest: Option<Address>,
    pub is_deleted: bool,
}

impl Member {
    /// `rows` are in the order of their dates.
    fn load(&mut self, rows: &[Address], today: Day) {
        match (self.latest, rows) {
            (_, []) => {}
            (Some(old), [row]) if row.city != old.city && row.since <= old.since => self.cities.set(today, row.city),
            (Some(old), [row]) if row.city == old.city && row.since == old.since => {}
            (latest, _) => {
                if latest.is_none() {
                    self.cities.set(EVER, rows[0].city);
                }
                rows.iter().for_each(|row| self.cities.set(row.since, row.city));
            }
        }
        self.is_deleted = rows.is_empty() && self.latest.is_some();
        self.latest = rows.last().copied().or(self.latest);
    }
}

#[derive(Clone, Default)]
pub struct Dimension(pub BTreeMap<Id, Member>);

impl Dimension {
    fn load(&mut self, rows: impl Iterator<Item = (Id, Address)>, today: Day) {
        let mut by_member: BTreeMap<_, _> = self.0.keys().map(|id| (*id, Vec::new())).collect();
        rows.for_each(|(id, row)| by_member.entry(id).or_default().push(row));
        for (id, rows) in by_member {
            self.0.entry(id).or_default().load(&rows, today);
        }
    }

    fn add_placeholder(&mut self, id: Id) {
        self.0.entry(id).or_insert_with(|| Member { cities: Timeline(vec![(EVER, None)]), ..Member::default() });
    }

    /// As [`Self::version`], for a lookup to which a placeholder is unknown.
    pub fn arrived_version(&self, id: Option<Id>, day: Day) -> String {
        self.version(id.filter(|id| self.0.get(id).is_some_and(|member| member.latest.is_some())), day)
    }

    /// Names the version in effect on `day` by its member and its start.
    pub fn version(&self, id: Option<Id>, day: Day) -> String {
        let found = id.and_then(|id| self.0.get_key_value(&id));
        found.map_or("unknown".to_owned(), |(id, member)| format!("{id} from {}", member.cities.at(day).0))
    }
}

/// The rows of a standard fact, each with whether it is current.
#[derive(Clone, Default)]
pub struct Standard(pub BTreeMap<Id, (Order, bool)>);

impl Standard {
    /// `accepts` is asked about the current row, if any, and the source's.
    fn load(&mut self, source: &Source, accepts: impl Fn(Option<&Order>, Option<&Order>) -> bool) {
        for id in self.0.keys().chain(source.orders.keys()).copied().collect::<BTreeSet<_>>() {
            let (stored, new) = (self.0.get(&id).copied(), source.orders.get(&id));
            if accepts(stored.as_ref().filter(|(_, is_current)| *is_current).map(|(order, _)| order), new) {
                self.0
                    .extend(new.copied().or(stored.map(|(order, _)| order)).map(|order| (id, (order, new.is_some()))));
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Warehouse {
    /// Versions start at the batch time.
    pub plain: Dimension,
    /// Versions are dated by one row for each member.
    pub dated: Dimension,
    /// Versions are dated by any number of rows. It gets no placeholders.
    pub moves: Dimension,
    pub sales: Standard,
    pub recent: Standard,
    pub patient: Standard,
    pub parked: Vec<Id>,
    pub ledger: BTreeMap<Id, Timeline<Option<Order>>>,
    /// Each week's last batch time, and the orders of that batch.
    pub weeks: BTreeMap<Day, (Day, BTreeMap<Id, Order>)>,
    /// When each order first was large, unless that was in the first batch.
    pub large: BTreeMap<Id, Option<Day>>,
    pub teams: BTreeMap<Id, Timeline<BTreeMap<Id, i32>>>,
}

impl Warehouse {
    pub fn load(&mut self, source: &Source) {
        self.load_dimensions(source);
        self.load_facts(source);
        for team in self.teams.keys().chain(source.teams.keys().map(|(team, _)| team)).copied().collect::<Vec<_>>() {
            let shares = source.teams.iter().filter(|(key, _)| key.0 == team).map(|(key, share)| (key.1, *share));
            self.teams.entry(team).or_default().set(source.today, shares.collect());
        }
    }

    fn load_dimensions(&mut self, source: &Source) {
        let customers = || source.customers.iter().map(|(id, row)| (*id, *row));
        self.plain.load(customers().map(|(id, row)| (id, Address { since: source.today, ..row })), source.today);
        self.dated.load(customers(), source.today);
        self.moves.load(source.addresses.iter().map(|((id, _), row)| (*id, *row)), source.today);
        for id in source.orders.values().filter_map(|order| order.customer) {
            self.plain.add_placeholder(id);
            self.dated.add_placeholder(id);
        }
        source.customers.values().for_each(|row| self.plain.add_placeholder(row.name));
        source.teams.keys().for_each(|(_, id)| self.dated.add_placeholder(*id));
    }

    fn load_facts(&mut self, source: &Source) {
        let Source { today, ref orders, .. } = *source;
        let is_active = |order: &Order| order.day >= today - ACTIVE_DAYS;
        let must_wait = |order: &Order| order.customer.is_some_and(|id| !self.moves.0.contains_key(&id));
        self.sales.load(source, |_, _| true);
        self.recent.load(source, |stored, new| stored.is_none_or(is_active) || new.is_some_and(is_active));
        self.patient.load(source, |_, new| !new.is_some_and(must_wait));
        self.parked = orders.iter().filter(|(_, order)| must_wait(order)).map(|(id, _)| *id).collect();

        for id in self.sales.0.keys() {
            let spells = self.ledger.entry(*id).or_insert_with(|| Timeline(vec![(EVER, None)]));
            spells.set(today, orders.get(id).copied());
        }
        let is_first_batch = self.weeks.is_empty();
        for (id, _) in orders.iter().filter(|(_, order)| order.amount > 6) {
            self.large.entry(*id).or_insert((!is_first_batch).then_some(today));
        }
        // Day 0 is a Monday.
        self.weeks.insert(today - today % 7, (today, orders.clone()));
    }
}
