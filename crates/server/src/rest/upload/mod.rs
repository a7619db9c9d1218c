//! Receives the file of a load job, in one multipart request or in a resumable upload.

mod local;
mod shared;
mod spool;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::IntoResponse;
use axum::routing::post;
use http::header::{CONTENT_RANGE, CONTENT_TYPE, HOST, LOCATION, RANGE};
use http::{HeaderMap, StatusCode};
pub(crate) use local::Uploads;
use spool::Spool;

use super::call::Call;
use super::{Answer, Failure, MAX_BODY_BYTES, PROJECT, invalid, json_body, load, reply};
use crate::App;

/// The first byte and the total, where they are not `*`.
type Range = (Option<u64>, Option<u64>);

pub(super) fn routes() -> Router<App> {
    Router::new().route(&format!("/upload{PROJECT}/jobs"), post(upload).put(upload))
}

async fn upload(State(app): State<App>, call: Call, request: Request) -> Answer {
    match &*call.parameters.upload_type {
        _ if !call.parameters.upload_id.is_empty() => match app.warehouse.is_node() {
            true => shared::resume(&app, &call, request).await,
            false => local::resume(&app, &call, request).await,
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
        false => local::keep(app, id, job)?,
    }
    Ok([(LOCATION, url)].into_response())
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
