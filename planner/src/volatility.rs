//! Finds what lets a query's result change while no staged table does.

use std::ops::ControlFlow;
use std::ptr;

use sqlparser::ast::{
    BinaryOperator, Expr, FunctionArguments, ObjectName, Query, SetExpr, Statement, TableFactor, Visit, Visitor,
};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use crate::parsed::{Parsed, parts};
use crate::shape::Obstacle;
use crate::tokens::{Tokens, name};
use crate::{Catalog, Table};

/// Built-in functions that are not all immutable, but vary only with settings that every session pins.
const DETERMINISTIC: &str = "age array_to_json array_to_string concat concat_ws convert convert_from convert_to date \
    date_add date_part date_subtract date_trunc extract format generate_series int8 json_agg json_agg_strict \
    json_build_array json_build_object json_object_agg json_populate_record json_populate_recordset json_to_record \
    json_to_recordset jsonb_agg jsonb_agg_strict jsonb_build_array jsonb_build_object jsonb_object_agg \
    jsonb_populate_record jsonb_populate_recordset jsonb_to_record jsonb_to_recordset length make_timestamptz numeric \
    overlaps quote_literal quote_nullable row_to_json text time timestamp timestamptz timezone to_char to_date to_json \
    to_jsonb to_number to_timestamp";

const SESSION_VALUES: &str = "current_catalog current_date current_role current_schema current_time current_timestamp \
    current_user localtime localtimestamp session_user system_user user";

/// Types whose values are looked up in the system catalogs.
const CATALOG_TYPES: &str = "regclass regcollation regconfig regdictionary regnamespace regoper regoperator regproc \
    regprocedure regrole regtype";

const MOVING_TIMES: &str = "now today tomorrow yesterday";

fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry.eq_ignore_ascii_case(word))
}

pub fn cause(parsed: &Parsed, catalog: &Catalog) -> Option<Obstacle> {
    let mut search = Search { catalog, withs: Vec::new() };
    in_tokens(&parsed.tokens).or_else(|| parsed.query.visit(&mut search).break_value())
}

/// `a.f` calls `f(a)` where `a` has no column `f`, so this matters where columns were not all resolved.
pub fn may_call_by_dot(parsed: &Parsed, catalog: &Catalog) -> bool {
    parsed.tokens.names().any(|(index, name)| parsed.tokens.follows(index, &Token::Period) && varies(&name, catalog))
}

fn varies(function: &str, catalog: &Catalog) -> bool {
    let found = catalog.functions.get(function);
    found.is_some_and(|found| !(found.built_in && (found.immutable || listed(DETERMINISTIC, function))))
}

fn in_tokens(tokens: &Tokens) -> Option<Obstacle> {
    tokens.lexemes.iter().enumerate().find_map(|(index, lexeme)| {
        if let Some(string) = lexeme.string() {
            let word =
                string.split(|char: char| !char.is_ascii_alphabetic()).find(|word| listed(MOVING_TIMES, word))?;
            return Some(format!("a string with the word '{word}', which may be read as a time"));
        }
        let Token::Word(word) = &lexeme.token else { return None };
        let is_label =
            tokens.follows(index, &Token::Period) || tokens.before(index).is_some_and(|last| last.is(Keyword::AS));
        let lower = word.value.to_ascii_lowercase();
        if listed(CATALOG_TYPES, &lower) {
            Some(format!("the type {lower}"))
        } else {
            (word.quote_style.is_none() && !is_label && listed(SESSION_VALUES, &lower)).then_some(lower)
        }
    })
}

/// The CTEs of a query that is being visited.
struct With {
    ctes: Vec<(String, *const Query)>,
    /// How many of them are in scope so far.
    visible: usize,
}

struct Search<'a> {
    catalog: &'a Catalog,
    withs: Vec<With>,
}

impl Search<'_> {
    fn call(&self, function: &ObjectName) -> ControlFlow<Obstacle> {
        let parts = parts(function);
        match parts.as_slice() {
            [.., schema, _] if schema != "pg_catalog" => {}
            [.., name] if !varies(name, self.catalog) => return ControlFlow::Continue(()),
            _ => {}
        }
        ControlFlow::Break(format!("the function {}()", parts.join(".")))
    }

    fn relation(&self, relation: &ObjectName) -> ControlFlow<Obstacle> {
        let parts = parts(relation);
        let known = match parts.as_slice() {
            [name] => self.withs.iter().flat_map(|with| &with.ctes[..with.visible]).any(|(cte, _)| cte == name),
            _ => Table::named(&parts).is_some_and(|table| self.catalog.tables.contains_key(&table)),
        };
        stop_if(!known, || format!("the relation {}, which is not a staged table", parts.join(".")))
    }
}

fn stop_if(condition: bool, obstacle: impl FnOnce() -> Obstacle) -> ControlFlow<Obstacle> {
    if condition { ControlFlow::Break(obstacle()) } else { ControlFlow::Continue(()) }
}

impl Visitor for Search<'_> {
    type Break = Obstacle;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Obstacle> {
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        let ctes: Vec<_> = ctes.map(|cte| (name(&cte.alias.name), ptr::from_ref(&*cte.query))).collect();
        let visible = if query.with.as_ref().is_some_and(|with| with.recursive) { ctes.len() } else { 0 };
        self.withs.push(With { ctes, visible });

        let mut bodies = vec![&*query.body];
        while let Some(body) = bodies.pop() {
            match body {
                SetExpr::SetOperation { left, right, .. } => bodies.extend([&**left, &**right]),
                // The parser does not keep the quotes of this name, so the relation is uncertain.
                SetExpr::Table(_) => return ControlFlow::Break("TABLE in place of SELECT * FROM".into()),
                _ => {}
            }
        }
        stop_if(!query.locks.is_empty(), || "a locking clause".into())
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<Obstacle> {
        self.withs.pop();
        if let Some(with) = self.withs.last_mut()
            && with.ctes.get(with.visible).is_some_and(|(_, body)| ptr::eq(*body, query))
        {
            with.visible += 1;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_statement(&mut self, _: &Statement) -> ControlFlow<Obstacle> {
        ControlFlow::Break("a statement that modifies data".into())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Obstacle> {
        match factor {
            TableFactor::Table { sample: Some(_), .. } => ControlFlow::Break("TABLESAMPLE".into()),
            TableFactor::Table { name, args: None, .. } => self.relation(name),
            TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => self.call(name),
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Obstacle> {
        match expr {
            Expr::Function(function) => {
                let single = matches!(&function.args, FunctionArguments::List(list) if list.args.len() == 1);
                let from_today = single && parts(&function.name).last().is_some_and(|name| name == "age");
                stop_if(from_today, || "age() with one argument, which counts from today".into())?;
                self.call(&function.name)
            }
            Expr::BinaryOp { op: BinaryOperator::PGCustomBinaryOperator(path), .. } => {
                stop_if(path.len() > 1 && path[0] != "pg_catalog", || format!("the operator {}", path.join(".")))
            }
            _ => ControlFlow::Continue(()),
        }
    }
}
