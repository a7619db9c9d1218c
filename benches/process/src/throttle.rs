//! A port on loopback that is as far away, and for each connection as narrow, as a real link.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::ops::Range;
use std::sync::Arc;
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
    uploaded: Arc<Mutex<Vec<Meter>>>,
}

/// What one connection carried in one direction.
pub(crate) struct Carried {
    pub(crate) bytes: usize,
    /// From its first packet to its last full one, which leaves out an idle end.
    pub(crate) during: Range<Instant>,
}

type Meter = Arc<Mutex<Option<Carried>>>;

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
                let meter = Meter::default();
                uploaded.lock().push(meter.clone());
                // TCP's handshake takes a round trip too.
                relay(client.try_clone()?, server.try_clone()?, ROUND_TRIP, meter)?;
                relay(server, client, ROUND_TRIP, Arc::default())?;
            }
        });
        Ok(throttle)
    }

    /// What each connection has carried to the server since the last call.
    pub(crate) fn take_uploaded(&self) -> Vec<Carried> {
        self.uploaded.lock().iter().filter_map(|meter| meter.lock().take()).collect()
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, opens_in: Duration, meter: Meter) -> Result<()> {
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
            let mut carried = meter.lock();
            let carried = carried.get_or_insert(Carried { bytes: 0, during: due..due });
            carried.bytes += packet.len();
            if packet.len() == PACKET_BYTES {
                carried.during.end = due;
            }
            if to.write_all(&packet).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Write).ok();
    });
    Ok(())
}
