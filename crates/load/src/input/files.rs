//! What a job asks about the files that are open.

use std::path::Path;
use std::sync::Arc;

use super::{Format, Input, InputFile, ReadOptions, open};

impl Input {
    /// Each file's name and format, in order.
    pub fn formats(&self) -> impl Iterator<Item = (&Path, Format)> {
        self.0.files.iter().map(|file| (&*file.source.path, file.dialect.format))
    }

    /// The options that it was opened with.
    pub fn read_options(&self) -> ReadOptions {
        self.options().clone()
    }

    /// The files of these indexes alone, which must be at least one. None is read again.
    pub fn only(&self, indexes: impl IntoIterator<Item = usize>) -> Self {
        let mut total = 0;
        let files = indexes.into_iter().map(|index| {
            let file = InputFile { bytes_before: total, ..self.file(index).clone() };
            total += file.source.len;
            file
        });
        Self(Arc::new(open::assemble(files.collect(), self.read_options(), self.0.notes.clone())))
    }
}
