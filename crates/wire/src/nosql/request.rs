use bytes::Bytes;

use super::fields::{self, Field, Keyed};
use super::{
    ConsumerRequest, Delete, Error, ErrorCode, MAX_REQUEST_BYTES, PollRequest, Put, SERIAL_VERSION,
    TableRequest, Write, WriteOperation,
};
use crate::nson::{Map, Reader, Value, Writer};

/// One call.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The table's name or id.
    pub table: Option<String>,
    /// Travels in a header, not in the body.
    pub compartment: Option<String>,
    /// Travels in a header, not in the body. An extension.
    pub project: Option<String>,
    /// How long the caller waits for the answer, beyond a poll's own wait.
    pub timeout_ms: u32,
    /// What to do.
    pub operation: Operation,
}

/// What a request asks for.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the types say it all")]
#[non_exhaustive]
pub enum Operation {
    Consumer(ConsumerRequest),
    Poll(PollRequest),
    Table(TableRequest),
    GetTable {
        operation_id: Option<String>,
    },
    /// A limit of zero is none.
    ListTables {
        start: u32,
        limit: u32,
        namespace: Option<String>,
    },
    Get {
        key: Map,
        /// Whether a replica that lags may answer.
        eventual: bool,
    },
    Put(Put),
    Delete(Delete),
    WriteMultiple(Vec<WriteOperation>),
    /// Any other, by its opcode.
    Unsupported(i32),
}

const GET: i32 = 2;
const WRITE_MULTIPLE: i32 = 9;
const GET_TABLE: i32 = 11;
const LIST_TABLES: i32 = 14;
const TABLE: i32 = 15;
const CONSUMER: i32 = 43;
const POLL: i32 = 44;

const DEFAULT_TIMEOUT_MS: u32 = 5000;

impl Request {
    /// One with no table, the default compartment and project, and a timeout of five seconds.
    pub fn new(operation: Operation) -> Self {
        let timeout_ms = DEFAULT_TIMEOUT_MS;
        Self { table: None, compartment: None, project: None, timeout_ms, operation }
    }

    /// The body to post.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::from(SERIAL_VERSION.to_be_bytes().to_vec());
        out.object(|out| {
            out.key("h").object(|out| {
                out.key("v").int(SERIAL_VERSION.into());
                out.some_string("n", &self.table);
                out.key("o").int(self.operation.opcode());
                out.key("ts").int(-1);
                out.key("t").uint(self.timeout_ms);
            });
            out.key("p").object(|out| self.operation.write(out));
        });
        out.into_bytes()
    }

    /// Reads a posted body. The error is the one to answer with.
    pub fn decode(body: &Bytes) -> Result<Self, Error> {
        if body.len() > MAX_REQUEST_BYTES {
            return Err(Self::too_large());
        }
        let bad = |why: &dyn std::fmt::Display| {
            Error::new(ErrorCode::BAD_PROTOCOL_MESSAGE, format!("the request is malformed: {why}"))
        };
        let Some((version, nson)) = body.split_first_chunk() else {
            return Err(bad(&"it has no protocol version"));
        };
        match i16::from_be_bytes(*version) {
            SERIAL_VERSION => Self::read(nson, body).map_err(|error| bad(&error)),
            other => Err(Error::new(
                ErrorCode::UNSUPPORTED_PROTOCOL,
                format!("protocol version {other} is not supported; use {SERIAL_VERSION}"),
            )),
        }
    }

    /// About how many bytes [`Self::decode`] would allocate.
    #[doc(hidden)]
    pub fn decoded_size(body: &[u8]) -> usize {
        let values = Reader::single(body.get(2..).unwrap_or_default()).and_then(|it| it.check());
        body.len() + values.unwrap_or(0) * size_of::<(String, Value)>()
    }

    /// The answer to a body of more than [`MAX_REQUEST_BYTES`].
    #[doc(hidden)]
    pub fn too_large() -> Error {
        let message = format!("the request is over {MAX_REQUEST_BYTES} bytes; send less at once");
        Error::new(ErrorCode::REQUEST_SIZE_LIMIT, message)
    }

    fn read(nson: &[u8], body: &Bytes) -> fields::Result<Self> {
        let item = Reader::single(nson)?;
        // One bound for all the rows of a request together.
        item.check()?;
        let message = Keyed::read(item, body)?;
        let header: Keyed<'_> = message.required("h")?;
        Ok(Self {
            table: header.optional("n")?,
            timeout_ms: header.optional("t")?.unwrap_or(DEFAULT_TIMEOUT_MS),
            ..Self::new(Operation::read(header.required("o")?, &message)?)
        })
    }
}

impl Operation {
    /// The protocol's number for it.
    pub fn opcode(&self) -> i32 {
        match self {
            Self::Consumer(_) => CONSUMER,
            Self::Poll(_) => POLL,
            Self::Table(_) => TABLE,
            Self::GetTable { .. } => GET_TABLE,
            Self::ListTables { .. } => LIST_TABLES,
            Self::Get { .. } => GET,
            Self::Put(put) => put.opcode(),
            Self::Delete(delete) => delete.opcode(),
            Self::WriteMultiple(_) => WRITE_MULTIPLE,
            Self::Unsupported(opcode) => *opcode,
        }
    }

    fn write(&self, out: &mut Writer) {
        match self {
            Self::Consumer(request) => request.write(out),
            Self::Poll(request) => request.write(out),
            Self::Table(request) => request.write(out),
            Self::GetTable { operation_id } => out.some_string("od", operation_id),
            Self::ListTables { start, limit, namespace } => {
                out.key("lx").uint(*limit);
                out.key("ls").uint(*start);
                out.some_string("ns", namespace);
            }
            Self::Get { key, eventual } => {
                out.key("co").object(|out| out.key("y").int((*eventual).into()));
                out.key("k").map(key);
            }
            Self::Put(put) => put.write(out),
            Self::Delete(delete) => delete.write(out),
            Self::WriteMultiple(operations) => {
                out.key("no").uint(operations.len().try_into().unwrap_or(u32::MAX));
                out.key("os").objects(operations, WriteOperation::write);
            }
            Self::Unsupported(_) => {}
        }
    }

    fn read(opcode: i32, message: &Keyed<'_>) -> fields::Result<Self> {
        let payload = || message.required::<Keyed<'_>>("p");
        Ok(match opcode {
            CONSUMER => Self::Consumer(ConsumerRequest::read(&payload()?)?),
            POLL => Self::Poll(PollRequest::read(&payload()?)?),
            TABLE => Self::Table(TableRequest::read(&payload()?)?),
            GET_TABLE => Self::GetTable { operation_id: payload()?.optional("od")? },
            LIST_TABLES => {
                let map = payload()?;
                let (start, limit) = (map.or_default("ls")?, map.or_default("lx")?);
                Self::ListTables { start, limit, namespace: map.optional("ns")? }
            }
            GET => {
                let map = payload()?;
                let level = map.optional("co")?.map(|map: Keyed<'_>| map.or_default::<i32>("y"));
                Self::Get { key: map.required("k")?, eventual: level.transpose()? == Some(1) }
            }
            0 | 1 | 3..=6 => match Write::read(opcode, &payload()?)? {
                Write::Put(put) => Self::Put(put),
                Write::Delete(delete) => Self::Delete(delete),
            },
            WRITE_MULTIPLE => Self::WriteMultiple(payload()?.list("os", WriteOperation::read)?),
            other => Self::Unsupported(other),
        })
    }
}
