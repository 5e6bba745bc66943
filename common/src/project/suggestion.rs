//! What to offer in place of a name that is not known.

use itertools::Itertools;

const MAX_LISTED: usize = 12;

/// "Did you mean `x`?" when one of `known` is close to `typed`, and otherwise a short list of what is known.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known = known.into_iter().unique().collect_vec();
    if let Some(name) = nearest(typed, known.iter().copied()) {
        return format!("Did you mean `{name}`?");
    }
    let listed = known.iter().take(MAX_LISTED).map(|name| format!("`{name}`")).join(", ");
    match known.len() {
        0 => "There is none to choose from.".to_owned(),
        1 => format!("The only choice is {listed}."),
        2..=MAX_LISTED => format!("The choices are {listed}."),
        count => format!("The choices are {listed} and {} more.", count - MAX_LISTED),
    }
}

/// The name that is a few slips away, or else one that adds or lacks a part, as `dim_customer` does to `customer`.
pub(super) fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let length = typed.chars().count();
    let slips = (length / 3).max(1);
    let has_part = |whole: &str, part: &str| part.len() >= 3 && whole.contains(part);
    let distance = |name: &str| {
        let name = name.to_lowercase();
        let gap = name.chars().count().abs_diff(length);
        let edits = (gap <= slips).then(|| strsim::osa_distance(&typed, &name)).filter(|&edits| edits <= slips);
        edits.or_else(|| (has_part(&name, &typed) || has_part(&typed, &name)).then_some(slips + gap))
    };
    known.filter_map(|name| Some((name, distance(name)?))).min_by_key(|&(_, distance)| distance).map(|(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_name_is_offered() {
        let known = ["sql", "sql_file", "key", "surrogate_key", "history"];
        for (typed, meant) in
            [("kye", "key"), ("HISTORY", "history"), ("sqlfile", "sql_file"), ("surrogate", "surrogate_key")]
        {
            assert_eq!(suggestion(typed, known), format!("Did you mean `{meant}`?"));
        }
    }

    #[test]
    fn without_a_near_name_the_list_is_short() {
        assert_eq!(suggestion("zzz", []), "There is none to choose from.");
        assert_eq!(suggestion("zzz", ["key"]), "The only choice is `key`.");
        assert_eq!(suggestion("zzz", ["key", "sql"]), "The choices are `key`, `sql`.");
        let many = (1..=100).map(|number| format!("t{number}")).collect_vec();
        assert!(suggestion("zzz", many.iter().map(String::as_str)).ends_with("`t12` and 88 more."));
    }
}
