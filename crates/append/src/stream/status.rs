//! A stream's refusals as Google words them. Its clients parse some of these texts.

use rowonce_wire::storage::StorageError;
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;
use rowonce_wire::{Code, Status, StreamName};

use super::StreamError;

impl StreamError {
    /// The status to answer with.
    pub fn to_status(self, stream: &StreamName) -> Status {
        let (code, cause, message) = self.describe();
        let status = Status::new(code, format_args!("{message} Entity: {stream}"));
        match cause {
            Cause::Unspecified => status,
            _ => status.with_storage_error(&self.to_storage_error(stream)),
        }
    }

    /// The entry for a batch commit's `stream_errors`.
    pub fn to_storage_error(self, stream: &StreamName) -> StorageError {
        let (_, cause, error_message) = self.describe();
        StorageError { code: cause.into(), entity: stream.to_string(), error_message }
    }

    fn describe(self) -> (Code, Cause, String) {
        // Java takes the last word for the received offset, so nothing may follow it.
        let offsets = |place, next, offset| {
            format!("The offset is {place} stream, expected offset {next}, received {offset}")
        };
        let invalid = |cause, message: &str| (Code::InvalidArgument, cause, message.to_owned());
        match self {
            Self::OffsetTaken { offset, next } => {
                (Code::AlreadyExists, Cause::OffsetAlreadyExists, offsets("within", next, offset))
            }
            Self::OffsetAhead { offset, next } => {
                (Code::OutOfRange, Cause::OffsetOutOfRange, offsets("beyond", next, offset))
            }
            Self::FlushAhead { offset, .. } => {
                let message = format!("Offset {offset} is beyond the end of the stream");
                (Code::OutOfRange, Cause::Unspecified, message)
            }
            Self::NoRows => invalid(Cause::Unspecified, "Rows must be specified."),
            Self::Finalized => {
                invalid(Cause::StreamFinalized, "Stream has been finalized and cannot be appended")
            }
            Self::NotOnDefault | Self::WrongKind { .. } => {
                invalid(Cause::InvalidStreamType, &self.to_string())
            }
            Self::NotFinalized => invalid(Cause::InvalidStreamState, &self.to_string()),
            Self::AlreadyCommitted => invalid(Cause::StreamAlreadyCommitted, &self.to_string()),
        }
    }
}
