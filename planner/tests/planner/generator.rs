//! Random queries that PostgreSQL accepts and whose results are determined. Every relation has the columns x, y and z.

use rand::prelude::*;

pub struct Generator {
    pub rng: StdRng,
    aliases: usize,
    ctes: Vec<String>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { rng: StdRng::seed_from_u64(seed), aliases: 0, ctes: Vec::new() }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.rng.random_range(0..limit)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// `outer` holds the columns of the queries around it.
    pub fn query(&mut self, depth: usize, outer: &[String]) -> String {
        match self.below(if depth == 0 { 1 } else { 8 }) {
            1 => {
                let operator = self.pick(&["union", "union all", "union all", "intersect", "except", "except all"]);
                format!("({}) {operator} ({})", self.query(depth - 1, outer), self.query(depth - 1, outer))
            }
            2 => {
                let (name, body) = (self.pick(&["a", "w"]), self.query(depth - 1, outer));
                let columns = self.pick(&["", " (y, x)"]);
                self.ctes.push(name.into());
                let main = self.select(depth - 1, outer);
                self.ctes.pop();
                format!("with {name}{columns} as ({body}) {main}")
            }
            _ => self.select(depth, outer),
        }
    }

    fn select(&mut self, depth: usize, outer: &[String]) -> String {
        let (from, own) = self.joins(depth, outer);
        let all = [&own, outer].concat();
        let mut filters = Vec::new();
        if !outer.is_empty() && self.below(5) > 0 {
            filters.push(format!("{} = {}", self.pick(&own), self.pick(outer)));
        }
        if self.below(2) == 0 {
            filters.push(self.condition(depth, &all));
        }
        let rest = if filters.is_empty() { from } else { format!("{from} where {}", filters.join(" and ")) };
        let (x, y, z) = (self.term(&own), self.term(&all), self.scalar(depth, &all));
        let aggregate = format!("{}({})", self.pick(&["sum", "count", "max"]), self.pick(&own));
        match self.below(20) {
            0 | 1 => format!("select distinct {x} x, {y} y, {z} z from {rest}"),
            2 | 3 => format!("select {x} x, {y} y, {aggregate} z from {rest} group by 1, 2"),
            4 | 5 => {
                let having = self.pick(&["", " having count(*) = 1", " having count(*) > 1"]);
                format!("select {x} x, {aggregate} y, count(*) z from {rest} group by 1{having}")
            }
            6 => format!("select 1 x, {aggregate} y, {} z from {rest}", self.scalar(depth, outer)),
            7 => format!("select {x} x, {y} y, {aggregate} over (partition by {x}) z from {rest}"),
            8 => format!("select distinct on (1) {x} x, {y} y, {z} z from {rest} order by 1, 2, 3"),
            9 => format!("select {x} x, {y} y, {z} z from {rest} order by 3, 2, 1 limit 2"),
            10 => format!("select {x} x, {y} y, generate_series(1, {}::int) z from {rest}", self.pick(&own)),
            11 => format!("select {}.* from {rest}", self.pick(&own).split('.').next().unwrap()),
            _ => format!("select {x} x, {y} y, {z} z from {rest}"),
        }
    }

    /// The text of FROM, and its columns.
    fn joins(&mut self, depth: usize, outer: &[String]) -> (String, Vec<String>) {
        let (mut from, mut own) = self.factor(depth, outer, outer);
        for _ in 0..self.pick(&[0, 0, 1, 1, 2]) {
            let kind = self.pick(&["join", "join", "left join", "left join", "right join"]);
            let lateral = if kind == "right join" { outer.to_vec() } else { [&own, outer].concat() };
            let (right, columns) = match self.below(8) {
                0 if depth > 0 => match self.joins(depth - 1, outer) {
                    (nested, columns) if columns.len() > 3 => (format!("({nested})"), columns),
                    single => single,
                },
                _ => self.factor(depth, outer, &lateral),
            };
            let mut on = format!("{} = {}", self.term(&own), self.pick(&columns));
            own.extend(columns);
            if self.below(3) == 0 {
                on = format!("{on} and {}", self.condition(depth, &[&own, outer].concat()));
            }
            from = format!("{from} {kind} {right} on {on}");
        }
        if self.below(10) == 0 {
            let (right, columns) = self.factor(depth, outer, &[&own, outer].concat());
            own.extend(columns);
            from = format!("{from}, {right}");
        }
        (from, own)
    }

    fn factor(&mut self, depth: usize, outer: &[String], lateral: &[String]) -> (String, Vec<String>) {
        let relation = match self.below(12) {
            0 | 1 if depth > 0 => format!("({})", self.query(depth - 1, outer)),
            2 if depth > 0 => format!("lateral ({})", self.query(depth - 1, lateral)),
            3 => {
                let (kind, left, right) = (self.pick(&["", "left", "right"]), self.table(), self.table());
                match self.below(3) {
                    0 => format!("({left} l natural {kind} join {right} r)"),
                    1 => format!("(select x, y, z from {left} l (x, y, p) {kind} join {right} r using (y, x))"),
                    _ => format!("(select x / 2 x, l.y, r.z from {left} l {kind} join {right} r using (x))"),
                }
            }
            4 if self.below(3) == 0 => {
                "(select * from (values (0, 1, 2), (1, null, 1), (2, 2.5, 0)) v (x, y, z))".into()
            }
            _ => self.table(),
        };
        self.aliases += 1;
        let alias = format!("t{}", self.aliases);
        (format!("{relation} {alias}"), ["x", "y", "z"].map(|column| format!("{alias}.{column}")).into())
    }

    fn table(&mut self) -> String {
        match self.ctes.clone() {
            ctes if !ctes.is_empty() && self.below(2) == 0 => self.pick(&ctes),
            _ => self.pick(&["erp.a", "erp.b", "erp.c"]).into(),
        }
    }

    fn term(&mut self, columns: &[String]) -> String {
        if columns.is_empty() {
            return "1".into();
        }
        let column = self.pick(columns);
        match self.below(16) {
            0 => format!("coalesce({column}, 0)"),
            1 => format!("{column} / 2"),
            2 => format!("{column} - {}", self.pick(columns)),
            3 => format!("case when {column} is null or {column} > 1 then 1 else 2 end"),
            4 => "1".into(),
            _ => column,
        }
    }

    fn scalar(&mut self, depth: usize, columns: &[String]) -> String {
        match self.below(10) {
            0 if depth > 0 => format!("(select sum(z) from ({}) s)", self.query(depth - 1, columns)),
            1 => format!("({})::int", self.condition(depth, columns)),
            _ => self.term(columns),
        }
    }

    fn condition(&mut self, depth: usize, columns: &[String]) -> String {
        let (left, right, not) = (self.term(columns), self.term(columns), self.pick(&["", "not "]));
        match self.below(if depth == 0 { 6 } else { 13 }) {
            0 => format!("{left} is {not}null"),
            1 => format!("{left} {} {right}", self.pick(&["=", "<", "<>", ">="])),
            2 => format!("{left} is {not}distinct from {right}"),
            3 => format!("{left} {not}between 1 and 2"),
            4 => format!("{not}{left} = 1"),
            5 => format!("({left}, 1) = (1, {right})"),
            6 | 7 => format!("{not}exists ({})", self.query(depth - 1, columns)),
            8 => format!("{left} {not}in (select x from ({}) s)", self.query(depth - 1, &[])),
            9 => format!("({left}, {right}) {not}in (select y, x from ({}) s)", self.query(depth - 1, columns)),
            10 => {
                let comparison = self.pick(&["= any", "> all", "< any"]);
                format!("{not}{left} {comparison} (select y from ({}) s)", self.query(depth - 1, columns))
            }
            _ => {
                let operator = self.pick(&["and", "or"]);
                format!("{} {operator} {}", self.condition(depth - 1, columns), self.condition(depth, columns))
            }
        }
    }
}
