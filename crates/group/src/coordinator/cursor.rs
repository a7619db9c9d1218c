//! A member's identity and read positions, and their bytes.

use super::limits::{MAX_CURSOR_BYTES, MAX_TABLES, PARTITIONS};
use super::{Error, TableRead};

const VERSION: u8 = 1;

/// Who a member is and how far it has read. The member holds it, so reading needs no save.
///
/// The coordinator trusts a cursor's positions: the driver must sign the bytes that it gives out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub(super) incarnation: u64,
    pub(super) member: u64,
    /// The group's epoch when the positions were last checked against what the member owns.
    pub(super) epoch: u64,
    /// Rises with each reply, to tell the later of two cursors.
    pub(super) step: u64,
    /// A running count of events, to bound the uncommitted ones.
    pub(super) delivered: u64,
    /// That count when it last covered nothing that could still be committed.
    pub(super) settled: u64,
    /// The serial of the table that last gave events, or zero.
    pub(super) served: u64,
    pub(super) tables: Vec<Progress>,
}

impl Cursor {
    /// Records that the partitions of `table` were scanned up to log position `end`, exclusive, and
    /// gave `events` events. Every event of theirs before `end` must be in the reply.
    pub fn advance<S>(&mut self, table: &TableRead<S>, end: u64, events: u32) {
        let Some(progress) = self.tables.iter_mut().find(|own| own.serial == table.serial) else {
            return;
        };
        let places = progress.places().map(|(partition, place)| {
            if table.position(partition).is_none() || end <= place.next {
                return (partition, place);
            }
            (partition, Place { next: end, mark: if events > 0 { end } else { place.mark } })
        });
        *progress = Progress::new(table.serial, places);
        if events > 0 {
            self.delivered = self.delivered.saturating_add(events.into());
            self.served = table.serial;
        }
    }

    /// The incarnation of the group that gave it out.
    pub fn incarnation(&self) -> u64 {
        self.incarnation
    }

    /// The member's number in its group.
    pub fn member(&self) -> u64 {
        self.member
    }

    /// Its bytes: at most [`MAX_CURSOR_BYTES`], the first of them a version.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(64);
        bytes.push(VERSION);
        bytes.extend(self.incarnation.to_be_bytes());
        let mut put = |number| put_number(&mut bytes, number);
        for number in
            [self.member, self.epoch, self.step, self.delivered, self.settled, self.served]
        {
            put(number);
        }
        put(self.tables.len() as u64);
        for table in &self.tables {
            put(table.serial);
            put(table.spans.len() as u64);
            for (partitions, place) in &table.spans {
                put((*partitions).into());
                put(place.next);
                put(place.mark);
            }
        }
        bytes
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() > MAX_CURSOR_BYTES {
            return Err(bad("it is too long"));
        }
        let (&version, rest) = bytes.split_first().ok_or(CUT_SHORT)?;
        if version != VERSION {
            return Err(bad("its format is not this version's"));
        }
        let (incarnation, mut rest) = rest.split_first_chunk().ok_or(CUT_SHORT)?;
        let input = &mut rest;
        let mut cursor = Self {
            incarnation: u64::from_be_bytes(*incarnation),
            member: take_number(input)?,
            epoch: take_number(input)?,
            step: take_number(input)?,
            delivered: take_number(input)?,
            settled: take_number(input)?,
            served: take_number(input)?,
            tables: Vec::new(),
        };
        for _ in 0..take_count(input, MAX_TABLES)? {
            let table = Progress::decode(input)?;
            if cursor.progress(table.serial).is_some() {
                return Err(bad("it names a table twice"));
            }
            cursor.tables.push(table);
        }
        if input.is_empty() { Ok(cursor) } else { Err(bad("it has bytes left over")) }
    }

    pub(super) fn progress(&self, serial: u64) -> Option<&Progress> {
        self.tables.iter().find(|table| table.serial == serial)
    }

    /// Whether it covers events that were uncommitted when it was given out.
    pub(super) fn has_events(&self) -> bool {
        self.tables.iter().flat_map(|table| &table.spans).any(|(_, place)| place.mark > 0)
    }
}

/// How far a member has read one partition of one table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    /// The next log position to look at.
    pub(super) next: u64,
    /// Where the last scan that gave events ended, or zero once that is committed. Nothing was
    /// found from here to `next`, so that stretch may be committed without asking the member.
    pub(super) mark: u64,
}

/// A member's places in one table. Partitions are scanned together, so most share a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Progress {
    pub(super) serial: u64,
    /// Disjoint sets of partitions, as bits.
    spans: Vec<(u32, Place)>,
}

impl Progress {
    pub(super) fn new(serial: u64, places: impl Iterator<Item = (usize, Place)>) -> Self {
        let mut spans: Vec<(u32, Place)> = Vec::new();
        for (partition, place) in places {
            match spans.iter_mut().find(|span| span.1 == place) {
                Some(span) => span.0 |= 1 << partition,
                None => spans.push((1 << partition, place)),
            }
        }
        Self { serial, spans }
    }

    pub(super) fn place(&self, partition: usize) -> Option<Place> {
        self.spans.iter().find(|span| span.0 >> partition & 1 == 1).map(|span| span.1)
    }

    pub(super) fn places(&self) -> impl Iterator<Item = (usize, Place)> {
        (0..PARTITIONS).filter_map(|partition| Some((partition, self.place(partition)?)))
    }

    fn decode(input: &mut &[u8]) -> Result<Self, Error> {
        let mut progress = Self { serial: take_number(input)?, spans: Vec::new() };
        let mut seen = 0;
        for _ in 0..take_count(input, PARTITIONS)? {
            let partitions = u32::try_from(take_number(input)?).unwrap_or(0);
            let place = Place { next: take_number(input)?, mark: take_number(input)? };
            if partitions == 0 || partitions & seen != 0 || place.mark > place.next {
                return Err(bad("its positions contradict each other"));
            }
            seen |= partitions;
            progress.spans.push((partitions, place));
        }
        Ok(progress)
    }
}

const CUT_SHORT: Error = bad("it is cut short");

const fn bad(reason: &'static str) -> Error {
    Error::BadCursor { reason }
}

/// Seven bits a byte, the lowest first.
fn put_number(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn take_number(input: &mut &[u8]) -> Result<u64, Error> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *input.split_off_first().ok_or(CUT_SHORT)?;
        let bits = u64::from(byte & 0x7F);
        if bits << shift >> shift != bits || (byte == 0 && shift > 0) {
            break;
        }
        number |= bits << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(bad("it has a malformed number"))
}

fn take_count(input: &mut &[u8], max: usize) -> Result<u64, Error> {
    let count = take_number(input)?;
    if count <= max as u64 { Ok(count) } else { Err(bad("it has too many parts")) }
}
