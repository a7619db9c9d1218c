//! A resumable upload in a cluster, which no node keeps anything of.

use axum::body::Body;
use axum::extract::Request;
use futures_util::{StreamExt, stream};

use super::spool::{LONGEST_PAUSE, Spool, stalled};
use super::{content_range, incomplete};
use crate::App;
use crate::rest::call::Call;
use crate::rest::{Answer, Failure, invalid, load, reply};

const PART_BYTES: usize = 8 << 20;

pub(super) async fn resume(app: &App, call: &Call, request: Request) -> Answer {
    let (id, (head, body)) = (&call.parameters.upload_id, request.into_parts());
    let range = content_range(&head.headers)?;
    let stored = app.warehouse.upload(id).await?.bytes;
    if let Some((first, stored)) = range.map_or(Some(0), |(first, _)| first).zip(stored) {
        if first > stored {
            return Err(invalid(format_args!("the upload must go on at byte {stored}")));
        }
        store(app, id, first, body).await?;
    }
    let upload = app.warehouse.upload(id).await?;
    let Some(bytes) = upload.bytes else { return Ok(reply(&upload.job)) };
    if let Some(answer) = incomplete(&head.headers, range, bytes) {
        return answer;
    }
    let mut file = Spool::new()?;
    while file.bytes < bytes {
        let part = app.warehouse.read_upload(id, file.bytes).await?;
        file.write(file.bytes, stream::iter([Ok::<_, String>(part)])).await?;
    }
    let job = load::run(app, &call.names.project, &upload.job, file.name.path()).await?;
    app.warehouse.end_upload(id, job.clone()).await?;
    Ok(reply(&job))
}

async fn store(app: &App, id: &str, mut at: u64, body: Body) -> Result<(), Failure> {
    let (mut chunks, mut part, mut has_ended) = (body.into_data_stream(), Vec::new(), false);
    while !has_ended {
        match tokio::time::timeout(LONGEST_PAUSE, chunks.next()).await.map_err(stalled)? {
            Some(chunk) => part.extend_from_slice(&chunk.map_err(invalid)?),
            None => has_ended = true,
        }
        if has_ended || part.len() >= PART_BYTES {
            let length = part.len() as u64;
            app.warehouse.extend_upload(id, at, std::mem::take(&mut part).into()).await?;
            at += length;
        }
    }
    Ok(())
}
