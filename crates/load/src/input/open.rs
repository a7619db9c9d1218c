//! The first pass: what the files are, and their fingerprint.

use std::sync::OnceLock;

use xxhash_rust::xxh3::Xxh3;

use super::source::MAX_FILES;
use super::survey::{self, Surveyed};
use super::{Format, InputError, InputFile, Listing, OnProgress, Opened, ReadOptions, json_layout};

pub(super) fn open(
    listing: Listing,
    options: ReadOptions,
    progress: &OnProgress,
) -> Result<Opened, InputError> {
    check_arguments(&listing, &options)?;
    let Listing { locations, mut notes } = listing;
    let surveyed = survey::run(locations, &options, progress)?;
    notes.extend(encoding_note(&surveyed));
    if let [only] = &surveyed[..] {
        notes.extend(json_layout::wrapper_note(&only.source, only.dialect)?);
    }

    let (mut files, mut bytes_before) = (Vec::new(), 0);
    for Surveyed { source, dialect, .. } in surveyed {
        let len = source.len;
        files.push(InputFile { source, dialect, bytes_before });
        bytes_before += len;
    }
    Ok(assemble(files, options, notes))
}

pub(super) fn assemble(
    files: Vec<InputFile>,
    mut options: ReadOptions,
    notes: Vec<String>,
) -> Opened {
    options.null_markers.sort();
    options.null_markers.dedup();
    let fingerprint = fingerprint(&files, &options);
    Opened { files, options, fingerprint, notes, inferred: OnceLock::new() }
}

fn encoding_note(files: &[Surveyed]) -> Option<String> {
    let mut guessed =
        files.iter().filter_map(|file| Some((&file.source.path, file.guessed_from.as_ref()?)));
    let (path, example) = guessed.next()?;
    let others = match guessed.count() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Some(format!(
        "{}{others}: not UTF-8, so read as Windows-1252, as in {example:?}; if that looks wrong, pass --encoding",
        path.display()
    ))
}

fn check_arguments(listing: &Listing, options: &ReadOptions) -> Result<(), InputError> {
    match listing.locations.len() {
        0 => Err(InputError::Usage("there is nothing to load; name at least one file".into())),
        1..=MAX_FILES => check_options(options),
        _ => Err(InputError::TooManyFiles),
    }
}

/// Refuses options that are wrong whatever the files hold.
pub fn check_options(options: &ReadOptions) -> Result<(), InputError> {
    let problem = match options.delimiter {
        Some(b'"' | b'\r' | b'\n' | 0 | 0x80..) => {
            "--delimiter must be one ASCII character other than a quote or a line end"
        }
        _ if options.quote.byte().is_some_and(|quote| {
            !quote.is_ascii_punctuation() || options.delimiter.unwrap_or(b',') == quote
        }) =>
        {
            "--quote must be a punctuation mark other than the delimiter, or empty"
        }
        _ => return super::csv::spelling::Rules::new(options).map(drop),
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
            Format::Ndjson | Format::Json => [b'j', source.decoding.reframes_json.into()],
            Format::Parquet => [b'p', 0],
            Format::Avro => [b'v', 0],
            Format::Arrow => [b'a', 0],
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
    if files.iter().any(|file| file.dialect.format == Format::Csv) {
        hasher.update(&options.csv_fingerprint());
    }
    if options.cut_nanoseconds && files.iter().any(|file| file.dialect.format.is_columnar()) {
        hasher.update(b"cut nanoseconds");
    }
    hasher.digest128()
}
