//! The first pass: what the files are, and their fingerprint.

use std::path::PathBuf;
use std::sync::OnceLock;

use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3;

use super::source::Source;
use super::{Format, InputError, InputFile, OnProgress, Opened, ReadOptions, pipeline, sniff};

pub(super) fn open(
    paths: &[PathBuf],
    mut options: ReadOptions,
    progress: &OnProgress,
) -> Result<Opened, InputError> {
    check_arguments(paths, &options)?;
    options.null_markers.sort();
    options.null_markers.dedup();
    let sources = paths.iter().map(|path| Source::new(path)).collect::<Result<Vec<_>, _>>()?;

    let done = Mutex::new(0);
    let hash_block = |source: &Source, block, buffer: &mut Vec<u8>| {
        let hash = source.hash_block(block, buffer)?;
        let mut done = done.lock();
        *done += buffer.len() as u64;
        progress(*done);
        Ok(hash)
    };
    // First blocks come first, so a file of the wrong kind is refused without reading the rest.
    let heads = pipeline::map(sources.iter(), |source, buffer| {
        let hash = hash_block(source, 0, buffer)?;
        Ok((hash, sniff::dialect(source, buffer, &options)?))
    })?;
    let blocks =
        sources.iter().flat_map(|source| (1..source.block_count()).map(move |at| (source, at)));
    let mut hashes =
        pipeline::map(blocks, |(source, block), buffer| hash_block(source, block, buffer))?
            .into_iter();

    let (mut files, mut bytes_before) = (Vec::new(), 0);
    for (mut source, (first, dialect)) in sources.into_iter().zip(heads) {
        let rest = hashes.by_ref().take(source.block_count() as usize - 1);
        source.hashes = [first].into_iter().chain(rest).collect();
        let len = source.len;
        files.push(InputFile { source, dialect, bytes_before });
        bytes_before += len;
    }
    let fingerprint = fingerprint(&files, &options);
    Ok(Opened { files, options, fingerprint, inferred: OnceLock::new() })
}

fn check_arguments(paths: &[PathBuf], options: &ReadOptions) -> Result<(), InputError> {
    let problem = match options.delimiter {
        _ if paths.is_empty() => "there is nothing to load; name at least one file",
        Some(b'"' | b'\r' | b'\n' | 0 | 0x80..) => {
            "--delimiter must be one ASCII character other than a quote or a line end"
        }
        _ => return Ok(()),
    };
    Err(InputError::Usage(problem.into()))
}

/// Checkpoints are named by this, so what is hashed, and how, can never change. A new option may
/// add to the end, and only when it is set.
///
/// The format and delimiter count as they were resolved: the file's name may have chosen them, and
/// spelling out what was detected anyway must not load the file a second time.
fn fingerprint(files: &[InputFile], options: &ReadOptions) -> u128 {
    let mut hasher = Xxh3::new();
    hasher.update(&(files.len() as u64).to_le_bytes());
    for InputFile { source, dialect, .. } in files {
        hasher.update(&match dialect.format {
            Format::Csv => [b'c', dialect.delimiter],
            Format::Ndjson => [b'j', 0],
        });
        hasher.update(&source.len.to_le_bytes());
        source.hashes.iter().for_each(|hash| hasher.update(&hash.to_le_bytes()));
    }
    hasher.update(&[options.ignore_unknown_values.into()]);
    hasher.update(&(options.null_markers.len() as u64).to_le_bytes());
    for marker in &options.null_markers {
        hasher.update(&(marker.len() as u64).to_le_bytes());
        hasher.update(marker.as_bytes());
    }
    hasher.digest128()
}
