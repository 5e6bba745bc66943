//! Makes a text key compare in the warehouse as it does in its source.

use longshore_common::{Collation, Column};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Comparison {
    pub ignores_case: bool,
    pub ignores_accents: bool,
    pub ignores_trailing_spaces: bool,
}

impl Comparison {
    /// For the columns of keys only, since `LIKE` refuses such a collation before PostgreSQL 18. A `character varying`
    /// that is compared with a key takes on its rules. Values stay exact: `bpchar` keeps the spaces that it ignores.
    pub fn apply(self, column: &mut Column) {
        if self.ignores_trailing_spaces {
            column.sql_type = "bpchar".to_owned();
        }
        let locale = match (self.ignores_case, self.ignores_accents) {
            (false, false) => return,
            (true, false) => "und-u-ks-level2",
            (true, true) => "und-u-ks-level1",
            (false, true) => "und-u-ks-level1-kc-true",
        };
        column.collation = Some(Collation::Icu { locale: locale.to_owned(), deterministic: false });
    }
}
