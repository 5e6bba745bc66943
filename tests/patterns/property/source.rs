//! A source that changes at random. Times are whole days since 1 January 2024.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};

pub type Day = i32;
pub type Id = i32;
pub type City = Option<i32>;

const CUSTOMERS: Id = 16;
const ORDERS: Id = 40;
const TEAMS: Id = 5;
const CHANGES_A_NIGHT: usize = 30;

pub const SCHEMA: &str = "
    create table customers (id int primary key, since date, city int, name int);
    create table addresses (id int, since date, city int, name int, primary key (id, since));
    create table orders (id int primary key, customer int, day date, amount int);
    create table teams (team int, customer int, share int, primary key (team, customer));";

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub since: Day,
    pub city: City,
    pub name: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Order {
    pub customer: Option<Id>,
    pub day: Day,
    pub amount: i32,
}

pub struct Source {
    random: StdRng,
    pub today: Day,
    /// One row for each member.
    pub customers: BTreeMap<Id, Address>,
    /// Any number of rows for each member.
    pub addresses: BTreeMap<(Id, Day), Address>,
    pub orders: BTreeMap<Id, Order>,
    /// The share of each team's customers.
    pub teams: BTreeMap<(Id, Id), i32>,
}

impl Source {
    pub fn new(seed: u64) -> Self {
        let (customers, addresses, orders, teams) = Default::default();
        Self { random: StdRng::seed_from_u64(seed), today: 20, customers, addresses, orders, teams }
    }

    /// Some nights have the same batch time as the one before.
    pub fn next_night(&mut self) {
        self.today += self.below(4);
        for _ in 0..CHANGES_A_NIGHT {
            match self.below(9) {
                0 | 1 => self.change_customer(),
                2 | 3 => self.change_address(),
                4 => self.change_team(),
                _ => self.change_order(),
            }
        }
    }

    fn below(&mut self, limit: i32) -> i32 {
        self.random.random_range(0..limit)
    }

    fn recent_day(&mut self) -> Day {
        self.today - self.below(15)
    }

    fn address(&mut self) -> Address {
        Address { since: self.recent_day(), city: Some(self.below(4)).filter(|&city| city > 0), name: self.below(9) }
    }

    fn change_customer(&mut self) {
        let (id, new) = (self.below(CUSTOMERS), self.address());
        let old = self.customers.remove(&id).unwrap_or(new);
        let changed = match self.below(6) {
            0 => return,
            1 => Address { city: new.city, ..old },
            2 => Address { since: new.since, ..old },
            3 => Address { name: new.name, ..old },
            _ => new,
        };
        self.customers.insert(id, changed);
    }

    fn change_address(&mut self) {
        let (id, new) = (self.below(CUSTOMERS), self.address());
        let near = self.addresses.range((id, new.since)..(id + 1, 0)).next().map(|(key, old)| (*key, *old));
        match (self.below(8), near) {
            (0, _) => self.addresses.retain(|key, _| key.0 != id),
            (1, _) => self.addresses.retain(|key, _| key.0 != id || key.1 >= new.since),
            (2, Some((key, _))) => _ = self.addresses.remove(&key),
            (3, Some((key, old))) => _ = self.addresses.insert(key, Address { city: new.city, ..old }),
            (4, Some((key, old))) => {
                self.addresses.remove(&key);
                self.addresses.insert((id, new.since), Address { since: new.since, ..old });
            }
            _ => _ = self.addresses.insert((id, new.since), new),
        }
    }

    fn change_team(&mut self) {
        let (key, share) = ((self.below(TEAMS), self.below(CUSTOMERS / 4)), self.below(4));
        if self.teams.remove(&key).is_none() || self.random.random() {
            self.teams.insert(key, share);
        }
    }

    fn change_order(&mut self) {
        let (id, customer) = (self.below(ORDERS), Some(self.below(CUSTOMERS + 1)).filter(|&id| id < CUSTOMERS));
        let new = Order { customer, day: self.recent_day(), amount: self.below(10) };
        let old = self.orders.remove(&id).unwrap_or(new);
        let changed = match self.below(5) {
            0 => return,
            1 => Order { customer, ..old },
            2 => Order { day: new.day, ..old },
            _ => Order { amount: new.amount, ..old },
        };
        self.orders.insert(id, changed);
    }

    /// Replaces the rows of every table.
    pub fn sql(&self) -> String {
        let address = |table, id, row: &Address| {
            format!("insert into {table} values ({id}, {}, {}, {});\n", date(row.since), cell(row.city), row.name)
        };
        let mut sql = "delete from customers; delete from addresses; delete from orders; delete from teams;".to_owned();
        sql.extend(self.customers.iter().map(|(id, row)| address("customers", *id, row)));
        sql.extend(self.addresses.iter().map(|((id, _), row)| address("addresses", *id, row)));
        sql.extend(self.orders.iter().map(|(id, Order { customer, day, amount })| {
            format!("insert into orders values ({id}, {}, {}, {amount});\n", cell(*customer), date(*day))
        }));
        sql.extend(
            self.teams.iter().map(|((team, id), share)| format!("insert into teams values ({team}, {id}, {share});")),
        );
        sql
    }
}

pub fn date(day: Day) -> String {
    format!("date '2024-01-01' + {day}")
}

pub fn cell(value: Option<i32>) -> String {
    value.map_or("NULL".to_owned(), |value| value.to_string())
}
