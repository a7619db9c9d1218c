//! The BigQueryWrite and BigQueryRead services.

use std::future::ready;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::response::Response;
use axum::routing::post;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use prost::Message;
use rowonce_transport::remote::to_tonic;
use rowonce_transport::{AppendOptions, BoxStream, Intervals, Result};
use rowonce_wire::MAX_REQUEST_BYTES;
use rowonce_wire::storage::{AppendRowsRequest, AppendRowsResponse, ReadRowsRequest};
use tokio::sync::oneshot;
use tonic::Streaming;
use tonic::server::Grpc;
use tonic_prost::ProstCodec;
use tower::service_fn;

use crate::{Backend, guard};

/// Above the limit of a request, so that one slightly too large gets BigQuery's own answer.
const MAX_MESSAGE_BYTES: usize = MAX_REQUEST_BYTES + (4 << 20);

pub(crate) fn routes() -> Router<Backend> {
    Router::new()
        .route("/google.cloud.bigquery.storage.v1.BigQueryWrite/{method}", post(write))
        .route("/google.cloud.bigquery.storage.v1.BigQueryRead/{method}", post(read))
}

async fn write(State(api): State<Backend>, Path(method): Path<String>, call: Request) -> Response {
    match method.as_str() {
        "CreateWriteStream" => unary(call, |request| api.create_write_stream(request)).await,
        "GetWriteStream" => unary(call, |request| api.get_write_stream(request)).await,
        "FlushRows" => unary(call, |request| api.flush_rows(request)).await,
        "FinalizeWriteStream" => unary(call, |request| api.finalize_write_stream(request)).await,
        "BatchCommitWriteStreams" => {
            unary(call, |request| api.batch_commit_write_streams(request)).await
        }
        "AppendRows" => {
            let service = service_fn(|requests: tonic::Request<_>| {
                ready(Ok(tonic::Response::new(append_rows(&api, requests.into_inner()))))
            });
            grpc().streaming(service, call).await.map(Body::new)
        }
        _ => guard::unknown_route(call).await,
    }
}

async fn read(State(api): State<Backend>, Path(method): Path<String>, call: Request) -> Response {
    match method.as_str() {
        "CreateReadSession" => {
            let is_exact = call.headers().contains_key(Intervals::EXACT_HEADER);
            let intervals = if is_exact { Intervals::Exact } else { Intervals::Standard };
            unary(call, |request| api.create_read_session(request, intervals)).await
        }
        "ReadRows" => {
            let service = service_fn(|request: tonic::Request<ReadRowsRequest>| {
                let responses = api.read_rows(request.into_inner()).map_err(to_tonic);
                ready(Ok(tonic::Response::new(responses)))
            });
            grpc().server_streaming(service, call).await.map(Body::new)
        }
        _ => guard::unknown_route(call).await,
    }
}

/// A request that cannot be read ends the call, once the earlier ones are answered.
fn append_rows(
    api: &Backend,
    requests: Streaming<AppendRowsRequest>,
) -> BoxStream<'static, tonic::Result<AppendRowsResponse>> {
    let (report, failure) = oneshot::channel();
    let readable = stream::unfold((requests, report), |(mut requests, report)| async {
        match requests.message().await {
            Ok(request) => request.map(|request| (request, (requests, report))),
            Err(status) => {
                // Nobody is left to tell if the responses were dropped.
                let _ = report.send(too_large_as_invalid(status));
                None
            }
        }
    });
    let responses = api.append_rows(AppendOptions::default(), readable.boxed()).map_err(to_tonic);
    let failure = failure.into_stream().filter_map(|status| ready(status.ok().map(Err)));
    responses.chain(failure).boxed()
}

/// tonic says OUT_OF_RANGE, which on this call means an offset that is ahead.
fn too_large_as_invalid(status: tonic::Status) -> tonic::Status {
    match status.code() {
        tonic::Code::OutOfRange => tonic::Status::invalid_argument(format!(
            "the request is larger than {} MiB; send fewer rows in each",
            MAX_REQUEST_BYTES >> 20
        )),
        _ => status,
    }
}

async fn unary<Q, A, F>(call: Request, answer: impl Fn(Q) -> F) -> Response
where
    Q: Message + Default + 'static,
    A: Message + 'static,
    F: Future<Output = Result<A>>,
{
    let service = service_fn(|request: tonic::Request<Q>| {
        let answer = answer(request.into_inner());
        async { answer.await.map(tonic::Response::new).map_err(to_tonic) }
    });
    grpc().unary(service, call).await.map(Body::new)
}

fn grpc<A: Message + 'static, Q: Message + Default + 'static>() -> Grpc<ProstCodec<A, Q>> {
    Grpc::new(ProstCodec::default()).max_decoding_message_size(MAX_MESSAGE_BYTES)
}
