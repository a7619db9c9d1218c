//! The rows of one append, and the schema that they are encoded with.

use std::sync::{Arc, OnceLock};

use prost::Message;
use rowonce_append::Ordinal;
use rowonce_append::writer::Payload;
use rowonce_rows::{Field, MessageType, Plan, Type};
use rowonce_wire::storage::append_rows_request::{ProtoData, Rows};
use rowonce_wire::storage::{AppendRowsRequest, ProtoSchema};
use rowonce_wire::{MAX_REQUEST_BYTES, ProtoRows};

const TRACE_ID: &str = concat!("rowonce:", env!("CARGO_PKG_VERSION"));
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
    message_type: OnceLock<MessageType>,
}

#[derive(Clone, Debug)]
pub(super) struct Request {
    pub(super) id: u64,
    pub(super) layout: Arc<Layout>,
    pub(super) rows: ProtoRows,
    pub(super) numbers: RowNumbers,
    /// Only in an atomic write.
    pub(super) ordinal: Option<Ordinal>,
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
        // The missing-value settings may name every column once more.
        let reserved = HEADER_BYTES + 2 * plan.descriptor().encoded_len();
        let max_rows = MAX_CELLS / count_columns(plan.schema().fields()).max(1);
        let max_bytes = MAX_REQUEST_BYTES.saturating_sub(reserved);
        Self { id, plan, max_bytes, max_rows, message_type: OnceLock::new() }
    }
}

impl Request {
    /// `opening` names the stream, if the connection does not know it and the schema yet.
    pub(super) fn into_message(
        self,
        opening: Option<&str>,
        mut message: AppendRowsRequest,
    ) -> AppendRowsRequest {
        let writer_schema = opening.map(|stream| {
            (message.write_stream, message.trace_id) = (stream.into(), TRACE_ID.into());
            ProtoSchema { proto_descriptor: Some(self.layout.plan.descriptor().clone()) }
        });
        if let Some(ordinal) = self.ordinal {
            message.trace_id = ordinal.to_trace_id(TRACE_ID);
        }
        message.rows = Some(Rows::ProtoRows(ProtoData { writer_schema, rows: Some(self.rows) }));
        message
    }

    /// For the report of a row that the destination refused.
    pub(super) fn row_as_json(&self, index: usize) -> Option<String> {
        let Layout { plan, message_type, .. } = &*self.layout;
        let message_type = message_type.get_or_init(|| MessageType::of_plan(plan));
        message_type.to_json(self.rows.iter().nth(index)?, plan.schema()).ok()
    }
}

impl RowNumbers {
    pub(super) fn starting_at(first: u64) -> Self {
        Self { first, skipped: Vec::new() }
    }

    /// Those of the rows from this index on.
    pub(super) fn from(&self, index: u64) -> Self {
        let first = self.of(index);
        Self { first, skipped: self.skipped.iter().copied().filter(|&row| row > first).collect() }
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
        Self { layout: self.layout.clone(), rows: rows.into_shared(), numbers, ..*self }
    }
}

fn count_columns(fields: &[Field]) -> usize {
    let inside = |field: &Field| match &field.kind {
        Type::Struct(fields) => count_columns(fields),
        _ => 0,
    };
    fields.len() + fields.iter().map(inside).sum::<usize>()
}
