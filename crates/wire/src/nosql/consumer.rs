//! The consumer and poll operations.

use bytes::Bytes;

use super::fields::{Keyed, Result};
use crate::nson::{Error, Writer};

/// A call on a consumer group. Where a compartment is absent, the request's own applies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants explain their fields")]
#[non_exhaustive]
pub enum ConsumerRequest {
    /// Creates a group, or joins it.
    Create(CreateConsumer),
    /// Adds tables to the whole group, or removes them.
    Update { cursor: Bytes, tables: Vec<TableStart> },
    /// Leaves the group. The response has no cursor.
    Close { cursor: Bytes },
    /// Erases a group. The response has no cursor.
    Delete { group: String, compartment: Option<String>, force_stop: bool },
    /// Commits all that was polled up to the cursor.
    Commit { cursor: Bytes },
    /// Goes back to the committed position.
    Reset { cursor: Bytes },
    /// Describes a project's groups, in every compartment unless this names one. An extension.
    List { compartment: Option<String> },
    /// Describes one group. An extension.
    Describe { group: String, compartment: Option<String> },
}

/// What a new member asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CreateConsumer {
    /// The group's id; empty if the client gave none.
    pub group: String,
    /// The group's compartment.
    pub compartment: Option<String>,
    /// Replaces the group's tables.
    pub tables: Vec<TableStart>,
    /// Whether a poll leaves the one before it uncommitted.
    pub manual_commit: bool,
    /// How long the member may be silent.
    pub max_poll_interval_ms: Option<u32>,
    /// Whether the start locations replace the group's commits.
    pub force_reset: bool,
    /// The id under which a restarted member regains its partitions. An extension.
    pub static_id: Option<String>,
    /// Random, and the same in each copy of the request, so that it acts once. An extension.
    pub token: Option<u64>,
    /// Whether a group that exists keeps its tables, as it should at a rejoin. An extension.
    pub keep_tables: bool,
}

/// A table of a group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableStart {
    /// The table's id.
    pub ocid: String,
    /// Counts only for a table that is new to the group, or in a forced reset.
    pub start: Start,
    /// Whether an update removes the table.
    pub remove: bool,
}

/// Where in a table's stream a group begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    /// After the group's commits, or at the earliest event if it has none.
    #[default]
    FirstUncommitted,
    /// At the oldest event that is retained.
    Earliest,
    /// After the newest event.
    Latest,
    /// At the first event of this millisecond since 1970, or of a later one.
    AtTime(i64),
}

/// Asks for events.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PollRequest {
    /// Where to read from.
    pub cursor: Bytes,
    /// The most events to return. Zero only shows that the member is alive.
    pub limit: u32,
    /// How long the server may wait for an event. An extension.
    pub wait_ms: u32,
}

/// The answer to a poll.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PollResult {
    /// A server always sends one. Without it, the cursor is unchanged.
    pub cursor: Option<Bytes>,
    /// An estimate of the member's backlog after these events.
    pub remaining: u64,
    /// None is without events.
    pub messages: Vec<Message>,
    /// Whether the server honoured the wait, so that the client need not pause. An extension.
    pub waited: bool,
}

/// Events of one table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    /// The table's id.
    pub table_ocid: String,
    /// The table's name.
    pub table_name: String,
    /// The table's compartment.
    pub compartment: String,
    /// Each is encoded as [`event`](super::event) describes.
    pub events: Vec<Bytes>,
}

const LIST: i32 = 101;
const DESCRIBE: i32 = 102;
const STATIC_ID: &str = "x_member";
const TOKEN: &str = "x_token";
const KEEP_TABLES: &str = "x_keep_tables";
const WAITED: &str = "x_waited";

impl ConsumerRequest {
    pub(super) fn write(&self, out: &mut Writer) {
        let (mode, cursor, group) = match self {
            Self::Create(create) => (1, None, Some(&create.group)),
            Self::Update { cursor, .. } => (2, Some(cursor), None),
            Self::Close { cursor } => (3, Some(cursor), None),
            Self::Delete { group, .. } => (4, None, Some(group)),
            Self::Commit { cursor } => (5, Some(cursor), None),
            Self::Reset { cursor } => (6, Some(cursor), None),
            Self::List { .. } => (LIST, None, None),
            Self::Describe { group, .. } => (DESCRIBE, None, Some(group)),
        };
        out.key("mm").int(mode);
        out.some_binary("cu", &cursor.cloned());
        out.some_string("gr", &group.cloned());
        match self {
            Self::Create(create) => {
                out.flag("ma", create.manual_commit);
                out.some_string("cc", &create.compartment);
                out.some_uint("mi", create.max_poll_interval_ms);
                out.flag("fr", create.force_reset);
                out.key("ct").objects(&create.tables, TableStart::write);
                out.some_string(STATIC_ID, &create.static_id);
                out.flag(KEEP_TABLES, create.keep_tables);
                if let Some(token) = create.token {
                    out.key(TOKEN).long(token.cast_signed());
                }
            }
            Self::Update { tables, .. } => out.key("ct").objects(tables, TableStart::write),
            Self::Delete { compartment, force_stop, .. } => {
                out.some_string("cc", compartment);
                out.flag("fr", *force_stop);
            }
            Self::List { compartment } | Self::Describe { compartment, .. } => {
                out.some_string("cc", compartment);
            }
            Self::Close { .. } | Self::Commit { .. } | Self::Reset { .. } => {}
        }
    }

    pub(super) fn read(map: &Keyed<'_>) -> Result<Self> {
        let group = map.or_default("gr")?;
        let compartment = map.optional::<String>("cc")?.filter(|name| !name.is_empty());
        let (cursor, tables) = (|| map.required("cu"), || map.list("ct", TableStart::read));
        Ok(match map.required("mm")? {
            1 => Self::Create(CreateConsumer {
                group,
                compartment,
                tables: tables()?,
                manual_commit: map.or_default("ma")?,
                // Oracle's Go client sends zero for the default.
                max_poll_interval_ms: map.optional("mi")?.filter(|&ms| ms > 0),
                force_reset: map.or_default("fr")?,
                static_id: map.optional(STATIC_ID)?,
                token: map.optional::<i64>(TOKEN)?.map(i64::cast_unsigned),
                keep_tables: map.or_default(KEEP_TABLES)?,
            }),
            2 => Self::Update { cursor: cursor()?, tables: tables()? },
            3 => Self::Close { cursor: cursor()? },
            4 => Self::Delete { group, compartment, force_stop: map.or_default("fr")? },
            5 => Self::Commit { cursor: cursor()? },
            6 => Self::Reset { cursor: cursor()? },
            LIST => Self::List { compartment },
            DESCRIBE => Self::Describe { group, compartment },
            other => return Err(Error::Mismatch(format!("{other} is not a consumer mode"))),
        })
    }
}

impl TableStart {
    fn write(&self, out: &mut Writer) {
        out.key("to").string(&self.ocid);
        let location = match self.start {
            Start::FirstUncommitted => 1,
            Start::Earliest => 2,
            Start::Latest => 3,
            Start::AtTime(0) => 4,
            Start::AtTime(millis) => {
                // Oracle needs the time before the location.
                out.key("se").long(millis);
                4
            }
        };
        out.key("so").int(location);
        out.flag("ir", self.remove);
    }

    fn read(map: &Keyed<'_>) -> Result<Self> {
        let start = match map.or_default::<i32>("so")? {
            0 | 1 => Start::FirstUncommitted,
            2 => Start::Earliest,
            3 => Start::Latest,
            4 => Start::AtTime(map.or_default("se")?),
            other => return Err(Error::Mismatch(format!("{other} is not a start location"))),
        };
        Ok(Self { ocid: map.required("to")?, start, remove: map.or_default("ir")? })
    }
}

impl PollRequest {
    pub(super) fn write(&self, out: &mut Writer) {
        out.key("me").uint(self.limit);
        out.key("cu").binary(&self.cursor);
        out.some_uint("wa", Some(self.wait_ms).filter(|&ms| ms > 0));
    }

    pub(super) fn read(map: &Keyed<'_>) -> Result<Self> {
        let (limit, wait_ms) = (map.or_default("me")?, map.or_default("wa")?);
        Ok(Self { cursor: map.required("cu")?, limit, wait_ms })
    }
}

impl PollResult {
    /// A little more than the encoded length, unless the names are very long.
    pub(super) fn size_hint(&self) -> usize {
        let events = self.messages.iter().flat_map(|message| &message.events);
        let cursor = self.cursor.as_ref().map_or(0, Bytes::len);
        events.map(|event| event.len() + 6).sum::<usize>() + cursor + 1024 * self.messages.len()
    }

    pub(super) fn write(&self, out: &mut Writer) {
        out.some_binary("cu", &self.cursor);
        out.key("er").ulong(self.remaining);
        out.key("eb").objects(&self.messages, |message, out| {
            out.key("to").string(&message.table_ocid);
            out.key("n").string(&message.table_name);
            out.key("cc").string(&message.compartment);
            out.key("es").array(&message.events, |event, out| out.binary(event));
        });
        out.flag(WAITED, self.waited);
    }

    pub(super) fn read(map: &Keyed<'_>) -> Result<Self> {
        let messages = map.list("eb", |map| {
            Ok(Message {
                table_ocid: map.or_default("to")?,
                table_name: map.or_default("n")?,
                compartment: map.or_default("cc")?,
                events: map.required("es")?,
            })
        })?;
        let remaining = map.or_default::<i64>("er")?.try_into().unwrap_or(0);
        let waited = map.or_default(WAITED)?;
        Ok(Self { cursor: map.optional("cu")?, remaining, messages, waited })
    }
}
