//! Decides whether a row's `xmin` can be trusted to tell that it is unchanged since the last batch.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::log::Position;

/// Transaction ids are compared modulo 2³², which is sound within 2³¹. Half of that is left for the batch itself.
const MAX_TRANSACTIONS: u64 = 1 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bookmark {
    /// Changes with a restart, a crash or a promotion, after which transaction ids may be used again.
    pub server: String,
    /// Every transaction before this one had ended.
    pub xmin: u64,
    /// No transaction from this one on had ended.
    pub xmax: u64,
    /// A hash of all that can change a row's values without writing it, such as the labels of an enum.
    pub shape: u64,
    /// A hash of each leaf table's file and columns, by OID.
    pub files: BTreeMap<u32, u64>,
    pub log: Option<Position>,
}

impl Bookmark {
    /// The oldest transaction that can have written a row of `leaf` that `last` did not see, or why there is no telling.
    pub fn written_since(&self, last: Option<&Self>, leaf: u32) -> Result<u32, &'static str> {
        let last = last.ok_or("it has not been read before")?;
        if last.server != self.server || last.xmax > self.xmax {
            Err("the server was restarted or replaced")
        } else if self.xmax.saturating_sub(last.xmin) >= MAX_TRANSACTIONS {
            Err("too many transactions have passed")
        } else if last.shape != self.shape {
            Err("its columns or their types changed")
        } else if last.files.get(&leaf) != self.files.get(&leaf) {
            Err("it was rewritten or has a new partition")
        } else {
            Ok(last.xmin as u32)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(xid: u64) -> Bookmark {
        Bookmark { server: "a".into(), xmin: xid, xmax: xid + 5, shape: 1, files: [(7, 70)].into(), log: None }
    }

    #[test]
    fn the_window_crosses_a_wraparound() {
        assert_eq!(at((3 << 32) + 50).written_since(Some(&at((3 << 32) - 50)), 7), Ok(u32::MAX - 49));
    }

    #[test]
    fn any_doubt_means_reading_everything() {
        let last = at(1000);
        for now in [
            at(900),
            at(1000 + MAX_TRANSACTIONS),
            Bookmark { server: "b".into(), ..at(2000) },
            Bookmark { shape: 2, ..at(2000) },
            Bookmark { files: [(7, 71)].into(), ..at(2000) },
        ] {
            assert!(now.written_since(Some(&last), 7).is_err(), "{now:?}");
        }
    }
}
