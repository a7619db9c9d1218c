//! An event of a change stream: a map with an array of records.
//!
//! Keys and images stay encoded, so that a reader pays only for those that it looks at.

use bytes::Bytes;

use super::fields::{Field, mismatch};
use crate::nson::{Error, Fields, Item, Items, Open, Reader, Writer};

/// The key of a record's id, a STRING.
pub const ID: &str = "ei";
/// The key of its primary key, a MAP.
pub const KEY: &str = "rk";
/// The key of its other fields, a MAP. A delete has none.
pub const VALUE: &str = "rv";
/// The key of the MAP that was kept with the row. A delete has none.
pub const METADATA: &str = "rm";
/// Like [`VALUE`], before the change.
pub const BEFORE_VALUE: &str = "pv";
/// Like [`METADATA`], before the change.
pub const BEFORE_METADATA: &str = "pm";
/// The key of the time of the change, a LONG of milliseconds.
pub const MODIFIED: &str = "md";
/// The key of the row's expiry, a LONG of milliseconds.
pub const EXPIRES: &str = "xp";
/// The key of the partition, an INTEGER.
pub const PARTITION: &str = "pi";
/// The key of the region, an INTEGER.
pub const REGION: &str = "ri";

const RECORDS: &str = "es";

/// The change of one row. Each slice but the id is an encoded map; `Bytes::slice_ref` on the event
/// makes it an owned one without a copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record<'a> {
    /// Unique within a group, and the same when the event is delivered again.
    pub id: &'a str,
    /// The fields of the primary key.
    pub key: &'a [u8],
    /// The other fields; none after a delete.
    pub value: Option<&'a [u8]>,
    /// What was kept with the row.
    pub metadata: Option<&'a [u8]>,
    /// The other fields before the change, if the service sends them.
    pub before_value: Option<&'a [u8]>,
    /// What was kept with the row before the change.
    pub before_metadata: Option<&'a [u8]>,
    /// The time of the change, in milliseconds since 1970.
    pub modified_ms: i64,
    /// When the row expires; zero is never.
    pub expires_ms: i64,
    /// The partition of the stream.
    pub partition: i32,
    /// The region in which the change was made.
    pub region: i32,
}

/// The records of an event.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    event: &'a Bytes,
    items: Items<'a>,
}

/// An event that awaits [`end`].
#[derive(Debug)]
#[must_use = "pass it to `event::end`"]
pub struct OpenEvent {
    event: Open,
    records: Open,
}

/// Opens an event. Each record is a map that the caller writes next.
#[inline]
pub fn begin(out: &mut Writer) -> OpenEvent {
    let event = out.begin_map();
    out.key("vs").int(1);
    out.key("ty").int(1);
    OpenEvent { event, records: out.key(RECORDS).begin_array() }
}

/// Closes an event.
#[inline]
pub fn end(out: &mut Writer, open: OpenEvent) {
    out.end(open.records);
    out.end(open.event);
}

/// Encodes a whole event.
pub fn encode(records: &[Record<'_>]) -> Bytes {
    let mut out = Writer::new();
    let event = begin(&mut out);
    records.iter().for_each(|record| out.object(|out| record.write(out)));
    end(&mut out, event);
    out.into_bytes().into()
}

/// Finds the records of an encoded event.
#[inline]
pub fn records(event: &Bytes) -> Result<Records<'_>, Error> {
    match usual_records(event) {
        Some(items) => Ok(Records { event, items }),
        None => any_records(event),
    }
}

/// Those of an event whose keys come as [`begin`] writes them.
#[inline(always)]
fn usual_records(event: &[u8]) -> Option<Items<'_>> {
    let mut reader = Reader::new(event);
    let mut fields = reader.take_map().filter(|_| reader.unread() == 0)?;
    usual(&mut fields, "vs")?.take_integer::<i32>()?;
    usual(&mut fields, "ty")?.take_integer::<i32>()?;
    let items = usual(&mut fields, RECORDS)?.take_array()?;
    is_finished(fields).then_some(items)
}

fn any_records(event: &Bytes) -> Result<Records<'_>, Error> {
    let mut fields = match Reader::single(event)? {
        Item::Map(fields) => fields,
        other => return Err(mismatch("an event", &other)),
    };
    while let Some(field) = fields.next_unchecked() {
        if let (key, Item::Array(items)) = field?
            && key == RECORDS.as_bytes()
        {
            return Ok(Records { event, items });
        }
    }
    Err(Error::Mismatch("an event has no array of records".into()))
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let mut rest = self.items.clone();
        if let Some(record) = rest.take_map().and_then(Record::read_usual) {
            self.items = rest;
            return Some(Ok(record));
        }
        Some(self.items.next()?.and_then(|item| Record::read(item, self.event)))
    }
}

impl<'a> Record<'a> {
    /// Reads a record that has only the keys of a plain put or delete, in rowonce's order.
    #[inline(always)]
    fn read_usual(mut fields: Fields<'a>) -> Option<Self> {
        let id = usual(&mut fields, ID)?.take_string()?;
        let key = usual(&mut fields, KEY)?.take_map()?.encoded();
        let value = match usual(&mut fields, VALUE) {
            Some(reader) => Some(reader.take_map()?.encoded()),
            None => None,
        };
        let modified_ms = usual(&mut fields, MODIFIED)?.take_integer()?;
        let partition = usual(&mut fields, PARTITION)?.take_integer()?;
        let region = usual(&mut fields, REGION)?.take_integer()?;
        let record = Self { id, key, value, modified_ms, partition, region, ..Self::default() };
        is_finished(fields).then_some(record)
    }

    fn read(item: Item<'a>, event: &'a Bytes) -> Result<Self, Error> {
        let Item::Map(mut fields) = item else { return Err(mismatch("a record", &item)) };
        let map = |item: Item<'a>| match item {
            Item::Map(fields) => Ok(fields.encoded()),
            other => Err(mismatch("a MAP in a record", &other)),
        };
        let mut record = Self::default();
        while let Some(field) = fields.next_unchecked() {
            let (key, item) = field?;
            let Some(key) = known_key(key) else { continue };
            match (key, item) {
                (_, item) if item.is_null() => {}
                (ID, Item::String(id)) => record.id = id,
                (ID, other) => return Err(mismatch("a STRING as a record's id", &other)),
                (KEY, item) => record.key = map(item)?,
                (VALUE, item) => record.value = Some(map(item)?),
                (METADATA, item) => record.metadata = Some(map(item)?),
                (BEFORE_VALUE, item) => record.before_value = Some(map(item)?),
                (BEFORE_METADATA, item) => record.before_metadata = Some(map(item)?),
                (MODIFIED, item) => record.modified_ms = Field::read(item, event)?,
                (EXPIRES, item) => record.expires_ms = Field::read(item, event)?,
                (PARTITION, item) => record.partition = Field::read(item, event)?,
                (REGION, item) => record.region = Field::read(item, event)?,
                _ => {}
            }
        }
        match record.key {
            [] => Err(Error::Mismatch("a record has no key".into())),
            _ => Ok(record),
        }
    }

    fn write(&self, out: &mut Writer) {
        out.key(ID).string(self.id);
        let maps = [
            (KEY, Some(self.key)),
            (VALUE, self.value),
            (METADATA, self.metadata),
            (BEFORE_VALUE, self.before_value),
            (BEFORE_METADATA, self.before_metadata),
        ];
        for (key, map) in maps {
            if let Some(map) = map {
                out.key(key).raw(map);
            }
        }
        if self.expires_ms != 0 {
            out.key(EXPIRES).long(self.expires_ms);
        }
        out.key(MODIFIED).long(self.modified_ms);
        out.key(PARTITION).int(self.partition);
        out.key(REGION).int(self.region);
    }
}

/// The reader of the next value, if it has this key.
#[inline(always)]
fn usual<'a, 'b>(fields: &'b mut Fields<'a>, key: &str) -> Option<&'b mut Reader<'a>> {
    fields.take_key(key).then(|| fields.reader())
}

#[inline(always)]
fn is_finished(mut fields: Fields<'_>) -> bool {
    fields.is_empty() && fields.reader().unread() == 0
}

/// Spares each key of each record a check of its UTF-8.
#[inline(always)]
fn known_key(key: &[u8]) -> Option<&'static str> {
    macro_rules! among {
        ($($name:ident)*) => {$(
            if key == $name.as_bytes() {
                return Some($name);
            }
        )*};
    }
    among!(ID KEY VALUE MODIFIED PARTITION REGION METADATA EXPIRES BEFORE_VALUE BEFORE_METADATA);
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nson::Value;

    #[test]
    fn the_shortcuts_read_what_the_long_way_does_whatever_is_damaged() {
        let map = Value::Map(vec![("a".into(), Value::Long(1 << 40))]).encode();
        let delete = Record { id: "7-é", key: &map, modified_ms: 1 << 41, ..Record::default() };
        let event = encode(&[Record { value: Some(&map), partition: 20, ..delete }, delete]);
        let mut short = usual_records(&event).unwrap();
        assert!(short.take_map().and_then(Record::read_usual).is_some());

        for (at, byte) in (0..event.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let event = Bytes::from([&event[..at], &[byte], &event[at + 1..]].concat());
            let read = |item: Result<_, _>| Record::read(item?, &event);
            let long = any_records(&event).map(|it| it.items.map(read).collect::<Vec<_>>());
            assert_eq!(records(&event).map(Iterator::collect), long, "{byte} at {at}");
        }
    }
}
