//! Files of this machine, confined to the files root.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use rowonce_api::wildcard::fits;
use rowonce_load::input::{InputError, Location};
use rowonce_transport::async_trait;
use rowonce_wire::{Code, Status};
use xxhash_rust::xxh3::xxh3_64;

use super::pattern::Pattern;
use super::place::{Found, Place, check_count};
use super::template;
use crate::source::{Failure, Params, Run, invalid};
use crate::sources::Settings;
use crate::sources::load_errors::unreadable;
use crate::sources::parameters::refuse;

const PATH: &str = "data_path";

/// Which files may be read.
#[derive(Clone)]
pub(super) enum Reach {
    Nothing,
    /// Those under this folder, whose path has no links.
    Root(PathBuf),
    Everything,
}

#[derive(Clone)]
pub(super) struct Folder {
    reach: Reach,
    pattern: Pattern,
}

impl Reach {
    pub(super) fn of(settings: &Settings) -> Result<Self, Status> {
        let Some(root) = &settings.files_root else {
            return Ok(if settings.is_local_user { Self::Everything } else { Self::Nothing });
        };
        let problem = match fs::canonicalize(root) {
            Ok(real) if real.is_dir() => return Ok(Self::Root(real)),
            Ok(_) => "it is a file".into(),
            Err(error) => error.to_string(),
        };
        Err(invalid(format_args!("--files-root {}: {problem}; name a folder", root.display())))
    }

    fn join(&self, name: &str) -> PathBuf {
        if let Self::Root(root) = self { root.join(name) } else { Path::new(".").join(name) }
    }

    /// Refuses a name that leads out of reach, as far as it exists.
    fn admit(&self, name: &str) -> Result<(), Status> {
        let root = match self {
            Self::Everything => return Ok(()),
            Self::Root(root) => root,
            Self::Nothing => {
                return Err(refuse(PATH, "this server reads no files; start it with --files-root"));
            }
        };
        let path = root.join(name);
        let real = path.ancestors().find_map(|above| fs::canonicalize(above).ok());
        let climbs = path.components().any(|part| part == Component::ParentDir);
        match real.is_some_and(|real| real.starts_with(root)) && !climbs {
            true => Ok(()),
            false => Err(outside(name)),
        }
    }

    /// The path without links, and what lies there, if anything does.
    fn look_up(&self, name: &str) -> Result<Option<(PathBuf, Metadata)>, Failure> {
        let Some(real) = if_there(name, fs::canonicalize(self.join(name)))? else {
            return Ok(None);
        };
        if matches!(self, Self::Root(root) if !real.starts_with(root)) {
            return Err(outside(name).into());
        }
        Ok(if_there(name, fs::metadata(&real))?.map(|metadata| (real, metadata)))
    }

    fn version(&self, name: &str) -> Result<Option<u64>, Failure> {
        Ok(self.look_up(name)?.map(|(_, metadata)| version(&metadata)))
    }
}

impl Folder {
    pub(super) fn new(reach: &Reach, params: &Params, run_time: Timestamp) -> Result<Self, Status> {
        let path = template(params, PATH)?.render(run_time);
        if path.contains("://") || path.contains('\0') {
            return Err(refuse(
                PATH,
                "give a path on this machine; buckets have their own sources",
            ));
        }
        let pattern = Pattern::within_folders(&path).map_err(|problem| refuse(PATH, problem))?;
        reach.admit(&path)?;
        if reach.join(&path).is_dir() {
            return Err(refuse(
                PATH,
                format_args!("{path} is a folder; write {path}/* for its files"),
            ));
        }
        Ok(Self { reach: reach.clone(), pattern })
    }

    fn find(&self, run: &Run) -> Result<Vec<Found>, Failure> {
        let start = self.pattern.prefix().rfind('/').map_or(0, |slash| slash + 1);
        let (base, rest) = self.pattern.as_str().split_at(start);
        let mut names = vec![base.to_owned()];
        for part in rest.split_inclusive('/') {
            let mut deeper = Vec::new();
            for folder in &names {
                deeper.extend(self.entries(folder, part)?);
                check_count(deeper.len())?;
                run.heartbeat();
            }
            names = deeper;
        }
        let mut found = Vec::new();
        for name in names {
            if let Some((real, file)) = self.reach.look_up(&name)?.filter(|(_, it)| it.is_file()) {
                let location = Location::file(real).map_err(unreadable)?;
                found.push(Found {
                    name,
                    version: version(&file),
                    is_empty: file.len() == 0,
                    location,
                });
            }
        }
        Ok(found)
    }

    /// What one part of the pattern matches in a folder. Both end in a slash if more follows.
    fn entries(&self, folder: &str, part: &str) -> Result<Vec<String>, Failure> {
        if !part.contains('*') {
            return Ok(vec![format!("{folder}{part}")]);
        }
        let Some((real, _)) = self.reach.look_up(folder)? else { return Ok(Vec::new()) };
        let (wanted, slash) = part.split_at(part.trim_end_matches('/').len());
        let mut names = Vec::new();
        for entry in if_there(folder, fs::read_dir(real))?.into_iter().flatten() {
            let Some(entry) = if_there(folder, entry)?.map(|it| it.file_name()) else { continue };
            let name = entry.to_string_lossy();
            // Programs that copy files hide them until they are whole.
            if !fits(wanted, &name) || name.starts_with('.') && !wanted.starts_with('.') {
                continue;
            } else if entry.to_str().is_none() {
                let problem = format!("the name of {folder}{name} is not UTF-8; rename it");
                return Err(Failure::permanent(Code::InvalidArgument, problem));
            }
            names.push(format!("{folder}{name}{slash}"));
            check_count(names.len())?;
        }
        Ok(names)
    }
}

#[async_trait]
impl Place for Folder {
    fn pattern(&self) -> String {
        self.pattern.as_str().into()
    }

    async fn list(&self, run: &Run) -> Result<Vec<Found>, Failure> {
        let (folder, run) = (self.clone(), run.clone());
        blocking(move || folder.find(&run)).await
    }

    fn other_names(&self, name: &str) -> Vec<String> {
        let base = match &self.reach {
            Reach::Root(root) => root.clone(),
            _ => std::env::current_dir().unwrap_or_default(),
        };
        let absolute: PathBuf = base.join(name).components().collect();
        let relative = absolute.strip_prefix(&base).ok().map(Path::to_owned);
        let dotted = relative.as_ref().map(|path| Path::new(".").join(path));
        let paths = [Some(absolute), relative, dotted].into_iter().flatten();
        let names = paths.filter_map(|path| path.into_os_string().into_string().ok());
        names.filter(|other| other != name).collect()
    }

    /// This also catches a link that was turned elsewhere between the listing and the reading.
    async fn confirm(&self, files: &[Found]) -> Result<(), Failure> {
        let (reach, files) = (self.reach.clone(), files.to_vec());
        let confirm = move |file: Found| match reach.version(&file.name)? == Some(file.version) {
            true => Ok(()),
            false => Err(unreadable(InputError::changed(file.name))),
        };
        blocking(move || files.into_iter().try_for_each(confirm)).await
    }

    async fn delete(&self, name: &str, version: u64) -> Result<bool, Failure> {
        let (reach, name) = (self.reach.clone(), name.to_owned());
        blocking(move || match reach.version(&name)? {
            Some(now) if now != version => Ok(false),
            Some(_) => {
                // A link inside the root is removed, but not one that merely leads into it.
                reach.admit(name.rsplit_once('/').map_or("", |(folder, _)| folder))?;
                if_there(&name, fs::remove_file(reach.join(&name))).map(|_| true)
            }
            None => Ok(true),
        })
        .await
    }
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let ended = tokio::task::spawn_blocking(work).await;
    ended.map_err(|error| Failure::permanent(Code::Internal, error))?
}

fn if_there<T>(name: &str, result: io::Result<T>) -> Result<Option<T>, Failure> {
    match result {
        Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(unreadable(InputError::io(name, error))),
        Ok(value) => Ok(Some(value)),
    }
}

fn outside(name: &str) -> Status {
    let rule = "a path must stay under it, with links resolved and without `..`";
    refuse(PATH, format_args!("{name} is outside the files root (--files-root); {rule}"))
}

fn version(file: &Metadata) -> u64 {
    let modified = file.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
    // A copy may keep the size and the time of modification, but not these.
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        [file.ino().into(), file.ctime().into(), file.ctime_nsec().into()]
    };
    #[cfg(not(unix))]
    let changed = [0; 3];
    let facts: [i128; 2] = [file.len().into(), modified.unwrap_or_default().as_nanosecond()];
    xxh3_64(&facts.into_iter().chain(changed).flat_map(i128::to_le_bytes).collect::<Vec<_>>())
}
