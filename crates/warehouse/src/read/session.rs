//! A read session, spelled out in its own name: any node can serve it, also after a restart.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use rowonce_store::{Txn, Version, now_micros};
use rowonce_transport::Result;
use rowonce_wire::{Code, Status};
use serde::{Deserialize, Serialize};

use crate::log::Moment;
use crate::records::{SESSIONS_PREFIX, SessionRecord, put};
use crate::{Warehouse, invalid};

/// Clients repeat a stream's name in a header, and headers are short.
const MAX_NAME_BYTES: usize = 1024;
const IN_NAME: &str = "1";
const IN_STORE: &str = "0";

#[derive(Serialize, Deserialize)]
pub(super) struct Session {
    pub(super) table: String,
    pub(super) log: String,
    pub(super) moment: Moment,
    pub(super) streams: u64,
    pub(super) format: Format,
    pub(super) fields: Vec<String>,
    pub(super) restriction: String,
    pub(super) expires_micros: i64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Format {
    Arrow,
    /// With every INTERVAL as a struct.
    ExactArrow,
    Avro,
}

impl Session {
    /// The last part of its name. A session that is too long for that is stored.
    pub(super) async fn save(&self, warehouse: &Warehouse) -> Result<String> {
        let json = serde_json::to_string(self).expect("it has only string keys");
        if json.len() <= MAX_NAME_BYTES {
            return Ok(format!("{IN_NAME}{}", BASE64.encode(json)));
        }
        let (id, mut txn) = (Version::unique(), Txn::new());
        let record = SessionRecord { expires_micros: self.expires_micros, json };
        put(&mut txn, &format!("{SESSIONS_PREFIX}{id}"), &record);
        warehouse.commit(txn).await?;
        Ok(format!("{IN_STORE}{id}"))
    }

    /// The session of a stream, and the stream's index in it.
    pub(super) async fn of_stream(warehouse: &Warehouse, name: &str) -> Result<(Self, u64)> {
        let unknown = || invalid("read_stream must be a name that CreateReadSession gave");
        let expired = || {
            Status::new(Code::FailedPrecondition, "the read session has expired; create another")
        };
        let (session, index) = name.rsplit_once("/streams/").ok_or_else(unknown)?;
        let json = match session.rsplit('/').next().and_then(|id| id.split_at_checked(1)) {
            Some((IN_NAME, text)) => BASE64.decode(text).map_err(|_| unknown())?,
            Some((IN_STORE, id)) => {
                let record =
                    warehouse.read::<SessionRecord>(&format!("{SESSIONS_PREFIX}{id}")).await?;
                record.ok_or_else(expired)?.value.json.into_bytes()
            }
            _ => return Err(unknown()),
        };
        let session: Self = serde_json::from_slice(&json).map_err(|_| unknown())?;
        let index = index.parse().ok().filter(|&it| it < session.streams).ok_or_else(unknown)?;
        if session.expires_micros < now_micros() { Err(expired()) } else { Ok((session, index)) }
    }

    /// One stream's share of the positions.
    pub(super) fn share(&self, index: u64, Range { start, end }: Range<u64>) -> Range<u64> {
        let part = |index| u128::from(end - start) * u128::from(index) / u128::from(self.streams);
        start + part(index) as u64..start + part(index + 1) as u64
    }
}
