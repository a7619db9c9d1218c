//! The change of one row, decoded no further than it is asked for.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use rowonce_wire::nosql::event;
use rowonce_wire::nson::{self, Value};
use serde::Deserialize;

use super::bundle::Origin;
use crate::{Error, Result};

/// The change of one row. Cheap to clone; it keeps the memory of its whole bundle alive.
///
/// Values are read as any serde type that holds them. One that does not fit is an
/// [`Error::Decode`], and is rounded only if it is read as a float.
#[derive(Clone)]
pub struct Record {
    origin: Arc<Origin>,
    event: Bytes,
    id: Span,
    key: Span,
    current: Option<(Span, Option<Span>)>,
    before: Option<(Span, Option<Span>)>,
    modified_millis: i64,
    expires_millis: i64,
    partition: i32,
    region: i32,
}

/// A row's fields, without those of its primary key.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    record: &'a Record,
    value: &'a [u8],
    metadata: Option<&'a [u8]>,
}

/// A part of the event. No event is longer than `u32` counts.
type Span = Range<u32>;

impl Record {
    #[inline]
    pub(super) fn new(origin: &Arc<Origin>, event: &Bytes, parts: &event::Record<'_>) -> Self {
        let span = |part: &[u8]| match part.len() as u32 {
            0 => 0..0,
            length => {
                let start = (part.as_ptr().addr() - event.as_ptr().addr()) as u32;
                start..start + length
            }
        };
        let image = |value: Option<&[u8]>, metadata: Option<&[u8]>| {
            value.map(|value| (span(value), metadata.map(span)))
        };
        Self {
            origin: origin.clone(),
            event: event.clone(),
            id: span(parts.id.as_bytes()),
            key: span(parts.key),
            current: image(parts.value, parts.metadata),
            before: image(parts.before_value, parts.before_metadata),
            modified_millis: parts.modified_ms,
            expires_millis: parts.expires_ms,
            partition: parts.partition,
            region: parts.region,
        }
    }

    /// The key's fields and the current image's as one value, or `None` for a delete.
    #[inline]
    pub fn row<'a, T: Deserialize<'a>>(&'a self) -> Result<Option<T>> {
        let row = |image: Image<'a>| nson::from_row(self.encoded_key(), Some(image.value));
        self.current_image().map(row).transpose().map_err(|error| self.unreadable(error))
    }

    /// The fields of the primary key, as a struct or a map. A table without a key has none.
    pub fn key<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        self.decode(self.encoded_key())
    }

    /// The row after the change, or `None` for a delete.
    #[inline]
    pub fn current_image(&self) -> Option<Image<'_>> {
        self.image(&self.current)
    }

    /// The row before the change, if the service sends it. rowonce never does.
    pub fn before_image(&self) -> Option<Image<'_>> {
        self.image(&self.before)
    }

    /// Whether the key has no row any more.
    pub fn is_delete(&self) -> bool {
        self.current.is_none()
    }

    /// Unique within the group, and the same when the event is delivered again.
    pub fn id(&self) -> &str {
        str::from_utf8(self.part(&self.id)).expect("it was read as text")
    }

    /// The name of its table, within the table's compartment.
    pub fn table_name(&self) -> &str {
        &self.origin.table_name
    }

    /// The id of its table.
    pub fn table_ocid(&self) -> &str {
        &self.origin.table_ocid
    }

    /// The compartment of its table. In rowonce, the dataset.
    pub fn compartment(&self) -> &str {
        &self.origin.compartment
    }

    /// When the change was made, in milliseconds since 1970.
    pub fn modified_millis(&self) -> i64 {
        self.modified_millis
    }

    /// When the row expires, if it does.
    pub fn expires_millis(&self) -> Option<i64> {
        Some(self.expires_millis).filter(|&millis| millis != 0)
    }

    /// The partition of the stream. One member reads it at a time, in order.
    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The region in which the change was made.
    pub fn region(&self) -> i32 {
        self.region
    }

    #[inline]
    pub(super) fn encoded_key(&self) -> &[u8] {
        self.part(&self.key)
    }

    pub(super) fn unreadable(&self, error: nson::Error) -> Error {
        Error::Decode(format!("event {} of {}: {error}", self.id(), self.table_name()))
    }

    fn decode<'a, T: Deserialize<'a>>(&self, encoded: &'a [u8]) -> Result<T> {
        nson::from_slice(encoded).map_err(|error| self.unreadable(error))
    }

    #[inline]
    fn image(&self, spans: &Option<(Span, Option<Span>)>) -> Option<Image<'_>> {
        let (value, metadata) = spans.as_ref()?;
        let metadata = metadata.as_ref().map(|span| self.part(span));
        Some(Image { record: self, value: self.part(value), metadata })
    }

    #[inline]
    fn part(&self, span: &Span) -> &[u8] {
        &self.event[span.start as usize..span.end as usize]
    }
}

impl<'a> Image<'a> {
    /// The fields, as a struct or a map. [`Value`] takes any, and keeps their types.
    pub fn value<T: Deserialize<'a>>(&self) -> Result<T> {
        self.record.decode(self.value)
    }

    /// What the writer has kept with the row, if anything.
    pub fn metadata<T: Deserialize<'a>>(&self) -> Result<Option<T>> {
        self.metadata.map(|encoded| self.record.decode(encoded)).transpose()
    }

    pub(super) fn encoded(&self) -> &'a [u8] {
        self.value
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("id", &self.id())
            .field("key", &Value::decode(self.encoded_key()))
            .field("current_image", &self.current_image())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Image<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Image").field(&Value::decode(self.value)).finish()
    }
}
