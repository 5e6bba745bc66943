//! The way from a block to one occurrence of a table.

use std::ptr;

use crate::Table;
use crate::shape::{Block, Id, Rows};

pub struct Route<'a> {
    pub table: &'a Table,
    /// The sides to pass through.
    sides: Vec<&'a Block>,
    /// The table, or the union that holds it.
    pub source: Id,
    /// Within a union: the branch, and the way on from there.
    pub onward: Option<(usize, Box<Route<'a>>)>,
}

impl<'a> Route<'a> {
    pub fn all(block: &'a Block) -> Vec<Self> {
        let mut routes = Vec::new();
        for source in &block.sources {
            let route = |table, onward| Route { table, sides: Vec::new(), source: source.id, onward };
            if let Rows::Table(table) = &source.rows {
                routes.push(route(table, None));
            }
            for (index, branch) in source.branches().iter().enumerate() {
                let inner = Route::all(&branch.block).into_iter();
                routes.extend(inner.map(|onward| route(onward.table, Some((index, Box::new(onward))))));
            }
        }
        for side in &block.sides {
            for mut route in Route::all(side) {
                route.sides.push(side);
                routes.push(route);
            }
        }
        routes
    }

    pub fn passes(&self, side: &Block) -> bool {
        self.sides.iter().any(|passed| ptr::eq(*passed, side))
    }
}

/// Which of a block's rows are wanted.
#[derive(Clone, Copy)]
pub enum Reading<'a> {
    /// Those that a changed row at the end of the route takes part in.
    Changed(&'a Route<'a>),
    All,
    /// None: only the types of the columns matter.
    Types,
}

impl<'a> Reading<'a> {
    pub fn route(self) -> Option<&'a Route<'a>> {
        match self {
            Reading::Changed(route) => Some(route),
            _ => None,
        }
    }
}
