//! Cuts a table by its key, at bounds that stay from batch to batch so that rows keep to their ranges.

use itertools::Itertools;
use longshore_common::Result;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Wanted;

/// A table that cannot be cut is indexed as one range up to this size. A larger one is compared in the warehouse.
pub const MOST_ROWS_UNCUT: u64 = 1_000_000;

/// A key's values, as constants in the source's SQL. Only the source ever compares them.
pub type Bound = Vec<String>;

/// The keys from one bound up to, and without, the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub from: Option<Bound>,
    pub to: Option<Bound>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KeyRanges {
    /// All that decides how keys sort: the columns, their types and their collations.
    order: String,
    bounds: Vec<Bound>,
}

impl Span {
    /// It stays when the span is split, or takes in the next.
    pub fn name(&self) -> String {
        self.from
            .as_ref()
            .map_or_else(|| "first".to_owned(), |from| format!("{:x}", xxh3_64(from.join(",").as_bytes())))
    }

    /// A condition on the quoted `columns`, in a form for which any server uses the key's index.
    pub fn condition(&self, columns: &[String]) -> String {
        let compare = |bound: &Bound, beyond: &str, at_last: &str| {
            let mut pairs = columns.iter().zip(bound).rev();
            let last = pairs.next().map(|(column, value)| format!("{column} {at_last} {value}")).unwrap_or_default();
            pairs.fold(last, |rest, (column, value)| {
                format!("({column} {beyond} {value} or {column} = {value} and {rest})")
            })
        };
        let from = self.from.iter().map(|bound| compare(bound, ">", ">="));
        let condition = from.chain(self.to.iter().map(|bound| compare(bound, "<", "<"))).join(" and ");
        if condition.is_empty() { "1 = 1".to_owned() } else { condition }
    }
}

impl KeyRanges {
    /// `probe` gives the key of the row that follows so many others in a span, if there is one.
    ///
    /// Only the ranges that are likely to have outgrown their size are probed: those at either end, where most keys
    /// are added, and those that the last batch found too large. An empty range joins the one before.
    pub async fn cut<F>(
        last: Option<Self>,
        order: String,
        wanted: &Wanted,
        probe: impl Fn(Span, u64) -> F,
    ) -> Result<Self>
    where
        F: Future<Output = Result<Option<Bound>>>,
    {
        let mut kept = last.filter(|last| last.order == order).unwrap_or_default();
        let rows = |span: &Span| wanted.ranges.get(&span.name()).copied().unwrap_or(0);
        kept.bounds.retain(|bound| rows(&Span { from: Some(bound.clone()), to: None }) > 0);

        let mut bounds = Vec::new();
        for (_, mut span) in kept.spans() {
            bounds.extend(span.from.clone());
            let is_too_large = match (&span.from, &span.to) {
                (_, None) => true,
                (None, _) => probe(span.clone(), 2 * wanted.range_rows).await?.is_some(),
                _ => rows(&span) > 2 * wanted.range_rows,
            };
            while is_too_large
                && let Some(bound) = probe(span.clone(), wanted.range_rows).await?
                && span.from.as_ref() != Some(&bound)
            {
                bounds.push(bound.clone());
                span.from = Some(bound);
            }
        }
        Ok(Self { order, bounds })
    }

    /// With their names. Together they hold every key once.
    pub fn spans(&self) -> Vec<(String, Span)> {
        let edges = [None].into_iter().chain(self.bounds.iter().cloned().map(Some)).chain([None]);
        edges.tuple_windows().map(|(from, to)| Span { from, to }).map(|span| (span.name(), span)).collect()
    }
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;
    use longshore_common::TableName;

    use super::*;

    fn within(keys: &str, span: &Span) -> Vec<Bound> {
        let keys = keys.chars().map(|key| vec![key.to_string()]);
        keys.filter(|key| span.from.iter().all(|from| key >= from) && span.to.iter().all(|to| key < to)).collect()
    }

    /// The ranges of each night, two rows to a range, for a table whose keys are letters.
    fn nights<const N: usize>(tables: [&str; N]) -> [String; N] {
        let (mut last, mut wanted) = (None, Wanted { range_rows: 2, ..Wanted::new(TableName::new("erp", "items")) });
        tables.map(|keys| {
            let probe = |span, rows| async move { Ok(within(keys, &span).into_iter().nth(rows as usize)) };
            let cut = block_on(KeyRanges::cut(last.take(), String::new(), &wanted, probe)).unwrap();
            let spans = last.insert(cut).spans();
            wanted.ranges = spans.iter().map(|(name, span)| (name.clone(), within(keys, span).len() as u64)).collect();
            spans.iter().map(|(_, span)| within(keys, span).concat().concat()).join("|")
        })
    }

    #[test]
    fn bounds_stay_while_ranges_are_added_split_and_joined() {
        assert_eq!(
            nights(["abcmn", "abcdefmnop", "abcdefmnop", "abmnop", "012abmnop"]),
            ["ab|cm|n", "ab|cdefm|no|p", "ab|cd|ef|m|no|p", "ab|||m|no|p", "01|2a|b|m|no|p"]
        );
    }

    #[test]
    fn a_key_of_several_columns_is_compared_column_by_column() {
        let bound = |values: [&str; 2]| Some(values.map(str::to_owned).to_vec());
        let span = Span { from: bound(["4", "56"]), to: bound(["45", "6"]) };
        assert_eq!(
            span.condition(&["a".into(), "b".into()]),
            "(a > 4 or a = 4 and b >= 56) and (a < 45 or a = 45 and b < 6)"
        );
    }
}
