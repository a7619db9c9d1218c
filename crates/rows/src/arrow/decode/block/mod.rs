//! Reads 64 messages at a time, one field after another.
//!
//! Nearly every writer sends its fields in the order of their numbers. Then each field is one tight
//! loop over the messages, in which no step waits for the one before. Anything else, faults included,
//! gives `None`, and the request is read again row by row.

mod field;
#[cfg(test)]
mod tests;

use rowonce_wire::ProtoRows;

use self::field::Key;
use super::pass::Pass;
use super::plan::{Action, Message, Rule, Step};
use super::reader::Reader;
use crate::Type;

const BLOCK: usize = u64::BITS as usize;

/// What is still unread of one message.
#[derive(Clone, Copy, Default)]
struct Span {
    at: u32,
    end: u32,
}

/// Whether blocks are worth trying. They visit every NULL, which a pass by rows never sees.
pub(super) fn suits(row: &Message, rows: &ProtoRows) -> bool {
    let bytes = rows.frames().len();
    i32::try_from(bytes).is_ok() && rows.len().saturating_mul(row.dense_steps().count()) <= bytes
}

impl Pass<'_> {
    pub(super) fn rows_in_blocks(&mut self, row: &Message, count: usize) -> Option<()> {
        let mut rest = Span { at: 0, end: self.bytes.len() as u32 };
        let mut spans = [Span::default(); BLOCK];
        for first in (0..count).step_by(BLOCK) {
            let spans = &mut spans[..BLOCK.min(count - first)];
            fetch(&self.bytes[rest.at as usize..], self.bytes.len() / count * BLOCK);
            for span in &mut *spans {
                *span = rest.take_delimited(self.bytes, Key::ROW)??;
            }
            self.whole_messages(row, 0, first, spans)?;
            if first == 0 {
                let to_come = f64::from(rest.end - rest.at) / f64::from(rest.at);
                self.columns.iter_mut().for_each(|column| column.expect_text(to_come));
            }
        }
        rest.is_empty().then_some(())
    }

    /// Reads and settles rows or elements, which take the slots from `first` on.
    fn whole_messages(
        &mut self,
        message: &Message,
        node: usize,
        first: usize,
        spans: &mut [Span],
    ) -> Option<()> {
        let all = all_of(spans);
        self.columns[node].mark_block(first, all);
        self.fields(message, first, spans)?;
        for duty in &message.duties {
            let mut unmet = all & duty.parent.map_or(all, |it| self.columns[it].block(first));
            if !matches!(duty.rule, Rule::Ordered) {
                unmet &= !self.columns[duty.node].block(first);
            }
            for index in ones(unmet) {
                // Text lies in the order of its slots, so it is too late for a default.
                let kind = &self.layout.nodes[duty.node].field.kind;
                if matches!(kind, Type::String | Type::Bytes | Type::Json | Type::Geography) {
                    return None;
                }
                self.enforce(&duty.rule, duty.node, first + index).ok()?;
            }
        }
        Some(())
    }

    fn fields(&mut self, message: &Message, first: usize, spans: &mut [Span]) -> Option<()> {
        for (number, step) in message.dense_steps() {
            let key = Key::new(number, step.wire_type);
            match (&step.action, step.is_repeated()) {
                (Action::Message(inner), false) => self.structs(inner, step, key, first, spans)?,
                (Action::Message(inner), true) => self.arrays(inner, step, key, first, spans)?,
                (_, false) => self.scalars(step, key, first, spans)?,
                (_, true) => self.scalar_arrays(step, number, first, spans)?,
            }
        }
        (self.doubts.is_empty() && spans.iter().all(|span| span.is_empty())).then_some(())
    }

    fn structs(
        &mut self,
        inner: &Message,
        step: &Step,
        key: Key,
        first: usize,
        spans: &mut [Span],
    ) -> Option<()> {
        let (mut contents, mut found) = ([Span::default(); BLOCK], 0);
        for (index, (span, content)) in spans.iter_mut().zip(&mut contents).enumerate() {
            if let Some(taken) = span.take_delimited(self.bytes, key)? {
                *content = taken;
                found |= 1 << index;
            }
        }
        self.columns[step.node].mark_block(first, found);
        self.fields(inner, first, &mut contents[..spans.len()])
    }

    fn arrays(
        &mut self,
        inner: &Message,
        step: &Step,
        key: Key,
        first: usize,
        spans: &mut [Span],
    ) -> Option<()> {
        let (mut elements, mut waiting) = ([Span::default(); BLOCK], 0);
        for (span, slot) in spans.iter_mut().zip(first..) {
            while let Some(element) = span.take_delimited(self.bytes, key)? {
                elements[waiting] = element;
                waiting += 1;
                if waiting == BLOCK {
                    self.element_block(inner, step.node, &mut elements)?;
                    waiting = 0;
                }
            }
            let end = self.columns[step.node].slots + waiting;
            self.columns[step.node - 1].set_end(slot, end);
        }
        self.element_block(inner, step.node, &mut elements[..waiting])
    }

    fn element_block(&mut self, message: &Message, node: usize, spans: &mut [Span]) -> Option<()> {
        if spans.is_empty() {
            return Some(());
        }
        let first = self.open(node, spans.len()).ok()?;
        self.whole_messages(message, node, first, spans)
    }

    fn scalar_arrays(
        &mut self,
        step: &Step,
        number: usize,
        first: usize,
        spans: &mut [Span],
    ) -> Option<()> {
        for (span, slot) in spans.iter_mut().zip(first..) {
            while span.at < span.end {
                let mut reader = span.reader(self.bytes);
                let tag = reader.short_varint()?;
                if tag >> 3 != number as u64 {
                    break;
                }
                span.at = self.elements(step, tag, slot, reader.at, span.end as usize).ok()? as u32;
            }
        }
        Some(())
    }
}

impl Span {
    /// A value may have run past the end, which leaves the span not empty.
    fn is_empty(self) -> bool {
        self.at == self.end
    }

    fn reader(self, bytes: &[u8]) -> Reader<'_> {
        Reader { bytes, at: self.at as usize }
    }

    /// The content of the next field if that has this key, or `None` if its length is wrong.
    #[inline(always)]
    fn take_delimited(&mut self, bytes: &[u8], key: Key) -> Option<Option<Self>> {
        if !key.starts(*self, bytes) {
            return Some(None);
        }
        let mut reader = Reader { bytes, at: self.at as usize + key.len() };
        self.at = reader.value_end(self.end as usize)? as u32;
        Some(Some(Self { at: reader.at as u32, end: self.at }))
    }
}

/// Brings the first `length` bytes into the cache. Hopping from row to row would wait for each miss.
fn fetch(bytes: &[u8], length: usize) {
    const CACHE_LINE: usize = 64;
    let lines = bytes[..length.min(bytes.len())].as_chunks::<CACHE_LINE>().0;
    std::hint::black_box(lines.iter().fold(0, |all, line| all | line[0]));
}

/// A bit for each span, of which there is at least one.
fn all_of(spans: &[Span]) -> u64 {
    u64::MAX >> (BLOCK - spans.len())
}

/// The places of the set bits, from the lowest.
fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}
