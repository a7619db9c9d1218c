//! Encoded rows that wait in a temporary file, which has no name and so cannot be left behind.

use rowonce_wire::ProtoRows;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::source::Failure;
use crate::sources::no_room;

pub(super) struct Spool(File);

/// What it takes to read some rows back, in their turn.
pub(super) struct Portion {
    pub(super) rows: usize,
    bytes: usize,
}

impl Spool {
    pub(super) fn new() -> Result<Self, Failure> {
        Ok(Self(tempfile::tempfile().map_err(no_room)?.into()))
    }

    pub(super) async fn push(&mut self, rows: &ProtoRows) -> Result<Portion, Failure> {
        self.0.write_all(rows.frames()).await.map_err(no_room)?;
        Ok(Portion { rows: rows.len(), bytes: rows.frames().len() })
    }

    pub(super) async fn rewind(&mut self) -> Result<(), Failure> {
        self.0.flush().await.map_err(no_room)?;
        self.0.rewind().await.map(drop).map_err(no_room)
    }

    pub(super) async fn read(&mut self, next: &Portion) -> Result<ProtoRows, Failure> {
        let mut frames = vec![0; next.bytes];
        self.0.read_exact(&mut frames).await.map_err(no_room)?;
        Ok(ProtoRows::from_frames(frames.into(), next.rows))
    }
}
