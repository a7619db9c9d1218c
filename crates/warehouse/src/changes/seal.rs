//! A cursor as clients hold it: a format byte, its group's key, the coordinator's bytes, and a
//! signature of all that by a key that the store keeps.

use bytes::Bytes;
use ring::hmac;
use ring::rand::SystemRandom;
use rowonce_group::coordinator::{self, Cursor};
use rowonce_store::Txn;
use rowonce_wire::nosql::Error;
use rowonce_wire::{Code, Status};

use crate::Warehouse;
use crate::nosql::Result;
use crate::records::put;

const SECRET_KEY: &str = "cursor-secret";
const FORMAT: u8 = 1;
const SIGNATURE_BYTES: usize = 32;

impl Warehouse {
    pub(super) async fn seal(&self, group_key: &str, cursor: &Cursor) -> Result<Bytes> {
        // A key has no control characters, so a zero can end it.
        let mut sealed = [&[FORMAT], group_key.as_bytes(), &[0], &cursor.encode()].concat();
        let signature = hmac::sign(self.signing_key().await?, &sealed);
        sealed.extend_from_slice(signature.as_ref());
        Ok(sealed.into())
    }

    /// The key of the cursor's group, and the cursor.
    pub(super) async fn unseal(&self, sealed: &[u8]) -> Result<(String, Cursor)> {
        let bad = |reason| Error::from(coordinator::Error::BadCursor { reason });
        let Some((signed @ [FORMAT, rest @ ..], signature)) =
            sealed.split_last_chunk::<SIGNATURE_BYTES>()
        else {
            return Err(bad("it is not one of rowonce's, or is of a later version"));
        };
        hmac::verify(self.signing_key().await?, signed, signature)
            .map_err(|_| bad("it was altered, or comes from another store"))?;
        let end = rest.iter().position(|&byte| byte == 0).ok_or_else(|| bad("it has no group"))?;
        let cursor = Cursor::decode(&rest[end + 1..])?;
        Ok((String::from_utf8_lossy(&rest[..end]).into(), cursor))
    }

    async fn signing_key(&self) -> Result<&hmac::Key> {
        let load = async || {
            loop {
                if let Some(secret) = self.read::<[u8; 32]>(SECRET_KEY).await? {
                    return Ok(hmac::Key::new(hmac::HMAC_SHA256, &secret.value));
                }
                let secret = ring::rand::generate::<[u8; 32]>(&SystemRandom::new())
                    .map_err(|_| Status::new(Code::Internal, "the system has no random numbers"))?;
                let mut txn = Txn::new();
                put(txn.guard(SECRET_KEY, None), SECRET_KEY, &secret.expose());
                self.commit(txn).await?;
            }
        };
        self.changes.signing_key.get_or_try_init(load).await
    }
}
