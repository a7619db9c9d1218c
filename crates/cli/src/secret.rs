//! Secrets, which come from files and variables so that they stay out of the process list.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use rowonce_api::SecretKey;

const KEY_VARIABLE: &str = "ROWONCE_SECRET_KEY";
const KEY_FILE: &str = "secret.key";

pub(crate) fn read(path: &Path) -> Result<String> {
    rowonce_load::read_text(path).map_err(|error| {
        let way_out = if error.kind() == ErrorKind::Other { "" } else { "; check its path" };
        anyhow!("cannot read {}: {error}{way_out}", path.display())
    })
}

/// The name of the file or else of the variable, and its text.
pub(crate) fn find(file: Option<&Path>, variable: &str) -> Result<Option<(String, String)>> {
    let Some(path) = file else {
        let text = std::env::var(variable).ok();
        return Ok(text.map(|text| (variable.into(), text.trim_start_matches('\u{feff}').into())));
    };
    Ok(Some((path.display().to_string(), read(path)?)))
}

/// The key that encrypts the secrets of the store in this folder.
pub(crate) fn key(directory: &Path) -> Result<SecretKey> {
    match std::env::var_os(KEY_VARIABLE) {
        Some(text) => {
            SecretKey::new(&text.to_string_lossy()).context(format!("{KEY_VARIABLE} is too weak"))
        }
        None => Ok(SecretKey::in_file(directory.join(KEY_FILE))),
    }
}

/// Those that an embedded store may have been served with.
pub(crate) fn keys_at_hand(directory: &Path) -> Vec<SecretKey> {
    let in_file = std::fs::read_to_string(directory.join(KEY_FILE)).ok();
    let texts = std::env::var(KEY_VARIABLE).into_iter().chain(in_file);
    texts.filter_map(|text| SecretKey::new(&text).ok()).collect()
}
