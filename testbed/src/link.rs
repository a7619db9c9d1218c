//! A TCP link on loopback that can be cut, stalled, or made to lose PostgreSQL's reply to a COMMIT.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};
use std::thread;

/// A port that leads to others, each new connection to the next of them. It ends when it is dropped.
#[derive(Debug)]
pub struct Link {
    port: u16,
    shared: Arc<Shared>,
}

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    targets: Vec<u16>,
    connections: Vec<Weak<Connection>>,
    is_cut: bool,
    is_stalled: bool,
    is_closed: bool,
    commits_to_lose: u32,
    commits_lost: u32,
}

#[derive(Debug)]
struct Connection {
    client: TcpStream,
    server: TcpStream,
    has_written: AtomicBool,
    is_doomed: AtomicBool,
}

impl Link {
    /// To these ports of 127.0.0.1.
    pub fn to(targets: &[u16]) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port is free");
        let port = listener.local_addr().expect("it is bound").port();
        let link = Self { port, shared: Arc::default() };
        link.retarget(targets);
        let shared = link.shared.clone();
        thread::spawn(move || {
            let clients = listener.incoming().flatten().take_while(|_| !shared.state().is_closed);
            clients.for_each(|client| shared.connect(client));
        });
        link
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Leads new connections to other ports.
    pub fn retarget(&self, targets: &[u16]) {
        self.shared.state().targets = targets.into();
    }

    /// Closes the connections that it has.
    pub fn sever(&self) {
        let connections = std::mem::take(&mut self.shared.state().connections);
        connections.iter().filter_map(Weak::upgrade).for_each(|connection| connection.close());
    }

    /// Closes all connections, also new ones, until it is healed.
    pub fn cut(&self) {
        self.shared.state().is_cut = true;
        self.sever();
    }

    /// Passes nothing on, not even a close, until it is healed.
    pub fn stall(&self) {
        self.shared.state().is_stalled = true;
    }

    /// Ends every fault. What a stall held back is then delivered late.
    pub fn heal(&self) {
        let mut state = self.shared.state();
        (state.is_cut, state.is_stalled, state.commits_to_lose) = (false, false, 0);
        self.shared.changed.notify_all();
    }

    /// Lets a store's next commits succeed, and closes their connections in place of the replies.
    pub fn lose_commit_replies(&self, count: u32) {
        self.shared.state().commits_to_lose = count;
    }

    /// How many such replies it has lost.
    pub fn commits_lost(&self) -> u32 {
        self.shared.state().commits_lost
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.shared.state().is_closed = true;
        self.sever();
        self.heal();
        // Wakes the thread that accepts.
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).ok();
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn connect(self: &Arc<Self>, client: TcpStream) {
        let mut state = self.state();
        if state.is_cut || state.targets.is_empty() {
            return;
        }
        state.targets.rotate_left(1);
        let targets = state.targets.clone();
        drop(state);
        let connect = |&port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok();
        let Some(server) = targets.iter().find_map(connect) else { return };
        client.set_nodelay(true).and(server.set_nodelay(true)).ok();
        let (has_written, is_doomed) = Default::default();
        let connection = Arc::new(Connection { client, server, has_written, is_doomed });
        let mut state = self.state();
        if state.is_cut {
            return;
        }
        state.connections.retain(|it| it.strong_count() > 0);
        state.connections.push(Arc::downgrade(&connection));
        for is_request in [true, false] {
            let (shared, connection) = (self.clone(), connection.clone());
            thread::spawn(move || {
                shared.pump(&connection, is_request);
                connection.close();
            });
        }
    }

    fn pump(&self, connection: &Connection, is_request: bool) {
        let Connection { client, server, has_written, is_doomed } = connection;
        let (mut from, mut to) = if is_request { (client, server) } else { (server, client) };
        let mut buffer = vec![0; 64 << 10];
        loop {
            let count = from.read(&mut buffer).unwrap_or(0);
            let bytes = &buffer[..count];
            let mut state = self.changed.wait_while(self.state(), |it| it.is_stalled).unwrap();
            // Only short requests are searched, since a statement is prepared by itself.
            if is_request && count < 200 && contains(bytes, b"INSERT INTO txns") {
                has_written.store(true, Ordering::SeqCst);
            }
            let may_lose = state.commits_to_lose > 0 && has_written.load(Ordering::SeqCst);
            if is_request && may_lose && bytes.ends_with(b"COMMIT\0") {
                state.commits_to_lose -= 1;
                is_doomed.store(true, Ordering::SeqCst);
            }
            if !is_request && is_doomed.load(Ordering::SeqCst) && contains(bytes, b"COMMIT\0") {
                state.commits_lost += 1;
                return;
            }
            drop(state);
            if bytes.is_empty() || to.write_all(bytes).is_err() {
                return;
            }
        }
    }
}

impl Connection {
    fn close(&self) {
        self.client.shutdown(Shutdown::Both).ok();
        self.server.shutdown(Shutdown::Both).ok();
    }
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}
