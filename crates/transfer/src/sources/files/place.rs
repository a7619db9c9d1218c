//! Where a run looks for its files.

use rowonce_load::input::Location;
use rowonce_transport::async_trait;
use rowonce_wire::Code;

use crate::source::{Failure, Run};

/// Each is kept in memory, whether it is new or not.
const MAX_MATCHES: usize = 1_000_000;

/// The files that a config's path matches at one run time.
#[async_trait]
pub(super) trait Place: Send + Sync {
    /// The path, with its wildcards.
    fn pattern(&self) -> String;

    /// The matches, in any order.
    async fn list(&self, run: &Run) -> Result<Vec<Found>, Failure>;

    /// How else the config may have spelled a file's name, before its path was updated.
    fn other_names(&self, _name: &str) -> Vec<String> {
        Vec::new()
    }

    /// Fails unless what was read of these files was read of the versions that were listed.
    async fn confirm(&self, _files: &[Found]) -> Result<(), Failure> {
        Ok(())
    }

    /// Deletes a file unless it has another version by now, and says whether it is gone.
    async fn delete(&self, name: &str, version: u64) -> Result<bool, Failure>;
}

#[derive(Clone)]
pub(super) struct Found {
    /// Spelled as the config spells it.
    pub(super) name: String,
    /// Changes with the content, and may change without it.
    pub(super) version: u64,
    pub(super) is_empty: bool,
    pub(super) location: Location,
}

pub(super) fn check_count(matches: usize) -> Result<(), Failure> {
    if matches <= MAX_MATCHES {
        return Ok(());
    }
    let problem = format!(
        "the path matches more files than the limit of {MAX_MATCHES}; narrow it, for example with \
         {{run_date}}"
    );
    Err(Failure::permanent(Code::ResourceExhausted, problem))
}
