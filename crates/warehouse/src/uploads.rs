//! The resumable uploads of a cluster, whose parts may each reach another node.
//!
//! The bytes so far are a log in which each byte counts as a row.

use bytes::Bytes;
use rowonce_store::{Txn, now_micros};
use rowonce_transport::Result;
use rowonce_wire::{Code, Status};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::records::{Read, put};
use crate::{Warehouse, store_status};

pub(crate) const UPLOADS_PREFIX: &str = "uploads/";

/// How far an upload has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedUpload {
    /// The job as it was asked for, or once it is inserted as it was answered.
    pub job: Value,
    /// How many bytes are stored. None once the job is inserted.
    pub bytes: Option<u64>,
    pub(crate) active_micros: i64,
}

impl Warehouse {
    /// Stores that an upload has begun. Upkeep removes one that lies idle for the orphan grace.
    pub async fn begin_upload(&self, id: &str, job: Value) -> Result<()> {
        self.restate_upload(id, job, Some(0)).await
    }

    /// Stores the answer for a client that misses it, and frees the bytes.
    pub async fn end_upload(&self, id: &str, job: Value) -> Result<()> {
        self.restate_upload(id, job, None).await
    }

    /// The upload with this id.
    pub async fn upload(&self, id: &str) -> Result<SharedUpload> {
        Ok(self.open_upload(id).await?.value)
    }

    /// Stores those of these bytes, which begin at `at`, that follow the stored ones.
    pub async fn extend_upload(&self, id: &str, at: u64, bytes: Bytes) -> Result<()> {
        loop {
            let (mut upload, end) = (self.open_upload(id).await?, at + bytes.len() as u64);
            let Some(start) = upload.bytes.filter(|stored| (at..end).contains(stored)) else {
                return Ok(());
            };
            let body = self.store.prepare(bytes.slice((start - at) as usize..)).await;
            let (mut txn, log) = (Txn::new(), upload.key.clone());
            txn.stage(&log, "", start..end, body.map_err(store_status)?).publish(
                &log,
                "",
                start..end,
            );
            (upload.bytes, upload.active_micros) = (Some(end), now_micros());
            upload.rewrite(&mut txn);
            if self.commit(txn).await? {
                return Ok(());
            }
        }
    }

    /// Some of the stored bytes, from this one on.
    pub async fn read_upload(&self, id: &str, at: u64) -> Result<Bytes> {
        let slices = self.store.read_log(&key(id), at..u64::MAX, 1).await.map_err(store_status)?;
        let batch = self.store.read_batches(&slices).await.map_err(store_status)?.pop();
        Ok(batch.ok_or_else(gone)?.slice(slices[0].rows.start as usize..))
    }

    async fn open_upload(&self, id: &str) -> Result<Read<SharedUpload>> {
        self.read(&key(id)).await?.ok_or_else(gone)
    }

    async fn restate_upload(&self, id: &str, job: Value, bytes: Option<u64>) -> Result<()> {
        let (mut txn, key) = (Txn::new(), key(id));
        put(txn.drop_log(&key), &key, &SharedUpload { job, bytes, active_micros: now_micros() });
        self.commit(txn).await.map(drop)
    }
}

/// Of its record, and the name of its log.
fn key(id: &str) -> String {
    format!("{UPLOADS_PREFIX}{id}")
}

fn gone() -> Status {
    Status::new(Code::NotFound, "this upload is not open any more; begin it again")
}
