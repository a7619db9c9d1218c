//! The Storage Write and Storage Read services over gRPC.

use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use http::{HeaderMap, HeaderValue};
use prost::Message;
use rowonce_wire::Status;
use rowonce_wire::storage::{
    AppendRowsRequest, AppendRowsResponse, BatchCommitWriteStreamsRequest,
    BatchCommitWriteStreamsResponse, CreateReadSessionRequest, CreateWriteStreamRequest,
    FinalizeWriteStreamRequest, FinalizeWriteStreamResponse, FlushRowsRequest, FlushRowsResponse,
    GetWriteStreamRequest, ReadRowsRequest, ReadRowsResponse, ReadSession, WriteStream,
};
use tonic::client::Grpc;
use tonic::codec::CompressionEncoding;
use tonic::metadata::MetadataMap;
use tonic_prost::ProstCodec;

use super::{Remote, connector, escape, from_tonic};
use crate::{
    ApiVersion, AppendOptions, BoxStream, Intervals, ReadApi, Responses, Result, WriteApi,
    async_trait,
};

/// Above the 128 MiB that one batch of a read may have.
const MAX_RESPONSE_BYTES: usize = 160 << 20;

const READ: &str = "google.cloud.bigquery.storage.v1.BigQueryRead";

/// Where a call goes, and what travels beside its messages.
struct Route {
    service: &'static str,
    method: &'static str,
    headers: HeaderMap,
}

#[async_trait]
impl WriteApi for Remote {
    async fn create_write_stream(&self, request: CreateWriteStreamRequest) -> Result<WriteStream> {
        let route = self.write_route("CreateWriteStream").by("parent", &request.parent);
        self.unary(route, request).await
    }

    async fn get_write_stream(&self, request: GetWriteStreamRequest) -> Result<WriteStream> {
        self.unary(self.write_route("GetWriteStream").by("name", &request.name), request).await
    }

    fn append_rows(
        &self,
        options: AppendOptions,
        requests: BoxStream<'static, AppendRowsRequest>,
    ) -> Responses<AppendRowsResponse> {
        let mut route = self.write_route("AppendRows");
        if let Some((key, value)) = &options.routing {
            route = route.by(key, value);
        }
        for (name, value) in &options.headers {
            route.headers.append(name, value.clone());
        }
        // A socket of its own: connections then run in parallel, and a new one never inherits a
        // socket that has gone silent.
        let mut client = self.client(self.0.connector.grpc_for_one_call());
        if options.gzip {
            client = client.send_compressed(CompressionEncoding::Gzip);
        }
        self.streaming(client, route, requests)
    }

    async fn flush_rows(&self, request: FlushRowsRequest) -> Result<FlushRowsResponse> {
        let route = self.write_route("FlushRows").by("write_stream", &request.write_stream);
        self.unary(route, request).await
    }

    async fn finalize_write_stream(
        &self,
        request: FinalizeWriteStreamRequest,
    ) -> Result<FinalizeWriteStreamResponse> {
        let route = self.write_route("FinalizeWriteStream").by("name", &request.name);
        self.unary(route, request).await
    }

    async fn batch_commit_write_streams(
        &self,
        request: BatchCommitWriteStreamsRequest,
    ) -> Result<BatchCommitWriteStreamsResponse> {
        let route = self.write_route("BatchCommitWriteStreams").by("parent", &request.parent);
        self.unary(route, request).await
    }
}

#[async_trait]
impl ReadApi for Remote {
    async fn create_read_session(
        &self,
        request: CreateReadSessionRequest,
        intervals: Intervals,
    ) -> Result<ReadSession> {
        let table = request.read_session.as_ref().map_or("", |session| &session.table);
        let mut route = Route::new(READ, "CreateReadSession").by("read_session.table", table);
        if intervals == Intervals::Exact {
            route.headers.insert(Intervals::EXACT_HEADER, HeaderValue::from_static("1"));
        }
        self.unary(route, request).await
    }

    fn read_rows(&self, request: ReadRowsRequest) -> Responses<ReadRowsResponse> {
        let route = Route::new(READ, "ReadRows").by("read_stream", &request.read_stream);
        let requests = futures_util::stream::iter([request]).boxed();
        self.streaming(self.client(self.0.grpc.clone()), route, requests)
    }
}

impl Remote {
    /// Calls a unary method of another API, by the full name of its service.
    pub async fn call_grpc<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        service: &'static str,
        method: &'static str,
        request: Q,
    ) -> Result<A> {
        self.unary(Route::new(service, method), request).await
    }

    fn write_route(&self, method: &'static str) -> Route {
        let service = match self.0.api {
            ApiVersion::V1 => "google.cloud.bigquery.storage.v1.BigQueryWrite",
            ApiVersion::V1Beta2 => "google.cloud.bigquery.storage.v1beta2.BigQueryWrite",
        };
        Route::new(service, method)
    }

    async fn unary<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        route: Route,
        message: Q,
    ) -> Result<A> {
        let mut client = self.client(self.0.grpc.clone());
        let (path, request) = self.request(route, message).await?;
        let response = client.unary(request, path, ProstCodec::default()).await;
        response.map(tonic::Response::into_inner).map_err(|error| self.failure(error))
    }

    fn streaming<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        mut client: Grpc<connector::Grpc>,
        route: Route,
        messages: BoxStream<'static, Q>,
    ) -> Responses<A> {
        let remote = self.clone();
        let open = async move {
            let (path, request) = remote.request(route, Outgoing(messages)).await?;
            let response = client.streaming(request, path, ProstCodec::default()).await;
            let responses = response.map_err(|error| remote.failure(error))?.into_inner();
            Ok(responses.map_err(move |error| remote.failure(error)))
        };
        open.try_flatten_stream().boxed()
    }

    /// hyper's client is always ready, so no call waits for that.
    fn client(&self, http: connector::Grpc) -> Grpc<connector::Grpc> {
        Grpc::with_origin(http, self.0.grpc_origin.clone())
            .max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    async fn request<T>(
        &self,
        Route { service, method, mut headers }: Route,
        body: T,
    ) -> Result<(http::uri::PathAndQuery, tonic::Request<T>)> {
        let path = format!("/{service}/{method}");
        headers.extend(self.credentials().await?);
        let metadata = MetadataMap::from_headers(headers);
        let request = tonic::Request::from_parts(metadata, Default::default(), body);
        Ok((path.parse().expect("service and method names are valid in a path"), request))
    }

    fn failure(&self, error: tonic::Status) -> Status {
        from_tonic(error, &self.0.grpc_origin)
    }
}

impl Route {
    fn new(service: &'static str, method: &'static str) -> Self {
        Self { service, method, headers: HeaderMap::new() }
    }

    /// Google finds the region by this header. Without it, calls outside the US fail.
    fn by(mut self, key: &str, value: &str) -> Self {
        let value = format!("{key}={}", escape(value)).try_into().expect("it is escaped");
        self.headers.insert("x-goog-request-params", value);
        self
    }
}

/// Hides the boxed stream's lifetime from the compiler, which otherwise cannot prove the call `Send`.
struct Outgoing<T>(BoxStream<'static, T>);

impl<T> futures_util::Stream for Outgoing<T> {
    type Item = T;

    fn poll_next(
        mut self: std::pin::Pin<&mut Self>,
        context: &mut std::task::Context<'_>,
    ) -> std::task::Poll<Option<T>> {
        self.0.poll_next_unpin(context)
    }
}
