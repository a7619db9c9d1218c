//! A resumable upload to a single server, which keeps it in memory and in a temporary file.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::Request;
use parking_lot::Mutex;
use rowonce_wire::{Code, Status};
use serde_json::Value;

use super::spool::Spool;
use super::{content_range, incomplete};
use crate::App;
use crate::rest::call::Call;
use crate::rest::{Answer, Failure, load, reply};

const MAX_OPEN_UPLOADS: usize = 1000;
const IDLE_FOR: Duration = Duration::from_secs(3600);

/// The resumable uploads. They end with the process, and their clients then begin again.
#[derive(Default)]
pub(crate) struct Uploads(Mutex<HashMap<String, (Instant, SharedUpload)>>);

type SharedUpload = Arc<tokio::sync::Mutex<Upload>>;

struct Upload {
    job: Value,
    /// None once the job is inserted.
    file: Option<Spool>,
}

pub(super) fn keep(app: &App, id: String, job: Value) -> Result<(), Failure> {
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

pub(super) async fn resume(app: &App, call: &Call, request: Request) -> Answer {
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
