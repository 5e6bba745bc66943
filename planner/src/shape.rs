//! What remains of a query once everything that is not monotone is left out.
//!
//! Each output row stems from one combination of rows of the outermost block's sources, or from a group of such
//! combinations that agree in every known value. It can change only if a row of such a combination changes, or a
//! side block gains or loses a match for it, and the same holds within each side. So joining a changed row outwards
//! through its enclosing blocks finds every key concerned, and leaving out a condition only finds more.

use std::collections::BTreeSet;

use crate::Table;
use crate::tokens::quote;

/// An expression can double in length with each query that it passes through.
const MAX_TERM_BYTES: usize = 16_384;

/// A construct, worded to follow "evaluated in whole because of".
pub type Obstacle = String;

/// Sources and blocks are numbered from one sequence.
pub type Id = usize;

/// An inner join of sources.
#[derive(Clone, Default)]
pub struct Block {
    /// Set on the nullable side of an outer join.
    pub id: Option<Id>,
    pub sources: Vec<Source>,
    pub conditions: Vec<Condition>,
    /// Nullable sides and subqueries: they affect this block's rows, which can exist without them.
    pub sides: Vec<Block>,
}

impl Block {
    pub fn join(&mut self, other: Block) {
        self.sources.extend(other.sources);
        self.conditions.extend(other.conditions);
        self.sides.extend(other.sides);
    }

    /// This block and its sides, at any depth.
    pub fn with_sides(&self) -> Vec<&Block> {
        [self].into_iter().chain(self.sides.iter().flat_map(Block::with_sides)).collect()
    }

    /// The number of sources at any depth, counting one for a block that has none.
    pub fn size(&self) -> usize {
        let branches = self.sources.iter().flat_map(Source::branches).map(|branch| &branch.block);
        self.sources.len().max(1) + branches.chain(&self.sides).map(Block::size).sum::<usize>()
    }

    /// Whether the term can be computed from this block's own sources.
    pub fn provides(&self, term: &Term) -> bool {
        term.sources().all(|id| self.sources.iter().any(|source| source.id == id))
    }
}

#[derive(Clone)]
pub struct Source {
    pub id: Id,
    pub rows: Rows,
}

#[derive(Clone)]
pub enum Rows {
    Table(Table),
    /// The text of a VALUES list.
    Values(String),
    Union(Vec<Branch>),
}

impl Source {
    pub fn branches(&self) -> &[Branch] {
        match &self.rows {
            Rows::Union(branches) => branches,
            _ => &[],
        }
    }
}

#[derive(Clone)]
pub struct Branch {
    pub block: Block,
    /// The columns that are known in every branch, by their names in the union.
    pub outputs: Vec<(String, Term)>,
}

impl Branch {
    pub fn output(&self, column: &str) -> Option<&Term> {
        self.outputs.iter().find(|(name, _)| name == column).map(|(_, term)| term)
    }
}

/// A column of a source.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub source: Id,
    pub column: String,
}

/// An expression over columns of sources.
#[derive(Clone, PartialEq)]
pub struct Term {
    pub sql: String,
    pub places: BTreeSet<Place>,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Column,
    /// A string or NULL, which takes its type from where it stands.
    Untyped,
    Other,
}

impl Term {
    pub fn column(source: Id, column: &str) -> Self {
        let places = BTreeSet::from([Place { source, column: column.into() }]);
        Self { sql: format!("t{source}.{}", quote(column)), places, form: Form::Column }
    }

    pub fn computed(sql: String, places: BTreeSet<Place>, form: Form) -> Result<Self, Obstacle> {
        if sql.len() > MAX_TERM_BYTES {
            return Err("an expression that is too long once its columns are written out".into());
        }
        Ok(Self { sql, places, form })
    }

    pub fn place(&self) -> Option<&Place> {
        self.places.first().filter(|_| self.form == Form::Column)
    }

    pub fn sources(&self) -> impl Iterator<Item = Id> {
        self.places.iter().map(|place| place.source)
    }

    /// The text, fit to stand beside any operator.
    pub fn operand(&self) -> String {
        if self.form == Form::Column { self.sql.clone() } else { format!("({})", self.sql) }
    }
}

#[derive(Clone)]
pub struct Condition {
    pub test: Term,
    /// Nullable sides that must have a match for this to be true.
    pub needs: BTreeSet<Id>,
    /// The operands, if this is an equality.
    pub equates: Option<[Term; 2]>,
}

/// What is known of an expression.
#[derive(Clone, PartialEq)]
pub struct Value {
    pub term: Result<Term, Obstacle>,
    /// For a column that USING merged: the column it comes from, which is equal but may have a narrower type.
    pub origin: Option<Term>,
    /// The value is NULL, whatever the term says, unless these nullable sides all have a match.
    pub needs: BTreeSet<Id>,
}

impl Value {
    pub fn new(term: Result<Term, Obstacle>) -> Self {
        Self { term, origin: None, needs: BTreeSet::new() }
    }

    pub fn unknown(obstacle: &str) -> Self {
        Self::new(Err(obstacle.into()))
    }

    /// The term, where it holds for every row.
    pub fn certain(&self) -> Result<&Term, Obstacle> {
        self.unless_nullable(self.term.as_ref().map_err(Clone::clone)?)
    }

    /// An equal term, perhaps of another type.
    pub fn plainest(&self) -> Result<&Term, Obstacle> {
        self.origin.as_ref().map_or(self.term.as_ref().map_err(Clone::clone), Ok)
    }

    /// An equal term that holds for every row, perhaps of another type.
    pub fn certain_plainest(&self) -> Result<&Term, Obstacle> {
        self.unless_nullable(self.plainest()?)
    }

    fn unless_nullable<'a>(&self, term: &'a Term) -> Result<&'a Term, Obstacle> {
        if self.needs.is_empty() { Ok(term) } else { Err("the nullable side of an outer join".into()) }
    }
}
