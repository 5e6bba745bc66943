//! Undoes what loads have done: rolling back, rebuilding from staged history, and forgetting a row's past.

mod forget;
mod history;
pub(crate) mod rebuild;
pub(crate) mod rebuilt;
mod replay;
mod restore;
mod rollback;
mod undated;

pub use forget::{Forgotten, forget};
use itertools::Itertools;
use longshore_common::{Error, ErrorKind, Ident, Literal, Result};
pub use rebuild::Rebuild;
pub use rollback::{RolledBack, roll_back};

use self::{rebuilt::Rebuilt, undated::ReplayedKeys};
use crate::{
    Warehouse,
    model::{Inputs, pattern::Step},
    sql,
};

/// What a rebuild's replay of one model has found.
pub(crate) enum Replays {
    None,
    Rows(Box<Rebuilt>),
    /// The model is not rebuilt itself, but follows a dimension that is.
    Keys(Box<ReplayedKeys>),
}

impl Replays {
    pub async fn of(warehouse: &Warehouse, step: Step<'_>, inputs: &Inputs<'_>) -> Result<Self> {
        Ok(match Rebuilt::of(warehouse, step, inputs).await? {
            Some(rows) => Self::Rows(rows.into()),
            None => ReplayedKeys::of(warehouse, step, inputs).await?.map_or(Self::None, |keys| Self::Keys(keys.into())),
        })
    }
}

fn explain_typed_key(error: Error) -> Error {
    if !sql::is_bad_value(&error) {
        return error;
    }
    error.with_kind(ErrorKind::Project).remedy("Type the key as the table shows it.")
}

/// A condition for the keys that a user has typed, column by column and one after another.
fn has_typed_key(key: &[Ident], values: &[String]) -> Result<String> {
    if !values.len().is_multiple_of(key.len()) {
        let columns = key.iter().map(Ident::as_str).join(", ");
        return Err(Error::project(format!(
            "the key has {} columns ({columns}), and the values given do not fill them",
            key.len()
        ))
        .remedy("Give one value for each column, in that order, with spaces between them."));
    }
    let is_key = |values: &[String]| {
        sql::all(key.iter().zip(values).map(|(name, value)| format!("{name} = {}", Literal(value))))
    };
    Ok(sql::any(values.chunks(key.len()).map(is_key)))
}
