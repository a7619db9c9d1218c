//! The replication slot, and positions in its log.
//!
//! A position's order is an LSN, and lies after every commit record that starts before it. So a
//! transaction's order is one more than the LSN of its commit record.

use std::time::Duration;

use serde::Deserialize;

use super::client::{Client, Record};
use super::error::{malformed, reason};
use super::sql::{identifier, literal};
use super::{Config, publication};
use crate::source::{Error, ErrorKind, Position, Result, Start};

/// How long a slot may stay in use by a connection that is ending, and how often to look.
pub(super) const RELEASE_TRIES: u32 = 100;
pub(super) const RELEASE_PAUSE: Duration = Duration::from_millis(100);

/// A row of `pg_replication_slots`.
#[derive(Deserialize)]
pub(super) struct Slot {
    plugin: Option<String>,
    database: Option<String>,
    wal_status: Option<String>,
    invalidation_reason: Option<String>,
    confirmed_flush_lsn: Option<String>,
    pub(super) active_pid: Option<u32>,
}

/// Whose log a server writes.
pub(super) struct Lineage {
    system: String,
    timeline: u32,
    end: u64,
}

impl Slot {
    pub(super) async fn find(client: &mut Client, config: &Config) -> Result<Option<Self>> {
        let name = literal(&config.options.slot);
        let query =
            format!("SELECT to_json(s) FROM pg_replication_slots s WHERE slot_name = {name}");
        Ok(client.json(&query).await?.pop())
    }

    /// The slot, if it can be read from.
    pub(super) async fn usable(client: &mut Client, config: &Config) -> Result<Self> {
        let name = &config.options.slot;
        let Some(slot) = Self::find(client, config).await? else {
            let message = format!("the replication slot {name} does not exist");
            return Err(Error::position_lost("SLOT_MISSING", message));
        };
        let database = client.value("SELECT current_database()").await?;
        if slot.plugin.as_deref() != Some("pgoutput") || slot.database != database {
            let message = format!(
                "the replication slot {name} is not a pgoutput slot of this database; name another"
            );
            return Err(Error::refused("SLOT_UNUSABLE", message));
        }
        if slot.wal_status.as_deref() == Some("lost") || slot.invalidation_reason.is_some() {
            let message = format!(
                "the server has given up the log of the replication slot {name}; raise \
                 max_slot_wal_keep_size to keep more"
            );
            return Err(Error::position_lost("SLOT_LOST", message));
        }
        Ok(slot)
    }

    /// The oldest position that it can go on from.
    pub(super) fn confirmed(&self) -> Result<u64> {
        let being_made = || Error::unavailable("the replication slot is still being created");
        parse_lsn(self.confirmed_flush_lsn.as_deref().ok_or_else(being_made)?)
    }
}

impl Lineage {
    /// The client must be one for replication.
    pub(super) async fn of(client: &mut Client) -> Result<Self> {
        match &client.query("IDENTIFY_SYSTEM").await?.concat()[..] {
            [Some(system), Some(timeline), Some(end), ..] => Ok(Self {
                system: system.clone(),
                timeline: timeline.parse().map_err(|_| malformed("a timeline"))?,
                end: parse_lsn(end)?,
            }),
            _ => Err(malformed("an identity")),
        }
    }

    pub(super) fn token(&self) -> String {
        format!("1:{}:{}", self.system, self.timeline)
    }

    /// Fails unless the log that led to this position is this server's own.
    async fn check(&self, client: &mut Client, position: &Position) -> Result<()> {
        let ["1", system, timeline] = position.token.split(':').collect::<Vec<_>>()[..] else {
            return Err(Error::unreadable_position());
        };
        if system != self.system {
            let message = format!("the server is system {}, and no longer {system}", self.system);
            return Err(Error::position_lost("SERVER_CHANGED", message));
        }
        let end = match timeline.parse::<u32>() {
            Ok(timeline) if timeline == self.timeline => Some(self.end),
            Ok(timeline) if timeline < self.timeline => self.end_of(client, timeline).await?,
            _ => None,
        };
        if end.is_none_or(|end| end < position.order) {
            let message = format!(
                "the server's log does not lead through {} of timeline {timeline}, as after a \
                 failover or a restore",
                format_lsn(position.order)
            );
            return Err(Error::position_lost("TIMELINE_DIVERGED", message));
        }
        Ok(())
    }

    /// Where the server left an earlier timeline.
    async fn end_of(&self, client: &mut Client, timeline: u32) -> Result<Option<u64>> {
        let history = client.query(&format!("TIMELINE_HISTORY {}", self.timeline)).await?;
        let history = history.concat().pop().flatten().unwrap_or_default();
        let start = format!("{timeline}\t");
        let end = history.lines().find_map(|line| line.strip_prefix(&start)?.split('\t').next());
        end.map(parse_lsn).transpose()
    }
}

/// Fails unless everything after the position can be read. The server itself would skip a gap.
pub(super) async fn verify(client: &mut Client, config: &Config, from: &Position) -> Result<Slot> {
    Lineage::of(client).await?.check(client, from).await?;
    let slot = Slot::usable(client, config).await?;
    if slot.confirmed()? > from.order {
        let message = format!(
            "the changes from {} to {} are missing: the replication slot {} was made anew, or \
             someone else has read from it",
            format_lsn(from.order),
            format_lsn(slot.confirmed()?),
            config.options.slot
        );
        return Err(Error::position_lost("SLOT_AHEAD", message));
    }
    if !publication::exist(client, config).await? {
        let message = format!("the publication {} does not exist", config.options.publication);
        return Err(Error::position_lost("PUBLICATION_MISSING", message));
    }
    Ok(slot)
}

pub(super) async fn start(
    client: &mut Client,
    config: &Config,
    start: &Start,
    saved: Option<&Position>,
) -> Result<Position> {
    if let (Start::NextAvailable, Some(saved)) = (start, saved) {
        match verify(client, config, saved).await {
            Err(error) if error.kind == ErrorKind::PositionLost => {}
            outcome => return outcome.map(|_| saved.clone()),
        }
    }
    if config.options.is_managed {
        provide(client, config).await?;
    }
    let slot = Slot::usable(client, config).await.map_err(|error| match error.kind {
        ErrorKind::PositionLost => {
            let fix = recreation(config, error.reason != "SLOT_MISSING");
            Error::refused(error.reason, format!("{error}. To mend that: {fix}"))
        }
        _ => error,
    })?;
    let order = if *start == Start::MostRecent { mark(client).await? } else { slot.confirmed()? };
    Ok(Position { order, token: Lineage::of(client).await?.token() })
}

/// Commits a message, which no reader is sent, and returns its place. The commit flushes the log
/// past it, so that even an idle server's keepalives get there.
pub(super) async fn mark(client: &mut Client) -> Result<u64> {
    let lsn = client.value("SELECT pg_logical_emit_message(true, 'rowonce', '')").await?;
    parse_lsn(&lsn.unwrap_or_default())
}

/// Drops the slot, and says whether there was one.
pub(super) async fn remove(client: &mut Client, config: &Config) -> Result<bool> {
    let drop = format!(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots \
         WHERE slot_name = {} AND database = current_database()",
        literal(&config.options.slot)
    );
    let mut tries = 1;
    loop {
        match client.query(&drop).await {
            Err(error) if error.reason == reason::IN_USE && tries < RELEASE_TRIES => tries += 1,
            Err(error) if error.reason == reason::IN_USE => {
                return Err(Error::refused(
                    error.reason,
                    format!(
                        "{error}, which is a process of PostgreSQL's; stop the `rowonce replicate` or server that reads it first"
                    ),
                ));
            }
            outcome => return outcome.map(|rows| !rows.is_empty()),
        }
        tokio::time::sleep(RELEASE_PAUSE).await;
    }
}

/// The SQL that removes each slot of rowonce's in this database that nothing reads now, with its
/// publications.
pub(super) async fn idle_ones(client: &mut Client) -> Result<Vec<String>> {
    let query = "SELECT format('SELECT pg_drop_replication_slot(%L);', slot_name) || coalesce((
            SELECT ' DROP PUBLICATION ' || string_agg(quote_ident(pubname), ', ') || ';'
            FROM pg_publication WHERE starts_with(pubname, slot_name)), '')
        FROM pg_replication_slots
        WHERE database = current_database() AND NOT active AND starts_with(slot_name, 'rowonce_')
        ORDER BY slot_name";
    Ok(client.query(query).await?.into_iter().flatten().flatten().collect())
}

/// Creates a slot, which waits for the transactions that are writing, and returns the answer.
pub(super) async fn create(client: &mut Client, name: &str, how: &str) -> Result<Record> {
    if client.version >= 14 {
        // Otherwise the wait would outlive us. Some platforms refuse the setting.
        _ = client.query("SET client_connection_check_interval = '2s'").await;
    }
    let create = format!("CREATE_REPLICATION_SLOT {} {how}", identifier(name));
    Ok(client.query(&create).await?.concat())
}

/// The SQL that makes the user's slot.
pub(super) fn recreation(config: &Config, drops_first: bool) -> String {
    let name = literal(&config.options.slot);
    let create = format!("SELECT pg_create_logical_replication_slot({name}, 'pgoutput');");
    if drops_first { format!("SELECT pg_drop_replication_slot({name}); {create}") } else { create }
}

pub(super) fn parse_lsn(text: &str) -> Result<u64> {
    let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
    let lsn = text.split_once('/').and_then(|(high, low)| Some(half(high)? << 32 | half(low)?));
    lsn.ok_or_else(|| malformed("a log position"))
}

pub(super) fn format_lsn(lsn: u64) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn as u32)
}

/// Makes whatever is missing of the publications and the slot.
async fn provide(client: &mut Client, config: &Config) -> Result<()> {
    let mut has_slot = match Slot::usable(client, config).await {
        Err(error) if error.kind == ErrorKind::PositionLost => false,
        outcome => outcome.map(|_| true)?,
    };
    // A slot cannot decode what is older than its publications.
    has_slot &= publication::exist(client, config).await?;
    if !has_slot {
        remove(client, config).await?;
        publication::create(client, config).await?;
    }
    publication::admit(client, config).await?;
    if !has_slot {
        create(client, &config.options.slot, "LOGICAL pgoutput NOEXPORT_SNAPSHOT").await?;
    }
    Ok(())
}
