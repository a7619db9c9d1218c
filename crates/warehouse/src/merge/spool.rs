//! What a merge must know of each row, in memory up to a bound and in a temporary file beyond.

use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;

use rowonce_rows::change::SequenceNumber;
use rowonce_transport::Result;
use rowonce_wire::{Code, Status};
use tempfile::SpooledTempFile;

use crate::workers;

const ENTRY_BYTES: usize = 57;
/// Keeps each job short, so that appends get their turn on the workers.
const ENTRIES_PER_JOB: u64 = 32_768;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// A hash of the row's key, wide enough to stand for it.
    pub(super) key: u128,
    pub(super) number: SequenceNumber,
    pub(super) position: u64,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Insert,
    Upsert,
    Delete,
    /// An upsert whose partition was cleared later.
    Cleared,
}

pub(super) struct Spool {
    /// It has no name, so it goes with the process however that ends.
    file: BufWriter<SpooledTempFile>,
    entries: u64,
}

impl Spool {
    pub(super) fn new(directory: &Path, memory_bytes: usize) -> Self {
        let file = SpooledTempFile::new_in(memory_bytes, directory);
        Self { file: BufWriter::with_capacity(64 << 10, file), entries: 0 }
    }

    pub(super) fn push(&mut self, entry: Entry) -> Result<()> {
        self.entries += 1;
        self.file.write_all(&entry.to_bytes()).map_err(failed)
    }

    /// Shows `visit` each entry from the first, until it returns false.
    pub(super) async fn visit<S: Send + 'static>(
        mut self,
        mut state: S,
        visit: fn(&mut S, Entry) -> Result<bool>,
    ) -> Result<(Self, S)> {
        let mut done = 0;
        while done < self.entries {
            let count = ENTRIES_PER_JOB.min(self.entries - done);
            let job = move |(spool, state): &mut (Self, S)| {
                let bytes = spool.read(done, count).map_err(failed)?;
                for entry in bytes.as_chunks().0 {
                    if !visit(state, Entry::from_bytes(entry))? {
                        return Ok(false);
                    }
                }
                Ok(true)
            };
            let goes_on;
            ((self, state), goes_on) = workers::with((self, state), job).await?;
            done = if goes_on { done + count } else { self.entries };
        }
        Ok((self, state))
    }

    fn read(&mut self, first: u64, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count as usize * ENTRY_BYTES];
        self.file.seek(io::SeekFrom::Start(first * ENTRY_BYTES as u64))?;
        self.file.get_mut().read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl Entry {
    fn to_bytes(self) -> [u8; ENTRY_BYTES] {
        let [a, b, c, d] = self.number.0;
        let words = [(self.key >> 64) as u64, self.key as u64, a, b, c, d, self.position];
        let mut bytes = [self.kind as u8; ENTRY_BYTES];
        bytes[1..].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        bytes
    }

    fn from_bytes(bytes: &[u8; ENTRY_BYTES]) -> Self {
        let words = bytes[1..].as_chunks().0;
        let [high, low, a, b, c, d, position] =
            std::array::from_fn(|index| u64::from_le_bytes(words[index]));
        Self {
            key: u128::from(high) << 64 | u128::from(low),
            number: SequenceNumber([a, b, c, d]),
            position,
            kind: [Kind::Insert, Kind::Upsert, Kind::Delete, Kind::Cleared][usize::from(bytes[0])],
        }
    }
}

fn failed(error: io::Error) -> Status {
    let message = format!("a merge cannot use its temporary file: {error}; free some space");
    Status::new(Code::FailedPrecondition, message)
}
