//! A link between two loopback ports that a test can stall or cut.

use std::{
    collections::HashMap,
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex},
    thread,
};

use super::{
    contains,
    trap::{Catch, Moment, Traps},
};

/// How much of what a client sends is kept, to know its connection by.
const OPENING_BYTES: usize = 2000;

pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    owner: usize,
    traps: Traps,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    target: u16,
    connections: HashMap<usize, Connection>,
    most_connections: usize,
    /// Connections whose opening holds one of these texts carry nothing.
    stalled: Vec<String>,
    refuses: bool,
    is_dropped: bool,
}

struct Connection {
    ends: [TcpStream; 2],
    opening: Vec<u8>,
    is_forgotten: bool,
    awaited_reply: Option<Arc<Catch>>,
}

impl Proxy {
    pub fn new(target: u16, traps: Traps, owner: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared { owner, traps, ..Shared::default() });
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: shared.clone() };
        proxy.point_at(target);
        thread::spawn(move || {
            let clients = listener.incoming().take_while(|_| !shared.state.lock().unwrap().is_dropped);
            for (number, client) in clients.flatten().enumerate() {
                // If it fails, the client sees its connection closed.
                let _ = shared.connect(number, client);
            }
        });
        proxy
    }

    pub fn point_at(&self, target: u16) {
        self.change(|state| state.target = target);
    }

    /// Holds back all bytes, as a network does that drops packets. The empty text stalls every connection.
    pub fn stall(&self, opening: &str) {
        self.change(|state| state.stalled.push(opening.to_owned()));
    }

    /// Closes every connection, and each new one.
    pub fn cut(&self) {
        self.change(|state| (state.refuses, state.connections) = (true, HashMap::new()));
    }

    /// The present connections stay open and never carry anything again, while new ones work.
    pub fn forget(&self) {
        self.change(|state| state.connections.values_mut().for_each(|connection| connection.is_forgotten = true));
    }

    pub fn heal(&self) {
        self.change(|state| (state.refuses, state.stalled) = (false, Vec::new()));
    }

    pub fn most_connections(&self) -> usize {
        self.shared.state.lock().unwrap().most_connections
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.shared.state.lock().unwrap());
        self.shared.changed.notify_all();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
        self.change(|state| state.is_dropped = true);
        // This wakes the thread that listens.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl Shared {
    fn connect(self: &Arc<Self>, number: usize, client: TcpStream) -> std::io::Result<()> {
        let mut state = self.state.lock().unwrap();
        if state.refuses {
            return Ok(());
        }
        let ends = [client, TcpStream::connect(("127.0.0.1", state.target))?];
        for from in [0, 1] {
            let (shared, input, output) = (self.clone(), ends[from].try_clone()?, ends[1 - from].try_clone()?);
            output.set_nodelay(true)?;
            thread::spawn(move || {
                shared.pump(number, from == 0, input, output);
                shared.state.lock().unwrap().connections.remove(&number);
                shared.changed.notify_all();
            });
        }
        state
            .connections
            .insert(number, Connection { ends, opening: Vec::new(), is_forgotten: false, awaited_reply: None });
        state.most_connections = state.most_connections.max(state.connections.len());
        Ok(())
    }

    fn pump(&self, number: usize, is_from_client: bool, mut input: TcpStream, mut output: TcpStream) -> Option<()> {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = input.read(&mut buffer).unwrap_or(0);
            if let Some(catch) = self.inspect(number, is_from_client, &buffer[..length])? {
                catch.spring(self.owner).then_some(())?;
            }
            let state = self.changed.wait_while(self.state.lock().unwrap(), |state| state.holds_back(number)).unwrap();
            (state.connections.contains_key(&number) && length > 0).then_some(())?;
            drop(state);
            output.write_all(&buffer[..length]).ok()?;
        }
    }

    /// The trap that these bytes spring, if any. Nothing if the connection has been cut.
    fn inspect(&self, number: usize, is_from_client: bool, bytes: &[u8]) -> Option<Option<Arc<Catch>>> {
        let mut state = self.state.lock().unwrap();
        let connection = state.connections.get_mut(&number)?;
        if !is_from_client {
            return Some(connection.awaited_reply.take());
        }
        connection.opening.extend(bytes.iter().take(OPENING_BYTES - connection.opening.len()));
        Some(match self.traps.check(bytes) {
            Some(catch) if catch.moment == Moment::After => {
                connection.awaited_reply = Some(catch);
                None
            }
            catch => catch,
        })
    }
}

impl State {
    fn holds_back(&self, number: usize) -> bool {
        let is_stalled = |it: &Connection| self.stalled.iter().any(|text| contains(&it.opening, text));
        self.connections.get(&number).is_some_and(|connection| connection.is_forgotten || is_stalled(connection))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.ends.iter().for_each(|end| drop(end.shutdown(Shutdown::Both)));
    }
}
