//! What a poll returns: a bundle of messages, each with the events of one table.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use rowonce_group::member::{self, Receipt};
use rowonce_wire::nosql::event;

use super::Record;
use crate::{Error, Result};

/// What one poll gave. Nothing in it is decoded until it is asked for.
#[derive(Clone, Debug)]
pub struct Bundle {
    messages: Vec<Message>,
    remaining: u64,
    receipt: Receipt,
}

/// Events of one table.
#[derive(Clone)]
pub struct Message {
    origin: Arc<Origin>,
    events: Vec<Bytes>,
}

/// One record, or all of a transaction if Oracle's stream groups them.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    origin: &'a Arc<Origin>,
    encoded: &'a Bytes,
}

#[derive(Debug)]
pub(super) struct Origin {
    pub(super) table_name: String,
    pub(super) table_ocid: String,
    pub(super) compartment: String,
}

impl Bundle {
    pub(super) fn new(polled: member::Bundle) -> Self {
        let message = |it: rowonce_wire::nosql::Message| Message {
            origin: Arc::new(Origin {
                table_name: it.table_name,
                table_ocid: it.table_ocid,
                compartment: it.compartment,
            }),
            events: it.events,
        };
        let messages = polled.messages.into_iter().map(message).collect();
        Self { messages, remaining: polled.remaining, receipt: polled.receipt }
    }

    /// All its records, in order. A malformed event is an [`Error::Decode`].
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> + Send {
        self.messages.iter().flat_map(Message::records)
    }

    /// Its events by table. No message is empty.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// How many events it has.
    pub fn len(&self) -> usize {
        self.messages.iter().map(|message| message.events.len()).sum()
    }

    /// Whether the wait ended with no event.
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// An estimate of the events that still wait for this consumer.
    pub fn events_remaining(&self) -> u64 {
        self.remaining
    }

    pub(super) fn receipt(&self) -> &Receipt {
        &self.receipt
    }
}

impl Message {
    /// The table's name within its compartment: `parent.child` for a child table.
    pub fn table_name(&self) -> &str {
        &self.origin.table_name
    }

    /// The table's id.
    pub fn table_ocid(&self) -> &str {
        &self.origin.table_ocid
    }

    /// The table's compartment. In rowonce, its dataset.
    pub fn compartment(&self) -> &str {
        &self.origin.compartment
    }

    /// Its events, in order.
    pub fn events(&self) -> impl ExactSizeIterator<Item = Event<'_>> + Send {
        self.events.iter().map(|encoded| Event { origin: &self.origin, encoded })
    }

    /// The records of all its events.
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> + Send {
        self.events().flat_map(Event::records)
    }
}

impl<'a> Event<'a> {
    /// Its records, in order.
    #[inline]
    pub fn records(self) -> impl Iterator<Item = Result<Record>> + Send + 'a {
        let mut records = Some(event::records(self.encoded));
        std::iter::from_fn(move || {
            let parts = match records.as_mut()? {
                Ok(records) => records.next()?,
                Err(_) => Err(records.take()?.err()?),
            };
            Some(parts.map(|parts| Record::new(self.origin, self.encoded, &parts)).map_err(
                |error| {
                    let table = &self.origin.table_name;
                    Error::Decode(format!("an event of {table} is malformed: {error}"))
                },
            ))
        })
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Message");
        out.field("table", &self.table_name()).field("events", &self.events.len()).finish()
    }
}
