//! Makes a reader of a conversion that is fed piece by piece.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Reader;
use crate::input::InputError;

/// One step of decoding. What it writes must not depend on where its input is cut.
pub(super) trait Stage: Send + 'static {
    /// Appends what `input` becomes. The last input is empty, and no other is.
    fn convert(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<(), StageError>;
}

pub(super) enum StageError {
    Damaged(String),
    Json { line: u64, problem: &'static str },
}

/// Reads through a [`Stage`].
pub(super) struct Staged<S> {
    path: PathBuf,
    reader: Reader,
    pub(super) stage: S,
    input: Vec<u8>,
    output: io::Cursor<Vec<u8>>,
    has_ended: bool,
}

impl<S: Stage> Staged<S> {
    const INPUT_BYTES: u64 = 64 << 10;

    pub(super) fn new(path: &Path, reader: Reader, stage: S) -> Self {
        let (input, output) = Default::default();
        Self { path: path.into(), reader, stage, input, output, has_ended: false }
    }

    pub(super) fn boxed(path: &Path, reader: Reader, stage: S) -> Reader {
        Box::new(Self::new(path, reader, stage))
    }

    fn refill(&mut self) -> io::Result<()> {
        self.input.clear();
        self.has_ended =
            self.reader.by_ref().take(Self::INPUT_BYTES).read_to_end(&mut self.input)? == 0;
        self.output.get_mut().clear();
        self.output.set_position(0);
        self.stage.convert(&self.input, self.output.get_mut()).map_err(|error| {
            let path = self.path.clone();
            io::Error::other(match error {
                StageError::Damaged(problem) => InputError::Damaged { path, problem },
                StageError::Json { line, problem } => InputError::Json { path, line, problem },
            })
        })
    }
}

impl<S: Stage> Read for Staged<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.output.position() == self.output.get_ref().len() as u64 && !self.has_ended {
            self.refill()?;
        }
        self.output.read(buffer)
    }
}
