//! Reads a connection's requests, and starts the work that needs no order.

use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use rowonce_append::Ordinal;
use rowonce_append::stream::StreamError;
use rowonce_transport::{BoxStream, Result};
use rowonce_wire::storage::AppendRowsRequest;
use rowonce_wire::storage::append_rows_request::{
    ArrowData, MissingValueInterpretation, ProtoData, Rows,
};
use rowonce_wire::{Code, MAX_REQUEST_BYTES, Status};
use tokio::sync::mpsc;

use super::budget::{Arrival, Share};
use super::prepare::{Input, Prepared, prepare};
use super::replies::Backlog;
use super::routes::Routes;
use super::writer::{MissingValues, Payload, WriterSchema};
use super::{Append, Position, Preparation, about, arrow};
use crate::Warehouse;

/// How long a client may leave a full backlog unread, unless an idle one gets even less.
const MAX_UNREAD_TIME: Duration = Duration::from_secs(60);

struct Intake {
    warehouse: Warehouse,
    requests: BoxStream<'static, AppendRowsRequest>,
    backlog: Arc<Backlog>,
    routes: Routes,
    /// The last `default_missing_value_interpretation` that was given.
    missing_means_default: bool,
}

/// Ends with the requests, with the committer, or with an error for the whole connection.
pub(super) async fn run(
    warehouse: Warehouse,
    requests: BoxStream<'static, AppendRowsRequest>,
    appends: mpsc::Sender<Result<Append>>,
    backlog: Arc<Backlog>,
) {
    let routes = Routes::new();
    let mut intake = Intake { warehouse, requests, backlog, routes, missing_means_default: false };
    while let Ok(place) = appends.reserve().await {
        let next = tokio::select! {
            biased;
            () = appends.closed() => return,
            next = intake.next() => next,
        };
        match next {
            Ok(Some(append)) => place.send(Ok(append)),
            Ok(None) => return,
            Err(status) => return place.send(Err(status)),
        }
    }
}

impl Intake {
    async fn next(&mut self) -> Result<Option<Append>> {
        let idle_close = self.warehouse.options.idle_close;
        let patience = idle_close.min(MAX_UNREAD_TIME);
        if tokio::time::timeout(patience, self.backlog.room()).await.is_err() {
            return Err(self.close("its responses have not been read", patience));
        }
        match self.warehouse.budgets.read(&mut self.requests, idle_close).await {
            Arrival::Request(request, turn) => self.start(request, turn).await.map(Some),
            Arrival::End => Ok(None),
            Arrival::Silence => Err(self.close("it has been inactive", idle_close)),
        }
    }

    fn close(&self, reason: &str, time: Duration) -> Status {
        let seconds = time.as_secs_f64();
        let message = format!("Closing the stream because {reason} for {seconds} seconds.");
        match self.routes.current_stream() {
            Some(stream) => about(stream, Code::Aborted, message),
            None => Status::new(Code::Aborted, message),
        }
    }

    async fn start(&mut self, request: AppendRowsRequest, turn: Share) -> Result<Append> {
        let (bytes, ordinal) = (request.encoded_len(), Ordinal::from_trace_id(&request.trace_id));
        match request.default_missing_value_interpretation() {
            MissingValueInterpretation::Unspecified => {}
            given => self.missing_means_default = given == MissingValueInterpretation::DefaultValue,
        }
        // Taken apart, so that nothing which the budget does not count outlives the turn.
        let AppendRowsRequest { write_stream, offset, rows, missing_value_interpretations, .. } =
            { request };
        let (schema, payload) = split(rows);
        let route = self.routes.follow(&self.warehouse, write_stream, schema).await?;
        let (lane, spelling, writer) = route;

        let refuse = |problem: &str| about(&lane.name, Code::InvalidArgument, problem);
        let payload = match payload {
            _ if bytes > MAX_REQUEST_BYTES => Err(refuse(&format!(
                "AppendRows request too large: {bytes} limit {MAX_REQUEST_BYTES}"
            ))),
            _ if offset.is_some_and(i64::is_negative) => {
                Err(refuse("An offset cannot be negative."))
            }
            Some(Ok(payload)) if !writer.schema.describes(&payload) => {
                return Err(refuse("The rows are not in the format of the writer_schema."));
            }
            Some(Ok(payload)) if payload.rows() > 0 => Ok(payload),
            Some(Err(problem)) => Err(refuse(&problem)),
            _ => Err(StreamError::NoRows.to_status(&lane.name)),
        };
        let rows = match payload {
            Ok(payload) => {
                let missing =
                    MissingValues::new(missing_value_interpretations, self.missing_means_default);
                let (budgets, stream) = (&self.warehouse.budgets, lane.name.clone());
                let input = Input::admit(budgets, stream, payload, missing, &writer).await;
                drop(turn);
                let is_small = input.is_small_for(&writer);
                let preparing = prepare(self.warehouse.clone(), input, writer, None);
                match is_small {
                    true => Preparation::Done(preparing.await?),
                    false => Preparation::Running(tokio::spawn(preparing)),
                }
            }
            Err(status) => Preparation::Done(Prepared::refused(status)),
        };
        let offset = offset.and_then(|offset| u64::try_from(offset).ok());
        Ok(Append { lane, spelling, position: Position { offset, ordinal }, rows })
    }
}

/// The inner error says why an Arrow batch cannot be read.
fn split(
    rows: Option<Rows>,
) -> (Option<WriterSchema>, Option<std::result::Result<Payload, String>>) {
    match rows {
        Some(Rows::ProtoRows(ProtoData { writer_schema, rows })) => (
            writer_schema.and_then(|schema| schema.proto_descriptor).map(WriterSchema::Proto),
            rows.map(|rows| Ok(Payload::Proto(rows))),
        ),
        Some(Rows::ArrowRows(ArrowData { writer_schema, rows })) => {
            // Copied, since a slice would keep the whole request alive for as long as the writer.
            let schema = writer_schema.map(|schema| schema.serialized_schema.to_vec());
            let batch = rows.map(|rows| rows.serialized_record_batch).filter(|it| !it.is_empty());
            (
                schema.filter(|schema| !schema.is_empty()).map(WriterSchema::Arrow),
                batch.map(|batch| arrow::Message::measure(batch).map(Payload::Arrow)),
            )
        }
        None => (None, None),
    }
}
