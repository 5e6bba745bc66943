//! The standard fact: a changed row is overwritten, and a deleted one stays, marked as not current.

use indoc::formatdoc;

use super::CHANGE;

pub fn changes() -> String {
    formatdoc! {"
        select d.longshore_row as longshore_target, false as longshore_remove, {CHANGE} as longshore_change,
               d.longshore_is_present as row_is_current, d.*
        from differing d"}
}
