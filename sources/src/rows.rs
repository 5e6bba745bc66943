//! Rows on their way from a source to staging.

/// Where a row stands within its range. It may change at any time, and says nothing about the row's values.
pub type Position = u32;

/// A run of rows, each as the fields of PostgreSQL's binary COPY: a 4-byte length, or -1 for NULL, then the value.
#[derive(Default)]
pub struct Rows {
    fields: Vec<u8>,
    ends: Vec<(Position, usize)>,
}

impl Rows {
    /// Large enough to be worth a hop to another thread, and small enough to stay in cache.
    const FULL_BYTES: usize = 256 << 10;

    pub fn push(&mut self, position: Position, fields: &[u8]) {
        self.fields.extend_from_slice(fields);
        self.ends.push((position, self.fields.len()));
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.fields.len() + self.ends.len() >= Self::FULL_BYTES
    }

    pub fn iter(&self) -> impl Iterator<Item = (Position, &[u8])> {
        let mut start = 0;
        self.ends.iter().map(move |&(position, end)| (position, &self.fields[std::mem::replace(&mut start, end)..end]))
    }
}
