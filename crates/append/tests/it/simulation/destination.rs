//! The far side: streams that follow the stream's core, and the store that holds the checkpoint.

use bytes::Bytes;
use rowonce_append::stream::{Stream, StreamKind};
use rowonce_append::writer::{Call, Payload, Reply};
use rowonce_wire::storage::append_rows_response::{AppendResult, Response};
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;
use rowonce_wire::storage::{AppendRowsResponse, RowError, StorageError};
use rowonce_wire::{Code, Status, StreamName};

use super::scenario::{Batch, Quirks, Row, Scenario};

pub(super) struct Destination {
    quirks: Quirks,
    streams: Vec<Record>,
    /// Rows that have become visible and are not yet checked.
    pub(super) published: Vec<Row>,
    pub(super) saved: Option<Bytes>,
    pub(super) saved_by: Option<usize>,
}

struct Record {
    name: StreamName,
    state: Stream,
    rows: Vec<Row>,
    committed: bool,
    expired: bool,
}

impl Destination {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let default = |table| {
            Record::new(scenario.table_of_lane(table).default_stream(), StreamKind::Default)
        };
        Self {
            quirks: scenario.quirks,
            streams: (0..scenario.tables).map(default).collect(),
            published: Vec::new(),
            saved: None,
            saved_by: None,
        }
    }

    /// Refuses the request's bad rows, and also the one at index `fickle`.
    pub(super) fn append(
        &mut self,
        stream: &StreamName,
        offset: Option<u64>,
        batch: Batch,
        fickle: Option<usize>,
    ) -> Result<AppendRowsResponse, Status> {
        let most_errors = if self.quirks.names_one_bad_row { 1 } else { usize::MAX };
        let record = self.find(stream)?;
        record.state.check_append(offset).map_err(|error| error.to_status(stream))?;
        let rows = batch.rows.iter().enumerate().rev();
        let refused = rows.filter(|&(index, row)| row.change.bad || fickle == Some(index));
        let row_errors: Vec<_> = refused.take(most_errors).map(row_error).collect();
        let response = if row_errors.is_empty() {
            let stored = record.state.handle_append(offset, batch.rows());
            let first = stored.map_err(|error| error.to_status(stream))?.start.cast_signed();
            record.rows.extend(batch.rows);
            Response::AppendResult(AppendResult { offset: (!stream.is_default()).then_some(first) })
        } else {
            Response::Error(Status::new(Code::InvalidArgument, "bad rows"))
        };
        self.publish(stream);
        Ok(AppendRowsResponse { response: Some(response), row_errors, ..Default::default() })
    }

    pub(super) fn call(&mut self, writer: usize, call: Call) -> Result<Reply, Status> {
        match call {
            Call::Create(table, kind) => {
                let name = table.stream(&format!("s{}", self.streams.len())).unwrap();
                self.streams.push(Record::new(name.clone(), kind));
                Ok(Reply::Created(name))
            }
            Call::Get(stream) => Ok(Reply::Found { committed: self.find(&stream)?.committed }),
            Call::Finalize(stream) => self.finalize(&stream),
            Call::Flush(stream, offset) => self.flush(&stream, offset),
            Call::Commit(_, streams) => Ok(Reply::Committed(self.commit(&streams))),
            Call::Save { expected, new } => {
                let swapped = self.saved == expected;
                if swapped {
                    (self.saved, self.saved_by) = (Some(new), Some(writer));
                }
                Ok(Reply::Saved { swapped })
            }
        }
    }

    /// Keeps of each stream only what its stored form holds.
    pub(super) fn restart(&mut self) {
        for record in &mut self.streams {
            let stored = serde_json::to_string(&record.state).unwrap();
            record.state = serde_json::from_str(&stored).unwrap();
        }
    }

    /// For each stream that can still expire, the flag that makes it so.
    pub(super) fn expiry_flags(&mut self) -> Vec<&mut bool> {
        let live = self.streams.iter_mut().filter(|it| !it.expired && !it.name.is_default());
        live.map(|record| &mut record.expired).collect()
    }

    /// Whether a writer has no way left to learn the stream's row count.
    pub(super) fn has_forgotten(&self, stream: &StreamName) -> bool {
        let record = self.streams.iter().find(|record| record.name == *stream).unwrap();
        record.expired || (self.quirks.refuses_repeated_finalize && record.is_finalized())
    }

    fn finalize(&mut self, stream: &StreamName) -> Result<Reply, Status> {
        let refuses_repeat = self.quirks.refuses_repeated_finalize;
        let state = &mut self.find(stream)?.state;
        let allowed = if refuses_repeat { state.check_append(None) } else { Ok(()) };
        let rows = allowed.and_then(|()| state.handle_finalize());
        rows.map(Reply::Finalized).map_err(|error| error.to_status(stream))
    }

    fn flush(&mut self, stream: &StreamName, offset: u64) -> Result<Reply, Status> {
        self.find(stream)?.state.handle_flush(offset).map_err(|error| error.to_status(stream))?;
        match self.publish(stream) {
            0 if self.quirks.refuses_repeated_flush => Err(Status::new(Code::AlreadyExists, "")),
            _ => Ok(Reply::Flushed),
        }
    }

    fn commit(&mut self, streams: &[StreamName]) -> Vec<StorageError> {
        let try_commit = |stream: &StreamName| match self.find(stream) {
            Ok(record) => {
                // Google does not say what becomes of such a commit.
                assert!(!record.rows.is_empty(), "a commit names the empty stream {stream}");
                let error = record.state.clone().handle_commit().err();
                error.map(|error| error.to_storage_error(stream))
            }
            Err(status) => status.storage_error(),
        };
        let errors: Vec<_> = streams.iter().filter_map(try_commit).collect();
        for stream in streams.iter().filter(|_| errors.is_empty()) {
            let record = self.find(stream).unwrap();
            record.state.handle_commit().expect("a commit names each stream once");
            record.committed = true;
            self.publish(stream);
        }
        errors
    }

    fn publish(&mut self, stream: &StreamName) -> usize {
        let record = self.streams.iter_mut().find(|record| record.name == *stream).unwrap();
        let rows = record.state.poll_publish().unwrap_or_default();
        let rows = &record.rows[rows.start as usize..rows.end as usize];
        self.published.extend(rows);
        rows.len()
    }

    fn find(&mut self, stream: &StreamName) -> Result<&mut Record, Status> {
        let record = self.streams.iter_mut().find(|it| !it.expired && it.name == *stream);
        record.ok_or_else(|| {
            let (code, entity) = (Cause::StreamNotFound.into(), stream.to_string());
            let error = StorageError { code, entity, ..Default::default() };
            Status::new(Code::NotFound, "Stream is not found").with_storage_error(&error)
        })
    }
}

impl Record {
    fn new(name: StreamName, kind: StreamKind) -> Self {
        Self { name, state: Stream::new(kind), rows: Vec::new(), committed: false, expired: false }
    }

    fn is_finalized(&self) -> bool {
        self.state.check_append(None).is_err()
    }
}

/// The message is the row's source position, which shows whether the index still fits it later.
fn row_error((index, row): (usize, &Row)) -> RowError {
    RowError { index: index as i64, message: row.position.to_string(), ..Default::default() }
}
