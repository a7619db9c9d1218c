//! Asks for the log, and gives its events checked and unpacked.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use bytes::Bytes;
use flate2::Crc;

use super::kind;
use crate::source::Result;
use crate::source::mysql::cursor::{Cursor, Invalid, Parsed, invalid};
use crate::source::mysql::place::{FilePlace, Place};
use crate::source::mysql::session::Session;
use crate::source::mysql::wire::{FULL_FRAME, MAX_PACKET, is_end, lost};
use crate::source::spool::disk_failed;

const COM_BINLOG_DUMP: u8 = 0x12;
const COM_BINLOG_DUMP_GTID: u8 = 0x1e;

const HEADER_BYTES: usize = 19;
const ARTIFICIAL: u16 = 0x20;
const IGNORABLE: u16 = 0x80;
/// The CRC-32 of any data that ends with its own.
const CRC_RESIDUE: u32 = 0x2144_df1c;

/// Heartbeats come twice a second. MariaDB needs its capability for GTID events.
const SETTINGS: &str = "SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', \
    @master_heartbeat_period = 500000000, @source_heartbeat_period = 500000000, \
    @mariadb_slave_capability = 4";

pub(super) struct Stream {
    session: Session,
    has_checksums: bool,
    /// Where the last event ended.
    pub(super) end: FilePlace,
    /// The file that a rotation has named, until its first event comes.
    next_file: Option<FilePlace>,
    /// The rest of a compressed transaction.
    payload: Option<Box<dyn Read + Send>>,
}

#[derive(Debug)]
pub(super) struct RawEvent {
    pub(super) kind: u8,
    pub(super) seconds: u32,
    pub(super) body: Bytes,
    pub(super) server: u32,
    len: u32,
    /// The low 32 bits of its end in the file, or zero.
    end: u32,
    flags: u16,
}

impl Stream {
    /// Returns once the server has found the place, and its file's first event has come.
    pub(super) async fn open(mut session: Session, from: &Place, server_id: u32) -> Result<Self> {
        session.execute(SETTINGS).await?;
        let id = server_id.to_le_bytes();
        // With MariaDB's annotations no event is left out, so their lengths add up to offsets.
        let flags = [if session.is_mariadb { 2 } else { 0 }, 0];
        match from {
            Place::File(file) => {
                // An offset beyond 4 GiB cannot be asked for, so the reader skips up to it.
                let offset = u32::try_from(file.offset).unwrap_or(4).to_le_bytes();
                let request = [&offset[..], &flags, &id, file.name.as_bytes()].concat();
                session.command(COM_BINLOG_DUMP, &request).await?;
            }
            Place::Mariadb(set) => {
                let sql =
                    format!("SET @slave_connect_state = '{set}', @slave_gtid_strict_mode = 1");
                session.execute(&sql).await?;
                let request = [&4_u32.to_le_bytes()[..], &flags, &id].concat();
                session.command(COM_BINLOG_DUMP, &request).await?;
            }
            Place::Mysql(set) => {
                let (set, no_file) = (set.encode(), [0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0]);
                let len = (set.len() as u32).to_le_bytes();
                let request = [&flags[..], &id, &no_file, &len, &set].concat();
                session.command(COM_BINLOG_DUMP_GTID, &request).await?;
            }
        }
        let end = FilePlace::new(".0", 4)?;
        let mut stream = Self { session, has_checksums: true, end, next_file: None, payload: None };
        while stream.next().await?.kind != kind::FORMAT {}
        stream.session.patience = Duration::from_secs(60);
        Ok(stream)
    }

    /// Whether an event has come that has not been taken.
    pub(super) fn has_more(&self) -> bool {
        self.payload.is_some() || self.session.has_frame()
    }

    pub(super) async fn next(&mut self) -> Result<RawEvent> {
        // Unpacking never waits, and must not keep other tasks from running.
        tokio::task::coop::consume_budget().await;
        if let Some(payload) = &mut self.payload {
            if let Some(event) = read_unpacked(payload)? {
                return Ok(event);
            }
            self.payload = None;
            return Ok(RawEvent::mark(kind::PAYLOAD));
        }
        let first = self.session.first_frame().await?;
        if is_end(&first) {
            return Err(lost("the server ended the binary log's stream"));
        }
        let mut event = RawEvent::of_header(first.get(1..).unwrap_or_default())?;
        if event.kind == kind::PAYLOAD && first.len() == FULL_FRAME {
            self.spool_payload(first).await?;
            self.pass(&event);
            return Ok(event);
        }
        let packet = self.session.rest_of_packet(first).await?.slice(1..);
        if event.kind == kind::FORMAT {
            // It tells whether its file has checksums, and always has room for one.
            self.has_checksums = packet[packet.len() - 5] == 1;
        } else if self.has_checksums {
            let mut crc = Crc::new();
            crc.update(&packet);
            check(&crc)?;
        }
        let end = packet.len() - 4 * usize::from(self.has_checksums);
        event.body = packet.slice(HEADER_BYTES..end.max(HEADER_BYTES));

        match event.kind {
            kind::ROTATE => {
                let mut body = Cursor(&event.body);
                let offset = body.le(8)?;
                self.next_file = Some(FilePlace::new(&String::from_utf8_lossy(body.0), offset)?);
            }
            kind::FORMAT => {
                if let Some(mut file) = self.next_file.take() {
                    file.birth = Some((event.server, event.seconds));
                    file.offset = file.offset.max(event.end.into());
                    self.end = file;
                }
            }
            kind::HEARTBEAT | kind::HEARTBEAT_V2 => {}
            kind::PAYLOAD => {
                let (header_len, len, is_packed) = payload_header(&event.body)?;
                self.unpack(io::Cursor::new(event.body.slice(header_len..)), len, is_packed)?;
                self.pass(&event);
            }
            _ => self.pass(&event),
        }
        Ok(event)
    }

    fn pass(&mut self, event: &RawEvent) {
        if event.flags & ARTIFICIAL == 0 {
            self.end.offset = offset_after(self.end.offset, event);
        }
    }

    /// A compressed transaction is one event of up to a gibibyte, so a long one goes to the disk.
    async fn spool_payload(&mut self, first: Bytes) -> Result<()> {
        let (header_len, len, is_packed) = payload_header(&first[1 + HEADER_BYTES..])?;
        let (mut file, mut crc) = (tempfile::tempfile().map_err(disk_failed)?, Crc::new());
        let (mut frame, mut is_continued) = (first.slice(1..), true);
        loop {
            crc.update(&frame);
            file.write_all(&frame).map_err(disk_failed)?;
            if !is_continued {
                break;
            }
            frame = self.session.frame().await?;
            is_continued = frame.len() == FULL_FRAME;
        }
        if self.has_checksums {
            check(&crc)?;
        }
        file.seek(SeekFrom::Start((HEADER_BYTES + header_len) as u64)).map_err(disk_failed)?;
        Ok(self.unpack(file, len, is_packed)?)
    }

    fn unpack(
        &mut self,
        data: impl Read + Send + 'static,
        len: u64,
        is_packed: bool,
    ) -> Parsed<()> {
        let data = data.take(len);
        self.payload = Some(match is_packed {
            true => Box::new(BufReader::new(zstd::Decoder::new(data).map_err(damaged)?)),
            false => Box::new(BufReader::new(data)),
        });
        Ok(())
    }
}

impl RawEvent {
    /// Whether a reader that does not know its type may pass over it.
    pub(super) fn is_ignorable(&self) -> bool {
        self.flags & IGNORABLE != 0
    }

    fn mark(kind: u8) -> Self {
        Self { kind, seconds: 0, body: Bytes::new(), server: 0, len: 0, end: 0, flags: 0 }
    }

    fn of_header(header: &[u8]) -> Parsed<Self> {
        let mut header = Cursor(header);
        Ok(Self {
            seconds: header.le(4)? as u32,
            kind: header.byte()?,
            server: header.le(4)? as u32,
            len: header.le(4)? as u32,
            end: header.le(4)? as u32,
            flags: header.le(2)? as u16,
            body: Bytes::new(),
        })
    }
}

/// Offsets in events wrap at 4 GiB, and MariaDB 11.4 leaves them zero within a transaction.
fn offset_after(offset: u64, event: &RawEvent) -> u64 {
    let step = if event.end == 0 { event.len } else { event.end.wrapping_sub(offset as u32) };
    offset + u64::from(step)
}

fn check(crc: &Crc) -> Result<()> {
    if crc.sum() == CRC_RESIDUE {
        Ok(())
    } else {
        Err(invalid("an event's checksum is wrong").into())
    }
}

/// The header's length, the length of the data after it, and whether that is zstd's.
fn payload_header(body: &[u8]) -> Parsed<(usize, u64, bool)> {
    let (mut fields, mut len, mut is_packed) = (Cursor(body), 0, true);
    while let field @ 1.. = fields.packed()? {
        let mut value = Cursor(fields.packed_bytes()?);
        match field {
            1 => len = value.packed()?,
            2 => {
                is_packed = match value.packed()? {
                    0 => true,
                    255 => false,
                    _ => return Err(invalid("a transaction is compressed in an unknown way")),
                }
            }
            _ => {}
        }
    }
    Ok((body.len() - fields.0.len(), len, is_packed))
}

fn read_unpacked(payload: &mut dyn Read) -> Parsed<Option<RawEvent>> {
    let mut read = |len: usize| {
        let mut bytes = Vec::with_capacity(len.min(1 << 16));
        payload.take(len as u64).read_to_end(&mut bytes).map(|_| bytes).map_err(damaged)
    };
    let header = read(HEADER_BYTES)?;
    if header.is_empty() {
        return Ok(None);
    }
    let mut event = RawEvent::of_header(&header)?;
    event.body = read((event.len as usize).saturating_sub(HEADER_BYTES).min(MAX_PACKET))?.into();
    if HEADER_BYTES + event.body.len() != event.len as usize {
        return Err(invalid("a compressed transaction ends too soon"));
    }
    Ok(Some(event))
}

fn damaged(error: io::Error) -> Invalid {
    invalid(format!("a compressed transaction is damaged: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_go_on_past_four_gibibytes_and_through_events_that_have_none() {
        let event = |len, end| RawEvent { len, end, ..RawEvent::mark(kind::XID) };
        assert_eq!(offset_after(100, &event(31, 131)), 131);
        assert_eq!(offset_after(100, &event(31, 0)), 131);
        assert_eq!(offset_after((1 << 32) - 10, &event(31, 21)), (1 << 32) + 21);
        assert_eq!(offset_after((5 << 32) + 21, &event(9, 30)), (5 << 32) + 30);
    }
}
