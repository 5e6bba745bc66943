//! Compiles and evaluates the expressions that Longshore sends.

use std::{borrow::Cow, cmp::Ordering, ops::ControlFlow};

use sqlparser::ast::{self, BinaryOperator as Operator, Expr, Ident, visit_expressions};

use crate::{
    Column, Database, Failure,
    database::Row,
    query::{Relation, only_select},
    unsupported,
    value::{Type, Value, hex},
};

pub enum Node<'a> {
    /// The depth of its query, and its place in the row.
    Column(usize, usize),
    Constant(Value),
    Cast {
        value: Box<Node<'a>>,
        from: Type,
        to: Type,
    },
    Compare {
        sides: Box<[Node<'a>; 2]>,
        kind: Type,
        holds: fn(Ordering) -> bool,
    },
    And(Box<[Node<'a>; 2]>),
    Or(Box<[Node<'a>; 2]>),
    Exists(Vec<&'a Row>, Box<Node<'a>>),
}

#[derive(Clone)]
pub struct Scope<'a> {
    pub database: &'a Database,
    /// Each query's alias and columns, the outermost first.
    pub tables: Vec<(String, &'a [Column])>,
}

impl<'a> Scope<'a> {
    pub fn compile(&self, expression: &Expr) -> Result<(Node<'a>, Type), Failure> {
        let constant = |value, kind| Ok((Node::Constant(value), Type::parse(kind)));
        let condition = |node| Ok((node, Type::parse("bit")));
        match expression {
            Expr::Nested(inner) | Expr::Collate { expr: inner, .. } => self.compile(inner),
            Expr::CompoundIdentifier(parts) => self.column(parts),
            Expr::Value(literal) => match &literal.value {
                ast::Value::Null => constant(Value::Null, "int"),
                ast::Value::Number(digits, _) => constant(Type::parse("int").value(digits), "int"),
                ast::Value::HexStringLiteral(digits) => constant(Value::Bytes(hex(digits)), "varbinary(8000)"),
                ast::Value::SingleQuotedString(text) => {
                    constant(Value::Text(text.encode_utf16().collect()), "varchar(8000)")
                }
                other => Err(unsupported(other)),
            },
            Expr::Cast { expr, data_type, .. } => {
                let ((value, from), to) = (self.compile(expr)?, Type::parse(&data_type.to_string()));
                let node = match value {
                    Node::Constant(value) => Node::Constant(to.cast(&value, &from)?),
                    value => Node::Cast { value: value.into(), from, to: to.clone() },
                };
                Ok((node, to))
            }
            Expr::Case { .. } | Expr::BinaryOp { op: Operator::Plus, .. } => self.spelled_by_server(expression),
            Expr::BinaryOp { left, op, right } => {
                let ((left, kind), (right, other)) = (self.compile(left)?, self.compile(right)?);
                let sides = Box::new([left, right]);
                let holds = match op {
                    Operator::And => return condition(Node::And(sides)),
                    Operator::Or => return condition(Node::Or(sides)),
                    // The server would convert one side, and might then order it unlike its index.
                    _ if family(&kind) != family(&other) => {
                        return Err(unsupported(format!("{expression}, of mixed types")));
                    }
                    Operator::Eq => Ordering::is_eq,
                    Operator::Lt => Ordering::is_lt,
                    Operator::Gt => Ordering::is_gt,
                    Operator::GtEq => Ordering::is_ge,
                    other => return Err(unsupported(other)),
                };
                condition(Node::Compare { sides, kind, holds })
            }
            Expr::Exists { subquery, negated: false } => {
                let Relation { rows, filter, .. } = Relation::of(only_select(subquery)?, self.clone())?;
                condition(Node::Exists(rows, filter.into()))
            }
            other => Err(unsupported(other)),
        }
    }

    fn column(&self, parts: &[Ident]) -> Result<(Node<'a>, Type), Failure> {
        let find = || {
            let depth = self.tables.iter().position(|(alias, _)| *alias == parts[0].value)?;
            let place = self.tables[depth].1.iter().position(|column| column.name == parts[1].value)?;
            Some((Node::Column(depth, place), self.tables[depth].1[place].kind.clone()))
        };
        find().ok_or_else(|| (207, format!("Invalid column name '{}'.", parts[1].value)))
    }

    /// Spatial values and variants are stored as the text that the server should make of them.
    fn spelled_by_server(&self, expression: &Expr) -> Result<(Node<'a>, Type), Failure> {
        let first = visit_expressions(expression, |part| match part {
            Expr::CompoundIdentifier(parts) => ControlFlow::Break(self.column(parts)),
            _ => ControlFlow::Continue(()),
        });
        let is_spelled =
            |(_, kind): &(Node, Type)| matches!(kind.name.as_str(), "geometry" | "geography" | "sql_variant");
        first.break_value().transpose()?.filter(is_spelled).ok_or_else(|| unsupported(expression))
    }
}

fn family(kind: &Type) -> &str {
    match kind.name.as_str() {
        "char" => "varchar",
        "nchar" => "nvarchar",
        "numeric" => "decimal",
        "binary" | "timestamp" => "varbinary",
        name => name,
    }
}

impl Node<'_> {
    pub fn value<'r>(&'r self, rows: &[&'r Row]) -> Result<Cow<'r, Value>, Failure> {
        match self {
            Self::Column(depth, place) => Ok(Cow::Borrowed(&rows[*depth][*place])),
            Self::Constant(value) => Ok(Cow::Borrowed(value)),
            Self::Cast { value, from, to } => to.cast(&*value.value(rows)?, from).map(Cow::Owned),
            _ => Err(unsupported("a condition as a value")),
        }
    }

    pub fn holds(&self, rows: &[&Row]) -> Result<bool, Failure> {
        Ok(match self {
            Self::Compare { sides, kind, holds } => {
                kind.compare(&*sides[0].value(rows)?, &*sides[1].value(rows)?).is_some_and(holds)
            }
            Self::And(sides) => sides[0].holds(rows)? && sides[1].holds(rows)?,
            Self::Or(sides) => sides[0].holds(rows)? || sides[1].holds(rows)?,
            Self::Exists(candidates, filter) => {
                let mut outcomes = candidates.iter().map(|row| filter.holds(&[rows[0], row]));
                outcomes.find(|outcome| *outcome != Ok(false)).unwrap_or(Ok(false))?
            }
            other => *other.value(rows)? == Value::Number(1),
        })
    }
}
