//! One pass over the rows of a request.

use std::collections::BTreeMap;

use arrow_array::{RecordBatch, RecordBatchOptions};
use rowonce_wire::ProtoRows;
use rowonce_wire::descriptor::Type as Proto;

use super::column::{Column, finish_fields};
use super::convert::{self, Target};
use super::layout::Layout;
use super::plan::{Action, Message, Rule, Step};
use super::reader::{DELIMITED, Reader};
use super::source::{Scalar, Source, wire_type};
use super::{BadRow, DecodeError, Decoder, MAX_BAD_ROWS, MAX_DECODED_BYTES};
use crate::Type;

/// How closely a pass looks. All accept only good rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Care {
    /// Like `Quick`, but also gives up on good rows whose fields are out of order.
    InBlocks,
    /// Checks UTF-8 a whole column at a time, and stops at the first fault.
    Quick,
    /// Checks UTF-8 value by value, and names the bad rows.
    Thorough,
}

pub(super) struct Pass<'a> {
    pub(super) layout: &'a Layout,
    pub(super) bytes: &'a [u8],
    care: Care,
    pub(super) columns: Vec<Column>,
    pub(super) bytes_left: usize,
    /// What is wrong with the last value of each node. A later occurrence may yet replace it.
    pub(super) doubts: BTreeMap<usize, String>,
    scratch: String,
}

/// Why a row was given up. Boxed, to keep results small on the hot path.
type Outcome<T = ()> = Result<T, Box<Fault>>;

pub(super) enum Fault {
    Row(String),
    TooLarge,
}

impl<'a> Pass<'a> {
    pub(super) fn run(
        decoder: &'a Decoder,
        rows: &'a ProtoRows,
        care: Care,
    ) -> Result<RecordBatch, DecodeError> {
        let layout = &decoder.layout;
        let fixed_bytes = rows.len().saturating_mul(layout.nodes[0].slot_bytes);
        let mut pass = Self {
            layout,
            bytes: rows.frames(),
            care,
            bytes_left: MAX_DECODED_BYTES.checked_sub(fixed_bytes).ok_or(DecodeError::TooLarge)?,
            columns: layout.nodes.iter().map(|_| Column::default()).collect(),
            doubts: BTreeMap::new(),
            scratch: String::new(),
        };
        pass.grow(0, rows.len());
        if care == Care::InBlocks {
            pass.rows_in_blocks(&decoder.row, rows.len()).ok_or(DecodeError::Rows(Vec::new()))?;
        } else {
            pass.rows(&decoder.row, rows.len())?;
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let schema = decoder.schema.clone();
        finish_fields(layout, &mut pass.columns, 0, schema.fields(), rows.len())
            .and_then(|arrays| RecordBatch::try_new_with_options(schema, arrays, &options))
            .map_err(|error| {
                DecodeError::Rows(vec![BadRow { index: 0, message: error.to_string() }])
            })
    }

    fn rows(&mut self, row: &Message, count: usize) -> Result<(), DecodeError> {
        let mut reader = Reader { bytes: self.bytes, at: 0 };
        let mut bad = Vec::new();
        let unframed = |index| BadRow { index, message: "The row is not framed correctly.".into() };
        for index in 0..count {
            let tag = reader.fixed().filter(|tag| *tag == [ProtoRows::ROW_TAG]);
            let Some(end) = tag.and_then(|_| reader.value_end(self.bytes.len())) else {
                bad.push(unframed(index));
                break;
            };
            let read = self.message(row, index, reader.at, end);
            if let Err(fault) = read.and_then(|()| self.close(row, 0, index)) {
                let Fault::Row(message) = *fault else { return Err(DecodeError::TooLarge) };
                bad.push(BadRow { index, message });
                self.doubts.clear();
                if self.care == Care::Quick || bad.len() == MAX_BAD_ROWS {
                    break;
                }
            }
            reader.at = end;
        }
        if bad.is_empty() && reader.at != self.bytes.len() {
            bad.push(unframed(count.saturating_sub(1)));
        }
        if bad.is_empty() { Ok(()) } else { Err(DecodeError::Rows(bad)) }
    }

    fn message(&mut self, message: &Message, slot: usize, at: usize, end: usize) -> Outcome {
        let mut reader = Reader { bytes: self.bytes, at };
        while reader.at < end {
            let tag = reader.short_varint().ok_or_else(broken)?;
            match message.step(tag >> 3) {
                Some(step) if step.single_wire_type == tag as u8 & 7 => {
                    self.value(step, slot, &mut reader, end)?;
                }
                Some(step) => reader.at = self.elements(step, tag, slot, reader.at, end)?,
                None => reader.at = self.skip(tag, reader.at, end)?,
            }
        }
        if reader.at == end { Ok(()) } else { Err(broken()) }
    }

    /// Stores a value in its preferred form, and leaves all else to [`Self::convert`].
    #[inline(always)]
    pub(super) fn value(
        &mut self,
        step: &Step,
        slot: usize,
        reader: &mut Reader,
        limit: usize,
    ) -> Outcome {
        let start = reader.at;
        let column = &mut self.columns[step.node];
        let source = match &step.action {
            Action::Bool => {
                column.set(slot, [u8::from(reader.short_varint().ok_or_else(broken)? != 0)]);
                return Ok(());
            }
            Action::Int64 => {
                column.set(slot, reader.varint().ok_or_else(broken)?.to_ne_bytes());
                return Ok(());
            }
            Action::Double => {
                let bits = u64::from_le_bytes(reader.fixed().ok_or_else(broken)?);
                column.set(slot, bits.to_ne_bytes());
                return Ok(());
            }
            Action::String if self.care == Care::Thorough => &Source::Plain(Proto::String),
            Action::String | Action::Bytes => {
                let end = reader.value_end(limit).ok_or_else(broken)?;
                let length = end - reader.at;
                self.bytes_left = self.bytes_left.checked_sub(length).ok_or_else(too_large)?;
                column.set_text(slot, &reader.bytes[reader.at..], length);
                reader.at = end;
                return Ok(());
            }
            Action::Numeric => {
                let end = reader.value_end(limit).ok_or_else(broken)?;
                if let Some(value) = short_numeric(&reader.bytes[reader.at..], end - reader.at) {
                    column.set(slot, i128::from(value).to_ne_bytes());
                    reader.at = end;
                    return Ok(());
                }
                &Source::Plain(Proto::Bytes)
            }
            Action::Timestamp => {
                let micros = reader.varint().ok_or_else(broken)? as i64;
                if convert::TIMESTAMPS.contains(&micros) {
                    column.set(slot, micros.to_ne_bytes());
                    return Ok(());
                }
                &Source::Plain(Proto::Int64)
            }
            Action::Date => {
                let days = reader.varint().ok_or_else(broken)? as i32;
                if convert::DATES.contains(&days) {
                    column.set(slot, days.to_ne_bytes());
                    return Ok(());
                }
                &Source::Plain(Proto::Int32)
            }
            Action::Message(message) => {
                column.mark(slot);
                let end = reader.value_end(limit).ok_or_else(broken)?;
                return self.message(message, slot, std::mem::replace(&mut reader.at, end), end);
            }
            Action::Convert(source) => source,
        };
        reader.at = self.convert(source, step, slot, start, limit)?;
        Ok(())
    }

    /// Reads one element of an array, or a packed run of them. Returns where it ends.
    #[inline(never)]
    pub(super) fn elements(
        &mut self,
        step: &Step,
        tag: u64,
        slot: usize,
        at: usize,
        limit: usize,
    ) -> Outcome<usize> {
        let mut reader = Reader { bytes: self.bytes, at };
        let wire_type = tag as u8 & 7;
        let packed = wire_type != step.wire_type;
        if !step.is_repeated() || (packed && wire_type != DELIMITED) {
            let problem = format!("Wire type {wire_type} does not match the descriptor");
            return Err(self.bad_value(step.node, &problem));
        }
        let end = if packed { reader.value_end(limit).ok_or_else(broken)? } else { limit };
        while !packed || reader.at < end {
            let element = self.open(step.node, 1)?;
            self.value(step, element, &mut reader, end)?;
            if let Action::Message(message) = &step.action {
                self.close(message, step.node, element)?;
            }
            self.columns[step.node - 1].set_end(slot, element + 1);
            if !packed {
                return Ok(reader.at);
            }
        }
        if reader.at == end { Ok(end) } else { Err(broken()) }
    }

    /// Adds slots for elements, and returns the first.
    #[inline(always)]
    pub(super) fn open(&mut self, node: usize, count: usize) -> Outcome<usize> {
        let slot_bytes = self.layout.nodes[node].slot_bytes;
        self.bytes_left = self.bytes_left.checked_sub(count * slot_bytes).ok_or_else(too_large)?;
        let column = &mut self.columns[node];
        let slot = column.slots;
        column.slots += count;
        if column.slots > column.capacity {
            self.grow(node, slot + count + slot.min(self.bytes_left / slot_bytes));
        }
        Ok(slot)
    }

    #[cold]
    fn grow(&mut self, node: usize, capacity: usize) {
        for &member in &self.layout.nodes[node].members {
            self.columns[member].grow(capacity, self.layout.nodes[member].width);
        }
    }

    /// Settles a row or an element, to which nothing more can be added.
    #[inline(always)]
    fn close(&mut self, message: &Message, node: usize, slot: usize) -> Outcome {
        if !self.doubts.is_empty() {
            self.settle_doubts(node, slot)?;
        }
        for duty in &message.duties {
            let met = !matches!(duty.rule, Rule::Ordered) && self.columns[duty.node].is_set(slot);
            if !met && duty.parent.is_none_or(|parent| self.columns[parent].is_set(slot)) {
                self.enforce(&duty.rule, duty.node, slot)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn enforce(&mut self, rule: &Rule, node: usize, slot: usize) -> Outcome {
        match rule {
            Rule::Required => {
                let path = &self.layout.nodes[node].path;
                Err(Fault::Row(format!("Field value of {path} cannot be empty.")).into())
            }
            Rule::Default(source, fallback) => self
                .store(source, node, slot, fallback.scalar())?
                .map_err(|problem| self.bad_value(node, &problem)),
            Rule::Ordered => {
                let bound =
                    |node: usize| self.columns[node].bound(slot, self.layout.nodes[node].width);
                match (bound(node + 1), bound(node + 2)) {
                    (Some(start), Some(end)) if start >= end => {
                        Err(self.bad_value(node, "The start of a RANGE must be before its end"))
                    }
                    _ => Ok(()),
                }
            }
        }
    }

    #[cold]
    fn settle_doubts(&mut self, node: usize, slot: usize) -> Outcome {
        let within = &self.layout.nodes[node].descendants;
        let doubts: Vec<_> = self.doubts.extract_if(within.clone(), |_, _| true).collect();
        match doubts.iter().find(|(node, _)| !self.columns[*node].is_set(slot)) {
            Some((node, problem)) => Err(self.bad_value(*node, problem)),
            None => Ok(()),
        }
    }

    /// Reads a value of any type and stores it with every check. Returns where it ends.
    #[inline(never)]
    fn convert(
        &mut self,
        source: &Source,
        step: &Step,
        slot: usize,
        at: usize,
        limit: usize,
    ) -> Outcome<usize> {
        let node = step.node;
        let reader = &mut Reader { bytes: self.bytes, at };
        let value = match *source {
            Source::Plain(proto) => Ok(Scalar::read(proto, reader, limit).ok_or_else(broken)?),
            Source::Enum(_) => Ok(Scalar::read(Proto::Enum, reader, limit).ok_or_else(broken)?),
            Source::Wrapper(proto) => match parts([proto], reader, limit).ok_or_else(broken)? {
                [Some(value)] => Ok(value),
                // An empty second occurrence leaves the first as it is.
                [None] if self.columns[node].is_set(slot) || self.doubts.contains_key(&node) => {
                    return Ok(reader.at);
                }
                [None] => Ok(Scalar::zero(proto)),
            },
            Source::Timestamp | Source::Duration => {
                let read = parts([Proto::Int64, Proto::Int32], reader, limit).ok_or_else(broken)?;
                let (last_slot, merged) = &mut self.columns[node].last_seconds;
                if std::mem::replace(last_slot, slot) != slot {
                    *merged = [0; 2];
                }
                for (merged, part) in merged.iter_mut().zip(read) {
                    if let Some(Scalar::Integer(part)) = part {
                        *merged = part as i64;
                    }
                }
                convert::micros(source, merged[0], merged[1])
            }
        };
        let stored = match value {
            Ok(value) => self.store(source, node, slot, value)?,
            Err(problem) => Err(problem),
        };
        if let Err(problem) = stored {
            if step.is_repeated() {
                return Err(self.bad_value(node, &problem));
            }
            self.columns[node].unmark(slot);
            self.doubts.insert(node, problem);
        }
        Ok(reader.at)
    }

    /// The inner error says what is wrong with the value.
    fn store(
        &mut self,
        source: &Source,
        node: usize,
        slot: usize,
        value: Scalar,
    ) -> Outcome<Result<(), String>> {
        let field = &self.layout.nodes[node].field;
        let value = match (source, value, &field.kind) {
            (Source::Enum(values), Scalar::Integer(number), Type::String) => {
                match values.name(number) {
                    Some(name) => Scalar::Text(name.as_bytes()),
                    None => return Ok(Err(format!("The enum has no value {number}"))),
                }
            }
            _ => value,
        };
        if let Scalar::Text(text) | Scalar::Bytes(text) = value
            && matches!(field.kind, Type::String | Type::Bytes | Type::Json | Type::Geography)
        {
            self.bytes_left = self.bytes_left.checked_sub(text.len()).ok_or_else(too_large)?;
        }
        let column = &mut self.columns[node];
        Ok(Target { field, column, slot, scratch: &mut self.scratch }.store(value))
    }

    #[inline(never)]
    fn skip(&self, tag: u64, at: usize, limit: usize) -> Outcome<usize> {
        let mut reader = Reader { bytes: self.bytes, at };
        reader.skip(tag, limit).ok_or_else(broken)?;
        Ok(reader.at)
    }

    #[cold]
    fn bad_value(&self, node: usize, problem: &str) -> Box<Fault> {
        Fault::Row(format!("{problem} on field {}.", self.layout.nodes[node].path)).into()
    }
}

/// A NUMERIC of up to eight bytes, which cannot be out of range.
#[inline(always)]
pub(super) fn short_numeric(bytes: &[u8], length: usize) -> Option<i64> {
    let word = bytes.first_chunk().filter(|_| (1..=8).contains(&length))?;
    let unused_bits = 64 - 8 * length;
    Some(i64::from_le_bytes(*word) << unused_bits >> unused_bits)
}

/// Reads a small message whose fields are numbered from 1 and have these types.
fn parts<'a, const N: usize>(
    types: [Proto; N],
    reader: &mut Reader<'a>,
    limit: usize,
) -> Option<[Option<Scalar<'a>>; N]> {
    let end = reader.value_end(limit)?;
    let mut parts = [None; N];
    while reader.at < end {
        let tag = reader.short_varint()?;
        match (0..N).find(|&index| index as u64 + 1 == tag >> 3) {
            Some(index) if wire_type(types[index]) == tag as u8 & 7 => {
                parts[index] = Some(Scalar::read(types[index], reader, end)?);
            }
            Some(_) => return None,
            None => reader.skip(tag, end)?,
        }
    }
    (reader.at == end).then_some(parts)
}

#[cold]
fn broken() -> Box<Fault> {
    Fault::Row("The row is not a valid protocol buffer message.".into()).into()
}

#[cold]
fn too_large() -> Box<Fault> {
    Fault::TooLarge.into()
}
