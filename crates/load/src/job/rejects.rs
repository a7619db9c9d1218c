//! Counts the bad records, and keeps them in the rejects file.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use base64::display::Base64Display;
use base64::engine::general_purpose::{GeneralPurpose, STANDARD};
use serde::{Serialize, Serializer};

use super::{Event, Load, LoadError};
use crate::input::{InputError, Reject};

pub(super) struct Rejects {
    load: Load,
    file: Option<BufWriter<File>>,
    count: u64,
}

/// One line of the rejects file.
#[derive(Serialize)]
struct Line<'a> {
    file: Cow<'a, str>,
    line: u64,
    column: Option<&'a str>,
    value: Option<&'a str>,
    reason: String,
    record: Streamed<Lossy<'a>>,
    /// Only for a record that is not UTF-8, which `record` cannot hold exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    record_base64: Option<Streamed<Base64Display<'a, 'a, GeneralPurpose>>>,
}

/// Text that is written without a copy in memory, since a record may be large.
struct Streamed<T>(T);

struct Lossy<'a>(&'a [u8]);

impl<T: Display> Serialize for Streamed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl Display for Lossy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.utf8_chunks().try_for_each(|chunk| {
            f.write_str(chunk.valid())?;
            f.write_str(if chunk.invalid().is_empty() { "" } else { "\u{fffd}" })
        })
    }
}

impl Rejects {
    /// Empties the file, so that it never shows another run's records.
    pub(super) fn create(load: &Load) -> Result<Self, LoadError> {
        let mut rejects = Self { load: load.clone(), file: None, count: 0 };
        let file = load.rejects.as_ref().map(File::create).transpose();
        rejects.file = file.map_err(|error| rejects.failure(error))?.map(BufWriter::new);
        Ok(rejects)
    }

    pub(super) fn count(&self) -> u64 {
        self.count
    }

    pub(super) fn add(&mut self, reject: Reject) -> Result<(), LoadError> {
        if let Some(file) = &mut self.file {
            write_line(file, &reject).map_err(|error| self.failure(error))?;
        }
        self.count += 1;
        let allowed = self.load.max_bad_records;
        if self.count > allowed {
            return Err(LoadError::BadRecord { reject: Box::new(reject), allowed });
        }
        self.load.tell(Event::Rejected(&reject));
        Ok(())
    }

    /// Must come before the commit: no later run looks at a finished load's records again.
    pub(super) fn sync(mut self) -> Result<(), LoadError> {
        let (Some(file), Some(path)) = (&mut self.file, &self.load.rejects) else { return Ok(()) };
        sync(file, path).map_err(|error| self.failure(error))
    }

    fn failure(&self, error: io::Error) -> LoadError {
        LoadError::Rejects { path: self.load.rejects.clone().unwrap_or_default(), error }
    }
}

/// Refuses a rejects file that would overwrite the input.
pub(super) fn check_path(rejects: &Path, inputs: &[PathBuf]) -> Result<(), InputError> {
    // Opening anything else, such as a pipe, may block.
    let is_file = fs::metadata(rejects).is_ok_and(|metadata| metadata.is_file());
    let is_same = |input: &PathBuf| same_file::is_same_file(input, rejects).unwrap_or(false);
    match is_file && inputs.iter().any(is_same) {
        true => Err(InputError::Usage(format!(
            "{} is an input, and --rejects would overwrite it; name another file",
            rejects.display()
        ))),
        false => Ok(()),
    }
}

fn write_line(file: &mut impl Write, reject: &Reject) -> io::Result<()> {
    let record = &reject.record[..];
    let as_base64 = |_| Streamed(Base64Display::new(record, &STANDARD));
    let line = Line {
        file: reject.path.to_string_lossy(),
        line: reject.line,
        column: reject.error.column(),
        value: reject.error.value(),
        reason: reject.error.to_string(),
        record: Streamed(Lossy(record)),
        record_base64: str::from_utf8(record).err().map(as_base64),
    };
    serde_json::to_writer(&mut *file, &line)?;
    file.write_all(b"\n")
}

fn sync(file: &mut BufWriter<File>, path: &Path) -> io::Result<()> {
    file.flush()?;
    if file.get_ref().metadata()?.is_file() {
        file.get_ref().sync_all()?;
        // The new name needs a sync too, but not every system can open a folder.
        if let Some(Ok(folder)) = fs::canonicalize(path)?.parent().map(File::open) {
            folder.sync_all()?;
        }
    }
    Ok(())
}
