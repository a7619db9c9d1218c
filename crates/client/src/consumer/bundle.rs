//! What a poll returns: a bundle of messages, each with the events of one table.

use std::sync::Arc;
use std::{fmt, slice};

use bytes::Bytes;
use rowonce_group::member::{self, Receipt};
use rowonce_wire::nosql::event;
use rowonce_wire::nson;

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
        Records { messages: self.messages.iter(), ..Records::default() }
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
        Records { messages: slice::from_ref(self).iter(), ..Records::default() }
    }
}

impl<'a> Event<'a> {
    /// Its records, in order.
    pub fn records(self) -> impl Iterator<Item = Result<Record>> + Send + 'a {
        let events = slice::from_ref(self.encoded).iter();
        Records { origin: Some(self.origin), events, ..Records::default() }
    }
}

/// What is left of an event, of its message, and of the messages after it. Nested `flat_map`s
/// would move each record three times.
#[derive(Default)]
struct Records<'a> {
    event: Option<(&'a Bytes, event::Records<'a>)>,
    origin: Option<&'a Arc<Origin>>,
    events: slice::Iter<'a, Bytes>,
    messages: slice::Iter<'a, Message>,
}

impl Iterator for Records<'_> {
    type Item = Result<Record>;

    #[inline]
    fn next(&mut self) -> Option<Result<Record>> {
        loop {
            if let Some((encoded, records)) = &mut self.event {
                match records.next() {
                    Some(Ok(parts)) => return Some(Ok(Record::new(self.origin?, encoded, &parts))),
                    Some(Err(error)) => return Some(Err(malformed(self.origin?, &error))),
                    None => self.event = None,
                }
            }
            if let Some(encoded) = self.events.next() {
                match event::records(encoded) {
                    Ok(records) => self.event = Some((encoded, records)),
                    Err(error) => return Some(Err(malformed(self.origin?, &error))),
                }
            } else {
                let message = self.messages.next()?;
                (self.origin, self.events) = (Some(&message.origin), message.events.iter());
            }
        }
    }
}

#[cold]
fn malformed(origin: &Origin, error: &nson::Error) -> Error {
    Error::Decode(format!("an event of {} is malformed: {error}", origin.table_name))
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Message");
        out.field("table", &self.table_name()).field("events", &self.events.len()).finish()
    }
}
