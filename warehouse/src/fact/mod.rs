//! Fact patterns, and the lookups that tie facts to dimensions.

mod dense;
pub(crate) mod ledger;
mod lookup;
mod rekey;
pub(crate) mod standard;

pub(crate) use dense::DenseKeys;
pub(crate) use lookup::Lookup;
pub(crate) use rekey::rows_to_rekey;

/// What happened to the key of the row `d` of `differing`. One that returns counts as inserted.
const CHANGE: &str =
    "case when not d.longshore_is_present then 'd' when d.longshore_was_live then 'u' else 'i' end::\"char\"";
