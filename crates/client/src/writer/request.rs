//! The rows of one append, and the schema that they are encoded with.

use std::sync::Arc;

use prost::Message;
use rowonce_append::writer::Payload;
use rowonce_rows::{Field, Plan, Type};
use rowonce_wire::{MAX_REQUEST_BYTES, ProtoRows};

/// Room for a request's stream name and other small fields.
const HEADER_BYTES: usize = 16 << 10;
/// NULLs take no bytes in a request, but a server holds a cell for each.
const MAX_CELLS: usize = 1 << 20;

/// A plan, with the limits that follow from it.
#[derive(Debug)]
pub(super) struct Layout {
    pub(super) id: u64,
    pub(super) plan: Plan,
    /// Of one request. It leaves room for the descriptor, since any may be a connection's first.
    pub(super) max_bytes: usize,
    pub(super) max_rows: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Request {
    pub(super) id: u64,
    pub(super) layout: Arc<Layout>,
    pub(super) rows: ProtoRows,
    pub(super) numbers: RowNumbers,
}

/// Which of a writer's rows are in a request. Only rows that were refused leave gaps.
#[derive(Clone, Debug, Default)]
pub(super) struct RowNumbers {
    pub(super) first: u64,
    /// Ascending.
    pub(super) skipped: Vec<u64>,
}

impl Layout {
    pub(super) fn new(id: u64, plan: Plan) -> Self {
        let reserved = HEADER_BYTES + plan.descriptor().encoded_len();
        let max_rows = MAX_CELLS / count_columns(plan.schema().fields()).max(1);
        Self { id, plan, max_bytes: MAX_REQUEST_BYTES.saturating_sub(reserved), max_rows }
    }
}

impl RowNumbers {
    pub(super) fn starting_at(first: u64) -> Self {
        Self { first, skipped: Vec::new() }
    }

    pub(super) fn of(&self, index: u64) -> u64 {
        let past_gap = |number, &skipped| number + u64::from(skipped <= number);
        self.skipped.iter().fold(self.first + index, past_gap)
    }
}

impl Payload for Request {
    fn rows(&self) -> u64 {
        self.rows.len() as u64
    }

    fn bytes(&self) -> usize {
        self.rows.frames().len()
    }

    fn schema_id(&self) -> u64 {
        self.layout.id
    }

    fn without(&self, indexes: &[u64]) -> Self {
        let is_kept = |(index, _): &(u64, _)| indexes.binary_search(index).is_err();
        let rows: ProtoRows = (0..).zip(self.rows.iter()).filter(is_kept).map(|(_, r)| r).collect();
        let mut numbers = self.numbers.clone();
        numbers.skipped.extend(indexes.iter().map(|&index| self.numbers.of(index)));
        numbers.skipped.sort_unstable();
        Self { id: self.id, layout: self.layout.clone(), rows: rows.into_shared(), numbers }
    }
}

fn count_columns(fields: &[Field]) -> usize {
    let inside = |field: &Field| match &field.kind {
        Type::Struct(fields) => count_columns(fields),
        _ => 0,
    };
    fields.len() + fields.iter().map(inside).sum::<usize>()
}
