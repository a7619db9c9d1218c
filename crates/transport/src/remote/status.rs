//! [`Status`] as gRPC and REST carry it.

use std::error::Error;

use http::{StatusCode, Uri};
use prost::Message;
use rowonce_wire::storage::StorageError;
use rowonce_wire::{Code, Status};
use tonic::metadata::{MetadataMap, MetadataValue};

/// Node's client reads a `StorageError` only from here.
const STORAGE_ERROR_TRAILER: &str = "google.cloud.bigquery.storage.v1.storageerror-bin";
/// The text travels twice in the trailers, escaped, and gRPC clients take 8 KiB of them.
const MAX_MESSAGE_BYTES: usize = 1500;

/// The status to end a gRPC call with.
pub fn to_tonic(mut status: Status) -> tonic::Status {
    status.message.truncate(status.message.floor_char_boundary(MAX_MESSAGE_BYTES));
    let code = tonic::Code::from(status.code);
    let Some(error) = status.storage_error() else {
        return tonic::Status::new(code, status.message);
    };
    let mut trailers = MetadataMap::new();
    trailers.insert_bin(STORAGE_ERROR_TRAILER, MetadataValue::from_bytes(&error.encode_to_vec()));
    let details = status.encode_to_vec().into();
    tonic::Status::with_details_and_metadata(code, status.message, details, trailers)
}

/// The status that a gRPC call to `origin` ended with.
pub fn from_tonic(error: tonic::Status, origin: &Uri) -> Status {
    // Only a status that was made on this side has a source.
    if let Some(source) = error.source() {
        return unreachable(source, origin);
    }
    let details = Status::decode(error.details()).map(|status| status.details).unwrap_or_default();
    let status = Status { code: error.code().into(), message: error.message().into(), details };
    let trailer = error.metadata().get_bin(STORAGE_ERROR_TRAILER);
    match trailer.and_then(|value| StorageError::decode(value.to_bytes().ok()?).ok()) {
        Some(detail) if status.storage_error().is_none() => status.with_storage_error(&detail),
        _ => status,
    }
}

/// A call that got no answer.
pub(super) fn unreachable(error: &(dyn Error + 'static), origin: &Uri) -> Status {
    let mut cause = error;
    // An I/O error's source skips the error that it wraps.
    while let Some(inner) = match cause.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => cause.source(),
    } {
        cause = inner;
    }
    let origin = origin.to_string();
    let origin = origin.trim_end_matches('/');
    match cause.downcast_ref::<rustls::Error>() {
        Some(tls) => Status::new(
            Code::FailedPrecondition,
            format_args!(
                "TLS with {origin} failed ({tls}); check the URL, and that its certificate is trusted, as by --ca-cert"
            ),
        ),
        None => Status::new(
            Code::Unavailable,
            format_args!("no answer from {origin} ({cause}); check that the server runs there"),
        ),
    }
}

/// Each code with its name, its HTTP status and BigQuery's `reason`. The first for a status wins.
const REST_CODES: &[(Code, &str, u16, &str)] = &[
    (Code::InvalidArgument, "INVALID_ARGUMENT", 400, "invalid"),
    (Code::FailedPrecondition, "FAILED_PRECONDITION", 400, "resourceInUse"),
    (Code::OutOfRange, "OUT_OF_RANGE", 400, "invalid"),
    (Code::Unauthenticated, "UNAUTHENTICATED", 401, "authError"),
    (Code::PermissionDenied, "PERMISSION_DENIED", 403, "accessDenied"),
    (Code::NotFound, "NOT_FOUND", 404, "notFound"),
    (Code::AlreadyExists, "ALREADY_EXISTS", 409, "duplicate"),
    (Code::Aborted, "ABORTED", 412, "conditionNotMet"),
    (Code::ResourceExhausted, "RESOURCE_EXHAUSTED", 429, "rateLimitExceeded"),
    (Code::Internal, "INTERNAL", 500, "internalError"),
    (Code::DataLoss, "DATA_LOSS", 500, "dataLoss"),
    (Code::Unimplemented, "UNIMPLEMENTED", 501, "notImplemented"),
    (Code::Unavailable, "UNAVAILABLE", 503, "backendError"),
    (Code::DeadlineExceeded, "DEADLINE_EXCEEDED", 504, "timeout"),
];

/// The HTTP status and the JSON body with which the REST API reports a failure.
pub fn http_status(status: &Status) -> (StatusCode, serde_json::Value) {
    let known = REST_CODES.iter().find(|(code, ..)| *code == status.code());
    let &(_, name, http, reason) =
        known.unwrap_or(&(Code::Unknown, "UNKNOWN", 500, "backendError"));
    let message = &status.message;
    let errors = [serde_json::json!({"domain": "global", "reason": reason, "message": message})];
    let error =
        serde_json::json!({"code": http, "message": message, "errors": errors, "status": name});
    let http = StatusCode::from_u16(http).expect("the table holds valid statuses");
    (http, serde_json::json!({ "error": error }))
}

/// Reads what [`http_status`] writes. `None` if the body is no such error.
pub(super) fn from_http(http: StatusCode, body: &[u8]) -> Option<Status> {
    let body: serde_json::Value = serde_json::from_slice(body).ok()?;
    let (error, http) = (&body["error"], http.as_u16());
    let code = match &error["errors"][0]["reason"] {
        // Google reports these as 403.
        reason if reason == "rateLimitExceeded" => Code::ResourceExhausted,
        reason if reason == "conditionNotMet" => Code::Aborted,
        _ => (REST_CODES.iter().find(|known| error["status"] == known.1))
            .or_else(|| REST_CODES.iter().find(|known| known.2 == http))
            .map_or(Code::Unknown, |known| known.0),
    };
    Some(Status::new(code, error["message"].as_str()?))
}
