//! The rows of a request, kept in their wire form.

use std::fmt;

use bytes::{Buf, BufMut, Bytes};
use prost::DecodeError;
use prost::encoding::{self, DecodeContext, WireType};

/// The rows of an append, each one serialized protobuf message.
///
/// They lie in one buffer exactly as they travel, so encoding a request is a single copy, and rows
/// from an encoder are cloned for a resend without any.
#[derive(Clone, Default)]
pub struct ProtoRows {
    buffer: Buffer,
    count: usize,
}

#[derive(Clone)]
enum Buffer {
    Growing(Vec<u8>),
    Shared(Bytes),
}

impl ProtoRows {
    /// The byte that opens each row's frame. The row's length follows as a varint, then the row.
    #[doc(hidden)]
    pub const ROW_TAG: u8 = 0x0a;

    /// Takes `count` rows that are already framed as [`Self::ROW_TAG`] describes.
    ///
    /// The frames are not checked here. [`Self::iter`] ends at the first broken one, so a reader
    /// that gets fewer rows than [`Self::len`] must refuse them all.
    #[doc(hidden)]
    pub fn from_frames(frames: Bytes, count: usize) -> Self {
        Self { buffer: Buffer::Shared(frames), count }
    }

    /// Adds one serialized message.
    pub fn push(&mut self, row: &[u8]) {
        self.start_row(row.len()).extend_from_slice(row);
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// All rows with their framing, as they travel.
    #[doc(hidden)]
    pub fn frames(&self) -> &[u8] {
        match &self.buffer {
            Buffer::Growing(frames) => frames,
            Buffer::Shared(frames) => frames,
        }
    }

    /// Makes later clones share the buffer instead of copying it.
    #[doc(hidden)]
    pub fn into_shared(self) -> Self {
        match self.buffer {
            Buffer::Growing(frames) => Self::from_frames(frames.into(), self.count),
            Buffer::Shared(_) => self,
        }
    }

    /// The serialized rows, in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let mut rest = self.frames();
        std::iter::from_fn(move || {
            rest = rest.strip_prefix(&[Self::ROW_TAG])?;
            let length = usize::try_from(encoding::decode_varint(&mut rest).ok()?).ok()?;
            rest.split_off(..length)
        })
    }

    fn start_row(&mut self, length: usize) -> &mut Vec<u8> {
        if let Buffer::Shared(frames) = &mut self.buffer {
            self.buffer = Buffer::Growing(std::mem::take(frames).into());
        }
        let Buffer::Growing(frames) = &mut self.buffer else { unreachable!("replaced just above") };
        self.count += 1;
        frames.push(Self::ROW_TAG);
        encoding::encode_varint(length as u64, frames);
        frames
    }
}

impl prost::Message for ProtoRows {
    fn encode_raw(&self, out: &mut impl BufMut) {
        out.put_slice(self.frames());
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        input: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        if tag != 1 {
            return encoding::skip_field(wire_type, tag, input, context);
        }
        // The usual case, copied without a temporary: the whole row is in the current chunk.
        let mut chunk = input.chunk();
        if wire_type == WireType::LengthDelimited
            && let Ok(length) = encoding::decode_varint(&mut chunk)
            && let Some(row) = chunk.get(..usize::try_from(length).unwrap_or(usize::MAX))
        {
            let consumed = input.chunk().len() - chunk.len() + row.len();
            self.push(row);
            input.advance(consumed);
            return Ok(());
        }
        let mut row = Vec::new();
        encoding::bytes::merge(wire_type, &mut row, input, context)?;
        self.push(&row);
        Ok(())
    }

    fn encoded_len(&self) -> usize {
        self.frames().len()
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}

impl<Row: AsRef<[u8]>> FromIterator<Row> for ProtoRows {
    fn from_iter<I: IntoIterator<Item = Row>>(serialized: I) -> Self {
        let mut rows = Self::default();
        serialized.into_iter().for_each(|row| rows.push(row.as_ref()));
        rows.into_shared()
    }
}

impl PartialEq for ProtoRows {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for ProtoRows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ProtoRows({} rows, {} bytes)", self.count, self.frames().len())
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Self::Growing(Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    #[derive(PartialEq, Message)]
    struct Plain {
        #[prost(bytes = "vec", repeated, tag = "1")]
        serialized_rows: Vec<Vec<u8>>,
    }

    fn plain() -> Plain {
        Plain { serialized_rows: vec![vec![], vec![1, 2], vec![7; 300]] }
    }

    #[test]
    fn encodes_like_a_repeated_bytes_field() {
        let rows: ProtoRows = plain().serialized_rows.iter().collect();
        assert_eq!(rows.encode_to_vec(), plain().encode_to_vec());
    }

    #[test]
    fn decodes_wherever_the_input_is_split() {
        let bytes = plain().encode_to_vec();
        for split in 0..bytes.len() {
            let rows = ProtoRows::decode(bytes[..split].chain(&bytes[split..])).unwrap();
            assert_eq!(rows.len(), 3);
            assert_eq!(rows.iter().collect::<Vec<_>>(), plain().serialized_rows);
        }
    }

    #[test]
    fn a_cut_row_is_an_error() {
        assert!(ProtoRows::decode(&[0x0a, 5, 1][..]).is_err());
    }
}
