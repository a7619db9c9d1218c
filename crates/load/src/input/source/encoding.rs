//! Character encodings: their names, their marks, and turning them into UTF-8.

use std::fmt;
use std::str::FromStr;

use encoding_rs::{Decoder, DecoderResult};

use super::stage::{Stage, StageError};
use crate::input::InputError;

/// Stands for what cannot be decoded. It is never UTF-8, so its record becomes a bad record.
const UNDECODABLE: u8 = 0xff;

/// How text is written as bytes. It parses from a name such as `utf-16le`, `ISO-8859-1`,
/// `windows-1252` or `shift_jis`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Web(&'static encoding_rs::Encoding),
    /// Browsers take this name for Windows-1252, and BigQuery does not.
    Latin1,
    Utf32 {
        is_big_endian: bool,
    },
}

pub(super) struct Transcoder {
    encoding: Encoding,
    decoder: Option<Decoder>,
    /// The start of a UTF-32 character.
    pending: Vec<u8>,
}

impl Encoding {
    /// The default.
    pub const UTF_8: Self = Self(Kind::Web(encoding_rs::UTF_8));
    pub(in crate::input) const WINDOWS_1252: Self = Self(Kind::Web(encoding_rs::WINDOWS_1252));
    const UTF_16LE: Self = Self(Kind::Web(encoding_rs::UTF_16LE));
    const UTF_16BE: Self = Self(Kind::Web(encoding_rs::UTF_16BE));
    const UTF_32LE: Self = Self(Kind::Utf32 { is_big_endian: false });
    const UTF_32BE: Self = Self(Kind::Utf32 { is_big_endian: true });

    /// What the first bytes show, or else what was given. A byte order mark outranks the user, who
    /// names one encoding for all files.
    pub(in crate::input) fn of(head: &[u8], given: Option<Self>) -> Option<Self> {
        match head {
            [0xef, 0xbb, 0xbf, ..] => Some(Self::UTF_8),
            [0xff, 0xfe, 0, 0, ..] => Some(Self::UTF_32LE),
            [0, 0, 0xfe, 0xff, ..] => Some(Self::UTF_32BE),
            [0xff, 0xfe, ..] => Some(Self::UTF_16LE),
            [0xfe, 0xff, ..] => Some(Self::UTF_16BE),
            _ => {
                let wide = [Self::UTF_32LE, Self::UTF_32BE, Self::UTF_16LE, Self::UTF_16BE];
                // `utf-16` does not say which byte comes first.
                let is_open =
                    |found: &Self| given.is_none_or(|it| it.unit_bytes() == found.unit_bytes());
                wide.into_iter().filter(is_open).find(|wide| wide.fits(head)).or(given)
            }
        }
    }

    fn unit_bytes(self) -> usize {
        match self.0 {
            Kind::Utf32 { .. } => 4,
            _ if self == Self::UTF_16LE || self == Self::UTF_16BE => 2,
            _ => 1,
        }
    }

    /// Whether `head` is text in this wide encoding. Delimiters and line ends are ASCII in any
    /// language, and only the right width and byte order pair each of them with zeros.
    fn fits(self, head: &[u8]) -> bool {
        let sample = &head[..head.len().min(4096)];
        if !sample.contains(&0) {
            return false;
        }
        let mut text = Vec::new();
        let is_decoded = Transcoder::new(self).convert(sample, &mut text).is_ok();
        let Ok(text) = str::from_utf8(&text) else { return false };
        let (all, ascii) = (text.chars().count(), text.chars().filter(char::is_ascii).count());
        let controls = text.matches(|c| matches!(c, '\0'..='\x08' | '\x0e'..='\x1a')).count();
        let is_dense = ascii * 2 > all || ascii * 32 > all && text.contains(['\n', '\r']);
        is_decoded && ascii >= 2 && is_dense && controls * 16 < ascii
    }
}

impl Default for Encoding {
    fn default() -> Self {
        Self::UTF_8
    }
}

impl FromStr for Encoding {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        let web = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        Ok(match name.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" | "utf8sig" | "ascii" | "usascii" => Self::UTF_8,
            "utf16" | "utf16le" => Self::UTF_16LE,
            "utf16be" => Self::UTF_16BE,
            "utf32" | "utf32le" => Self::UTF_32LE,
            "utf32be" => Self::UTF_32BE,
            "iso88591" | "latin1" => Self(Kind::Latin1),
            _ => Self(Kind::Web(web(name).or_else(|| web(&name.replace('_', "-"))).ok_or_else(
                || {
                    InputError::Usage(format!(
                        "{name:?} is not a known encoding; give one such as utf-8, utf-16, \
                     windows-1252, iso-8859-1 or shift_jis"
                    ))
                },
            )?)),
        })
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Kind::Web(encoding) => encoding.name(),
            Kind::Latin1 => "ISO-8859-1",
            Kind::Utf32 { is_big_endian: false } => "UTF-32LE",
            Kind::Utf32 { is_big_endian: true } => "UTF-32BE",
        })
    }
}

impl Transcoder {
    pub(super) fn new(encoding: Encoding) -> Self {
        let decoder = match encoding.0 {
            Kind::Web(encoding) => Some(encoding.new_decoder_without_bom_handling()),
            _ => None,
        };
        Self { encoding, decoder, pending: Vec::new() }
    }

    fn utf32(&mut self, input: &[u8], output: &mut Vec<u8>) {
        let is_big_endian = self.encoding == Encoding::UTF_32BE;
        self.pending.extend_from_slice(input);
        let (units, rest) = self.pending.as_chunks();
        for &unit in units {
            let code =
                if is_big_endian { u32::from_be_bytes(unit) } else { u32::from_le_bytes(unit) };
            match char::from_u32(code) {
                Some(char) => output.extend_from_slice(char.encode_utf8(&mut [0; 4]).as_bytes()),
                None => output.push(UNDECODABLE),
            }
        }
        self.pending = rest.to_vec();
    }
}

impl Stage for Transcoder {
    fn convert(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<(), StageError> {
        let is_cut = if let Some(decoder) = &mut self.decoder {
            let faults = decode(decoder, input, output);
            faults > 0
        } else if self.encoding.0 == Kind::Latin1 {
            output.extend_from_slice(encoding_rs::mem::decode_latin1(input).as_bytes());
            false
        } else {
            self.utf32(input, output);
            !self.pending.is_empty()
        };
        if input.is_empty() && is_cut {
            let problem = format!("it ends in the middle of a {} character", self.encoding);
            return Err(StageError::Damaged(problem));
        }
        Ok(())
    }
}

/// Returns how many sequences could not be decoded.
fn decode(decoder: &mut Decoder, mut input: &[u8], output: &mut Vec<u8>) -> usize {
    let (is_last, mut faults, mut buffer) = (input.is_empty(), 0, [0; 16 << 10]);
    loop {
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(input, &mut buffer, is_last);
        output.extend_from_slice(&buffer[..written]);
        input = &input[read..];
        match result {
            DecoderResult::InputEmpty => return faults,
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => {
                output.push(UNDECODABLE);
                faults += 1;
            }
        }
    }
}
