//! Finds the tables that SQL names.

use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};

use sqlparser::ast::{TableFactor, Visit, Visitor};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token};

use crate::Table;
use crate::parsed::Parsed;
use crate::tokens::Tokens;

/// A `schema.table` in the text.
#[derive(Clone, Debug)]
pub struct Mention {
    pub table: Table,
    /// The bytes of the schema's name alone, quotes included.
    pub schema_span: Range<usize>,
    /// Where the table's own name starts.
    pub name_start: usize,
    /// False where it may be something else, such as `alias.column` in SQL that could only be tokenized.
    pub certain: bool,
}

/// Every `schema.table` that the SQL names, also as the start of `schema.table.column`.
pub fn mentions(sql: &str) -> Vec<Mention> {
    let relations = Parsed::new(sql).ok().map(|parsed| {
        let mut relations = Relations::default();
        let _ = parsed.query.visit(&mut relations);
        relations.starts
    });
    let tokens = Tokens::new(sql);
    let mut found = Vec::new();
    for (start, _) in tokens.names().filter(|(index, _)| !tokens.follows(*index, &Token::Period)) {
        let names = tokens.dotted(start);
        let next = tokens.at(start + 2 * names.len() - 1);
        let after = |keyword| tokens.before(start).is_some_and(|lexeme| lexeme.is(keyword));
        let length = names.len() + usize::from(*next == Token::Period);
        let relation = after(Keyword::TABLE)
            || relations.as_ref().is_some_and(|starts| starts.contains(&tokens.lexemes[start].span.start));
        let row_type = after(Keyword::AS) || tokens.follows(start, &Token::DoubleColon);

        // The schema's position, which is second where the database is named.
        let readings: &[(usize, bool)] = match length {
            2.. if relation => &[(length - 2, true)],
            _ if *next == Token::LParen => &[],
            2 if row_type || relations.is_none() => &[(0, false)],
            3 if relations.is_none() => &[(0, false), (1, false)],
            3.. => &[(length - 3, true)],
            _ => &[],
        };
        for &(position, certain) in readings {
            if let Some([schema, name, ..]) = names.get(position..) {
                let table = Table { schema: schema.clone(), name: name.clone() };
                let bytes = |part: usize| tokens.lexemes[start + 2 * part].bytes.clone();
                found.push(Mention {
                    table,
                    schema_span: bytes(position),
                    name_start: bytes(position + 1).start,
                    certain,
                });
            }
        }
    }
    found
}

/// The SQL with what `qualifier` gives in the place of each table's schema and dot.
pub fn requalify(sql: &str, qualifier: impl Fn(&Table) -> Option<String>) -> String {
    let (mut text, mut copied) = (String::new(), 0);
    for Mention { table, schema_span, name_start, .. } in mentions(sql) {
        if let Some(qualifier) = qualifier(&table).filter(|_| schema_span.start >= copied) {
            text.extend([&sql[copied..schema_span.start], " ", &qualifier]);
            copied = name_start;
        }
    }
    text + &sql[copied..]
}

#[derive(Default)]
struct Relations {
    starts: BTreeSet<Location>,
}

impl Visitor for Relations {
    type Break = ();

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: None, .. } = factor {
            self.starts.extend(name.0.first().and_then(|part| part.as_ident()).map(|ident| ident.span.start));
        }
        ControlFlow::Continue(())
    }
}
