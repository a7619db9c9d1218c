//! Decodes an append, and leaves its rows where they were received.

use axum::body::Bytes;
use prost::Message;
use prost::encoding::decode_varint;
use rowonce_transport::Result;
use rowonce_wire::ProtoRows;
use rowonce_wire::storage::AppendRowsRequest;
use rowonce_wire::storage::append_rows_request::{ProtoData, Rows};

use super::survey::{Survey, malformed};
use crate::body::Received;

/// The one-byte key of a field that `ProtoData` does not have, so that prost skips it.
const UNKNOWN_KEY: u8 = 15 << 3 | 2;

pub(super) fn append(mut message: Received) -> Result<AppendRowsRequest> {
    let Survey { rows, .. } = Survey::of::<AppendRowsRequest>(&message.bytes)?;
    let in_place = match &rows[..] {
        [only] if message.bytes[only.key_at].is_ascii() => {
            count_frames(&message.bytes[only.content.clone()]).map(|count| (only, count))
        }
        _ => None,
    };
    if let Some((field, _)) = in_place {
        message.bytes[field.key_at] = UNKNOWN_KEY;
    }
    let message = Bytes::from_owner(message);
    let mut request = AppendRowsRequest::decode(message.clone()).map_err(malformed)?;
    match (&mut request.rows, in_place) {
        (Some(Rows::ProtoRows(ProtoData { rows, .. })), Some((field, count))) => {
            *rows = Some(ProtoRows::from_frames(message.slice(field.content.clone()), count));
        }
        // A writer schema outlives its request, and must not pin it.
        (Some(Rows::ArrowRows(data)), _) => {
            if let Some(schema) = &mut data.writer_schema {
                schema.serialized_schema = Bytes::copy_from_slice(&schema.serialized_schema);
            }
        }
        _ => {}
    }
    Ok(request)
}

/// `None` if there is anything but whole rows.
fn count_frames(mut frames: &[u8]) -> Option<usize> {
    let mut count = 0;
    while !frames.is_empty() {
        frames = frames.strip_prefix(&[ProtoRows::ROW_TAG])?;
        let length = decode_varint(&mut frames).ok()?;
        frames = frames.get(usize::try_from(length).ok()?..)?;
        count += 1;
    }
    Some(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_framing_of_the_rows_decodes_as_prost_would() {
        for data in [
            &[0x12, 5, 0x0a, 1, 7, 0x0a, 0][..],
            &[0x12, 0],
            &[0x12, 3, 0x0a, 1, 7, 0x0a, 0],
            &[0x12, 3, 0x0a, 1, 7, 0x12, 3, 0x0a, 1, 8],
            &[0x12, 5, 0x10, 1, 0x0a, 1, 7],
            &[0x92, 0, 3, 0x0a, 1, 7],
            &[0x12, 3, 0x0a, 2, 7, 0x0a, 0],
        ] {
            let bytes = [&[0x22, data.len() as u8], data].concat();
            let expected = AppendRowsRequest::decode(&bytes[..]).ok();
            assert_eq!(append(Received { bytes, _share: None }).ok(), expected, "{data:?}");
        }
    }
}
