//! Undoes what loads have done: rolling back, rebuilding from staged history, and forgetting a row's past.

mod forget;
pub(crate) mod rebuild;
mod replay;
mod restore;
mod rollback;

pub use forget::{Forgotten, forget};
use itertools::Itertools;
use longshore_common::{Error, Ident, Literal, Result};
pub use rebuild::Rebuild;
pub use rollback::{RolledBack, roll_back};

use crate::sql;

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
