use bytes::Bytes;

use super::fields::{self, Field, Keyed};
use super::{
    ConsumerRequest, Error, ErrorCode, GroupInfo, Operation, PollResult, Row, TableResult,
    WriteResult,
};
use crate::nson::{self, Reader, Writer};

/// The answer to a call that succeeded.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each answers the operation of its name")]
#[non_exhaustive]
pub enum Response {
    /// There is no cursor after a close or a delete.
    Consumer {
        cursor: Option<Bytes>,
    },
    /// Answers [`ConsumerRequest::List`], and [`ConsumerRequest::Describe`] with one group.
    Groups(Vec<GroupInfo>),
    Poll(PollResult),
    /// Also answers [`Operation::GetTable`].
    Table(TableResult),
    /// `last_index` is where the next page starts.
    ListTables {
        tables: Vec<String>,
        last_index: u32,
    },
    Get(Option<Row>),
    Put(WriteResult),
    Delete(WriteResult),
    WriteMultiple(Vec<WriteResult>),
    /// Answers [`Operation::WriteMultiple`] if the operation at `index` failed and stopped it.
    WriteAborted {
        index: u32,
        result: WriteResult,
    },
}

const GROUPS: &str = "x_groups";

impl Response {
    /// The body to answer with.
    pub fn encode(&self) -> Vec<u8> {
        self.encode_into(Vec::new())
    }

    /// About how long a poll's result is when it is encoded. The others count as small.
    #[doc(hidden)]
    pub fn size_hint(&self) -> usize {
        128 + if let Self::Poll(result) = self { result.size_hint() } else { 0 }
    }

    /// Like [`Self::encode`], appending to a buffer.
    #[doc(hidden)]
    pub fn encode_into(&self, mut buffer: Vec<u8>) -> Vec<u8> {
        buffer.reserve_exact(self.size_hint());
        let mut out = Writer::from(buffer);
        out.object(|out| {
            out.key("e").int(0);
            self.write(out);
        });
        out.into_bytes()
    }

    /// Reads the answer to `operation`, which may be a failure. Events are slices of `body`.
    pub fn decode(operation: &Operation, body: &Bytes) -> Result<Self, Error> {
        // A server that is too old for NSON answers with a bare error code.
        if let Some(17 | 24) = body.first() {
            let message = "the server does not speak version 4 of the NoSQL protocol; upgrade it";
            return Err(Error::new(ErrorCode::UNSUPPORTED_PROTOCOL, message));
        }
        let read = || {
            let map = Keyed::read(Reader::single(body)?, body)?;
            match Error::read(&map)? {
                Some(error) => Ok(Err(error)),
                None => Self::read(operation, &map).map(Ok),
            }
        };
        read().unwrap_or_else(|error: nson::Error| {
            Err(Error::network(format!("the response is malformed: {error}"), false))
        })
    }

    fn write(&self, out: &mut Writer) {
        match self {
            Self::Consumer { cursor } => out.some_binary("cu", cursor),
            Self::Groups(groups) => out.key(GROUPS).objects(groups, GroupInfo::write),
            Self::Poll(result) => result.write(out),
            Self::Table(result) => result.write(out),
            Self::ListTables { tables, last_index } => {
                out.key("tb").array(tables, |name, out| out.string(name));
                out.key("li").uint(*last_index);
            }
            Self::Get(None) => {}
            Self::Get(Some(row)) => out.key("r").object(|out| row.write(out)),
            Self::Put(result) => result.write_rows(out),
            Self::Delete(result) => result.write(out),
            Self::WriteMultiple(results) => out.key("ws").objects(results, WriteResult::write),
            Self::WriteAborted { index, result } => out.key("wf").object(|out| {
                out.key("wi").uint(*index);
                out.key("wr").object(|out| result.write(out));
            }),
        }
    }

    fn read(operation: &Operation, map: &Keyed<'_>) -> fields::Result<Self> {
        use ConsumerRequest::{Describe, List};
        Ok(match operation {
            Operation::Consumer(List { .. } | Describe { .. }) => {
                map.required::<nson::Item<'_>>(GROUPS)?;
                Self::Groups(map.list(GROUPS, GroupInfo::read)?)
            }
            Operation::Consumer(_) => Self::Consumer { cursor: map.optional("cu")? },
            Operation::Poll(_) => Self::Poll(PollResult::read(map)?),
            Operation::Table(_) | Operation::GetTable { .. } => {
                Self::Table(TableResult::read(map)?)
            }
            Operation::ListTables { .. } => {
                let (tables, last_index) = (map.or_default("tb")?, map.or_default("li")?);
                Self::ListTables { tables, last_index }
            }
            Operation::Get { .. } => {
                Self::Get(map.optional("r")?.as_ref().map(Row::read).transpose()?)
            }
            Operation::Put(_) => Self::Put(WriteResult::read(map)?),
            Operation::Delete(_) => Self::Delete(WriteResult::read(map)?),
            Operation::WriteMultiple(_) => match map.optional::<Keyed<'_>>("wf")? {
                None => Self::WriteMultiple(map.list("ws", WriteResult::read)?),
                Some(failure) => Self::WriteAborted {
                    index: failure.required("wi")?,
                    result: WriteResult::read(&failure.required("wr")?)?,
                },
            },
            Operation::Unsupported(opcode) => {
                let why = format!("the answer to operation {opcode} cannot be read");
                return Err(nson::Error::Mismatch(why));
            }
        })
    }
}
