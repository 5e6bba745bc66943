//! Takes the keys of changed rows from the messages of `pgoutput`, in version 1 of its protocol. No I/O.

use std::collections::{HashMap, HashSet};

use bytes::Buf;
use longshore_common::Ident;

use super::Lsn;
use crate::log::obstacle::TOO_MANY;

/// Bounds the coordinator's memory. It is about a million short keys.
const MOST_KEY_BYTES: usize = 64 << 20;
const OVERHEAD_BYTES: usize = 48;

/// The text of a key's values, with a NUL between them.
pub type Key = Box<str>;

/// A table whose changes are wanted.
pub struct Watch {
    pub key: Vec<Ident>,
    pub leaves: Vec<u32>,
    /// Transactions that committed earlier are staged.
    pub since: Lsn,
}

/// The transactions that a snapshot cannot see, by the low half of their ids.
pub struct Unseen {
    pub open: HashSet<u32>,
    pub from: u32,
}

pub struct Decoder<'a> {
    watches: &'a [Watch],
    unseen: &'a Unseen,
    /// A table can be staged under several names.
    watches_of_leaf: HashMap<u32, Vec<usize>>,
    /// Each leaf's columns as last described, with whether they are in its replica identity.
    columns: HashMap<u32, Vec<(Vec<u8>, bool)>>,
    /// Where the transaction that is being read committed.
    commit: Lsn,
    key_bytes: usize,
    /// For each watch, the keys, or why the log cannot tell them.
    pub changes: Vec<Result<HashSet<Key>, &'static str>>,
    /// The first commit that the snapshot cannot see.
    pub first_unseen: Option<Lsn>,
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Null,
    /// A large value that an update left alone.
    Unchanged,
    Text(&'a [u8]),
}

impl<'a> Decoder<'a> {
    pub fn new(watches: &'a [Watch], unseen: &'a Unseen) -> Self {
        let mut watches_of_leaf: HashMap<_, Vec<_>> = HashMap::new();
        for (number, watch) in watches.iter().enumerate() {
            watch.leaves.iter().for_each(|&leaf| watches_of_leaf.entry(leaf).or_default().push(number));
        }
        let changes = vec![Ok(HashSet::new()); watches.len()];
        Self {
            watches,
            unseen,
            watches_of_leaf,
            columns: HashMap::new(),
            commit: 0,
            key_bytes: 0,
            changes,
            first_unseen: None,
        }
    }

    /// `None` if the message is malformed.
    pub fn read(&mut self, mut message: &[u8]) -> Option<()> {
        match message.try_get_u8().ok()? {
            b'B' => {
                self.commit = message.try_get_u64().ok()?;
                let xid = message.get(8..)?.try_get_u32().ok()?;
                if self.unseen.open.contains(&xid) || xid.wrapping_sub(self.unseen.from).cast_signed() >= 0 {
                    self.first_unseen.get_or_insert(self.commit);
                }
            }
            b'R' => {
                let leaf = message.try_get_u32().ok()?;
                self.columns.insert(leaf, columns(message)?);
            }
            b'I' | b'U' | b'D' => {
                let (leaf, mut tuples) = (message.try_get_u32().ok()?, Vec::new());
                while message.try_get_u8().is_ok() {
                    tuples.push(tuple(&mut message)?);
                }
                for watch in self.watching(leaf) {
                    match keys(&self.watches[watch].key, self.columns.get(&leaf)?, &tuples) {
                        Ok(keys) => keys.into_iter().for_each(|key| self.add(watch, key)),
                        Err(reason) => self.give_up(watch, reason),
                    }
                }
            }
            b'T' => {
                for &leaf in message.get(5..)?.as_chunks().0 {
                    for watch in self.watching(u32::from_be_bytes(leaf)) {
                        self.give_up(watch, "it was truncated");
                    }
                }
            }
            _ => {}
        }
        Some(())
    }

    fn watching(&self, leaf: u32) -> Vec<usize> {
        let watches = self.watches_of_leaf.get(&leaf).into_iter().flatten().copied();
        watches.filter(|&watch| self.commit >= self.watches[watch].since && self.changes[watch].is_ok()).collect()
    }

    fn add(&mut self, watch: usize, key: Key) {
        let bytes = key.len() + OVERHEAD_BYTES;
        if self.changes[watch].as_mut().is_ok_and(|keys| keys.insert(key)) {
            self.key_bytes += bytes;
            if self.key_bytes > MOST_KEY_BYTES {
                self.give_up(watch, TOO_MANY);
            }
        }
    }

    fn give_up(&mut self, watch: usize, reason: &'static str) {
        let keys = std::mem::replace(&mut self.changes[watch], Err(reason));
        self.key_bytes -= keys.iter().flatten().map(|key| key.len() + OVERHEAD_BYTES).sum::<usize>();
    }
}

/// The key in each of a change's tuples, of which the old one comes first.
fn keys(key: &[Ident], columns: &[(Vec<u8>, bool)], tuples: &[Vec<Value>]) -> Result<Vec<Key>, &'static str> {
    const LEFT_OUT: &str = "the log left out the key of a change";
    let text = |tuple: &[Value], name: &Ident| {
        let place = columns.iter().position(|(it, identifies)| *identifies && it == name.as_str().as_bytes());
        let place = place.ok_or(LEFT_OUT)?;
        match (tuple.get(place), tuples[0].get(place)) {
            (Some(Value::Text(text)), _) | (Some(Value::Unchanged), Some(Value::Text(text))) => {
                String::from_utf8(text.to_vec()).map_err(|_| LEFT_OUT)
            }
            (Some(Value::Null), _) => Err("a row had NULL in its key"),
            _ => Err(LEFT_OUT),
        }
    };
    let of = |tuple: &Vec<Value>| key.iter().map(|name| text(tuple, name)).collect::<Result<Vec<_>, _>>();
    tuples.iter().map(|tuple| Ok(of(tuple)?.join("\0").into())).collect()
}

fn columns(mut message: &[u8]) -> Option<Vec<(Vec<u8>, bool)>> {
    let (_schema, _table, _identity) = (name(&mut message)?, name(&mut message)?, message.try_get_u8().ok()?);
    let count = message.try_get_u16().ok()?;
    let column = |_| {
        let (flags, name, _type) = (message.try_get_u8().ok()?, name(&mut message)?, message.try_get_u64().ok()?);
        Some((name.to_vec(), flags & 1 == 1))
    };
    (0..count).map(column).collect()
}

fn name<'a>(message: &mut &'a [u8]) -> Option<&'a [u8]> {
    let end = message.iter().position(|&byte| byte == 0)?;
    message.split_off(..=end)?.get(..end)
}

fn tuple<'a>(message: &mut &'a [u8]) -> Option<Vec<Value<'a>>> {
    let count = message.try_get_u16().ok()?;
    let value = |_| match message.try_get_u8().ok()? {
        b'n' => Some(Value::Null),
        b'u' => Some(Value::Unchanged),
        b't' => {
            let length = message.try_get_u32().ok()? as usize;
            message.split_off(..length).map(Value::Text)
        }
        _ => None,
    };
    (0..count).map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELATION: &[u8] = b"R\0\0\0\x07public\0items\0d\0\x01\x01id\0\0\0\0\x19\xff\xff\xff\xff";

    fn begin(commit: Lsn, xid: u32) -> Vec<u8> {
        [&b"B"[..], &commit.to_be_bytes(), &[0; 8], &xid.to_be_bytes()].concat()
    }

    fn insert(key: &str) -> Vec<u8> {
        [&b"I\0\0\0\x07N\0\x01t"[..], &(key.len() as u32).to_be_bytes(), key.as_bytes()].concat()
    }

    #[test]
    fn ids_are_compared_across_a_wraparound() {
        let unseen = Unseen { open: HashSet::new(), from: u32::MAX - 1 };
        let mut decoder = Decoder::new(&[], &unseen);
        for (commit, xid) in [(10, u32::MAX - 2), (20, 5), (30, u32::MAX)] {
            decoder.read(&begin(commit, xid)).unwrap();
        }
        assert_eq!(decoder.first_unseen, Some(20));
    }

    #[test]
    fn keys_are_kept_within_a_bound_and_a_cut_message_is_refused() {
        let unseen = Unseen { open: HashSet::new(), from: 9 };
        let watches = [Watch { key: vec![Ident::new("id")], leaves: vec![7], since: 0 }];
        let mut decoder = Decoder::new(&watches, &unseen);
        decoder.read(RELATION).unwrap();
        decoder.read(&insert("a")).unwrap();
        assert_eq!(decoder.changes[0], Ok(["a".into()].into()));
        assert_eq!(decoder.read(&insert("abc")[..14]), None);
        decoder.read(&insert(&"b".repeat(MOST_KEY_BYTES))).unwrap();
        assert_eq!((&decoder.changes[0], decoder.key_bytes), (&Err(TOO_MANY), 0));
    }
}
