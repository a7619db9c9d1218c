//! Has the `parquet` crate decode the values of pages, and copies them to the tape.

use crossbeam_channel::{Receiver, Sender, unbounded};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type as types;
use parquet::errors::Result as Decoded;
use parquet::schema::types::ColumnDescPtr;

use super::pages::{Encoded, bad_page};
use crate::input::columnar::flaw::{Result, guarded};
use crate::input::columnar::tape::Tape;
use crate::input::columnar::varint::varint;

const BATCH: usize = 256;
/// What the crate keeps for a value of a batch or a dictionary, at most.
const VALUE_BYTES: usize = 32;
const JULIAN_1970: i128 = 2_440_588;

/// How a physical type is meant, where that decides what goes on the tape.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Plain,
    Unsigned,
    Half,
    Interval,
}

pub(super) struct Values {
    pages: Sender<Page>,
    decoder: Box<dyn Decoder>,
    batch: usize,
}

trait Decoder: Send {
    fn copy_next(&mut self, batch: usize, tape: &mut Tape) -> Result<()>;
}

struct Typed<T: types::DataType, F> {
    reader: ColumnReaderImpl<T>,
    batch: Vec<T::T>,
    taken: usize,
    copy: F,
}

/// Hands the crate the pages that were added so far.
struct Handover(Receiver<Page>);

impl Values {
    /// `column` has no levels.
    pub(super) fn new(column: &ColumnDescPtr, reading: Reading) -> Self {
        let (pages, added) = unbounded();
        let is_unsigned = reading == Reading::Unsigned;
        macro_rules! decoder {
            ($type:ident, |$tape:ident, $value:ident| $copy:expr) => {
                Box::new(Typed::<types::$type, _> {
                    reader: ColumnReaderImpl::new(column.clone(), Box::new(Handover(added))),
                    batch: Vec::new(),
                    taken: 0,
                    copy: move |$tape: &mut Tape, $value: &<types::$type as types::DataType>::T| {
                        $copy;
                        Ok(())
                    },
                })
            };
        }
        let decoder: Box<dyn Decoder> = match column.physical_type() {
            Physical::BOOLEAN => decoder!(BoolType, |tape, value| tape.bool(*value)),
            Physical::INT32 => decoder!(Int32Type, |tape, value| match is_unsigned {
                true => tape.integer(value.cast_unsigned().into()),
                false => tape.integer((*value).into()),
            }),
            Physical::INT64 => decoder!(Int64Type, |tape, value| match is_unsigned {
                true => tape.wide(value.cast_unsigned().into()),
                false => tape.integer(*value),
            }),
            Physical::INT96 => decoder!(Int96Type, |tape, value| tape.wide(nanos(value.data()))),
            Physical::FLOAT => decoder!(FloatType, |tape, value| tape.float(*value)),
            Physical::DOUBLE => decoder!(DoubleType, |tape, value| tape.double(*value)),
            Physical::BYTE_ARRAY => {
                decoder!(ByteArrayType, |tape, value| tape.bytes(value.data())?)
            }
            Physical::FIXED_LEN_BYTE_ARRAY => {
                decoder!(FixedLenByteArrayType, |tape, value| match (reading, value.data()) {
                    (Reading::Half, &[low, high]) => tape.half(u16::from_le_bytes([low, high])),
                    (Reading::Interval, parts) => tape.interval(parts)?,
                    (_, bytes) => tape.bytes(bytes)?,
                })
            }
        };
        Self { pages, decoder, batch: BATCH }
    }

    pub(super) fn add_dictionary(&mut self, Encoded { bytes, count, encoding }: Encoded) {
        let page =
            Page::DictionaryPage { buf: bytes, num_values: count, encoding, is_sorted: false };
        self.pages.send(page).ok();
    }

    pub(super) fn add_page(&mut self, Encoded { bytes, count, encoding }: Encoded) {
        // Each such value is a copy, which may be as long as the page.
        self.batch = if encoding == Encoding::DELTA_BYTE_ARRAY { 1 } else { BATCH };
        let page = Page::DataPage {
            buf: bytes,
            num_values: count,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        if count > 0 {
            self.pages.send(page).ok();
        }
    }

    #[inline]
    pub(super) fn copy_next(&mut self, tape: &mut Tape) -> Result<()> {
        self.decoder.copy_next(self.batch, tape)
    }
}

impl Encoded {
    /// What it takes in memory as a dictionary.
    pub(super) fn dictionary_bytes(&self, column: &ColumnDescPtr) -> usize {
        let each = match column.physical_type() {
            Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => VALUE_BYTES,
            _ => 12,
        };
        (self.count as usize).saturating_mul(each).saturating_add(self.bytes.len())
    }

    /// What decoding it takes besides the page. The crate trusts the counts in lists of lengths.
    pub(super) fn decoding_bytes(&self) -> Result<usize> {
        let lists = match self.encoding {
            Encoding::DELTA_LENGTH_BYTE_ARRAY if self.count > 0 => 1,
            Encoding::DELTA_BYTE_ARRAY if self.count > 0 => 2,
            _ => 0,
        };
        let mut rest = &self.bytes[..];
        for _ in 0..lists {
            skip_deltas(&mut rest, self.count.into()).ok_or_else(bad_page)?;
        }
        Ok((self.count as usize).saturating_mul(4 * lists).saturating_add(BATCH * VALUE_BYTES))
    }
}

impl<T: types::DataType, F> Decoder for Typed<T, F>
where
    F: Fn(&mut Tape, &T::T) -> Result<()> + Send,
{
    fn copy_next(&mut self, batch: usize, tape: &mut Tape) -> Result<()> {
        if self.taken == self.batch.len() {
            self.batch.clear();
            self.taken = 0;
            guarded("a page", || self.reader.read_records(batch, None, None, &mut self.batch))?;
        }
        self.taken += 1;
        (self.copy)(tape, self.batch.get(self.taken - 1).ok_or_else(bad_page)?)
    }
}

impl Iterator for Handover {
    type Item = Decoded<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.try_recv().ok().map(Ok)
    }
}

/// Only a reader that skips rows, or that follows levels, looks ahead.
impl PageReader for Handover {
    fn get_next_page(&mut self) -> Decoded<Option<Page>> {
        self.next().transpose()
    }

    fn peek_next_page(&mut self) -> Decoded<Option<PageMetadata>> {
        Ok(None)
    }

    fn skip_next_page(&mut self) -> Decoded<()> {
        self.get_next_page().map(drop)
    }
}

/// An INT96 is a time of day and a Julian day, which together may not fit 64 bits.
fn nanos(parts: &[u32]) -> i128 {
    let time = (u64::from(parts[1]) << 32 | u64::from(parts[0])).cast_signed();
    (i128::from(parts[2].cast_signed()) - JULIAN_1970) * 86_400_000_000_000 + i128::from(time)
}

/// Passes over integers in DELTA_BINARY_PACKED, unless there are more than `most`.
fn skip_deltas(rest: &mut &[u8], most: u64) -> Option<()> {
    let [block, parts, count, _first] = [(); 4].map(|()| varint(rest));
    let (parts, mut left) = (parts?, count.filter(|&count| count <= most)?.saturating_sub(1));
    let each = block?.checked_div(parts).filter(|each| (1..1 << 32).contains(each))?;
    while left > 0 {
        varint(rest)?;
        for &width in rest.split_off(..usize::try_from(parts).ok()?)? {
            if left > 0 {
                rest.split_off(..usize::try_from(each * u64::from(width) / 8).ok()?)?;
            }
            left = left.saturating_sub(each);
        }
    }
    Some(())
}
