//! Recognises a query whose result is the sum of its results over any parts of a table.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use itertools::Itertools;
use sqlparser::ast::{
    self, DuplicateTreatment, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, JoinOperator, Query,
    Select, SelectItem, SetExpr, TableFactor, Visit, Visitor,
};

use crate::parsed::{Parsed, parts, without_parentheses};
use crate::tokens::name;
use crate::{Catalog, Table};

/// One SELECT that joins tables, groups by some of its outputs, and has only `sum` and `count` for the others.
#[derive(Clone, Debug, PartialEq)]
pub struct Additive {
    pub outputs: Vec<Output>,
    /// The tables on no optional side of a join. No other table of the query has the same name.
    pub linear: BTreeSet<Table>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    Group,
    /// `count(*)`
    Rows,
    Count,
    Sum,
}

pub fn additive(sql: &str, catalog: &Catalog) -> Option<Additive> {
    let parsed = Parsed::new(sql).ok()?;
    let Query { with: None, limit_clause: None, fetch: None, body, .. } = &*parsed.query else { return None };
    let SetExpr::Select(select) = &**body else { return None };
    let GroupByExpr::Expressions(groups, _) = &select.group_by else { return None };
    if select.distinct.is_some()
        || select.having.is_some()
        || groups.is_empty()
        || body.visit(&mut Subqueries).is_break()
    {
        return None;
    }
    let items = select.projection.iter().map(|item| match item {
        SelectItem::UnnamedExpr(expr) => Some((without_parentheses(expr), None)),
        SelectItem::ExprWithAlias { expr, alias } => Some((without_parentheses(expr), Some(name(alias)))),
        _ => None,
    });
    let items: Vec<_> = items.collect::<Option<_>>()?;
    let grouped: Vec<usize> =
        groups.iter().map(|group| position(&parsed, group, &items, catalog)).collect::<Option<_>>()?;
    let outputs = items
        .iter()
        .enumerate()
        .map(|(place, (expr, _))| if grouped.contains(&place) { Some(Output::Group) } else { total(expr) });
    Some(Additive { outputs: outputs.collect::<Option<_>>()?, linear: linear(select)? })
}

/// The output that an item of GROUP BY stands for. A name means an input's column before it means an output.
fn position(parsed: &Parsed, group: &Expr, items: &[(&Expr, Option<String>)], catalog: &Catalog) -> Option<usize> {
    match without_parentheses(group) {
        Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => {
            digits.parse::<usize>().ok()?.checked_sub(1)
        }
        Expr::Identifier(ident) if !catalog.tables.values().flatten().contains(&name(ident)) => {
            items.iter().position(|(_, alias)| *alias == Some(name(ident)))
        }
        group => {
            let text = parsed.text(group, &[])?;
            items.iter().position(|(expr, _)| parsed.text(expr, &[]).as_ref() == Some(&text))
        }
    }
}

fn total(expr: &Expr) -> Option<Output> {
    let Expr::Function(function @ ast::Function { over: None, args: FunctionArguments::List(list), .. }) = expr else {
        return None;
    };
    if list.duplicate_treatment == Some(DuplicateTreatment::Distinct) {
        return None;
    }
    match (parts(&function.name).last()?.as_str(), &list.args[..]) {
        ("count", [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]) if function.filter.is_none() => Some(Output::Rows),
        ("count", [_]) => Some(Output::Count),
        ("sum", [_]) => Some(Output::Sum),
        _ => None,
    }
}

fn linear(select: &Select) -> Option<BTreeSet<Table>> {
    let mut tables = Vec::new();
    for item in &select.from {
        tables.push((table(&item.relation)?, true));
        for join in &item.joins {
            let is_linear = match join.join_operator {
                JoinOperator::Join(_) | JoinOperator::Inner(_) | JoinOperator::CrossJoin(_) => true,
                JoinOperator::Left(_) | JoinOperator::LeftOuter(_) => false,
                _ => return None,
            };
            tables.push((table(&join.relation)?, is_linear));
        }
    }
    let uses = tables.iter().counts_by(|(table, _)| table.name.clone());
    Some(
        tables
            .into_iter()
            .filter(|(table, is_linear)| *is_linear && uses[&table.name] == 1)
            .map(|(table, _)| table)
            .collect(),
    )
}

fn table(factor: &TableFactor) -> Option<Table> {
    let TableFactor::Table { name, args: None, sample: None, .. } = factor else { return None };
    Table::named(&parts(name)).filter(|_| name.0.len() == 2)
}

struct Subqueries;

impl Visitor for Subqueries {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        ControlFlow::Break(())
    }
}

#[cfg(test)]
mod tests {
    use super::{Output::*, *};

    fn of(sql: &str) -> Option<(Vec<Output>, String)> {
        let sales = (Table { schema: "dw".into(), name: "sales".into() }, vec!["city".to_owned(), "day".to_owned()]);
        let found = additive(sql, &Catalog { tables: [sales].into(), ..Catalog::default() })?;
        Some((found.outputs, found.linear.iter().map(|table| &table.name).join(" ")))
    }

    #[test]
    fn sums_and_counts_are_additive_in_the_tables_that_every_row_needs() {
        let sql =
            "select date_trunc('month', day), upper(city) as town, count(*), count(*) filter (where a), sum(a * b)
                   from dw.sales join dw.parts using (p) left join dw.shops using (s), dw.dates x, dw.dates y
                   group by date_trunc('month', day), town";
        assert_eq!(of(sql), Some((vec![Group, Group, Rows, Count, Sum], "parts sales".to_owned())));
    }

    #[test]
    fn anything_else_is_not() {
        for sql in [
            "select city, count(distinct a) from dw.sales group by 1",
            "select city, max(a) from dw.sales group by 1",
            "select city, sum(a) + 1 from dw.sales group by 1",
            "select city, sum(sum(a)) over () from dw.sales group by 1",
            "select city, sum(a) from dw.sales group by 1 having sum(a) > 0",
            "select city, sum(a) from dw.sales group by city, day",
            "select lower(city) as city, sum(a) from dw.sales group by city",
            "select date_trunc('month', day), sum(a) from dw.sales group by date_trunc('year', day)",
            "select city, sum(a) from dw.sales where a in (select b from dw.parts) group by 1",
            "select city, sum(a) from dw.sales right join dw.shops using (s) group by 1",
            "select city, sum(a) from dw.sales group by 1 limit 3",
        ] {
            assert_eq!(of(sql), None, "{sql}");
        }
    }
}
