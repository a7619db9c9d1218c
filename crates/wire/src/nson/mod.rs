//! NSON, the binary form of Oracle NoSQL's values and messages.
//!
//! [`Value`] owns a whole tree. [`Reader`] borrows from the encoded bytes and passes over what is
//! not asked for, and [`Writer`] streams. [`from_slice`] reads into any serde type.

mod de;
mod entries;
mod exact;
mod reader;
mod value;
mod value_serde;
mod writer;

pub use de::{from_row, from_slice};
pub use reader::{Fields, Item, Items, Reader};
pub use value::{Map, Value};
#[doc(hidden)]
pub use writer::{Key, Text};
pub use writer::{Open, Writer};

/// How deep arrays and maps may lie within one another.
pub const MAX_DEPTH: usize = 128;

/// How many values one [`Value`] may be decoded from. A byte of input can take 32 in memory, so
/// the length of the input is too weak a bound.
pub const MAX_VALUES: usize = 1 << 20;

/// Why bytes are not NSON, or not the NSON that was expected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it all")]
pub enum Error {
    #[error("the NSON ends in the middle of a value")]
    Truncated,
    #[error("{0} bytes follow the end of an NSON value")]
    Trailing(usize),
    #[error("{0} is not an NSON type")]
    UnknownType(u8),
    #[error("an NSON array or map declares {count} items in {bytes} bytes")]
    Count { count: i64, bytes: usize },
    #[error("an NSON value has the length {0}")]
    Length(i64),
    #[error("an NSON integer does not fit its type")]
    Overflow,
    #[error("{0} is not an NSON boolean")]
    Bool(u8),
    #[error("an NSON string is not UTF-8")]
    Utf8,
    #[error("the NSON is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the NSON holds more than {MAX_VALUES} values")]
    TooManyValues,
    /// Well-formed NSON that does not fit the message or the type that it is read as.
    #[error("{0}")]
    Mismatch(String),
}

impl Error {
    /// Names the field in which a mismatch lies.
    #[cold]
    pub(crate) fn within(self, key: &str) -> Self {
        match self {
            Self::Mismatch(why) => Self::Mismatch(format!("in `{key:.80}`: {why}")),
            other => other,
        }
    }
}

mod tag {
    pub(super) const ARRAY: u8 = 0;
    pub(super) const BINARY: u8 = 1;
    pub(super) const BOOL: u8 = 2;
    pub(super) const DOUBLE: u8 = 3;
    pub(super) const INT: u8 = 4;
    pub(super) const LONG: u8 = 5;
    pub(super) const MAP: u8 = 6;
    pub(super) const STRING: u8 = 7;
    pub(super) const TIMESTAMP: u8 = 8;
    pub(super) const NUMBER: u8 = 9;
    pub(super) const JSON_NULL: u8 = 10;
    pub(super) const NULL: u8 = 11;
    pub(super) const EMPTY: u8 = 12;
}

/// The bytes before a container's items: its type, size and count.
const CONTAINER_HEAD: usize = 9;
