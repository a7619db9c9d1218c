//! The schema that a load is given.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rowonce::Schema;

use crate::{Usage, output};

/// More than 10,000 described columns take.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Takes the schema out of `FILE SCHEMA`, which is how `bq load` is given one.
pub(super) fn take_last(files: &mut Vec<PathBuf>) -> Result<Option<Schema>> {
    let [_, last] = &files[..] else { return Ok(None) };
    let Some(text) = last.to_str() else { return Ok(None) };
    let schema = match fs::metadata(last) {
        Ok(file) if file.is_file() && file.len() <= MAX_FILE_BYTES => {
            let json = fs::read_to_string(last).ok().filter(|text| is_json(text));
            json.and_then(|json| json.parse().ok()).inspect(|_| {
                output::note(format_args!(
                    "note: {text} is taken as the schema; to load it as rows, load it by itself"
                ));
            })
        }
        Err(_) if text.contains([':', ',']) && !text.contains(['/', '\\', '.', '*']) => {
            Some(read(text)?)
        }
        _ => None,
    };
    files.truncate(if schema.is_some() { 1 } else { 2 });
    Ok(schema)
}

pub(super) fn read(argument: &str) -> Result<Schema> {
    let is_file =
        Path::new(argument).exists() || !is_json(argument) && argument.contains(['/', '.']);
    if !is_file {
        return Ok(argument.parse().map_err(|error| Usage(format!("--schema: {error}")))?);
    }
    let text = fs::read_to_string(argument).map_err(|error| {
        anyhow!("cannot read the schema {argument}: {error}; check its path, and that it is UTF-8")
    })?;
    text.parse().map_err(|error| anyhow!("{argument}: {error}"))
}

fn is_json(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim_start().starts_with(['[', '{'])
}
