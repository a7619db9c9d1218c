use std::fmt;

use super::fields::{Keyed, Result};
use crate::nson::Writer;
use crate::{Code, Status};

/// The failure of a call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// What kind it is.
    pub code: ErrorCode,
    /// What happened, for a person.
    pub message: String,
    /// How long the service asks the caller to wait before it tries again.
    pub retry_after_ms: Option<u32>,
    /// The exact cause. Only rowonce gives one.
    pub fault: Option<Fault>,
}

/// Oracle's number for a kind of failure. The negative ones arise in the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ErrorCode(pub i32);

#[allow(missing_docs, reason = "Oracle defines them")]
impl ErrorCode {
    /// No answer came, and one may come to another try. The call may have taken effect.
    pub const NETWORK: Self = Self(-1);
    /// No usable answer came, and none will: the address, the certificate or the answer is wrong.
    pub const BAD_ENDPOINT: Self = Self(-2);
    pub const UNKNOWN_OPERATION: Self = Self(1);
    pub const TABLE_NOT_FOUND: Self = Self(2);
    pub const ILLEGAL_ARGUMENT: Self = Self(4);
    pub const ROW_SIZE_LIMIT: Self = Self(5);
    pub const KEY_SIZE_LIMIT: Self = Self(6);
    pub const BATCH_COUNT_LIMIT: Self = Self(7);
    pub const REQUEST_SIZE_LIMIT: Self = Self(8);
    pub const TABLE_EXISTS: Self = Self(9);
    pub const INVALID_AUTHORIZATION: Self = Self(11);
    pub const UNAUTHORIZED: Self = Self(12);
    pub const RESOURCE_EXISTS: Self = Self(13);
    pub const RESOURCE_NOT_FOUND: Self = Self(14);
    pub const BAD_PROTOCOL_MESSAGE: Self = Self(17);
    pub const OPERATION_NOT_SUPPORTED: Self = Self(21);
    /// Makes Oracle's clients fall back to an older protocol for good.
    pub const UNSUPPORTED_PROTOCOL: Self = Self(24);
    pub const TABLE_NOT_READY: Self = Self(26);
    pub const READ_THROTTLED: Self = Self(50);
    pub const WRITE_THROTTLED: Self = Self(51);
    pub const TABLE_SIZE_LIMIT: Self = Self(52);
    pub const OPERATION_THROTTLED: Self = Self(53);
    pub const REQUEST_TIMEOUT: Self = Self(100);
    pub const SERVER_ERROR: Self = Self(101);
    pub const SERVICE_UNAVAILABLE: Self = Self(102);
    pub const SECURITY_INFO_NOT_READY: Self = Self(104);
    pub const RETRY_AUTHENTICATION: Self = Self(105);
    pub const UNKNOWN_ERROR: Self = Self(125);
    pub const ILLEGAL_STATE: Self = Self(126);
}

macro_rules! faults {
    ($($(#[$doc:meta])* $name:ident = $code:ident,)*) => {
        /// Why a call on a change stream failed, more exactly than its [`ErrorCode`] says.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Fault {
            $($(#[$doc])* $name,)*
        }

        impl Fault {
            /// The code that Oracle's clients see.
            pub fn code(self) -> ErrorCode {
                match self {
                    $(Self::$name => ErrorCode::$code,)*
                }
            }

            /// The name under which it travels.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            /// A name from a later version counts as no fault; the code still holds.
            pub(super) fn read(map: &Keyed<'_>) -> Result<Option<Self>> {
                let name: String = map.or_default(FAULT)?;
                Ok([$(Self::$name),*].into_iter().find(|fault| fault.name() == name))
            }
        }
    };
}

faults! {
    /// The group does not exist, or was deleted.
    UnknownGroup = RESOURCE_NOT_FOUND,
    /// The member has left the group, or was silent for too long.
    Evicted = RESOURCE_NOT_FOUND,
    /// Another instance has taken the member's static id, or its partitions.
    Fenced = ILLEGAL_STATE,
    /// The cursor is malformed, forged or from another store.
    BadCursor = ILLEGAL_ARGUMENT,
    /// The cursor is from before a reset.
    StaleCursor = ILLEGAL_STATE,
    /// The group has live members.
    GroupInUse = ILLEGAL_STATE,
    /// Events that the group has not read are no longer retained.
    FellBehind = ILLEGAL_STATE,
    /// The table was truncated or replaced.
    Cleared = ILLEGAL_STATE,
    /// The table's primary key was changed.
    KeyChanged = ILLEGAL_STATE,
    /// The table was dropped.
    TableGone = TABLE_NOT_FOUND,
    /// The table's change stream is switched off.
    NotEnabled = ILLEGAL_ARGUMENT,
}

pub(super) const FAULT: &str = "x_fault";

impl Error {
    /// One with no fault and no delay.
    pub fn new(code: ErrorCode, message: impl fmt::Display) -> Self {
        Self { code, message: message.to_string(), retry_after_ms: None, fault: None }
    }

    /// One with a fault, and the code that goes with it.
    pub fn fault(fault: Fault, message: impl fmt::Display) -> Self {
        Self { fault: Some(fault), ..Self::new(fault.code(), message) }
    }

    /// A call that got no usable answer.
    pub fn network(message: impl fmt::Display, is_retryable: bool) -> Self {
        Self::new(if is_retryable { ErrorCode::NETWORK } else { ErrorCode::BAD_ENDPOINT }, message)
    }

    /// Whether the same call may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(
            self.code,
            ErrorCode::NETWORK
                | ErrorCode::TABLE_NOT_READY
                | ErrorCode::READ_THROTTLED
                | ErrorCode::WRITE_THROTTLED
                | ErrorCode::SERVER_ERROR
                | ErrorCode::SERVICE_UNAVAILABLE
                | ErrorCode::SECURITY_INFO_NOT_READY
        )
    }

    /// The body of the response that reports it.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::new();
        out.object(|out| {
            // Oracle's Python client takes an error for a success unless `x` follows `e`.
            out.key("e").int(self.code.0);
            out.key("x").string(&self.message);
            out.some_uint("rh", self.retry_after_ms);
            if let Some(fault) = self.fault {
                out.key(FAULT).string(fault.name());
            }
        });
        out.into_bytes()
    }

    pub(super) fn read(map: &Keyed<'_>) -> Result<Option<Self>> {
        let code = ErrorCode(map.or_default("e")?);
        if code.0 == 0 {
            return Ok(None);
        }
        let message = map.optional("x")?.unwrap_or_else(|| format!("NoSQL error {}", code.0));
        let retry_after_ms = map.optional::<i64>("rh")?.and_then(|ms| ms.try_into().ok());
        Ok(Some(Self { code, message, retry_after_ms, fault: Fault::read(map)? }))
    }
}

impl From<Status> for Error {
    /// What is missing, or is there already, is taken to be a table.
    fn from(status: Status) -> Self {
        let code = match status.code() {
            Code::InvalidArgument | Code::OutOfRange => ErrorCode::ILLEGAL_ARGUMENT,
            Code::NotFound => ErrorCode::TABLE_NOT_FOUND,
            Code::AlreadyExists => ErrorCode::TABLE_EXISTS,
            Code::PermissionDenied => ErrorCode::UNAUTHORIZED,
            Code::Unauthenticated => ErrorCode::INVALID_AUTHORIZATION,
            Code::DeadlineExceeded => ErrorCode::REQUEST_TIMEOUT,
            Code::FailedPrecondition => ErrorCode::ILLEGAL_STATE,
            Code::Unimplemented => ErrorCode::OPERATION_NOT_SUPPORTED,
            Code::Internal => ErrorCode::SERVER_ERROR,
            Code::Aborted | Code::Cancelled | Code::ResourceExhausted | Code::Unavailable => {
                ErrorCode::SERVICE_UNAVAILABLE
            }
            Code::Ok | Code::Unknown | Code::DataLoss => ErrorCode::UNKNOWN_ERROR,
        };
        Self::new(code, status)
    }
}
