//! Takes a request's rows as far as they can go without an order: checked, and ready to be staged.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rowonce_rows::arrow::{BadRow, DecodeError, MAX_BAD_ROWS};
use rowonce_store::Body;
use rowonce_transport::Result;
use rowonce_wire::storage::RowError;
use rowonce_wire::storage::row_error::RowErrorCode;
use rowonce_wire::{Code, Status, StreamName};

use super::about;
use super::budget::{Budgets, Share};
use super::writer::{Definition, Effect, Fault, MissingValues, Payload, Writer};
use crate::{Warehouse, store_status, workers};

/// Up to these sizes, decoding takes less time than handing the rows to another thread and back.
const SMALL_REQUEST_BYTES: usize = 8 << 10;
const SMALL_DECODING_BYTES: usize = 256 << 10;
/// The store writes a larger batch to a file at once, so only a smaller one waits in memory.
const INLINE_BODY_BYTES: usize = 256 << 10;
const MAX_ROW_ERROR_BYTES: usize = 1000;

/// A request's rows as they came. They are kept until the commit, in case the table changes.
pub(super) struct Input {
    stream: StreamName,
    payload: Payload,
    missing: MissingValues,
    _held: Share,
}

pub(super) struct Prepared {
    pub(super) rows: Rows,
    /// What the rows were taken for, if they were read far enough to tell.
    pub(super) effect: Option<Effect>,
    /// What they were made from, unless no table could take them.
    origin: Option<(Arc<Input>, Arc<Writer>)>,
}

pub(super) enum Rows {
    Ready { count: u64, body: Body },
    Refused(Status, Vec<RowError>),
}

impl Input {
    /// Waits for room for the request, and for whichever outcome it may have.
    pub(super) async fn admit(
        budgets: &Budgets,
        stream: StreamName,
        payload: Payload,
        missing: MissingValues,
        writer: &Writer,
    ) -> Arc<Self> {
        let body = writer.decoding_bytes(&payload).min(INLINE_BODY_BYTES);
        let errors = payload.rows().min(MAX_BAD_ROWS) * MAX_ROW_ERROR_BYTES;
        let _held = budgets.hold(payload.bytes() + missing.bytes() + body.max(errors)).await;
        Arc::new(Self { stream, payload, missing, _held })
    }

    pub(super) fn is_small_for(&self, writer: &Writer) -> bool {
        self.payload.bytes() <= SMALL_REQUEST_BYTES
            && writer.decoding_bytes(&self.payload) <= SMALL_DECODING_BYTES
    }
}

/// `effect` is what the connection's earlier rows had, where that is known to matter.
pub(super) async fn prepare(
    warehouse: Warehouse,
    input: Arc<Input>,
    writer: Arc<Writer>,
    mut effect: Option<Effect>,
) -> Result<Prepared> {
    let mut room = warehouse.budgets.decoding(writer.decoding_bytes(&input.payload)).await;
    let origin = (input.clone(), writer.clone());
    let write = move || {
        let (Input { stream, payload, missing, .. }, writer) = (&*origin.0, &origin.1);
        (writer.write(payload, missing, stream.is_default(), &mut effect), effect)
    };
    let (stored, effect) = match input.is_small_for(&writer) {
        true => catch_unwind(AssertUnwindSafe(write))
            .map_err(|_| about(&input.stream, Code::Internal, "Decoding the rows failed."))?,
        false => workers::run(write).await?,
    };
    let rows = match stored {
        Ok(stored) => {
            drop(room.split(room.num_permits().saturating_sub(stored.len())));
            let body = warehouse.store.prepare(stored).await.map_err(store_status)?;
            Rows::Ready { count: input.payload.rows() as u64, body }
        }
        Err(fault) => refusal(fault, &input.stream),
    };
    Ok(Prepared { rows, effect, origin: Some((input, writer)) })
}

impl Prepared {
    pub(super) fn refused(status: Status) -> Self {
        Self { rows: Rows::Refused(status, Vec::new()), effect: None, origin: None }
    }

    /// Whether knowing this from the start would have given the same result.
    pub(super) fn suits(&self, definition: &Arc<Definition>, effect: Option<Effect>) -> bool {
        self.origin.as_ref().is_none_or(|(_, writer)| writer.definition == *definition)
            && self.effect.zip(effect).is_none_or(|(taken, known)| taken == known)
    }

    /// Checks the rows again, by what is known now.
    pub(super) async fn redo(
        &mut self,
        warehouse: &Warehouse,
        definition: Arc<Definition>,
        effect: Option<Effect>,
    ) -> Result<()> {
        let Some((input, writer)) = self.origin.clone() else { return Ok(()) };
        let writer =
            Writer::shared(warehouse, definition, writer.schema.clone(), &input.stream).await?;
        let redone = prepare(warehouse.clone(), input, writer, effect).await?;
        std::mem::replace(self, redone).abandon(warehouse).await;
        Ok(())
    }

    pub(super) async fn abandon(self, warehouse: &Warehouse) {
        if let Rows::Ready { body, .. } = self.rows {
            warehouse.store.abandon(body).await;
        }
    }
}

fn refusal(fault: Fault, stream: &StreamName) -> Rows {
    let row_error = |BadRow { index, message, .. }| RowError {
        index: index as i64,
        code: RowErrorCode::FieldsError.into(),
        message: message[..message.floor_char_boundary(MAX_ROW_ERROR_BYTES)].into(),
    };
    let status = match &fault {
        Fault::Decode(error) => about(stream, Code::InvalidArgument, error),
        Fault::Unreadable(problem) => about(stream, Code::InvalidArgument, problem),
    };
    match fault {
        Fault::Decode(DecodeError::Rows(bad)) => {
            Rows::Refused(status, bad.into_iter().map(row_error).collect())
        }
        _ => Rows::Refused(status, Vec::new()),
    }
}
