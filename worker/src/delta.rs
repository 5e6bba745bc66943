//! Compares a range's rows with its index, and reports each difference as a row seen or a row gone. No I/O.

use longshore_common::{Error, Result};
use longshore_sources::{Census, Position, Rows};
use longshore_warehouse::staging::Tally;

use crate::{
    index::{Entry, Index, Patch},
    tuples::Shape,
};

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// Not met so far. In the end, gone.
    Unmatched,
    InPlace,
    /// The same values stand elsewhere in the range.
    Moved,
}

pub struct Delta {
    shape: Shape,
    old: Index,
    fates: Vec<Fate>,
    /// The first old entry that is not before the last row.
    cursor: usize,
    /// Checksums and numbers of unmatched old entries, sorted. Built when a row first differs.
    by_checksum: Option<Vec<(u64, usize)>>,
    /// Absent when no index is kept.
    added: Option<Index>,
    last_position: Option<Position>,
    tally: Tally,
}

pub struct Outcome {
    pub tally: Tally,
    /// The tuples of the rows that are gone.
    pub gone: Vec<u8>,
    pub old: Index,
    pub patch: Patch,
}

impl Delta {
    pub fn new(shape: Shape, old: Index, keeps_index: bool) -> Self {
        Self {
            shape,
            fates: vec![Fate::Unmatched; old.len()],
            old,
            cursor: 0,
            by_checksum: None,
            added: keeps_index.then(Index::default),
            last_position: None,
            tally: Tally::default(),
        }
    }

    /// Takes the rows that were not written for unchanged, so that only the others need be read. If one of them is
    /// not in the index, the census is not to be trusted, and every row must be read after all.
    pub fn trust(&mut self, census: &Census) -> bool {
        let positions = self.old.positions();
        let (mut cursor, mut written) = (0, census.written.iter().peekable());
        for position in census.present.iter().filter(|position| written.next_if_eq(position).is_none()) {
            while positions.get(cursor).is_some_and(|old| old < position) {
                cursor += 1;
            }
            if positions.get(cursor) != Some(position) {
                self.fates.fill(Fate::Unmatched);
                return false;
            }
            self.fates[cursor] = Fate::InPlace;
            cursor += 1;
        }
        self.tally.rows = (census.present.len() - census.written.len()) as u64;
        true
    }

    /// Returns the tuples of those rows that the index does not have.
    pub fn compare(&mut self, rows: &Rows) -> Result<Vec<u8>> {
        let (mut tuples, mut key) = (Vec::new(), Vec::new());
        for (position, fields) in rows.iter() {
            let checksum = self.shape.identify(fields, &mut key)?;
            let entry = Entry { position, checksum, key: &key };
            self.tally.rows += 1;
            if self.added.is_some() && self.last_position.replace(position) >= Some(position) {
                return Err(Error::failed("the source sent its rows out of order"));
            }
            if self.claim_in_place(entry) {
                continue;
            }
            if !self.claim_moved(entry) {
                self.shape.write_seen(&mut tuples, checksum, &key, fields);
                self.tally.seen += 1;
            }
            if let Some(added) = &mut self.added {
                added.push(entry);
            }
        }
        Ok(tuples)
    }

    pub fn finish(mut self) -> Outcome {
        let (mut gone, mut removed) = (Vec::new(), Vec::new());
        for (number, &fate) in self.fates.iter().enumerate().filter(|&(_, &fate)| fate != Fate::InPlace) {
            let entry = self.old.entry(number);
            removed.push(entry.position);
            if fate == Fate::Unmatched {
                self.shape.write_gone(&mut gone, entry.checksum, entry.key);
                self.tally.gone += 1;
            }
        }
        Outcome {
            tally: self.tally,
            gone,
            old: self.old,
            patch: Patch { removed, added: self.added.unwrap_or_default() },
        }
    }

    fn claim_in_place(&mut self, entry: Entry) -> bool {
        while self.old.positions().get(self.cursor).is_some_and(|&old| old < entry.position) {
            self.cursor += 1;
        }
        let matches = self.fates.get(self.cursor) == Some(&Fate::Unmatched) && self.old.entry(self.cursor) == entry;
        if matches {
            self.fates[self.cursor] = Fate::InPlace;
        }
        matches
    }

    /// Only the last candidate still in the list is tried, so that many equal rows take no more than a step each.
    fn claim_moved(&mut self, entry: Entry) -> bool {
        let (old, fates) = (&self.old, &mut self.fates);
        let candidates = self.by_checksum.get_or_insert_with(|| {
            let unmatched = (0..old.len()).filter(|&number| fates[number] == Fate::Unmatched);
            let mut candidates: Vec<_> = unmatched.map(|number| (old.entry(number).checksum, number)).collect();
            candidates.sort_unstable();
            candidates
        });
        // Claimed candidates gather at the end of each run of equal checksums, where they sort as the highest.
        let end = candidates.partition_point(|&candidate| candidate < (entry.checksum, usize::MAX));
        let Some((checksum, slot)) = end.checked_sub(1).map(|last| &mut candidates[last]) else { return false };
        if *checksum != entry.checksum || fates[*slot] != Fate::Unmatched || old.entry(*slot).key != entry.key {
            return false;
        }
        fates[std::mem::replace(slot, usize::MAX)] = Fate::Moved;
        true
    }
}
