//! Which of the files under a folder or a prefix are loaded, and what is said about the others.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use crate::input::InputError;
use crate::input::csv::names;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// Chooses among paths below a base. They are relative to it, with `/` between their parts.
pub(super) struct Selection {
    /// The argument, as the user wrote it.
    argument: String,
    glob: Option<GlobMatcher>,
    /// The parts of the pattern that ask for names which are otherwise left out.
    wanted_anyway: Vec<GlobMatcher>,
    left_out: Vec<String>,
    /// A folder such as `year=2024`.
    partition: Option<String>,
    chosen: usize,
}

/// Cuts an argument into the folder without wildcards, with its last slash, and the rest.
pub(super) fn split(argument: &str) -> Option<(&str, &str)> {
    let wildcard = argument.find(WILDCARDS)?;
    Some(argument.split_at(argument[..wildcard].rfind('/').map_or(0, |slash| slash + 1)))
}

impl Selection {
    pub(super) fn everything(argument: &str) -> Self {
        let (wanted_anyway, left_out) = Default::default();
        Self {
            argument: argument.into(),
            glob: None,
            wanted_anyway,
            left_out,
            partition: None,
            chosen: 0,
        }
    }

    pub(super) fn matching(
        argument: &str,
        pattern: &str,
        star_crosses_folders: bool,
    ) -> Result<Self, InputError> {
        let compile = |pattern| {
            let glob = GlobBuilder::new(pattern).literal_separator(!star_crosses_folders).build();
            glob.map(|glob| glob.compile_matcher())
        };
        let glob = compile(pattern.trim_end_matches('/')).map_err(|error| {
            let problem = error.kind();
            InputError::Usage(format!("{argument} is neither a file nor a pattern: {problem}"))
        })?;
        let explicit = pattern.split('/').filter(|part| is_aside(part));
        let wanted_anyway = explicit.filter_map(|part| compile(part).ok()).collect();
        Ok(Self { glob: Some(glob), wanted_anyway, ..Self::everything(argument) })
    }

    /// Whether the pattern names this path or a folder above it.
    pub(super) fn covers(&self, path: &str) -> bool {
        let mut above = path.match_indices('/').map(|(slash, _)| &path[..slash]).chain([path]);
        self.glob.as_ref().is_none_or(|glob| above.any(|path| glob.is_match(path)))
    }

    /// Whether files to load may lie under this path, if it is a folder.
    pub(super) fn may_enter(&self, path: &str) -> bool {
        !path.split('/').any(is_aside)
    }

    /// Whether to load this file.
    pub(super) fn choose(&mut self, path: &str) -> Result<bool, InputError> {
        if path.starts_with("_delta_log/") {
            return Err(InputError::Unsupported {
                path: (&self.argument).into(),
                kind: "a Delta table, whose files also hold rows that were deleted",
                remedy: "export the table first",
            });
        }
        if !self.covers(path) {
            return Ok(false);
        }
        let is_wanted = |part| self.wanted_anyway.iter().any(|glob| glob.is_match(Path::new(part)));
        if path.split('/').any(|part| is_aside(part) && !is_wanted(part)) {
            self.leave_out(path);
            return Ok(false);
        }
        let partition = path.rsplit('/').skip(1).find(|folder| folder.contains('='));
        self.partition = self.partition.take().or(partition.map(Into::into));
        self.chosen += 1;
        Ok(true)
    }

    pub(super) fn leave_out(&mut self, path: &str) {
        self.left_out.push(path.into());
    }

    /// The notes for the user. Fails if nothing was chosen.
    pub(super) fn finish(mut self) -> Result<Vec<String>, InputError> {
        self.left_out.sort();
        let left_out = names::list(&self.left_out);
        let argument = self.argument;
        if self.chosen == 0 {
            let remedy = match left_out.is_empty() {
                true => "check its spelling".into(),
                false => format!("hidden files and markers are loaded only by name: {left_out}"),
            };
            return Err(InputError::NoFiles { path: argument.into(), remedy });
        }
        let left_out = (!left_out.is_empty()).then(|| {
            format!(
                "{argument}: left out, as hidden or not data: {left_out}; name a file to load it"
            )
        });
        let partition = self.partition.map(|folder| {
            format!(
                "{argument}: the values in folder names such as {folder:?} do not become columns"
            )
        });
        Ok(left_out.into_iter().chain(partition).collect())
    }
}

/// Whether a name is hidden, or that of a marker, a checksum or a description beside the data.
fn is_aside(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let known = [
        "readme",
        "readme.txt",
        "license",
        "license.txt",
        "sha256sums",
        "md5sums",
        "thumbs.db",
        "desktop.ini",
    ];
    name.starts_with(['.', '_'])
        || name.starts_with("~$")
        || known.contains(&name.as_str())
        || [".crc", ".md5", ".sha256", ".md", "_$folder$"].iter().any(|end| name.ends_with(end))
}
