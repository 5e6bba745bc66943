//! Stops a connection at a chosen message, so that a test can act at that very moment.

use std::sync::{Arc, Condvar, Mutex, Weak};

use longshore_harness::wait_until;

use super::contains;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// The server has not got the message.
    Before,
    /// The server has acted on it, and the client has not got the reply.
    After,
}

/// The traps that some proxies share.
#[derive(Clone, Default)]
pub struct Traps(Arc<Mutex<Vec<Bait>>>);

struct Bait {
    text: String,
    to_skip: usize,
    catch: Weak<Catch>,
}

pub(super) struct Catch {
    pub moment: Moment,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The coordinator whose proxy caught the message.
    owner: Option<usize>,
    /// Whether the connection goes on.
    verdict: Option<bool>,
}

/// It springs once. Dropping it lets the connection go on.
pub struct Trap(Arc<Catch>);

impl Traps {
    pub fn set(&self, moment: Moment, text: &str) -> Trap {
        self.set_after(0, moment, text)
    }

    pub fn set_after(&self, to_skip: usize, moment: Moment, text: &str) -> Trap {
        let catch = Arc::new(Catch { moment, state: Mutex::default(), changed: Condvar::new() });
        self.0.lock().unwrap().push(Bait { text: text.to_owned(), to_skip, catch: Arc::downgrade(&catch) });
        Trap(catch)
    }

    pub(super) fn check(&self, message: &[u8]) -> Option<Arc<Catch>> {
        let mut baits = self.0.lock().unwrap();
        baits.retain(|bait| bait.catch.strong_count() > 0);
        let place = baits.iter().position(|bait| contains(message, &bait.text))?;
        if baits[place].to_skip > 0 {
            baits[place].to_skip -= 1;
            return None;
        }
        baits.remove(place).catch.upgrade()
    }
}

impl Catch {
    /// Waits for the test, and says whether the connection goes on.
    pub(super) fn spring(&self, owner: usize) -> bool {
        let mut state = self.state.lock().unwrap();
        state.owner = Some(owner);
        self.changed.wait_while(state, |state| state.verdict.is_none()).unwrap().verdict.unwrap()
    }
}

impl Trap {
    /// The coordinator by whose link it was sprung, if it has been.
    pub fn sprung_by(&self) -> Option<usize> {
        self.0.state.lock().unwrap().owner
    }

    #[track_caller]
    pub fn wait(&self) -> usize {
        wait_until("the trap springs", || self.sprung_by().is_some());
        self.sprung_by().unwrap()
    }

    /// Closes the connection, and so loses the message or its reply.
    pub fn sever(self) {
        self.0.state.lock().unwrap().verdict = Some(false);
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        self.0.state.lock().unwrap().verdict.get_or_insert(true);
        self.0.changed.notify_all();
    }
}
