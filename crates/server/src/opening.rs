//! Reads how a connection begins, since HTTP/2's windows must be chosen before its first call.

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};

pub(crate) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// SETTINGS_MAX_CONCURRENT_STREAMS = 1. From a client it limits only pushes, which gRPC never makes,
/// so rowonce's says by it that this connection has one call.
pub(crate) const ONE_CALL: [u8; 6] = [0, 3, 0, 0, 0, 1];
pub(crate) const SETTINGS_FRAME: u8 = 4;
/// A browser opens connections long before it uses them.
const PATIENCE: Duration = Duration::from_secs(1);

/// The bytes that were read, and whether they announce a single call.
pub(crate) async fn read(io: &mut (impl AsyncRead + Unpin)) -> (Vec<u8>, bool) {
    let mut seen = Vec::with_capacity(512);
    let read = async {
        while announces_one_call(&seen).is_none() {
            let Ok(1..) = io.read_buf(&mut seen).await else { break };
        }
    };
    tokio::time::timeout(PATIENCE, read).await.ok();
    let has_one_call = announces_one_call(&seen) == Some(true);
    (seen, has_one_call)
}

/// None until enough has been seen.
fn announces_one_call(seen: &[u8]) -> Option<bool> {
    let Some(frame) = seen.strip_prefix(PREFACE) else {
        return (!PREFACE.starts_with(seen)).then_some(false);
    };
    let (header, rest) = frame.split_first_chunk::<9>()?;
    let [0, 0, length, SETTINGS_FRAME, ..] = *header else { return Some(false) };
    Some(rest.get(..length.into())?.chunks(ONE_CALL.len()).any(|setting| setting == ONE_CALL))
}
