//! Server reflection, under both of its names.

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::routing::post;
use rowonce_wire::DESCRIPTOR_SET;
use tonic_reflection::server::Builder;
use tower::ServiceExt;

use super::MAX_NAME_BYTES;
use crate::App;

pub(super) fn routes() -> Router<App> {
    let ours = || Builder::configure().register_encoded_file_descriptor_set(DESCRIPTOR_SET);
    let valid = "codegen wrote the descriptors";
    let v1 = ours().build_v1().expect(valid).max_decoding_message_size(MAX_NAME_BYTES);
    let alpha = ours().build_v1alpha().expect(valid).max_decoding_message_size(MAX_NAME_BYTES);
    Router::new()
        .route(
            "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
            post(async |call: Request| v1.oneshot(call).await.map(|it| it.map(Body::new))),
        )
        .route(
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
            post(async |call: Request| alpha.oneshot(call).await.map(|it| it.map(Body::new))),
        )
}
