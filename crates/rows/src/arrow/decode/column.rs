//! The buffers of one column while rows are decoded, and the array that they become.

use std::sync::Arc;

use arrow_array::types::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Decimal256Type, Float64Type, Int64Type,
    Time64MicrosecondType, TimestampMicrosecondType,
};
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Int32Array, Int64Array, ListArray, PrimitiveArray,
    StringArray, StructArray,
};
use arrow_buffer::{
    BooleanBuffer, Buffer, MutableBuffer, NullBuffer, OffsetBuffer, ScalarBuffer, i256,
};
use arrow_schema::{ArrowError, DataType, Field as ArrowField, Fields};

use super::layout::Layout;
use crate::Type;
use crate::value::Interval;

/// Every slot starts out NULL and values are written by slot, so an unset field costs nothing, the
/// order of fields does not matter, and the last of several occurrences wins.
pub(super) struct Column {
    /// A bit per slot.
    valid: Vec<u64>,
    /// The values. For text and arrays: a zero, then each slot's end, or zero for an unset one.
    values: MutableBuffer,
    text: Vec<u8>,
    /// Whether even the unset slots have their ends.
    has_all_ends: bool,
    /// The slot of the last text, and where that starts.
    last_text: (usize, usize),
    /// The slot of the last Timestamp or Duration message, with its seconds and nanoseconds.
    pub(super) last_seconds: (usize, [i64; 2]),
    /// For elements: the slots in use.
    pub(super) slots: usize,
    /// The slots that have room.
    pub(super) capacity: usize,
}

impl Column {
    pub(super) fn grow(&mut self, capacity: usize, width: usize) {
        self.capacity = capacity;
        self.valid.resize(capacity.div_ceil(64), 0);
        self.values.resize((capacity + 1) * width, 0);
    }

    #[inline(always)]
    pub(super) fn is_set(&self, slot: usize) -> bool {
        self.valid[slot / 64] & 1 << (slot % 64) != 0
    }

    #[inline(always)]
    pub(super) fn mark(&mut self, slot: usize) {
        self.valid[slot / 64] |= 1 << (slot % 64);
    }

    /// Whether each of the 64 slots from `first` on is set.
    pub(super) fn block(&self, first: usize) -> u64 {
        let word = |index| u128::from(self.valid.get(index).copied().unwrap_or(0));
        ((word(first / 64) | word(first / 64 + 1) << 64) >> (first % 64)) as u64
    }

    pub(super) fn mark_block(&mut self, first: usize, bits: u64) {
        let bits = u128::from(bits) << (first % 64);
        self.valid[first / 64] |= bits as u64;
        if bits >> 64 != 0 {
            self.valid[first / 64 + 1] |= (bits >> 64) as u64;
        }
    }

    #[inline(always)]
    pub(super) fn slots_mut<const N: usize>(&mut self) -> &mut [[u8; N]] {
        self.values.as_slice_mut().as_chunks_mut().0
    }

    /// Each slot's end and the text, for a caller that fills in every slot itself.
    pub(super) fn whole_text(&mut self) -> (&mut [[u8; 4]], &mut Vec<u8>) {
        self.has_all_ends = true;
        (&mut self.values.as_slice_mut().as_chunks_mut().0[1..], &mut self.text)
    }

    /// Makes room for so many times the text that [`Self::whole_text`] has had, and an eighth more.
    pub(super) fn expect_text(&mut self, times: f64) {
        if self.has_all_ends {
            self.text.reserve_exact((self.text.len() as f64 * times * 1.125) as usize);
        }
    }

    pub(super) fn unmark(&mut self, slot: usize) {
        self.valid[slot / 64] &= !(1 << (slot % 64));
    }

    #[inline(always)]
    pub(super) fn set<const N: usize>(&mut self, slot: usize, value: [u8; N]) {
        self.slots_mut()[slot] = value;
        self.mark(slot);
    }

    /// The size limit keeps every end within an `i32`.
    #[inline(always)]
    pub(super) fn set_end(&mut self, slot: usize, end: usize) {
        self.slots_mut()[slot + 1] = (end as i32).to_ne_bytes();
    }

    /// Stores the first `length` of `bytes`. Any that follow let a short text be copied in one move.
    #[inline(always)]
    pub(super) fn set_text(&mut self, slot: usize, bytes: &[u8], length: usize) {
        if self.last_text.0 == slot {
            self.text.truncate(self.last_text.1);
        }
        let start = self.text.len();
        self.last_text = (slot, start);
        match bytes.first_chunk::<32>() {
            Some(block) if length <= block.len() => {
                self.text.extend_from_slice(block);
                self.text.truncate(start + length);
            }
            _ => self.text.extend_from_slice(&bytes[..length]),
        }
        self.set_end(slot, start + length);
        self.mark(slot);
    }

    pub(super) fn set_interval(&mut self, slot: usize, interval: Interval) {
        let Interval { months, days, micros } = interval;
        let mut value = [0; 16];
        value[..4].copy_from_slice(&months.to_ne_bytes());
        value[4..8].copy_from_slice(&days.to_ne_bytes());
        value[8..].copy_from_slice(&micros.to_ne_bytes());
        self.set(slot, value);
    }

    pub(super) fn set_big(&mut self, slot: usize, value: i256) {
        self.values.typed_data_mut()[slot] = value;
        self.mark(slot);
    }

    /// A bound of a RANGE, in days or microseconds.
    pub(super) fn bound(&self, slot: usize, width: usize) -> Option<i64> {
        self.is_set(slot).then(|| match width {
            4 => self.values.typed_data::<i32>()[slot].into(),
            _ => self.values.typed_data::<i64>()[slot],
        })
    }
}

impl Default for Column {
    fn default() -> Self {
        Self {
            valid: Vec::new(),
            values: MutableBuffer::new(0),
            text: Vec::new(),
            has_all_ends: false,
            last_text: (usize::MAX, 0),
            last_seconds: (usize::MAX, [0; 2]),
            slots: 0,
            capacity: 0,
        }
    }
}

/// Builds the arrays of the fields of the STRUCT at `parent`. Fails on text that is not UTF-8.
pub(super) fn finish_fields(
    layout: &Layout,
    columns: &mut [Column],
    parent: usize,
    fields: &Fields,
    slots: usize,
) -> Result<Vec<ArrayRef>, ArrowError> {
    let nodes = layout.nodes[parent].children.iter();
    nodes.zip(fields).map(|(&node, field)| finish(layout, columns, node, field, slots)).collect()
}

fn finish(
    layout: &Layout,
    columns: &mut [Column],
    node: usize,
    field: &ArrowField,
    slots: usize,
) -> Result<ArrayRef, ArrowError> {
    let Column { mut valid, values, text, has_all_ends, .. } = std::mem::take(&mut columns[node]);
    valid.iter_mut().for_each(|word| *word = word.to_le());
    let nulls = (field.is_nullable())
        .then(|| NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(valid), 0, slots)))
        .filter(|nulls| nulls.null_count() > 0);
    let data_type = field.data_type();
    Ok(match data_type {
        DataType::List(item) => {
            let elements = finish(layout, columns, node + 1, item, columns[node + 1].slots)?;
            Arc::new(ListArray::try_new(
                item.clone(),
                offsets(values, slots, has_all_ends),
                elements,
                None,
            )?)
        }
        DataType::Struct(fields) => {
            let arrays = match layout.nodes[node].field.kind {
                Type::Interval => interval_parts(&values, slots),
                _ => finish_fields(layout, columns, node, fields, slots)?,
            };
            Arc::new(StructArray::try_new(fields.clone(), arrays, nulls)?)
        }
        DataType::Utf8 => Arc::new(StringArray::try_new(
            offsets(values, slots, has_all_ends),
            Buffer::from_vec(text),
            nulls,
        )?),
        DataType::Binary => Arc::new(BinaryArray::try_new(
            offsets(values, slots, has_all_ends),
            Buffer::from_vec(text),
            nulls,
        )?),
        DataType::Boolean => {
            let bytes = &values.as_slice()[..slots];
            Arc::new(BooleanArray::new(
                BooleanBuffer::collect_bool(slots, |at| bytes[at] != 0),
                nulls,
            ))
        }
        DataType::Int64 => primitive::<Int64Type>(data_type, values, slots, nulls),
        DataType::Float64 => primitive::<Float64Type>(data_type, values, slots, nulls),
        DataType::Date32 => primitive::<Date32Type>(data_type, values, slots, nulls),
        DataType::Time64(_) => primitive::<Time64MicrosecondType>(data_type, values, slots, nulls),
        DataType::Timestamp(..) => {
            primitive::<TimestampMicrosecondType>(data_type, values, slots, nulls)
        }
        DataType::Decimal128(..) => primitive::<Decimal128Type>(data_type, values, slots, nulls),
        DataType::Decimal256(..) => primitive::<Decimal256Type>(data_type, values, slots, nulls),
        other => unreachable!("no column is stored as {other}"),
    })
}

fn primitive<T: ArrowPrimitiveType>(
    data_type: &DataType,
    values: MutableBuffer,
    slots: usize,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let values = ScalarBuffer::new(values.into(), 0, slots);
    Arc::new(PrimitiveArray::<T>::new(values, nulls).with_data_type(data_type.clone()))
}

/// An unset slot ends where the one before it does.
fn offsets(mut ends: MutableBuffer, slots: usize, has_all_ends: bool) -> OffsetBuffer<i32> {
    ends.resize((slots + 1) * size_of::<i32>(), 0);
    if !has_all_ends {
        let mut highest = 0;
        for end in ends.typed_data_mut::<i32>() {
            highest = highest.max(*end);
            *end = highest;
        }
    }
    OffsetBuffer::new(ends.into())
}

fn interval_parts(values: &MutableBuffer, slots: usize) -> Vec<ArrayRef> {
    let halves = values.typed_data::<i32>().iter().copied();
    let part =
        |first| Int32Array::from_iter_values(halves.clone().skip(first).step_by(4).take(slots));
    let micros = values.typed_data::<i64>().iter().copied().skip(1).step_by(2).take(slots);
    vec![Arc::new(part(0)), Arc::new(part(1)), Arc::new(Int64Array::from_iter_values(micros))]
}
