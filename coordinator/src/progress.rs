//! Tells whoever started the batch how it is going.

use std::sync::atomic::{AtomicU64, Ordering};

use futures::channel::mpsc::UnboundedSender;
use longshore_common::TableName;
use longshore_proto::{Event, Progress, event::Kind, progress::Step};

/// The batch goes on if nobody listens.
pub struct Reporter(pub UnboundedSender<Event>);

impl Reporter {
    pub fn send(&self, kind: Kind) {
        let _ = self.0.unbounded_send(Event { kind: Some(kind) });
    }

    pub fn notice(&self, text: String) {
        self.send(Kind::Notice(text));
    }

    pub fn meter(&self, step: Step, total: usize) -> Meter<'_> {
        self.send(Kind::Progress(Progress { step: step.into(), total: total as u64, ..Progress::default() }));
        Meter { reporter: self, step, done: AtomicU64::new(0), total: total as u64 }
    }
}

pub struct Meter<'a> {
    reporter: &'a Reporter,
    step: Step,
    done: AtomicU64,
    total: u64,
}

impl Meter<'_> {
    pub fn advance(&self, table: &TableName) {
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        self.reporter.send(Kind::Progress(Progress {
            step: self.step.into(),
            done,
            total: self.total,
            table: table.plain(),
        }));
    }
}
