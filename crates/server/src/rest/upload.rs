//! Receives the file of a load job, in one multipart request or in a resumable upload.

mod shared;

use std::collections::HashMap;
use std::io::{self, SeekFrom};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::IntoResponse;
use axum::routing::post;
use futures_util::{Stream, StreamExt};
use http::header::{CONTENT_RANGE, CONTENT_TYPE, HOST, LOCATION, RANGE};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use rowonce_wire::{Code, Status};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use super::call::Call;
use super::{Answer, Failure, MAX_BODY_BYTES, PROJECT, invalid, json_body, load, reply};
use crate::App;

const MAX_OPEN_UPLOADS: usize = 1000;
const IDLE_FOR: Duration = Duration::from_secs(3600);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The resumable uploads. They end with the process, and their clients then begin again.
#[derive(Default)]
pub(crate) struct Uploads(Mutex<HashMap<String, (Instant, SharedUpload)>>);

type SharedUpload = Arc<tokio::sync::Mutex<Upload>>;

/// The first byte and the total, where they are not `*`.
type Range = (Option<u64>, Option<u64>);

struct Upload {
    job: Value,
    /// None once the job is inserted.
    file: Option<Spool>,
}

struct Spool {
    name: NamedTempFile,
    bytes: u64,
}

pub(super) fn routes() -> Router<App> {
    Router::new().route(&format!("/upload{PROJECT}/jobs"), post(upload).put(upload))
}

async fn upload(State(app): State<App>, call: Call, request: Request) -> Answer {
    match &*call.parameters.upload_type {
        _ if !call.parameters.upload_id.is_empty() => match app.warehouse.is_node() {
            true => shared::resume(&app, &call, request).await,
            false => resume(&app, &call, request).await,
        },
        "resumable" => begin(&app, &call, request).await,
        "multipart" => multipart(&app, &call, request).await,
        _ => Err(invalid("uploadType must be multipart or resumable")),
    }
}

async fn multipart(app: &App, call: &Call, request: Request) -> Answer {
    let content_type = header(request.headers(), CONTENT_TYPE.as_str());
    let boundary = content_type.split(';').find_map(|it| it.trim().strip_prefix("boundary="));
    let boundary = boundary.ok_or_else(|| invalid("the Content-Type names no boundary"))?;
    let boundary = boundary.trim_matches('"').to_owned();
    let mut parts = multer::Multipart::new(request.into_body().into_data_stream(), boundary);
    let mut next = async || {
        let lacking = || invalid("the body needs two parts: the job, and then the file");
        parts.next_field().await.map_err(invalid)?.ok_or_else(lacking)
    };
    let job = axum::body::to_bytes(Body::from_stream(next().await?), MAX_BODY_BYTES).await;
    let job = json_body(job.map_err(invalid)?.into()).await?;
    let mut file = Spool::new()?;
    file.write(0, next().await?).await?;
    Ok(reply(&load::run(app, &call.names.project, &job, file.name.path()).await?))
}

async fn begin(app: &App, call: &Call, request: Request) -> Answer {
    let (head, body) = request.into_parts();
    let (job, id) = (json_body(body).await?, format!("{:032x}", fastrand::u128(..)));
    app.warehouse.check_load_job(&call.names.project, &job).await?;
    let host = head.uri.authority().map_or(header(&head.headers, HOST.as_str()), |it| it.as_str());
    let url =
        format!("{}://{host}{}?uploadType=resumable&upload_id={id}", app.scheme, head.uri.path());
    match app.warehouse.is_node() {
        true => app.warehouse.begin_upload(&id, job).await?,
        false => keep(app, id, job)?,
    }
    Ok([(LOCATION, url)].into_response())
}

fn keep(app: &App, id: String, job: Value) -> Result<(), Failure> {
    let upload = Upload { job, file: Some(Spool::new()?) };
    let mut open = app.uploads.0.lock();
    // A finished one is kept only for a client that missed its answer.
    let is_finished = |it: &SharedUpload| it.try_lock().is_ok_and(|it| it.file.is_none());
    let is_crowded = open.len() >= MAX_OPEN_UPLOADS;
    open.retain(|_, (used, it)| used.elapsed() < IDLE_FOR && !(is_crowded && is_finished(it)));
    if open.len() >= MAX_OPEN_UPLOADS {
        let problem = format!("{MAX_OPEN_UPLOADS} uploads are open; finish some first");
        return Err(Status::new(Code::ResourceExhausted, problem).into());
    }
    open.insert(id, (Instant::now(), Arc::new(upload.into())));
    Ok(())
}

async fn resume(app: &App, call: &Call, request: Request) -> Answer {
    let found = app.uploads.0.lock().get_mut(&call.parameters.upload_id).map(|(used, upload)| {
        *used = Instant::now();
        upload.clone()
    });
    let gone = || Status::new(Code::NotFound, "this upload is not open any more; begin it again");
    let mut upload = found.ok_or_else(gone)?.lock_owned().await;
    let Some(file) = &mut upload.file else { return Ok(reply(&upload.job)) };
    let (head, body) = request.into_parts();
    let range = content_range(&head.headers)?;
    if let Some(first) = range.map_or(Some(0), |(first, _)| first) {
        file.write(first, body.into_data_stream()).await?;
    }
    if let Some(answer) = incomplete(&head.headers, range, file.bytes) {
        return answer;
    }
    let path = file.name.path().to_owned();
    let job = load::run(app, &call.names.project, &upload.job, &path).await?;
    *upload = Upload { job, file: None };
    Ok(reply(&upload.job))
}

/// The answer to a part, unless the file is whole with these bytes.
fn incomplete(headers: &HeaderMap, range: Option<Range>, bytes: u64) -> Option<Answer> {
    match range.map_or(Some(bytes), |(_, total)| total) {
        Some(total) if total == bytes => None,
        Some(total) if total < bytes => Some(Err(invalid("more bytes came than the total"))),
        _ => {
            let have = bytes.checked_sub(1).map(|last| [(RANGE, format!("bytes=0-{last}"))]);
            // Go's client asks for this, since its HTTP library would follow a 308.
            Some(Ok(match headers.contains_key("x-guploader-no-308") {
                true => ([("x-http-status-code-override", "308")], have, ()).into_response(),
                false => (StatusCode::PERMANENT_REDIRECT, have, ()).into_response(),
            }))
        }
    }
}

fn content_range(headers: &HeaderMap) -> Result<Option<Range>, Failure> {
    let range = headers.contains_key(CONTENT_RANGE).then(|| {
        parse_range(header(headers, CONTENT_RANGE.as_str()))
            .ok_or_else(|| invalid("write the Content-Range as `bytes FIRST-LAST/TOTAL`"))
    });
    range.transpose()
}

fn parse_range(range: &str) -> Option<Range> {
    let (bytes, total) = range.strip_prefix("bytes ")?.split_once('/')?;
    let number = |text: &str| if text == "*" { Some(None) } else { text.parse().ok().map(Some) };
    Some((number(bytes.split('-').next()?)?, number(total)?))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

impl Spool {
    fn new() -> Result<Self, Failure> {
        Ok(Self { name: NamedTempFile::with_prefix("rowonce-").map_err(cannot_spool)?, bytes: 0 })
    }

    /// Replaces all from `at` on. After a failure, nothing from there on counts.
    async fn write<E: std::fmt::Display>(
        &mut self,
        at: u64,
        mut chunks: impl Stream<Item = Result<Bytes, E>> + Unpin,
    ) -> Result<(), Failure> {
        if at > self.bytes {
            return Err(invalid(format_args!("the upload must go on at byte {}", self.bytes)));
        }
        let mut file = tokio::fs::File::from_std(self.name.reopen().map_err(cannot_spool)?);
        self.bytes = at;
        file.set_len(at).await.map_err(cannot_spool)?;
        file.seek(SeekFrom::Start(at)).await.map_err(cannot_spool)?;
        let received = async {
            while let Some(chunk) =
                tokio::time::timeout(LONGEST_PAUSE, chunks.next()).await.map_err(stalled)?
            {
                file.write_all(&chunk.map_err(invalid)?).await.map_err(cannot_spool)?;
            }
            file.flush().await.map_err(cannot_spool)?;
            file.stream_position().await.map_err(cannot_spool)
        };
        match received.await {
            Ok(end) => self.bytes = end,
            Err(failure) => return file.set_len(at).await.map_err(cannot_spool).and(Err(failure)),
        }
        Ok(())
    }
}

fn stalled(_: tokio::time::error::Elapsed) -> Failure {
    invalid(format_args!("the upload paused for {LONGEST_PAUSE:?}"))
}

fn cannot_spool(error: io::Error) -> Failure {
    let problem =
        format!("cannot keep the upload: {error}; check the free space in the server's TMPDIR");
    Status::new(Code::FailedPrecondition, problem).into()
}
