//! Evaluates a query on one table, or on its captured changes.

use itertools::Itertools;
use sqlparser::ast::{LimitClause, OrderByKind, Query, Select, SelectItem, SetExpr, TableFactor};

use crate::{
    Database, Failure, catalog,
    database::Row,
    expression::{Node, Scope},
    unsupported,
    value::{Type, Value},
};

pub struct ResultSet {
    pub columns: Vec<(String, Type)>,
    pub rows: Vec<Row>,
    /// It reads a table's rows in no given order.
    pub is_scan: bool,
}

/// A query's FROM and WHERE.
pub struct Relation<'a> {
    pub rows: Vec<&'a Row>,
    pub filter: Node<'a>,
    scope: Scope<'a>,
    /// How many of the first columns the rows are sorted by. Absent for captured changes.
    key: Option<usize>,
}

impl<'a> Relation<'a> {
    pub fn of(select: &Select, mut scope: Scope<'a>) -> Result<Self, Failure> {
        let Some(from @ TableFactor::Table { name, alias: Some(alias), .. }) =
            select.from.first().map(|it| &it.relation)
        else {
            return Err(unsupported(select));
        };
        let parts = name.0.iter().filter_map(|part| part.as_ident()).map(|it| it.value.as_str()).collect_vec();
        let instance = parts.last().and_then(|name| name.strip_prefix("fn_cdc_get_all_changes_"));
        let (columns, rows, key) = match (&parts[..], instance, &catalog::positions(from)[..]) {
            (["cdc", _], Some(instance), &[first, last]) if catalog::texts(from) == ["all update old"] => {
                let (columns, rows) = scope.database.changes(instance, first, last)?;
                (columns, rows, None)
            }
            (["dbo", name], ..) if scope.database.tables.contains_key(*name) => {
                let table = &scope.database.tables[*name];
                (&table.columns[..], table.rows.iter().collect(), Some(table.key))
            }
            _ => return Err((208, format!("Invalid object name '{name}'."))),
        };
        scope.tables.push((alias.name.value.clone(), columns));
        let filter = select.selection.as_ref().map(|filter| scope.compile(filter)).transpose()?;
        Ok(Self { rows, filter: filter.map_or(Node::Constant(Value::Number(1)), |it| it.0), scope, key })
    }
}

pub fn only_select(query: &Query) -> Result<&Select, Failure> {
    match &*query.body {
        SetExpr::Select(select) => Ok(select),
        other => Err(unsupported(other)),
    }
}

pub fn run(database: &Database, query: &Query) -> Result<ResultSet, Failure> {
    let select = only_select(query)?;
    if let Some(answer) = catalog::answer(database, select) {
        return answer;
    }
    let Relation { rows, filter, scope, key } = Relation::of(select, Scope { database, tables: Vec::new() })?;
    let mut rows: Vec<&Row> = rows
        .into_iter()
        .filter_map(|row| filter.holds(&[row]).map(|it| it.then_some(row)).transpose())
        .try_collect()?;
    if let Some(OrderByKind::Expressions(order)) = query.order_by.as_ref().map(|it| &it.kind) {
        for (place, part) in order.iter().enumerate() {
            if !matches!(scope.compile(&part.expr)?.0, Node::Column(0, column) if column == place && Some(place) < key)
            {
                return Err(unsupported("an order other than the key's"));
            }
        }
    }
    if let Some(LimitClause::LimitOffset { offset: Some(offset), .. }) = &query.limit_clause {
        let count = query
            .fetch
            .as_ref()
            .and_then(|it| it.quantity.as_ref())
            .map_or(usize::MAX, |it| it.to_string().parse().unwrap());
        rows = rows.into_iter().skip(offset.value.to_string().parse().unwrap()).take(count).collect();
    }

    let compile = |item: &SelectItem| match item {
        SelectItem::ExprWithAlias { expr, alias } if expr.to_string() == "count_big(*)" => {
            Ok((Node::Constant(Value::Number(rows.len() as i128)), (alias.value.clone(), Type::parse("bigint"))))
        }
        SelectItem::UnnamedExpr(expr) => scope.compile(expr).map(|(node, kind)| (node, (String::new(), kind))),
        other => Err(unsupported(other)),
    };
    let (values, columns): (Vec<_>, Vec<_>) = select.projection.iter().map(compile).collect::<Result<_, Failure>>()?;
    let no_row = Row::new();
    if !columns[0].0.is_empty() {
        rows = vec![&no_row];
    }
    let project =
        |row: &Row| values.iter().map(|node| Ok(node.value(&[row])?.into_owned())).collect::<Result<Row, Failure>>();
    let mut rows: Vec<Row> = rows.into_iter().map(project).try_collect()?;
    if select.distinct.is_some() {
        rows = rows.into_iter().unique().collect();
    }
    Ok(ResultSet { columns, rows, is_scan: key.is_some() && query.order_by.is_none() })
}
