//! The locations that an API has used, for the one list of them that all APIs answer with.

use rowonce_client::Checkpoints;

use crate::{Result, unavailable};

const PREFIX: &str = "locations/";

/// Notes the name of a location.
pub async fn note(checkpoints: &dyn Checkpoints, name: &str) -> Result<()> {
    let key = format!("{PREFIX}{name}");
    checkpoints.compare_and_swap(&key, None, Some(&[])).await.map(drop).map_err(unavailable)
}

/// The noted names that start with `prefix`.
pub async fn noted(checkpoints: &dyn Checkpoints, prefix: &str) -> Result<Vec<String>> {
    let keys = checkpoints.list(&format!("{PREFIX}{prefix}")).await.map_err(unavailable)?;
    Ok(keys.iter().map(|key| key[PREFIX.len()..].into()).collect())
}
