//! The client's side of the protocol: packets and text queries.
//!
//! It is our own because the log must be read as it comes. The drivers unpack a compressed
//! transaction whole in memory, and fail on the table maps of tables that nobody selected.

mod login;

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::cursor::{Cursor, Invalid, Parsed, invalid};
use crate::source::{Error, Result};

/// A frame of this length is continued by the next.
pub(super) const FULL_FRAME: usize = 0xff_ffff;
/// No server sends a longer packet: a row of a gibibyte, and its header.
pub(super) const MAX_PACKET: usize = (1 << 30) + (1 << 16);

const READ_BYTES: usize = 256 << 10;
const COM_QUERY: u8 = 3;

trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

/// A connection. After a failure or a cancelled call it is only good to be dropped, unless the
/// failure was the server's answer to a query.
pub(super) struct Wire {
    socket: Box<dyn Socket>,
    received: BytesMut,
    sequence: u8,
    /// As the server's greeting has it.
    pub(super) version: String,
    /// How long the server may be silent.
    pub(super) patience: Duration,
}

impl Wire {
    /// Runs a statement whose rows, if any, do not matter.
    pub(super) async fn execute(&mut self, sql: &str) -> Result<()> {
        self.query::<0>(sql).await.map(drop)
    }

    /// The first value of the first row, or nothing.
    pub(super) async fn value(&mut self, sql: &str) -> Result<String> {
        Ok(self.query::<1>(sql).await?.into_iter().flatten().next().unwrap_or_default())
    }

    /// The first values of each row. NULL, and a column that is missing, are empty.
    pub(super) async fn query<const N: usize>(&mut self, sql: &str) -> Result<Vec<[String; N]>> {
        let mut rows = Vec::new();
        if self.start_query(sql).await? {
            while let Some(row) = self.next_row().await? {
                let mut row = Cursor(&row);
                let mut next = || cell(&mut row).ok().flatten().unwrap_or_default();
                rows.push(std::array::from_fn(|_| String::from_utf8_lossy(next()).into_owned()));
            }
        }
        Ok(rows)
    }

    /// Sends a statement, and says whether it has rows for [`Self::next_row`].
    pub(super) async fn start_query(&mut self, sql: &str) -> Result<bool> {
        self.command(COM_QUERY, sql.as_bytes()).await?;
        match self.packet().await?.first() {
            Some(0) => return Ok(false),
            Some(0xfb) | None => return Err(invalid("a result has no columns").in_reply()),
            Some(_) => {}
        }
        // The columns' descriptions end as the rows do.
        while self.next_row().await?.is_some() {}
        Ok(true)
    }

    /// A row to be read by [`cell`].
    pub(super) async fn next_row(&mut self) -> Result<Option<Bytes>> {
        let packet = self.packet().await?;
        Ok(Some(packet).filter(|packet| !is_end(packet)))
    }

    pub(super) async fn command(&mut self, code: u8, body: &[u8]) -> Result<()> {
        self.sequence = 0;
        self.send(&[&[code], body].concat()).await
    }

    /// The next packet, unless it is an error.
    pub(super) async fn packet(&mut self) -> Result<Bytes> {
        let first = self.first_frame().await?;
        self.rest_of_packet(first).await
    }

    /// The beginning of the next packet, unless that is an error.
    pub(super) async fn first_frame(&mut self) -> Result<Bytes> {
        let frame = self.frame().await?;
        match frame.first() {
            Some(0xff) => Err(server_error(&frame).unwrap_or_else(Invalid::in_reply)),
            _ => Ok(frame),
        }
    }

    pub(super) async fn rest_of_packet(&mut self, first: Bytes) -> Result<Bytes> {
        if first.len() < FULL_FRAME {
            return Ok(first);
        }
        let mut packet = Vec::from(first);
        while packet.len() <= MAX_PACKET {
            let frame = self.frame().await?;
            packet.extend_from_slice(&frame);
            if frame.len() < FULL_FRAME {
                return Ok(packet.into());
            }
        }
        Err(invalid("a packet is longer than 1 GiB").in_reply())
    }

    pub(super) async fn frame(&mut self) -> Result<Bytes> {
        while !self.has_frame() {
            self.received.reserve(READ_BYTES / 4);
            match timeout(self.patience, self.socket.read_buf(&mut self.received)).await {
                Ok(Ok(0)) => return Err(lost("the server closed it")),
                Ok(Ok(_)) => {}
                Ok(Err(error)) => return Err(lost(error)),
                Err(_) => return Err(lost(format!("it was silent for {:?}", self.patience))),
            }
        }
        let len = self.received.get_uint_le(3) as usize;
        self.sequence = self.received.get_u8().wrapping_add(1);
        Ok(self.received.split_to(len).freeze())
    }

    /// Whether the next frame can be had without waiting.
    pub(super) fn has_frame(&self) -> bool {
        let mut received = Cursor(&self.received);
        received.0.len() >= 4 && received.le(3).is_ok_and(|len| received.0.len() > len as usize)
    }

    async fn send(&mut self, packet: &[u8]) -> Result<()> {
        let mut framed = Vec::with_capacity(packet.len() + 4);
        for start in (0..=packet.len()).step_by(FULL_FRAME) {
            let frame = &packet[start..packet.len().min(start + FULL_FRAME)];
            framed.extend_from_slice(&frame.len().to_le_bytes()[..3]);
            framed.push(self.sequence);
            framed.extend_from_slice(frame);
            self.sequence = self.sequence.wrapping_add(1);
        }
        let write = async {
            self.socket.write_all(&framed).await?;
            self.socket.flush().await
        };
        timeout(self.patience, write).await.map_err(lost)?.map_err(lost)
    }
}

/// The next value of a row, which is none for NULL.
#[inline]
pub(super) fn cell<'a>(row: &mut Cursor<'a>) -> Parsed<Option<&'a [u8]>> {
    match row.0.first() {
        Some(0xfb) => row.take(1).map(|_| None),
        _ => row.packed_bytes().map(Some),
    }
}

pub(super) fn is_end(packet: &[u8]) -> bool {
    packet.first() == Some(&0xfe) && packet.len() < 9
}

pub(super) fn lost(why: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("the connection to the database was lost: {why}"))
}

fn server_error(packet: &[u8]) -> Parsed<Error> {
    let mut packet = Cursor(&packet[1..]);
    let code = packet.le(2)?;
    if packet.0.starts_with(b"#") {
        packet.take(6)?;
    }
    let message = format!("{} (error {code})", String::from_utf8_lossy(packet.0));
    Ok(match code {
        // The dump's one error also stands for a reader that took our place.
        1236 if message.contains("same server_uuid") => server_id_taken(&message),
        4052 => server_id_taken(&message),
        1236 | 1373 => Error::position_lost(
            "BINLOG_UNAVAILABLE",
            format!("the binary log no longer has the stream's position: {message}"),
        ),
        1045 | 1130 | 1698 | 1820 | 1862 | 3118 | 3159 | 4151 => {
            Error::refused("LOGIN_FAILED", message)
        }
        1044 => Error::refused("DATABASE_ACCESS_DENIED", message),
        1142 | 1143 | 1227 => Error::refused("ACCESS_DENIED", message),
        1049 | 1146 => Error::refused("TABLE_MISSING", message),
        // Too many connections, a shutdown, the network, a lock, a killed query or a changed table.
        1040 | 1041 | 1047 | 1053 | 1135 | 1152 | 1158..=1161 | 1203 | 1205 | 1213 | 1226 => {
            Error::unavailable(message)
        }
        1317 | 1412 | 1927 | 3032 | 3169 | 4031 => Error::unavailable(message),
        _ => Error::refused("SQL_FAILED", message),
    })
}

fn server_id_taken(message: &str) -> Error {
    let message = format!("another reader has this server id; choose another: {message}");
    Error::refused("SERVER_ID_TAKEN", message)
}
