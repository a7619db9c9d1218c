//! [`Status`] as the error of every call, whichever back end answers it.

use std::fmt;

use prost::{Message, Name};

use crate::rpc::Status;
use crate::storage::StorageError;
use crate::storage::storage_error::StorageErrorCode;

/// The gRPC status codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, prost::Enumeration)]
#[repr(i32)]
#[allow(missing_docs, reason = "gRPC defines them")]
pub enum Code {
    Ok = 0,
    Cancelled = 1,
    Unknown = 2,
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Aborted = 10,
    OutOfRange = 11,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
    DataLoss = 15,
    Unauthenticated = 16,
}

impl Status {
    /// A status without details.
    pub fn new(code: Code, message: impl fmt::Display) -> Self {
        Self { code: code as i32, message: message.to_string(), details: Vec::new() }
    }

    /// Adds the detail that Storage Write clients tell failures apart by.
    pub fn with_storage_error(mut self, error: &StorageError) -> Self {
        let (type_url, value) = (StorageError::type_url(), error.encode_to_vec());
        self.details.push(prost_types::Any { type_url, value });
        self
    }

    /// The code; `Unknown` for a number that gRPC does not define.
    pub fn code(&self) -> Code {
        Code::try_from(self.code).unwrap_or(Code::Unknown)
    }

    /// The [`StorageError`] among the details, of any version of the API.
    pub fn storage_error(&self) -> Option<StorageError> {
        let detail = self.details.iter().find(|any| any.type_url.ends_with(".StorageError"))?;
        StorageError::decode(&detail.value[..]).ok()
    }

    /// The code of [`Self::storage_error`].
    pub fn cause(&self) -> Option<StorageErrorCode> {
        self.storage_error().map(|error| error.code())
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message.is_empty() {
            true => write!(f, "{:?}", self.code()),
            false => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Status {}

/// A request breaks a rule. The message names the field and the rule.
pub fn invalid(problem: impl fmt::Display) -> Status {
    Status::new(Code::InvalidArgument, problem)
}
