//! A TCP relay that notes which rows pass, and keeps one address while servers come and go.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

const MARK: &[u8] = b"<row ";
const DIGITS: usize = 6;

pub(crate) struct Wiretap {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    server: String,
    seen: Arc<Mutex<Vec<u64>>>,
}

/// Text by which the tap recognises a row.
pub(crate) fn marked(number: u64) -> String {
    format!("<row {number:0DIGITS$}>")
}

impl Wiretap {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let State { server, seen } = &*shared.lock().unwrap();
                if let Ok(server) = TcpStream::connect(server) {
                    relay(&client, &server, seen.clone());
                    relay(&server, &client, Arc::default());
                }
            }
        });
        Self { url, state }
    }

    pub(crate) fn forward_to(&self, server: &str) {
        self.state.lock().unwrap().server = server.into();
    }

    /// A list that fills with the rows sent on connections made from now on.
    pub(crate) fn listen(&self) -> Arc<Mutex<Vec<u64>>> {
        let seen = Arc::default();
        self.state.lock().unwrap().seen = Arc::clone(&seen);
        seen
    }
}

fn relay(from: &TcpStream, to: &TcpStream, seen: Arc<Mutex<Vec<u64>>>) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 20];
        let mut pass_on = || -> io::Result<bool> {
            let length = from.read(&mut buffer)?;
            seen.lock().unwrap().extend(marks(&buffer[..length]));
            to.write_all(&buffer[..length]).map(|()| length > 0)
        };
        while pass_on().unwrap_or(false) {}
        // Either side's death must reach the other, which may be gone as well.
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}

/// Misses the rare mark that is cut in two by the end of a read or a frame.
fn marks(bytes: &[u8]) -> impl Iterator<Item = u64> {
    memchr::memmem::find_iter(bytes, MARK).filter_map(|start| {
        let digits = bytes[start + MARK.len()..].get(..=DIGITS)?.strip_suffix(b">")?;
        std::str::from_utf8(digits).ok()?.parse().ok()
    })
}
