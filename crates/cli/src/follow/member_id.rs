//! A static member id that survives a kill, and that no two running commands share.
//!
//! Each id is a file in the data folder, which its user keeps locked. A restart finds the file of
//! its predecessor free, and a second command beside it takes the next.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};

use xxhash_rust::xxh3::xxh3_64;

use crate::global::Global;
use crate::output;

const FORMAT: &str = "1 ";
const MAX_SLOTS: u32 = 1000;
const ID_DIGITS: usize = 16;

pub(super) struct MemberId {
    id: String,
    _locked: File,
}

impl MemberId {
    /// Without one, all works but a restart waits for the old member's eviction.
    pub(super) fn claim(global: &Global, group: &str) -> Option<Self> {
        let claim = || Self::first_free(&global.data().map_err(io::Error::other)?, group);
        let note = |error: &io::Error| {
            output::note(format_args!("Cannot keep a member id ({error}); --member gives one"));
        };
        claim().inspect_err(note).ok()
    }

    pub(super) fn as_str(&self) -> &str {
        &self.id
    }

    fn first_free(data: &std::path::Path, group: &str) -> io::Result<Self> {
        let folder = data.join("members");
        fs::create_dir_all(&folder)?;
        for slot in 0..MAX_SLOTS {
            let path = folder.join(format!("{:016x}-{slot}", xxh3_64(group.as_bytes())));
            let file =
                File::options().read(true).write(true).create(true).truncate(false).open(path)?;
            match file.try_lock() {
                Ok(()) => return Self::read_or_make(file),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Err(io::Error::other(format!("{MAX_SLOTS} members of this group run here")))
    }

    /// Ids are random, since members on other machines have files of their own.
    fn read_or_make(mut file: File) -> io::Result<Self> {
        let mut stored = Vec::new();
        (&file).take(64).read_to_end(&mut stored)?;
        let stored = str::from_utf8(&stored).ok().and_then(|text| text.strip_prefix(FORMAT));
        if let Some(id) = stored.filter(|id| id.len() == ID_DIGITS) {
            return Ok(Self { id: id.into(), _locked: file });
        }
        let id = format!("{:0ID_DIGITS$x}", fastrand::u64(..));
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(format!("{FORMAT}{id}").as_bytes())?;
        Ok(Self { id, _locked: file })
    }
}
