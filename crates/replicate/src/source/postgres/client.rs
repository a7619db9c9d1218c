//! One connection: framed messages and simple queries. The drivers lack the replication protocol,
//! and allocate for each row.

use std::io;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};

use super::error::{lost, malformed, oversized, server_error};
use super::fields::Fields;
use crate::source::{Error, Result};

/// The longest message that is read whole, and so the longest row.
pub(super) const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// Stands for the tag of a longer one, of which only the start is kept.
pub(super) const OVERSIZED: u8 = 0;
const OVERSIZED_HEAD: usize = 64;
const READ_BYTES: usize = 256 << 10;

pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for T {}

/// A row of a query's result, as text.
pub(super) type Record = Vec<Option<String>>;

/// A connection. One whose call was cancelled must be dropped.
pub(super) struct Client {
    pub(super) reader: Reader,
    pub(super) writer: Writer,
    /// The server's process.
    pub(super) pid: u32,
    /// Such as 15.
    pub(super) version: u32,
}

pub(super) struct Reader {
    socket: ReadHalf<Box<dyn Socket>>,
    buffer: Vec<u8>,
    start: usize,
    /// What is left of an oversized message.
    to_skip: usize,
}

pub(super) struct Writer(WriteHalf<Box<dyn Socket>>);

impl Client {
    pub(super) fn new(socket: Box<dyn Socket>) -> Self {
        let (socket, writer) = tokio::io::split(socket);
        let reader = Reader { socket, buffer: Vec::new(), start: 0, to_skip: 0 };
        Self { reader, writer: Writer(writer), pid: 0, version: 0 }
    }

    /// Runs statements, in one transaction unless they say otherwise, for all their rows.
    pub(super) async fn query(&mut self, sql: &str) -> Result<Vec<Record>> {
        self.writer.send(|out| frontend::query(sql, out)).await?;
        self.finish(None).await
    }

    /// The first value of a query's result, unless that is NULL or there is none.
    pub(super) async fn value(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(self.query(sql).await?.into_iter().flatten().next().flatten())
    }

    /// The rows of a query whose one column is JSON.
    pub(super) async fn json<T: serde::de::DeserializeOwned>(
        &mut self,
        sql: &str,
    ) -> Result<Vec<T>> {
        let texts = self.query(sql).await?.into_iter().flatten().flatten();
        let parse = |text: String| serde_json::from_str(&text).map_err(|_| malformed("a catalog"));
        texts.map(parse).collect()
    }

    /// Runs a command that answers with CopyData.
    pub(super) async fn start_copy(&mut self, sql: &str) -> Result<()> {
        self.writer.send(|out| frontend::query(sql, out)).await?;
        loop {
            match self.reader.receive().await? {
                (b'H' | b'W', _) => return Ok(()),
                (b'E', body) => return self.finish(Some(server_error(&body))).await.map(drop),
                (b'Z', _) => return Err(malformed("the start of a copy")),
                _ => {}
            }
        }
    }

    /// Reads on until the server is ready for the next query.
    pub(super) async fn finish(&mut self, mut failure: Option<Error>) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        loop {
            // A fatal error is followed by the end of the connection, and says more than that.
            match self.reader.receive().await.map_err(|error| failure.clone().unwrap_or(error))? {
                (b'D', body) => records.push(record(Fields(&body))?),
                (b'E', body) => failure = Some(server_error(&body)),
                (OVERSIZED, _) => failure = Some(oversized()),
                (b'Z', _) => return failure.map_or(Ok(records), Err),
                _ => {}
            }
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // Without a goodbye the server logs a complaint. It is not worth waiting for.
        _ = futures_util::FutureExt::now_or_never(self.0.write_all(b"X\0\0\0\x04"));
    }
}

impl Writer {
    pub(super) async fn send(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> io::Result<()>,
    ) -> Result<()> {
        let mut message = BytesMut::new();
        write(&mut message).map_err(|error| {
            Error::refused("INVALID_TEXT", format!("PostgreSQL cannot take this text: {error}"))
        })?;
        self.0.write_all(&message).await.map_err(lost)?;
        self.0.flush().await.map_err(lost)
    }
}

impl Reader {
    /// The tag and body of the next message, if all of it has arrived.
    #[inline]
    pub(super) fn buffered(&mut self) -> Result<Option<(u8, &[u8])>> {
        let skipped = self.to_skip.min(self.buffer.len() - self.start);
        self.to_skip -= skipped;
        self.start += skipped;
        let Some((&[tag, length @ ..], rest)) = self.buffer[self.start..].split_first_chunk::<5>()
        else {
            return Ok(None);
        };
        let length = (u32::from_be_bytes(length) as usize).checked_sub(4);
        let length = length.ok_or_else(|| malformed("a message"))?;
        let (tag, kept) =
            if length > MAX_MESSAGE_BYTES { (OVERSIZED, OVERSIZED_HEAD) } else { (tag, length) };
        let Some(body) = rest.get(..kept) else { return Ok(None) };
        self.start += 5 + kept;
        self.to_skip = length - kept;
        Ok(Some((tag, body)))
    }

    /// Waits for more bytes, and says how many came. Cancelling it loses nothing.
    pub(super) async fn fill(&mut self) -> Result<usize> {
        self.buffer.drain(..self.start);
        self.start = 0;
        if self.buffer.len() < READ_BYTES {
            self.buffer.shrink_to(2 * READ_BYTES);
        }
        self.buffer.reserve(READ_BYTES);
        match self.socket.read_buf(&mut self.buffer).await.map_err(lost)? {
            0 => Err(lost(io::ErrorKind::UnexpectedEof.into())),
            count => Ok(count),
        }
    }

    /// The next message, for where speed does not matter.
    pub(super) async fn receive(&mut self) -> Result<(u8, Vec<u8>)> {
        loop {
            if let Some((tag, body)) = self.buffered()? {
                return Ok((tag, body.to_vec()));
            }
            self.fill().await?;
        }
    }
}

fn record(mut fields: Fields) -> Result<Record> {
    let cells = (0..fields.u16()?).map(|_| match fields.u32()? {
        u32::MAX => Ok(None),
        length => Ok(Some(String::from_utf8_lossy(fields.bytes(length as usize)?).into_owned())),
    });
    cells.collect()
}
