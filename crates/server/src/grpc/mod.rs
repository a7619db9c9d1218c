//! The gRPC services.

mod append;
mod decode;
mod health;
mod receive;
mod reflection;
mod survey;
mod unread;

use std::future::ready;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::response::Response;
use axum::routing::post;
use futures_util::{TryStreamExt, stream};
use prost::{Message, Name};
pub(crate) use receive::MAX_UNARY_BYTES;
use receive::{Limit, Receiver};
use rowonce_transport::remote::to_tonic;
use rowonce_transport::{Intervals, Result};
use rowonce_wire::invalid;
use rowonce_wire::storage::{
    GetWriteStreamRequest, ReadRowsRequest, SplitReadStreamRequest, SplitReadStreamResponse,
    WriteStreamView,
};
pub(crate) use survey::Survey;
use tonic::Streaming;
use tonic::codec::CompressionEncoding;
use tonic::server::Grpc;
use tonic_prost::ProstCodec;
use tower::service_fn;
pub(crate) use unread::Executor;

use crate::body::Received;
use crate::services::Method;
use crate::{App, guard};

/// For the requests that hold little more than a name, which tonic reads outside any budget.
const MAX_NAME_BYTES: usize = 16 << 10;

/// v1beta2 has a subset of v1's fields, under the same numbers.
pub(crate) fn routes() -> Router<App> {
    let storage = |router: Router<App>, version| {
        let package = format!("/google.cloud.bigquery.storage.{version}");
        router
            .route(&format!("{package}.BigQueryWrite/{{method}}"), post(write))
            .route(&format!("{package}.BigQueryRead/{{method}}"), post(read))
    };
    ["v1", "v1beta2"].into_iter().fold(health::routes().merge(reflection::routes()), storage)
}

async fn write(State(app): State<App>, Path(method): Path<String>, call: Request) -> Response {
    let (api, is_beta) = (&app.backend.write, call.uri().path().contains(".v1beta2."));
    let unary = Unary { app: &app, method: &method };
    match method.as_str() {
        "AppendRows" => append::serve(app, call).await,
        "CreateWriteStream" => unary.answer(call, |it| api.create_write_stream(it)).await,
        "GetWriteStream" if is_beta => {
            let view = WriteStreamView::Full.into();
            unary
                .answer(call, |it| api.get_write_stream(GetWriteStreamRequest { view, ..it }))
                .await
        }
        "GetWriteStream" => unary.answer(call, |it| api.get_write_stream(it)).await,
        "FlushRows" => unary.answer(call, |it| api.flush_rows(it)).await,
        "FinalizeWriteStream" => unary.answer(call, |it| api.finalize_write_stream(it)).await,
        "BatchCommitWriteStreams" => {
            unary.answer(call, |it| api.batch_commit_write_streams(it)).await
        }
        _ => guard::unknown_route(call).await,
    }
}

async fn read(State(app): State<App>, Path(method): Path<String>, call: Request) -> Response {
    let (api, unary) = (&app.backend.read, Unary { app: &app, method: &method });
    match method.as_str() {
        "CreateReadSession" => {
            let is_exact = call.headers().contains_key(Intervals::EXACT_HEADER);
            let intervals = if is_exact { Intervals::Exact } else { Intervals::Standard };
            unary.answer(call, |request| api.create_read_session(request, intervals)).await
        }
        // An empty answer says that the stream cannot be split.
        "SplitReadStream" => {
            let whole = |_: SplitReadStreamRequest| ready(Ok(SplitReadStreamResponse::default()));
            unary.answer(call, whole).await
        }
        "ReadRows" => {
            let service = service_fn(|request: tonic::Request<ReadRowsRequest>| {
                let (app, rows, began) =
                    (app.clone(), app.metrics.read_rows.clone(), Instant::now());
                let responses = (api.read_rows(request.into_inner()))
                    .inspect_ok(move |response| _ = rows.inc_by(response.row_count.cast_unsigned()))
                    .inspect_err(move |status| app.metrics.record("ReadRows", began, Some(status)));
                ready(Ok(tonic::Response::new(responses.map_err(to_tonic))))
            });
            grpc().server_streaming(service, call).await.map(Body::new)
        }
        _ => guard::unknown_route(call).await,
    }
}

pub(crate) async fn described(app: &App, method: &Method, call: Request) -> Response {
    let (unary, input) =
        (Unary { app, method: method.descriptor.name() }, method.descriptor.input());
    unary.answer_encoded(call, input.full_name(), |message| method.call(message.bytes)).await
}

struct Unary<'a> {
    app: &'a App,
    method: &'a str,
}

impl Unary<'_> {
    async fn answer<Q, A, F>(&self, call: Request, answer: impl FnOnce(Q) -> F + Send) -> Response
    where
        Q: Name + Default,
        A: Message + 'static,
        F: Future<Output = Result<A>> + Send,
    {
        let decode = |message: Received| {
            let request = Q::decode(&message.bytes[..]).map_err(survey::malformed);
            async move { answer(request?).await }
        };
        self.answer_encoded(call, &Q::full_name(), decode).await
    }

    async fn answer_encoded<A, F>(
        &self,
        call: Request,
        input: &str,
        answer: impl FnOnce(Received) -> F + Send,
    ) -> Response
    where
        A: Message + 'static,
        F: Future<Output = Result<A>> + Send,
    {
        let ((head, body), budgets, began) = (call.into_parts(), &self.app.budgets, Instant::now());
        let mut respond = Some(async move {
            let message = Receiver::new(body, budgets, Limit::UNARY).next().await?;
            let message = message.ok_or_else(|| invalid("the call ended without a request"))?;
            let _share =
                budgets.answering(Survey::of_type(input, &message.bytes)?.decoded_bytes).await;
            answer(message).await
        });
        // tonic checks the headers and writes the response.
        let service = service_fn(|_: tonic::Request<Streaming<()>>| {
            let respond = respond.take().expect("a service is called once");
            async move {
                let answer = respond.await;
                self.app.metrics.record(self.method, began, answer.as_ref().err());
                answer.map(|it| tonic::Response::new(stream::iter([Ok(it)]))).map_err(to_tonic)
            }
        });
        let call = Request::from_parts(head, Body::empty());
        grpc().streaming(service, call).await.map(Body::new)
    }
}

fn grpc<A: Message + 'static, Q: Message + Default + 'static>() -> Grpc<ProstCodec<A, Q>> {
    Grpc::new(ProstCodec::default())
        .accept_compressed(CompressionEncoding::Gzip)
        .max_decoding_message_size(MAX_NAME_BYTES)
}
