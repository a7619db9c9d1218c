//! The replication connection: reading the log, and telling the server what is durable.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use bytes::BufMut;
use futures_util::FutureExt;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::client::{Client, OVERSIZED, Reader, Writer};
use super::decoder::Decoder;
use super::error::{malformed, reason, server_error};
use super::fields::Fields;
use super::login::Purpose;
use super::lookup::Lookup;
use super::slot::{self, Lineage, RELEASE_PAUSE, RELEASE_TRIES, format_lsn};
use super::sql::{identifier, list};
use super::{Config, pgoutput, publication};
use crate::source::{Error, Events, Feed, Position, Result};

/// After a read of less than this we pause. The server writes each row by itself, and waking us
/// for each would slow it down.
const WORTHWHILE_READ: usize = 32 << 10;
const GATHER: Duration = Duration::from_millis(1);

/// `last_pid` is the server's process that last served this source.
pub(super) async fn follow(
    config: &Config,
    last_pid: &AtomicU32,
    from: &Position,
    feed: Feed,
) -> Result<()> {
    let mut client = config.connect(Purpose::Replication).await?;
    let mut side = config.connect(Purpose::Sql).await?;
    let position = Position { order: from.order, token: Lineage::of(&mut client).await?.token() };
    let period = status_period(&mut client).await?;
    let confirmed = acquire(&mut client, config, last_pid, from).await?;
    if config.options.is_managed {
        publication::prune(&mut side, config).await?;
    }

    let decoder = Decoder::new(&config.scope, Lookup::new(side), position);
    let (Feed { events, mut durable }, received) = (feed, AtomicU64::new(from.order));
    let mut status = Status { writer: &mut client.writer, received: &received, confirmed };
    // Side by side, so that the server hears from us while a full feed holds the reading up.
    tokio::select! {
        outcome = read(&mut client.reader, decoder, &events, &received) => outcome?,
        outcome = status.keep_sending(&mut durable, period) => outcome?,
        () = events.closed() => {}
    }
    // If this is lost, the slot only keeps a little more.
    let order = durable.borrow().order;
    _ = status.send(order, false).await;
    Ok(())
}

/// Starts the stream, and returns what the slot has confirmed.
async fn acquire(
    client: &mut Client,
    config: &Config,
    last_pid: &AtomicU32,
    from: &Position,
) -> Result<u64> {
    let command = format!(
        "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names '{}')",
        identifier(&config.options.slot),
        format_lsn(from.order),
        // This grammar has no escapes but the doubled quote.
        list(config.publications(), identifier).replace('\'', "''"),
    );
    let name = config.scope.successor_of.map(|stream| format!("'rowonce {stream:016x}'"));
    if let Some(name) = &name {
        client.query(&format!("SET application_name = {name}")).await?;
    }
    let mut tries = 1;
    loop {
        let slot = slot::verify(client, config, from).await?;
        match client.start_copy(&command).await {
            Err(error) if error.reason == reason::IN_USE && tries < RELEASE_TRIES => tries += 1,
            outcome => {
                outcome?;
                last_pid.store(client.pid, Ordering::Relaxed);
                return slot.confirmed();
            }
        }
        // The server may not notice for a minute that our last connection is gone.
        let ours = last_pid.load(Ordering::Relaxed);
        if tries == 5 && slot.active_pid == Some(ours) {
            client.query(&format!("SELECT pg_terminate_backend({ours})")).await?;
        } else if let (5, Some(name), Some(pid)) = (tries, &name, slot.active_pid) {
            let theirs = format!("pid = {pid} AND application_name = {name}");
            let end =
                format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {theirs}");
            client.query(&end).await?;
        }
        sleep(RELEASE_PAUSE).await;
    }
}

async fn status_period(client: &mut Client) -> Result<Duration> {
    let query = "SELECT setting FROM pg_settings WHERE name = 'wal_sender_timeout'";
    let timeout_ms = client.value(query).await?.and_then(|setting| setting.parse::<u64>().ok());
    let period_ms = timeout_ms.filter(|&ms| ms > 0).map_or(1000, |ms| (ms / 4).clamp(10, 1000));
    Ok(Duration::from_millis(period_ms))
}

/// Returns when the feed is closed.
async fn read(
    reader: &mut Reader,
    mut decoder: Decoder<'_>,
    feed: &mpsc::Sender<Events>,
    received: &AtomicU64,
) -> Result<()> {
    let mut last_read = usize::MAX;
    loop {
        while !decoder.out.is_full()
            && let Some((tag, body)) = reader.buffered()?
        {
            let mut fields = Fields(body);
            match (tag, body.first()) {
                (b'd' | OVERSIZED, Some(b'w')) => {
                    // A row's own LSN says nothing of its commit's.
                    fields.bytes(25)?;
                    match tag {
                        OVERSIZED => decoder.handle_oversized(fields)?,
                        _ => decoder.handle_message(pgoutput::parse(fields)?).await?,
                    }
                }
                (b'd', Some(b'k')) => {
                    let lsn = fields.u8().and_then(|_| fields.u64())?;
                    received.fetch_max(lsn, Ordering::Relaxed);
                    decoder.handle_progress(lsn);
                }
                (b'E', _) => return Err(interruption(server_error(body))),
                (b'c' | b'C', _) => return Err(Error::unavailable("PostgreSQL is shutting down")),
                // From 18 on, the server only warns that it skips a missing publication's changes.
                (b'N', _) if memchr::memmem::find(body, b"\0RLoadPublications\0").is_some() => {
                    let warning = Error { reason: reason::UNDEFINED, ..server_error(body) };
                    return Err(interruption(warning));
                }
                (b'N' | b'S', _) => {}
                _ => return Err(malformed("a message of the log")),
            }
        }
        let was_full = decoder.out.is_full();
        if let Some(events) = decoder.poll_events()
            && feed.send(events).await.is_err()
        {
            return Ok(());
        }
        if !was_full {
            if last_read < WORTHWHILE_READ {
                sleep(GATHER).await;
            }
            last_read = reader.fill().await?;
            // TLS hands over 16 KiB at a time, however much is waiting.
            while last_read < 4 * WORTHWHILE_READ
                && let Some(Ok(more)) = reader.fill().now_or_never()
            {
                last_read += more;
            }
        }
    }
}

/// Tells the errors that every retry would meet again.
fn interruption(error: Error) -> Error {
    match error.reason {
        reason::FILE_MISSING => Error::position_lost(error.reason, error),
        reason::UNDEFINED => Error::position_lost(
            "PUBLICATION_MISSING",
            format!(
                "{error}, at this place in the log; a slot must be younger than its publication"
            ),
        ),
        _ => error,
    }
}

struct Status<'a> {
    writer: &'a mut Writer,
    received: &'a AtomicU64,
    confirmed: u64,
}

impl Status<'_> {
    /// Returns only if it fails.
    async fn keep_sending(
        &mut self,
        durable: &mut watch::Receiver<Position>,
        period: Duration,
    ) -> Result<()> {
        let (mut due, mut is_watching) = (Instant::now(), true);
        loop {
            let order = durable.borrow_and_update().order;
            // The reply is a keepalive, by which an idle log moves on.
            let wants_reply = Instant::now() >= due;
            if wants_reply {
                due = Instant::now() + period;
            }
            self.send(order, wants_reply).await?;
            tokio::select! {
                change = durable.changed(), if is_watching => is_watching = change.is_ok(),
                () = sleep_until(due) => {}
            }
        }
    }

    async fn send(&mut self, durable: u64, wants_reply: bool) -> Result<()> {
        self.confirmed = self.confirmed.max(durable);
        let written = self.received.load(Ordering::Relaxed).max(self.confirmed);
        let message = self.writer.send(|out| {
            out.put_slice(b"d\0\0\0\x26r");
            // The last is our clock, which the server only displays.
            [written, self.confirmed, self.confirmed, 0].into_iter().for_each(|it| out.put_u64(it));
            out.put_u8(wants_reply.into());
            Ok(())
        });
        message.await
    }
}
