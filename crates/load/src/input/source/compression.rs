//! gzip and zstd. Both may hold several members, one behind the other.

use std::io;
use std::path::PathBuf;

use flate2::read::MultiGzDecoder;

use super::Reader;
use crate::input::InputError;

/// A window of 128 MiB, as far as `zstd -d` goes unasked. The decoder keeps it in memory.
const MAX_WINDOW_LOG: u32 = 27;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::input) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    /// The extensions that say nothing about what is inside.
    pub(in crate::input) const EXTENSIONS: [&str; 4] = ["gz", "gzip", "zst", "zstd"];

    /// Only the content counts, since browsers unpack downloads and keep their names.
    pub(in crate::input) fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a skippable frame, with which `pzstd` starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
        }
    }

    pub(super) fn decoder(self, reader: Reader) -> io::Result<Reader> {
        Ok(match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(reader)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(reader)?;
                decoder.window_log_max(MAX_WINDOW_LOG)?;
                Box::new(decoder)
            }
        })
    }

    /// Explains an error of the decoder.
    pub(super) fn fault(self, path: PathBuf, error: &io::Error) -> InputError {
        let name = self.name();
        // The library has only a text for this.
        if error.to_string().contains("too much memory") {
            return InputError::Unsupported {
                path,
                kind: "compressed with a zstd window above the limit of 128 MiB",
                remedy: "pipe it through zstd -dc --long=31 into a load of -",
            };
        }
        let problem = match error.kind() {
            io::ErrorKind::UnexpectedEof => format!("its {name} data ends too early"),
            _ => format!("its {name} data is corrupt ({error})"),
        };
        InputError::Damaged { path, problem }
    }
}
