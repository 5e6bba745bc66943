//! Reads the whole warehouse over and over.

use std::{
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::Duration,
};

use longshore_harness::Connection;

use crate::rig::estate;

const PAUSE: Duration = Duration::from_millis(30);

pub struct Reader {
    running: Sender<()>,
    thread: JoinHandle<Vec<String>>,
}

impl Reader {
    pub fn start(url: &str) -> Self {
        let (url, (running, ended)) = (url.to_owned(), mpsc::channel());
        let thread = thread::spawn(move || {
            let (mut seen, mut connection, mut is_last) = (Vec::new(), None, false);
            while !is_last {
                is_last = ended.recv_timeout(PAUSE) == Err(RecvTimeoutError::Disconnected);
                connection.take_if(|it: &mut Connection| it.try_rows("").is_err());
                connection = connection.or_else(|| Connection::try_open(&url).ok());
                // It fails while the server is away, and before the first batch has made the tables.
                seen.extend(
                    connection.as_ref().and_then(|it| it.try_rows(&estate::visible()).ok()).unwrap_or_default(),
                );
                seen.dedup();
            }
            seen
        });
        Self { running, thread }
    }

    /// The states that it saw, in order.
    pub fn finish(self) -> Vec<String> {
        drop(self.running);
        self.thread.join().unwrap()
    }
}
