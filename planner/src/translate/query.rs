//! WITH, LIMIT, set operations and VALUES.

use itertools::Itertools;
use sqlparser::ast::{Expr, LimitClause, OrderByKind, Query, SetExpr, Values};

use super::expression::Effects;
use super::scope::{Column, Scope};
use super::{Outcome, Relation, Translator, refuse_if};
use crate::shape::{Block, Branch, Form, Rows, Source, Term, Value};

impl Translator<'_> {
    /// A query that is not a branch of a set operation, so that its untyped constants become text.
    pub(super) fn subquery(&mut self, query: &Query, scope: &Scope) -> Outcome<Relation> {
        let mut relation = self.query(query, &[], scope)?;
        for column in &mut relation.columns {
            if let Ok(term) = &mut column.value.term
                && term.form == Form::Untyped
            {
                term.sql.push_str("::text");
                term.form = Form::Other;
            }
        }
        Ok(relation)
    }

    /// `outer_order` is an ORDER BY that follows the query's parentheses, and belongs to it all the same.
    fn query(&mut self, query: &Query, outer_order: &[&Expr], outer: &Scope) -> Outcome<Relation> {
        refuse_if(query.with.as_ref().is_some_and(|with| with.recursive), "WITH RECURSIVE")?;
        let scope = Scope::Ctes { ctes: query.with.as_ref().map_or(&[], |with| &with.cte_tables), outer };
        let mut order = outer_order.to_vec();
        if let Some(OrderByKind::Expressions(items)) = query.order_by.as_ref().map(|order| &order.kind) {
            order.extend(items.iter().map(|item| &item.expr));
        }
        self.flat &= query.with.is_none() && order.is_empty();
        let mut relation = self.body(&query.body, &order, &scope)?;

        if query.limit_clause.is_some() || query.fetch.is_some() {
            let mut counts = Vec::from_iter(query.fetch.iter().flat_map(|fetch| &fetch.quantity));
            if let Some(LimitClause::LimitOffset { limit, offset, .. }) = &query.limit_clause {
                counts.extend(limit.iter().chain(offset.iter().map(|offset| &offset.value)));
            }
            let mut effects = Effects::default();
            for count in counts {
                self.value(count, &scope, &mut effects)?;
            }
            relation.block.sides.extend(effects.subqueries);
            self.partition(&mut relation.columns, &[], "LIMIT, OFFSET or FETCH");
        }
        Ok(relation)
    }

    /// Where a row can affect all others of its partition, only what they have in common stays known.
    pub(super) fn partition(&mut self, columns: &mut [Column], by: &[Value], obstacle: &str) {
        self.flat = false;
        for Column { value, .. } in columns {
            let constant = value.certain().is_ok_and(|term| term.places.is_empty());
            if value.plainest().is_ok() && !constant && !by.contains(value) {
                *value = Value::unknown(obstacle);
            }
        }
    }

    fn body(&mut self, body: &SetExpr, order: &[&Expr], scope: &Scope) -> Outcome<Relation> {
        self.nested(|this| match body {
            SetExpr::Select(select) => this.select(select, order, scope),
            SetExpr::Query(query) => this.query(query, order, scope),
            SetExpr::SetOperation { .. } => this.set_operation(body, scope),
            SetExpr::Values(values) if order.is_empty() => this.values(values, scope),
            SetExpr::Values(_) => Err("VALUES with ORDER BY".into()),
            _ => Err("a statement other than SELECT".into()),
        })
    }

    /// INTERSECT and EXCEPT count as UNION: their rows are among its rows, and change only when a branch's do.
    fn set_operation(&mut self, mut body: &SetExpr, scope: &Scope) -> Outcome<Relation> {
        let mut bodies = Vec::new();
        while let SetExpr::SetOperation { left, right, .. } = body {
            bodies.push(&**right);
            body = left;
        }
        bodies.push(body);
        let relations: Vec<_> = bodies.iter().rev().map(|body| self.body(body, &[], scope)).try_collect()?;
        let width = relations[0].columns.len();
        refuse_if(relations.iter().any(|each| each.columns.len() != width), "branches of different widths")?;

        let id = self.new_id();
        let mut outputs = vec![Vec::new(); relations.len()];
        let mut columns = Vec::new();
        for (index, first) in relations[0].columns.iter().enumerate() {
            let name = positional(index);
            let terms: Outcome<Vec<_>> =
                relations.iter().map(|each| own(&each.columns[index].value, &each.block)).collect();
            let term = terms.map(|terms| {
                outputs.iter_mut().zip(terms).for_each(|(outputs, term)| outputs.push((name.clone(), term.clone())));
                Term::column(id, &name)
            });
            columns.push(Column { name: first.name.clone(), value: Value::new(term) });
        }
        let branches = relations.into_iter().zip(outputs).map(|(each, outputs)| Branch { block: each.block, outputs });
        self.derived(Source { id, rows: Rows::Union(branches.collect()) }, columns)
    }

    fn values(&mut self, values: &Values, scope: &Scope) -> Outcome<Relation> {
        let (mut rows, mut effects) = (Vec::new(), Effects::default());
        // Why a column is unknown, where it is.
        let mut obstacles = vec![None; values.rows.first().map_or(0, |row| row.content.len())];
        for row in &values.rows {
            let mut texts = Vec::new();
            for (expr, obstacle) in row.content.iter().zip(&mut obstacles) {
                let cell = self.value(expr, scope, &mut effects)?;
                let text = own(&cell, &Block::default()).map(|term| term.sql.clone());
                texts.push(text.map_err(|cause| *obstacle = Some(cause)).unwrap_or_else(|()| "null".into()));
            }
            rows.push(format!("({})", texts.join(", ")));
        }
        let id = self.new_id();
        let columns = obstacles.into_iter().enumerate().map(|(index, obstacle)| {
            let name = positional(index);
            Column { value: Value::new(obstacle.map_or_else(|| Ok(Term::column(id, &name)), Err)), name: Some(name) }
        });
        let source = Source { id, rows: Rows::Values(format!("values {}", rows.join(", "))) };
        let mut relation = self.derived(source, columns.collect())?;
        relation.block.sides = effects.subqueries;
        Ok(relation)
    }

    fn derived(&mut self, source: Source, columns: Vec<Column>) -> Outcome<Relation> {
        self.flat = false;
        self.count_sources(1)?;
        Ok(Relation { block: Block { sources: vec![source], ..Block::default() }, columns })
    }
}

/// The name that PostgreSQL gives to a column of VALUES.
fn positional(index: usize) -> String {
    format!("column{}", index + 1)
}

fn own<'a>(value: &'a Value, block: &Block) -> Outcome<&'a Term> {
    let term = value.certain()?;
    refuse_if(!block.provides(term), "a lateral reference within a set operation or VALUES")?;
    Ok(term)
}
