//! Rows on their way from a source to staging.

use longshore_common::Rule;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Where a row stands within its range. It may change at any time, and says nothing about the row's values.
pub type Position = u32;

/// A run of rows, each as the fields of PostgreSQL's binary COPY: a 4-byte length, or -1 for NULL, then the value.
///
/// A source either pushes whole rows in order of position, or writes field by field and gives no positions.
#[derive(Default)]
pub struct Rows {
    pub(crate) fields: Vec<u8>,
    /// How many fields the unfinished row has.
    pub(crate) column: usize,
    ends: Vec<(Option<Position>, usize)>,
    notes: Vec<Note>,
    /// In ascending order.
    keys_only: Vec<usize>,
}

pub struct Row<'a> {
    pub position: Option<Position>,
    pub fields: &'a [u8],
    pub notes: &'a [Note],
    /// It is a key that a log names, with NULL in the other fields. If a row has that key, it comes too.
    pub is_key_only: bool,
}

/// Marks a value that was altered on the way.
pub struct Note {
    row: usize,
    pub column: usize,
    pub rule: Rule,
    /// A hash of the value as the source has it, so that a change in the part that was lost is still a change.
    pub original: u64,
}

impl Rows {
    /// Large enough to be worth a hop to another thread, and small enough to stay in cache.
    const FULL_BYTES: usize = 256 << 10;

    pub fn push(&mut self, position: Position, fields: &[u8]) {
        self.fields.extend_from_slice(fields);
        self.ends.push((Some(position), self.fields.len()));
    }

    /// Ends a row that was written field by field.
    pub fn end_row(&mut self) {
        self.ends.push((None, self.fields.len()));
        self.column = 0;
    }

    /// Marks the last row as one that [`Row::is_key_only`].
    pub fn mark_key_only(&mut self) {
        self.keys_only.extend(self.ends.len().checked_sub(1));
    }

    /// Says that the next field will not be the source's value.
    pub fn alter(&mut self, rule: Rule, original: &[u8]) {
        let original = xxh3_64_with_seed(original, (self.column as u64) << 8 | rule as u64);
        self.notes.push(Note { row: self.ends.len(), column: self.column, rule, original });
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.fields.len() + self.ends.len() >= Self::FULL_BYTES
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        let (mut start, mut later_notes) = (0, &self.notes[..]);
        self.ends.iter().enumerate().map(move |(row, &(position, end))| {
            let notes;
            (notes, later_notes) = later_notes.split_at(later_notes.iter().take_while(|it| it.row == row).count());
            let is_key_only = self.keys_only.binary_search(&row).is_ok();
            Row { is_key_only, position, fields: &self.fields[std::mem::replace(&mut start, end)..end], notes }
        })
    }
}
