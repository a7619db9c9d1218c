//! The messages of Oracle NoSQL's HTTP protocol, version 4, for change streams and the operations
//! that support them.
//!
//! rowonce's extensions are optional keys, which Oracle's clients pass over and never send.

mod consumer;
mod error;
#[doc(hidden)]
pub mod event;
mod fields;
mod groups;
#[doc(hidden)]
pub mod ocid;
mod request;
mod response;
mod row;
mod table;

pub use consumer::{
    ConsumerRequest, CreateConsumer, Message, PollRequest, PollResult, Start, TableStart,
};
pub use error::{Error, ErrorCode, Fault};
pub use groups::{GroupInfo, GroupMember, GroupTable};
pub use request::{Operation, Request};
pub use response::Response;
#[doc(hidden)]
pub use row::{Condition, Delete, Put, Row, Write, WriteOperation, WriteResult};
pub use table::{Limits, TableRequest, TableResult, TableState};

/// The version of the protocol.
#[doc(hidden)]
pub const SERIAL_VERSION: i16 = 4;

/// The longest request, in encoded bytes. It is Oracle's limit for a batch of writes.
pub const MAX_REQUEST_BYTES: usize = 25 << 20;

/// The longest response that a client reads, in encoded bytes.
pub const MAX_RESPONSE_BYTES: usize = 128 << 20;

/// How the id of every table begins.
pub const TABLE_OCID_PREFIX: &str = "ocid1.nosqltable.";

/// The paths and headers that carry the messages.
#[doc(hidden)]
pub mod http {
    /// Where requests are posted.
    pub const DATA_PATH: &str = "/V2/nosql/data";
    /// Followed by `/login`, `/renew` or `/logout`.
    pub const SECURITY_PATH: &str = "/V2/nosql/security";
    /// A number that the response repeats.
    pub const REQUEST_ID: &str = "x-nosql-request-id";
    /// The compartment, from a client of the cloud service.
    pub const COMPARTMENT: &str = "x-nosql-compartment-id";
    /// The namespace, which an on-premises client sends in its place.
    pub const NAMESPACE: &str = "x-nosql-default-ns";
    /// The project, an extension.
    pub const PROJECT: &str = "x-rowonce-project";
}
