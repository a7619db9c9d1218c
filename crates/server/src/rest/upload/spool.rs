//! The temporary file of an upload.

use std::io::{self, SeekFrom};
use std::time::Duration;

use axum::body::Bytes;
use futures_util::{Stream, StreamExt};
use rowonce_wire::{Code, Status};
use tempfile::NamedTempFile;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use crate::rest::{Failure, invalid};

pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) struct Spool {
    pub(super) name: NamedTempFile,
    pub(super) bytes: u64,
}

impl Spool {
    pub(super) fn new() -> Result<Self, Failure> {
        Ok(Self { name: NamedTempFile::with_prefix("rowonce-").map_err(cannot_spool)?, bytes: 0 })
    }

    /// Replaces all from `at` on. After a failure, nothing from there on counts.
    pub(super) async fn write<E: std::fmt::Display>(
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

pub(super) fn stalled(_: tokio::time::error::Elapsed) -> Failure {
    invalid(format_args!("the upload paused for {LONGEST_PAUSE:?}"))
}

fn cannot_spool(error: io::Error) -> Failure {
    let problem =
        format!("cannot keep the upload: {error}; check the free space in the server's TMPDIR");
    Status::new(Code::FailedPrecondition, problem).into()
}
