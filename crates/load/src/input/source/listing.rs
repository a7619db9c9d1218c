//! Which files a load reads, and in what order.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use object_store::{ObjectMeta, ObjectStore};
use walkdir::WalkDir;

use super::object::Object;
use super::pattern::{self, Selection};
use super::pipe::Pipe;
use super::stored::Stored;
use super::{Meter, Source, Spool, bucket};
use crate::input::InputError;
use crate::input::csv::names;

/// What is known about each is kept in memory.
pub(in crate::input) const MAX_FILES: usize = 100_000;

/// Files, pipes and objects, in the order in which their rows are stored.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub(in crate::input) locations: Vec<Location>,
    /// About what was left out.
    pub(in crate::input) notes: Vec<String>,
}

/// One file, pipe or object.
#[derive(Clone)]
pub struct Location {
    name: PathBuf,
    place: Place,
}

#[derive(Clone)]
enum Place {
    StandardInput,
    Pipe,
    Stored(Stored),
}

impl Listing {
    /// Finds what the arguments name: files, folders, patterns, `-` for standard input, and
    /// `s3://`, `gs://` or `az://` URLs, with credentials from the environment. It blocks.
    pub fn of(arguments: &[PathBuf]) -> Result<Self, InputError> {
        let (mut all, mut stores) = (Self::default(), bucket::Stores::new());
        for argument in arguments {
            let Self { locations, notes } = Self::of_one(argument, &mut stores)?;
            all.locations.extend(locations);
            all.notes.extend(notes);
        }
        if all.locations.iter().filter(|it| matches!(it.place, Place::StandardInput)).count() > 1 {
            return Err(InputError::Usage(
                "standard input can be read only once; give one -".into(),
            ));
        }
        Ok(all)
    }

    /// Their size as they are stored. A pipe counts as nothing.
    pub fn total_bytes(&self) -> u64 {
        self.locations.iter().map(Location::len).sum()
    }

    /// The paths of those that are files on this machine.
    pub fn paths(&self) -> Vec<PathBuf> {
        let is_file = |it: &&Location| matches!(it.place, Place::Stored(Stored::File { .. }));
        self.locations.iter().filter(is_file).map(|it| it.name.clone()).collect()
    }

    fn of_one(path: &Path, stores: &mut bucket::Stores) -> Result<Self, InputError> {
        let text = path.to_string_lossy();
        if text == "-" || text == "/dev/stdin" {
            let name = "standard input".into();
            return Ok(Self::from_iter([Location { name, place: Place::StandardInput }]));
        }
        // A name that exists is never a pattern, and neither is a folder such as `data [2024]`.
        let mut folders = text.rmatch_indices('/').map(|(slash, _)| &text[..=slash]);
        let known = folders.find(|folder| Path::new(folder).is_dir()).map_or(0, str::len);
        let split =
            pattern::split(&text[known..]).map(|(base, _)| text.split_at(known + base.len()));
        match (fs::metadata(path), split) {
            (Ok(found), _) if found.is_dir() => {
                walk(path, usize::MAX, Selection::everything(&text))
            }
            (Err(_), _) if text.contains("://") => bucket::list(&text, stores),
            (Err(_), Some((base, pattern))) => {
                let depth =
                    if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };
                walk(Path::new(base), depth, Selection::matching(&text, pattern, false)?)
            }
            _ => Ok(Self::from_iter([Location::file(path)?])),
        }
    }
}

impl FromIterator<Location> for Listing {
    fn from_iter<I: IntoIterator<Item = Location>>(locations: I) -> Self {
        Self { locations: locations.into_iter().collect(), notes: Vec::new() }
    }
}

impl Location {
    /// The file or named pipe at exactly this path.
    pub fn file(path: impl Into<PathBuf>) -> Result<Self, InputError> {
        let path = path.into();
        // Asked before opening, which would wait for a pipe's writer.
        let place = match fs::metadata(&path) {
            Ok(found) if found.is_file() => {
                Place::Stored(Stored::File { len: found.len(), modified: found.modified().ok() })
            }
            Ok(found) if is_pipe(&found) => Place::Pipe,
            Ok(_) => {
                let kind = "neither a file nor a pipe";
                return Err(InputError::Unsupported { path, kind, remedy: "name a file instead" });
            }
            Err(error) => return Err(InputError::Io { path, error }),
        };
        Ok(Self { name: path, place })
    }

    /// The version of an object that `meta` describes. Messages call it `name`, whose extension
    /// also hints at its format.
    pub fn object(store: Arc<dyn ObjectStore>, meta: ObjectMeta, name: impl Into<PathBuf>) -> Self {
        let name = name.into();
        let object = Object { store, meta, name: name.clone() };
        Self { name, place: Place::Stored(Stored::Object(object.into())) }
    }

    pub(in crate::input) fn len(&self) -> u64 {
        if let Place::Stored(stored) = &self.place { stored.len() } else { 0 }
    }

    pub(in crate::input) fn is_remote(&self) -> bool {
        matches!(self.place, Place::Stored(Stored::Object(_)))
    }

    pub(in crate::input) fn is_pipe(&self) -> bool {
        !matches!(self.place, Place::Stored(_))
    }

    /// With `copies`, a pipe or an object is read to its end and kept on disk.
    pub(in crate::input) fn fetch(
        self,
        copies: bool,
        spool: &Spool,
        meter: &Meter,
    ) -> Result<Source, InputError> {
        match self.place.fetch(&self.name, copies, spool, meter) {
            Ok(stored) => Ok(Source::new(self.name, stored)),
            Err(error) => Err(error
                .downcast()
                .unwrap_or_else(|error| InputError::Io { path: self.name, error })),
        }
    }
}

impl Place {
    fn fetch(self, path: &Path, copies: bool, spool: &Spool, meter: &Meter) -> io::Result<Stored> {
        let pipe = match self {
            Self::StandardInput => Pipe::new(io::stdin()),
            Self::Pipe => Pipe::new(File::open(path)?),
            Self::Stored(Stored::Object(object)) if copies => {
                let mut reader = meter.watch(Box::new(object.reader(0..object.len())));
                return match spool.keep(&mut reader, object.len()) {
                    // Without room for a copy it can still be read from its bucket.
                    Err(error) if is_from_spool(&error) => Ok(Stored::Object(object)),
                    copied => copied.map(Stored::Spooled),
                };
            }
            Self::Stored(stored) => return Ok(stored),
        };
        if copies {
            io::copy(&mut pipe.reader(0), &mut io::sink())?;
        }
        Ok(Stored::Pipe(pipe))
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Location").field(&self.name).finish()
    }
}

/// Lists the chosen files under `base`. Below `depth` it enters only folders that were matched.
fn walk(base: &Path, depth: usize, mut selection: Selection) -> Result<Listing, InputError> {
    let root = if base.as_os_str().is_empty() { Path::new(".") } else { base };
    let mut entries = WalkDir::new(root).follow_links(true).min_depth(1).into_iter();
    let (mut found, mut has_links) = (Vec::new(), false);
    while let Some(entry) = entries.next() {
        let path = entry.as_ref().map_or_else(|error| error.path().unwrap_or(root), |it| it.path());
        let below = path.strip_prefix(root).unwrap_or(path).to_owned();
        let name = below.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        has_links |= entry.as_ref().is_ok_and(|entry| entry.path_is_symlink());
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {
                if entry.depth() >= depth && !selection.covers(&name) {
                    entries.skip_current_dir();
                }
            }
            Ok(_) if !selection.choose(&name)? => {}
            Ok(entry) if !entry.file_type().is_file() => selection.leave_out(&name),
            Ok(_) if found.len() == MAX_FILES => return Err(InputError::TooManyFiles),
            Ok(_) => found.push((name, Location::file(base.join(below))?)),
            // What cannot be entered may hold files that match.
            Err(error)
                if error.depth() == 0
                    || selection.choose(&name)?
                    || error.depth() < depth && selection.may_enter(&name) =>
            {
                let path = base.join(below);
                let error = error
                    .into_io_error()
                    .unwrap_or_else(|| io::Error::other("its links form a loop"));
                return Err(InputError::Io { path, error });
            }
            Err(_) => {}
        }
    }
    found.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut notes = selection.finish()?;
    if has_links {
        notes.extend(drop_twins(&mut found));
    }
    let locations = found.into_iter().map(|(_, location)| location).collect();
    Ok(Listing { locations, notes })
}

/// Keeps the first name of each file, as a link such as `latest.csv` would double its rows.
fn drop_twins(found: &mut Vec<(String, Location)>) -> Option<String> {
    let mut seen = HashSet::new();
    let is_twin = |(_, it): &mut (String, Location)| {
        fs::canonicalize(&it.name).is_ok_and(|real| !seen.insert(real))
    };
    let twins: Vec<_> =
        found.extract_if(.., is_twin).map(|(_, it)| it.name.display().to_string()).collect();
    let note = || format!("left out, as links make them second names: {}", names::list(&twins));
    (!twins.is_empty()).then(note)
}

fn is_from_spool(error: &io::Error) -> bool {
    let inner = error.get_ref().and_then(|inner| inner.downcast_ref());
    matches!(inner, Some(InputError::Spool { .. }))
}

#[cfg(unix)]
fn is_pipe(metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type())
}

#[cfg(not(unix))]
fn is_pipe(metadata: &fs::Metadata) -> bool {
    !metadata.is_dir()
}
