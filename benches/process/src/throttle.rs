//! A port on loopback that is as far away, and for each connection as narrow, as a real link.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::sync_channel;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

pub(crate) const BYTES_PER_SECOND: f64 = 5e6;
pub(crate) const ROUND_TRIP: Duration = Duration::from_millis(50);
const PACKET_BYTES: usize = 16 << 10;
/// Twice what is under way on a full link.
const QUEUED_PACKETS: usize = 16;

/// It lasts as long as the process.
pub(crate) struct Throttle {
    pub(crate) url: String,
    uploaded: Arc<Mutex<Vec<Arc<AtomicU64>>>>,
}

impl Throttle {
    pub(crate) fn before(url: &str) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let target = url.trim_start_matches("http://").to_owned();
        let url = format!("http://{}", listener.local_addr()?);
        let throttle = Self { url, uploaded: Arc::default() };
        let uploaded = throttle.uploaded.clone();
        thread::spawn(move || -> Result<()> {
            loop {
                let (client, server) = (listener.accept()?.0, TcpStream::connect(&target)?);
                let bytes = Arc::<AtomicU64>::default();
                uploaded.lock().push(bytes.clone());
                // TCP's handshake takes a round trip too.
                relay(client.try_clone()?, server.try_clone()?, ROUND_TRIP, bytes)?;
                relay(server, client, ROUND_TRIP, Arc::default())?;
            }
        });
        Ok(throttle)
    }

    /// What each connection has carried to the server since the last call.
    pub(crate) fn take_uploaded(&self) -> Vec<u64> {
        self.uploaded.lock().iter().map(|bytes| bytes.swap(0, Ordering::Relaxed)).collect()
    }
}

fn relay(
    mut from: TcpStream,
    mut to: TcpStream,
    opens_in: Duration,
    bytes: Arc<AtomicU64>,
) -> Result<()> {
    to.set_nodelay(true)?;
    let (packets, arrivals) = sync_channel::<(Instant, Vec<u8>)>(QUEUED_PACKETS);
    thread::spawn(move || {
        let (mut buffer, mut free_at) = ([0; PACKET_BYTES], Instant::now() + opens_in);
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let sending = Duration::from_secs_f64(count as f64 / BYTES_PER_SECOND);
            free_at = free_at.max(Instant::now()) + sending;
            if packets.send((free_at + ROUND_TRIP / 2, buffer[..count].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (due, packet) in arrivals {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            bytes.fetch_add(packet.len() as u64, Ordering::Relaxed);
            if to.write_all(&packet).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Write).ok();
    });
    Ok(())
}
