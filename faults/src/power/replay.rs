//! A disk that keeps a file's bytes once the file is synced, and its name once its folder is.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// A line of `strace -y -xx`.
pub(super) struct Call {
    name: String,
    /// What its descriptors refer to, that of its result last.
    files: Vec<PathBuf>,
    strings: Vec<Vec<u8>>,
    /// The line without those two.
    rest: String,
}

pub(super) struct Disk {
    root: PathBuf,
    /// The file that each name stands for, or none for a folder.
    names: BTreeMap<PathBuf, Option<usize>>,
    synced_names: BTreeMap<PathBuf, Option<usize>>,
    /// The bytes of each file: now, and at its last sync.
    files: Vec<[Vec<u8>; 2]>,
}

impl Call {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let (name, mut text) = line.split_once(' ')?.1.trim_start().split_once('(')?;
        let mut call =
            Self { name: name.into(), files: Vec::new(), strings: Vec::new(), rest: String::new() };
        while let Some(start) = text.find(['"', '<']) {
            let (is_string, inner) = (text[start..].starts_with('"'), &text[start + 1..]);
            let end = inner.find(if is_string { '"' } else { '>' })?;
            let bytes =
                inner[..end].split("\\x").filter_map(|hex| u8::from_str_radix(hex, 16).ok());
            match is_string {
                true => call.strings.push(bytes.collect()),
                false => call.files.push(path(&bytes.collect::<Vec<_>>())),
            }
            call.rest += &text[..start];
            text = &inner[end + 1..];
        }
        call.rest += text;
        Some(call)
    }

    pub(super) fn sends(&self, part: &[u8]) -> bool {
        let is_socket =
            self.files.first().is_some_and(|it| it.to_string_lossy().starts_with("socket:"));
        is_socket && self.strings.concat().windows(part.len()).any(|window| window == part)
    }

    pub(super) fn syncs(&self, ending: &str) -> bool {
        self.name.ends_with("sync") && self.files[0].to_string_lossy().ends_with(ending)
    }

    /// Its last argument and its result.
    fn numbers(&self) -> Option<[usize; 2]> {
        let (arguments, result) = self.rest.rsplit_once(')')?;
        let last = arguments.rsplit(' ').next()?;
        Some([last.parse().ok()?, result.trim_start_matches([' ', '=']).parse().ok()?])
    }
}

impl Disk {
    pub(super) fn new(root: &Path) -> Self {
        let (names, synced_names, files) = Default::default();
        Self { root: root.into(), names, synced_names, files }
    }

    pub(super) fn apply(&mut self, call: &Call) -> Result<()> {
        let named = |index: usize| path(&call.strings[index]);
        let subject = match &call.name[..] {
            "openat" => call.files.last().cloned(),
            "mkdir" | "unlink" | "rename" | "renameat" | "renameat2" | "linkat" => Some(named(0)),
            _ => call.files.first().cloned(),
        };
        let Some(subject) = subject.filter(|it| it.starts_with(&self.root)) else { return Ok(()) };
        let file = self.names.get(&subject).copied().flatten();
        match (&call.name[..], file) {
            ("mkdir", _) => drop(self.names.insert(subject, None)),
            ("openat", None) if call.rest.contains("O_CREAT") => {
                self.names.insert(subject, Some(self.files.len()));
                self.files.push(Default::default());
            }
            ("openat", Some(file)) if call.rest.contains("O_TRUNC") => self.files[file][0].clear(),
            ("openat", _) => {}
            ("write" | "pwrite64" | "ftruncate", Some(file)) => {
                let ([last, count], bytes) =
                    (call.numbers().context("a call is cut short")?, &mut self.files[file][0]);
                let at = if call.name == "write" { bytes.len() } else { last };
                bytes.resize(
                    if call.name == "ftruncate" { last } else { bytes.len().max(at + count) },
                    0,
                );
                if let Some(written) = call.strings.first() {
                    bytes[at..at + count].copy_from_slice(&written[..count]);
                }
            }
            ("fsync" | "fdatasync", Some(file)) => {
                self.files[file][1] = self.files[file][0].clone()
            }
            ("fsync" | "fdatasync", None) => {
                let is_inside = |name: &PathBuf| name.parent() == Some(&subject);
                self.synced_names.retain(|name, _| !is_inside(name));
                self.synced_names
                    .extend(self.names.clone().into_iter().filter(|it| is_inside(&it.0)));
            }
            ("linkat", _) => drop(self.names.insert(named(1), file)),
            ("unlink", _) => drop(self.names.remove(&subject)),
            ("rename" | "renameat" | "renameat2", _) => {
                self.names.remove(&subject);
                self.names.insert(named(1), file);
            }
            (other, _) => bail!("the replay does not know {other} on {}", subject.display()),
        }
        Ok(())
    }

    /// Writes what a power cut would leave.
    pub(super) fn write_synced(&self, target: &Path) -> Result<()> {
        for (name, file) in &self.synced_names {
            let path = target.join(name.strip_prefix(&self.root)?);
            match file {
                _ if !path.parent().is_some_and(Path::is_dir) => {}
                Some(file) => fs::write(path, &self.files[*file][1])?,
                None => fs::create_dir(path)?,
            }
        }
        Ok(())
    }
}

fn path(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
