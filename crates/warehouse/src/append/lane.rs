//! What one connection knows of one stream, and what an append does to that.

use std::sync::Arc;

use parking_lot::Mutex;
use rowonce_append::Ordinal;
use rowonce_append::stream::StreamError;
use rowonce_store::{Txn, Version};
use rowonce_transport::Result;
use rowonce_wire::storage::AppendRowsResponse;
use rowonce_wire::storage::append_rows_response::{AppendResult, Response};
use rowonce_wire::{Code, Status, StreamName};

use super::prepare::{Prepared, Rows};
use super::writer::{Definition, Effect};
use super::{Position, about};
use crate::streams::{OpenStream, table_not_found};
use crate::{Options, Warehouse};

/// Only the committer changes it.
pub(super) struct Lane {
    pub(super) name: StreamName,
    progress: Mutex<Progress>,
}

#[derive(Clone)]
pub(super) struct Progress {
    stream: OpenStream,
    /// That of `stream.table`.
    pub(super) definition: Arc<Definition>,
    /// Whether the client has yet to be told of the table's schema.
    schema_is_news: bool,
    /// Settled by the first rows that are stored.
    pub(super) effect: Option<Effect>,
    claim: Claim,
    /// Why the connection cannot go on with this stream.
    ended: Option<Status>,
    is_unsaved: bool,
}

/// A connection's hold on a created stream.
#[derive(Clone)]
struct Claim {
    /// Begins with the time, so a later connection has a greater one.
    id: String,
    /// Who held the stream when this connection came. It yields even if the clock was set back.
    predecessor: Option<String>,
    is_made: bool,
}

impl Lane {
    pub(super) fn new(mut stream: OpenStream, definition: Arc<Definition>) -> Arc<Self> {
        // Equal, but shared with the other connections to the table.
        stream.table.schema = definition.schema.clone();
        let predecessor = stream.record.connection.clone();
        let claim = Claim { id: Version::unique().to_string(), predecessor, is_made: false };
        let name = stream.name.clone();
        let progress = Progress {
            stream,
            definition,
            schema_is_news: false,
            effect: None,
            claim,
            ended: None,
            is_unsaved: false,
        };
        Arc::new(Self { name, progress: Mutex::new(progress) })
    }

    pub(super) fn definition(&self) -> Arc<Definition> {
        self.progress.lock().definition.clone()
    }

    /// A copy to apply appends to, and to [`keep`](Self::keep) if their transaction holds.
    pub(super) fn draft(&self) -> Progress {
        self.progress.lock().clone()
    }

    pub(super) fn keep(&self, draft: Progress) {
        *self.progress.lock() = draft;
    }

    /// Reads the stream and its table again.
    pub(super) async fn refresh(&self, warehouse: &Warehouse) {
        let current = warehouse.open_stream(&self.name).await;
        let mut progress = self.progress.lock();
        progress.ended = current.and_then(|current| progress.catch_up(current)).err();
    }
}

impl Progress {
    /// Whether the stream may have expired. A guard cannot tell, since nothing is written then.
    pub(super) fn may_have_expired(&self, options: &Options) -> bool {
        let OpenStream { name, table, record } = &self.stream;
        !name.is_default() && record.has_expired(table, options)
    }

    pub(super) fn check_open(&self) -> Result<()> {
        self.ended.clone().map_or(Ok(()), Err)
    }

    /// Stages the rows, or refuses them. An error ends the connection.
    pub(super) fn apply(
        &mut self,
        Position { offset, ordinal }: Position,
        prepared: &Prepared,
        txn: &mut Txn,
    ) -> Result<AppendRowsResponse> {
        self.claim()?;
        let (stream, mut reply) = (&mut self.stream, AppendRowsResponse::default());
        let outcome = match &prepared.rows {
            Rows::Ready { count, body } => {
                stream.record.state.handle_append(offset, *count).map(|rows| {
                    let offset = (!stream.name.is_default()).then_some(rows.start.cast_signed());
                    let segment = stream.segment(txn);
                    let ordinal = ordinal.map(Ordinal::get);
                    txn.stage_at(&stream.table.id, &segment, rows, body.clone(), ordinal);
                    (self.is_unsaved, self.effect) = (true, prepared.effect);
                    let is_news = std::mem::take(&mut self.schema_is_news);
                    reply.updated_schema = is_news.then(|| (&stream.table.schema).into());
                    Response::AppendResult(AppendResult { offset })
                })
            }
            Rows::Refused(status, bad_rows) => stream.record.state.check_append(offset).map(|()| {
                reply.row_errors.clone_from(bad_rows);
                Response::Error(status.clone())
            }),
        };
        let refusal = |error: StreamError| Response::Error(error.to_status(&stream.name));
        Ok(AppendRowsResponse { response: Some(outcome.unwrap_or_else(refusal)), ..reply })
    }

    /// Adds what the appends did to the transaction, and says whether that is anything.
    pub(super) fn save(&mut self, txn: &mut Txn) -> bool {
        if !std::mem::take(&mut self.is_unsaved) {
            self.stream.table.guard(txn);
            return false;
        }
        self.stream.save(txn);
        if self.effect == Some(Effect::Change) && !self.stream.table.has_changes {
            self.stream.table.has_changes = true;
            self.stream.table.rewrite(txn);
        }
        true
    }

    /// Even a refused append takes the stream over, so that the end which it reports stays true.
    fn claim(&mut self) -> Result<()> {
        let (OpenStream { name, record, .. }, claim) = (&mut self.stream, &mut self.claim);
        // This comes first, since it tells a client that connecting again is no use.
        record.state.check_append(None).map_err(|error| error.to_status(name))?;
        if name.is_default() || record.connection.as_ref() == Some(&claim.id) {
            return Ok(());
        }
        let is_earlier = record.connection.as_ref().is_none_or(|holder| *holder < claim.id);
        if claim.is_made || !(is_earlier || record.connection == claim.predecessor) {
            let problem = "Closing the stream because another connection has taken it over.";
            return Err(about(name, Code::Aborted, problem));
        }
        record.connection = Some(claim.id.clone());
        (claim.is_made, self.is_unsaved) = (true, true);
        Ok(())
    }

    fn catch_up(&mut self, mut current: OpenStream) -> Result<()> {
        if current.table.id != self.stream.table.id {
            return Err(table_not_found(&current.name));
        }
        if current.table.generation != self.stream.table.generation {
            let problem = "Closing the stream because the table's schema was replaced.";
            return Err(about(&current.name, Code::Aborted, problem));
        }
        let definition = Definition::of(&current.table);
        if definition != self.definition {
            self.schema_is_news |= definition.schema != self.definition.schema;
            self.definition = definition;
        }
        current.table.schema = self.definition.schema.clone();
        self.stream = current;
        Ok(())
    }
}
