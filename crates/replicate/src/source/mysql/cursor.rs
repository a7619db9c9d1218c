//! Reads the protocol's numbers and strings.

use crate::source::Error;

/// The outcome of reading bytes.
pub(super) type Parsed<T> = Result<T, Invalid>;

/// What is wrong with some bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Invalid(pub(super) String);

/// The bytes that are yet to be read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub(super) fn take(&mut self, len: usize) -> Parsed<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(|| invalid("the data ends too soon"))
    }

    #[inline]
    pub(super) fn byte(&mut self) -> Parsed<u8> {
        Ok(self.take(1)?[0])
    }

    /// A little-endian number of up to eight bytes.
    #[inline]
    pub(super) fn le(&mut self, len: usize) -> Parsed<u64> {
        Ok(self.take(len)?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// A big-endian number of up to eight bytes.
    #[inline]
    pub(super) fn be(&mut self, len: usize) -> Parsed<u64> {
        Ok(self.take(len)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// A number whose first byte tells its length.
    #[inline]
    pub(super) fn packed(&mut self) -> Parsed<u64> {
        match self.byte()? {
            252 => self.le(2),
            253 => self.le(3),
            254 => self.le(8),
            small => Ok(small.into()),
        }
    }

    /// Bytes after their length, which takes `width` bytes.
    #[inline]
    pub(super) fn counted(&mut self, width: usize) -> Parsed<&'a [u8]> {
        let len = self.le(width)?;
        self.take(len as usize)
    }

    /// Bytes after their [packed](Self::packed) length.
    #[inline]
    pub(super) fn packed_bytes(&mut self) -> Parsed<&'a [u8]> {
        let len = self.packed()?;
        self.take(len as usize)
    }

    /// Bytes up to a zero or the end.
    pub(super) fn terminated(&mut self) -> &'a [u8] {
        let (text, rest) = self.0.split_at(memchr::memchr(0, self.0).unwrap_or(self.0.len()));
        self.0 = rest.get(1..).unwrap_or_default();
        text
    }
}

#[cold]
pub(super) fn invalid(what: impl Into<String>) -> Invalid {
    Invalid(what.into())
}

impl Invalid {
    /// As a fault of the connection, and not of the log.
    pub(super) fn in_reply(self) -> Error {
        let message = format!("the server's reply is not MySQL's ({}); check the port", self.0);
        Error::refused("PROTOCOL_VIOLATED", message)
    }
}

impl From<Invalid> for Error {
    fn from(Invalid(what): Invalid) -> Self {
        Self::position_lost("BINLOG_UNREADABLE", format!("the binary log cannot be read: {what}"))
    }
}
