//! Copies the values of Arrow's layouts to the tape. Every offset is checked where it is used.

use std::collections::BTreeMap;

use arrow_schema::{DataType, Field, IntervalUnit, UnionMode};

use super::body::{Body, bad_batch};
use crate::input::columnar::flaw::Result;
use crate::input::columnar::tape::Tape;
use crate::input::columnar::window::Window;

/// By their ids. Each has one array for every time that it was added to, with its first index.
pub(super) type Dictionaries = BTreeMap<i64, Vec<(u64, Array)>>;

pub(super) struct Array {
    pub(super) len: u64,
    validity: Option<Window>,
    layout: Layout,
}

enum Layout {
    Null,
    Bits(Window),
    Integers(Integers),
    /// With the width of each value.
    Fixed(Window, u64, Fixed),
    Varying(Integers, Window),
    Views(Window, Vec<Window>),
    List(Extents, Box<Array>),
    Struct(Vec<Array>),
    Union {
        ids: Window,
        offsets: Option<Integers>,
        branches: Vec<(i8, Array)>,
    },
    Dictionary(i64, Integers),
    Runs {
        ends: Integers,
        count: u64,
        values: Box<Array>,
    },
}

#[derive(Clone, Copy)]
enum Fixed {
    Float,
    Decimal,
    Bytes,
    Interval,
}

enum Extents {
    Offsets(Integers),
    OffsetsAndSizes(Integers, Integers),
    Fixed(u64),
}

struct Integers {
    window: Window,
    width: u64,
    is_signed: bool,
}

impl Array {
    /// Takes the next node of the batch and its buffers, and those of its children.
    pub(super) fn read(field: &Field, body: &mut Body) -> Result<Self> {
        use DataType as T;
        let ([len, nulls], kind) = (body.node()?, field.data_type());
        let validity = match kind {
            T::Null | T::RunEndEncoded(..) => None,
            T::Union(..) if !body.unions_have_validity => None,
            _ => Some(body.buffer()?).filter(|_| nulls > 0),
        };
        let is_large =
            matches!(kind, T::LargeUtf8 | T::LargeBinary | T::LargeList(_) | T::LargeListView(_));
        let offsets =
            |body: &mut Body| Integers::read(if is_large { &T::Int64 } else { &T::Int32 }, body);
        let child = |field: &Field, body: &mut Body| Self::read(field, body).map(Box::new);
        let size = |size: &i32| u64::try_from(*size).map_err(|_| bad_batch());
        let width = kind.primitive_width().unwrap_or(0) as u64;
        let layout = match kind {
            T::Null => Layout::Null,
            T::Boolean => Layout::Bits(body.buffer()?),
            T::Float16 | T::Float32 | T::Float64 => {
                Layout::Fixed(body.buffer()?, width, Fixed::Float)
            }
            T::Decimal128(..) | T::Decimal256(..) => {
                Layout::Fixed(body.buffer()?, width, Fixed::Decimal)
            }
            T::Interval(
                IntervalUnit::YearMonth | IntervalUnit::DayTime | IntervalUnit::MonthDayNano,
            ) => Layout::Fixed(body.buffer()?, width, Fixed::Interval),
            T::FixedSizeBinary(width) => Layout::Fixed(body.buffer()?, size(width)?, Fixed::Bytes),
            T::Utf8 | T::LargeUtf8 | T::Binary | T::LargeBinary => {
                Layout::Varying(offsets(body)?, body.buffer()?)
            }
            T::Utf8View | T::BinaryView => Layout::Views(body.buffer()?, body.view_buffers()?),
            T::List(item) | T::LargeList(item) | T::Map(item, _) => {
                Layout::List(Extents::Offsets(offsets(body)?), child(item, body)?)
            }
            T::ListView(item) | T::LargeListView(item) => Layout::List(
                Extents::OffsetsAndSizes(offsets(body)?, offsets(body)?),
                child(item, body)?,
            ),
            T::FixedSizeList(item, length) => {
                Layout::List(Extents::Fixed(size(length)?), child(item, body)?)
            }
            T::Struct(fields) => {
                Layout::Struct(fields.iter().map(|it| Self::read(it, body)).collect::<Result<_>>()?)
            }
            T::Union(fields, mode) => Layout::Union {
                ids: body.buffer()?,
                offsets: (*mode == UnionMode::Dense).then(|| offsets(body)).transpose()?,
                branches: (fields.iter().map(|(id, field)| Ok((id, Self::read(field, body)?))))
                    .collect::<Result<_>>()?,
            },
            T::Dictionary(keys, _) => Layout::Dictionary(
                dictionary_id(field).ok_or_else(bad_batch)?,
                Integers::read(keys, body)?,
            ),
            T::RunEndEncoded(ends, values) => match Self::read(ends, body)? {
                Self { len, layout: Layout::Integers(ends), .. } => {
                    Layout::Runs { ends, count: len, values: child(values, body)? }
                }
                _ => return Err(bad_batch()),
            },
            _ => Layout::Integers(Integers::read(kind, body)?),
        };
        Ok(Self { len, validity, layout })
    }

    pub(super) fn copy(
        &mut self,
        index: u64,
        dictionaries: &mut Dictionaries,
        tape: &mut Tape,
    ) -> Result<()> {
        if index >= self.len {
            return Err(bad_batch());
        }
        if !self.validity.as_mut().map_or(Ok(true), |bits| bit(bits, index))? {
            tape.null();
            return Ok(());
        }
        match &mut self.layout {
            Layout::Null => tape.null(),
            Layout::Bits(bits) => tape.bool(bit(bits, index)?),
            Layout::Integers(integers) => match integers.get(index)? {
                wide if wide > i64::MAX.into() => tape.wide(wide),
                number => tape.integer(number as i64),
            },
            Layout::Fixed(window, width, kind) => {
                tape.make_room(*width)?;
                kind.copy(window.get(index.saturating_mul(*width), *width)?, tape)?;
            }
            Layout::Varying(offsets, data) => {
                let (start, length) = offsets.extent(index)?;
                copy_bytes(data, start, length, tape)?;
            }
            Layout::Views(views, buffers) => {
                let view = views.fixed::<16>(index.saturating_mul(16))?;
                let [length, _, buffer, start] =
                    [0, 1, 2, 3].map(|at| u32::from_le_bytes(view.as_chunks().0[at]));
                match view[4..].get(..length as usize) {
                    Some(short) => tape.bytes(short)?,
                    None => {
                        let data = buffers.get_mut(buffer as usize).ok_or_else(bad_batch)?;
                        copy_bytes(data, start.into(), length.into(), tape)?;
                    }
                }
            }
            Layout::List(extents, elements) => tape.group(|tape| {
                let (start, length) = extents.get(index)?;
                (start..start.saturating_add(length)).try_for_each(|at| {
                    elements.copy(at, dictionaries, tape).and_then(|()| tape.make_room(0))
                })
            })?,
            Layout::Struct(fields) => {
                tape.group(|tape| {
                    fields.iter_mut().try_for_each(|it| it.copy(index, dictionaries, tape))
                })?;
            }
            Layout::Union { ids, offsets, branches } => tape.group(|tape| {
                let id = i8::from_le_bytes(ids.fixed(index)?);
                let branch =
                    branches.iter().position(|(own, _)| *own == id).ok_or_else(bad_batch)?;
                let at = offsets.as_mut().map_or(Ok(index), |offsets| offsets.size(index))?;
                tape.integer(branch as i64);
                branches[branch].1.copy(at, dictionaries, tape)
            })?,
            Layout::Dictionary(id, keys) => {
                let key = keys.size(index)?;
                // It is taken out meanwhile, since its values may use other dictionaries.
                let mut parts = std::mem::take(dictionaries.get_mut(id).ok_or_else(bad_batch)?);
                let part = parts.partition_point(|(first, _)| *first <= key).checked_sub(1);
                let (first, values) = &mut parts[part.ok_or_else(bad_batch)?];
                values.copy(key - *first, dictionaries, tape)?;
                dictionaries.insert(*id, parts);
            }
            Layout::Runs { ends, count, values } => {
                let (mut low, mut high) = (0, *count);
                while low < high {
                    let middle = low.midpoint(high);
                    (low, high) = if ends.size(middle)? <= index {
                        (middle + 1, high)
                    } else {
                        (low, middle)
                    };
                }
                values.copy(low, dictionaries, tape)?;
            }
        }
        Ok(())
    }
}

impl Fixed {
    fn copy(self, bytes: &[u8], tape: &mut Tape) -> Result<()> {
        match (self, bytes.len()) {
            (Self::Float, 2) => tape.half(signed(bytes) as u16),
            (Self::Float, 4) => tape.float(f32::from_bits(signed(bytes) as u32)),
            (Self::Float, _) => tape.double(f64::from_bits(signed(bytes).cast_unsigned())),
            (Self::Decimal, width) => {
                let mut reversed = [0; 32];
                reversed[..width].copy_from_slice(bytes);
                reversed[..width].reverse();
                tape.bytes(&reversed[..width])?;
            }
            (Self::Bytes, _) => tape.bytes(bytes)?,
            (Self::Interval, width) => tape.group(|tape| {
                let parts = match width {
                    4 => [signed(bytes), 0, 0],
                    8 => [0, signed(&bytes[..4]), signed(&bytes[4..])],
                    _ => [&bytes[..4], &bytes[4..8], &bytes[8..]].map(signed),
                };
                parts.into_iter().for_each(|part| tape.integer(part));
                Ok(())
            })?,
        }
        Ok(())
    }
}

impl Extents {
    /// The start and the length.
    fn get(&mut self, index: u64) -> Result<(u64, u64)> {
        match self {
            Self::Offsets(offsets) => offsets.extent(index),
            Self::OffsetsAndSizes(offsets, sizes) => Ok((offsets.size(index)?, sizes.size(index)?)),
            Self::Fixed(length) => Ok((index.saturating_mul(*length), *length)),
        }
    }
}

impl Integers {
    fn read(kind: &DataType, body: &mut Body) -> Result<Self> {
        let width =
            kind.primitive_width().filter(|&width| width <= 8).ok_or_else(bad_batch)? as u64;
        Ok(Self { window: body.buffer()?, width, is_signed: !kind.is_unsigned_integer() })
    }

    #[inline]
    fn get(&mut self, index: u64) -> Result<i128> {
        let number =
            i128::from(signed(self.window.get(index.saturating_mul(self.width), self.width)?));
        Ok(if self.is_signed { number } else { number & ((1 << (8 * self.width)) - 1) })
    }

    fn size(&mut self, index: u64) -> Result<u64> {
        self.get(index)?.try_into().map_err(|_| bad_batch())
    }

    /// The offset at an index, and how far it is to the next.
    fn extent(&mut self, index: u64) -> Result<(u64, u64)> {
        let start = self.size(index)?;
        Ok((start, self.size(index + 1)?.checked_sub(start).ok_or_else(bad_batch)?))
    }
}

#[expect(deprecated, reason = "the ids that a file gives are kept nowhere else")]
pub(super) fn dictionary_id(field: &Field) -> Option<i64> {
    field.dict_id()
}

fn copy_bytes(data: &mut Window, start: u64, length: u64, tape: &mut Tape) -> Result<()> {
    if length > data.len() {
        return Err(bad_batch());
    }
    tape.make_room(length)?;
    tape.bytes(data.get(start, length)?).map(|()| data.let_go())
}

fn bit(bits: &mut Window, index: u64) -> Result<bool> {
    bits.fixed(index / 8).map(|[byte]| byte >> (index % 8) & 1 == 1)
}

/// Of one to eight bytes.
#[inline]
fn signed(bytes: &[u8]) -> i64 {
    let mut high = [0; 8];
    high[8 - bytes.len()..].copy_from_slice(bytes);
    i64::from_le_bytes(high) >> (64 - 8 * bytes.len())
}
