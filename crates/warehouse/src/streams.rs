//! The calls on write streams. The rules are `rowonce-append`'s; this makes their outcome durable.

use std::collections::HashSet;

use rowonce_append::stream::{Stream, StreamError, StreamKind};
use rowonce_store::{Outcome, Txn, Version, now_micros};
use rowonce_transport::{AppendOptions, BoxStream, Responses, Result, WriteApi, async_trait};
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;
use rowonce_wire::storage::write_stream::{Type, WriteMode};
use rowonce_wire::storage::{
    AppendRowsRequest, AppendRowsResponse, BatchCommitWriteStreamsRequest,
    BatchCommitWriteStreamsResponse, CreateWriteStreamRequest, FinalizeWriteStreamRequest,
    FinalizeWriteStreamResponse, FlushRowsRequest, FlushRowsResponse, GetWriteStreamRequest,
    StorageError, WriteStream, WriteStreamView,
};
use rowonce_wire::time::to_timestamp;
use rowonce_wire::{Code, Status, StreamName, TableName};

use crate::append::about;
use crate::catalog::not_found;
use crate::records::{Read, StreamRecord, TableRecord, put, table_key};
use crate::{DEFAULT_LOCATION, Warehouse, append, invalid, store_status};

const MAX_STREAMS_PER_COMMIT: usize = 10_000;

/// A stream and its table, as they were read.
#[derive(Clone)]
pub(crate) struct OpenStream {
    pub(crate) name: StreamName,
    pub(crate) table: Read<TableRecord>,
    /// For the default stream this is never stored, so that its writers do not contend for it.
    pub(crate) record: Read<StreamRecord>,
}

#[async_trait]
impl WriteApi for Warehouse {
    async fn create_write_stream(&self, request: CreateWriteStreamRequest) -> Result<WriteStream> {
        let table_name = TableName::from_path(&request.parent).map_err(invalid)?;
        let kind = match request.write_stream.unwrap_or_default().r#type() {
            Type::Committed => StreamKind::Committed,
            Type::Pending => StreamKind::Pending,
            Type::Buffered => StreamKind::Buffered,
            Type::Unspecified => {
                return Err(invalid("a stream needs a type: COMMITTED, PENDING or BUFFERED"));
            }
        };
        let name = table_name.stream(&Version::unique().to_string()).map_err(invalid)?;
        loop {
            let (table, mut txn) = (self.table(&table_name).await?, Txn::new());
            let stream = OpenStream::new(name.clone(), table, kind, now_micros());
            stream.table.guard(&mut txn);
            put(&mut txn, &stream.record.key, &stream.record.value);
            if self.commit(txn).await? {
                return Ok(stream.describe(WriteStreamView::Full));
            }
        }
    }

    async fn get_write_stream(&self, request: GetWriteStreamRequest) -> Result<WriteStream> {
        let stream = self.open_stream(&request.name.parse().map_err(invalid)?).await?;
        self.verify_if_committable(&stream).await?;
        Ok(stream.describe(request.view()))
    }

    fn append_rows(
        &self,
        _: AppendOptions,
        requests: BoxStream<'static, AppendRowsRequest>,
    ) -> Responses<AppendRowsResponse> {
        append::connect(self.clone(), requests)
    }

    async fn flush_rows(&self, request: FlushRowsRequest) -> Result<FlushRowsResponse> {
        // Node's client leaves out an offset of zero.
        let offset = request.offset.unwrap_or(0);
        let row = u64::try_from(offset).map_err(|_| invalid("an offset cannot be negative"))?;
        self.change_stream(&request.write_stream, |stream| stream.handle_flush(row)).await?;
        Ok(FlushRowsResponse { offset })
    }

    async fn finalize_write_stream(
        &self,
        request: FinalizeWriteStreamRequest,
    ) -> Result<FinalizeWriteStreamResponse> {
        let rows = self.change_stream(&request.name, Stream::handle_finalize).await?;
        Ok(FinalizeWriteStreamResponse { row_count: rows.cast_signed() })
    }

    async fn batch_commit_write_streams(
        &self,
        request: BatchCommitWriteStreamsRequest,
    ) -> Result<BatchCommitWriteStreamsResponse> {
        let table_name = TableName::from_path(&request.parent).map_err(invalid)?;
        let names = streams_to_commit(&table_name, &request.write_streams)?;
        loop {
            let (table, now) = (self.table(&table_name).await?, self.store_micros().await?);
            let (mut txn, mut stream_errors, mut streams) = (Txn::new(), Vec::new(), Vec::new());
            let mut segments = Vec::new();
            for name in &names {
                let Some(mut stream) = self.stream_of(name, table.clone()).await? else {
                    stream_errors.push(stream_not_found(name));
                    continue;
                };
                stream.record.committed_micros = Some(now);
                match stream.record.state.handle_commit() {
                    Ok(()) => {
                        segments
                            .extend(stream.record.state.poll_publish().map(|it| (name.id(), it)));
                        stream.save(&mut txn);
                    }
                    Err(error) => stream_errors.push(error.to_storage_error(name)),
                }
                streams.push(stream.record);
            }
            if !stream_errors.is_empty() {
                return Ok(BatchCommitWriteStreamsResponse { commit_time: None, stream_errors });
            }
            self.publish_interleaved(&mut txn, &table.id, segments).await?;
            let committed = self.store.commit_timed(txn).await.map_err(store_status)?;
            let (Outcome::Committed, published) = committed else { continue };
            // Only the store knows the time at which a snapshot first has these rows.
            let (time, mut txn) = (published.unwrap_or(now), Txn::new());
            for mut record in streams {
                record.committed_micros = Some(time);
                record.rewrite(&mut txn);
            }
            // The rows are committed, whatever becomes of this note.
            self.commit(txn).await.ok();
            let commit_time = Some(to_timestamp(time));
            return Ok(BatchCommitWriteStreamsResponse { commit_time, stream_errors });
        }
    }
}

impl Warehouse {
    pub(crate) async fn open_stream(&self, name: &StreamName) -> Result<OpenStream> {
        let table = self.read_past_hold(&table_key(name.table()), None).await?;
        let stream = self.stream_of(name, table.ok_or_else(|| table_not_found(name))?).await?;
        stream.ok_or_else(|| {
            let error = stream_not_found(name);
            about(name, Code::NotFound, &error.error_message).with_storage_error(&error)
        })
    }

    /// A writer that resumes looks up the streams that it has saved. One that is damaged counts as
    /// gone, so that its rows are sent again rather than committed.
    async fn verify_if_committable(&self, stream: &OpenStream) -> Result<()> {
        let mut state = stream.record.state.clone();
        let Some(rows) = state.handle_commit().ok().and_then(|()| state.poll_publish()) else {
            return Ok(());
        };
        match self.store.verify_staged(&stream.table.id, stream.name.id(), rows).await {
            Err(damage @ rowonce_store::Error::Damaged { .. }) => {
                // A commit and its compaction may have taken the batches away meanwhile.
                if self.open_stream(&stream.name).await?.record.version != stream.record.version {
                    return Ok(());
                }
                tracing::warn!(stream = %stream.name, %damage, "a stream is lost");
                let status = about(&stream.name, Code::NotFound, damage);
                Err(status.with_storage_error(&stream_not_found(&stream.name)))
            }
            other => other.map_err(crate::store_status),
        }
    }

    async fn stream_of(
        &self,
        name: &StreamName,
        table: Read<TableRecord>,
    ) -> Result<Option<OpenStream>> {
        if name.is_default() {
            let created = table.created_millis * 1000;
            return Ok(Some(OpenStream::new(name.clone(), table, StreamKind::Default, created)));
        }
        let record = self.read(&(table.streams_prefix() + name.id())).await?;
        let record =
            record.filter(|it: &Read<StreamRecord>| !it.has_expired(&table, &self.options));
        Ok(record.map(|record| OpenStream { name: name.clone(), table, record }))
    }

    async fn change_stream<T>(
        &self,
        name: &str,
        change: impl Fn(&mut Stream) -> std::result::Result<T, StreamError>,
    ) -> Result<T> {
        let name = name.parse().map_err(invalid)?;
        loop {
            let (mut stream, mut txn) = (self.open_stream(&name).await?, Txn::new());
            let outcome = change(&mut stream.record.state).map_err(|e| e.to_status(&name))?;
            stream.save(&mut txn);
            if self.commit(txn).await? {
                return Ok(outcome);
            }
        }
    }
}

impl OpenStream {
    fn new(name: StreamName, table: Read<TableRecord>, kind: StreamKind, now: i64) -> Self {
        let value = StreamRecord {
            state: Stream::new(kind),
            created_micros: now,
            active_micros: now,
            committed_micros: None,
            generation: table.generation,
            connection: None,
        };
        let record =
            Read { key: table.streams_prefix() + name.id(), version: table.version, value };
        Self { name, table, record }
    }

    /// Where this transaction's batches are staged.
    pub(crate) fn segment(&self, txn: &Txn) -> String {
        if self.name.is_default() { txn.id().to_string() } else { self.name.id().into() }
    }

    /// Adds the stream's new state to the transaction, with the rows that have become visible.
    pub(crate) fn save(&mut self, txn: &mut Txn) {
        self.table.guard(txn);
        if let Some(rows) = self.record.state.poll_publish() {
            let segment = self.segment(txn);
            txn.publish(&self.table.id, &segment, rows);
        }
        self.record.active_micros = now_micros();
        match self.name.is_default() {
            true => self.record.state = Stream::new(StreamKind::Default),
            false => self.record.rewrite(txn),
        }
    }

    fn describe(&self, view: WriteStreamView) -> WriteStream {
        let location = self.table.settings.get("location").and_then(|at| at.as_str());
        WriteStream {
            name: self.name.to_string(),
            r#type: stream_type(self.record.state.kind()).into(),
            create_time: Some(to_timestamp(self.record.created_micros)),
            commit_time: self.record.committed_micros.map(to_timestamp),
            table_schema: (view == WriteStreamView::Full).then(|| (&self.table.schema).into()),
            write_mode: WriteMode::Insert.into(),
            location: location.unwrap_or(DEFAULT_LOCATION).to_lowercase(),
        }
    }
}

pub(crate) fn stream_type(kind: StreamKind) -> Type {
    match kind {
        StreamKind::Default | StreamKind::Committed => Type::Committed,
        StreamKind::Pending => Type::Pending,
        StreamKind::Buffered => Type::Buffered,
    }
}

fn streams_to_commit(table: &TableName, names: &[String]) -> Result<Vec<StreamName>> {
    if names.is_empty() || names.len() > MAX_STREAMS_PER_COMMIT {
        return Err(invalid(format_args!("a commit takes 1 to {MAX_STREAMS_PER_COMMIT} streams")));
    }
    let mut seen = HashSet::new();
    let check = |name: &String| match name.parse::<StreamName>().map_err(invalid)? {
        name if name.table() != table => Err(invalid(format!("{name} is no stream of {table}"))),
        name if !seen.insert(name.clone()) => Err(invalid(format!("{name} is listed twice"))),
        name => Ok(name),
    };
    names.iter().map(check).collect()
}

pub(crate) fn table_not_found(stream: &StreamName) -> Status {
    let error_message = not_found("Table", stream.table()).message;
    let status = about(stream, Code::NotFound, &error_message);
    let (code, entity) = (Cause::TableNotFound.into(), stream.table().path());
    status.with_storage_error(&StorageError { code, entity, error_message })
}

fn stream_not_found(name: &StreamName) -> StorageError {
    StorageError {
        code: Cause::StreamNotFound.into(),
        entity: name.to_string(),
        error_message: "Stream is not found".into(),
    }
}
