//! The progress of the first pass, in stored bytes.

use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Reader;
use crate::input::OnProgress;

/// Stops at its total, since some files are read twice and a pipe has no size.
#[derive(Clone)]
pub(in crate::input) struct Meter {
    done: Arc<Mutex<u64>>,
    total: u64,
    progress: OnProgress,
}

struct Metered(Reader, Meter);

impl Meter {
    pub(in crate::input) fn new(total: u64, progress: &OnProgress) -> Self {
        Self { done: Arc::default(), total, progress: progress.clone() }
    }

    pub(in crate::input) fn advance(&self, bytes: u64) {
        let mut done = self.done.lock();
        *done = self.total.min(done.saturating_add(bytes));
        (self.progress)(*done);
    }

    pub(super) fn watch(&self, reader: Reader) -> Reader {
        Box::new(io::BufReader::with_capacity(256 << 10, Metered(reader, self.clone())))
    }
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1.advance(length as u64))
    }
}
