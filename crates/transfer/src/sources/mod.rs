//! The data sources that rowonce comes with.

mod files;

use std::path::PathBuf;
use std::sync::Arc;

use rowonce_wire::Status;

use crate::source::Source;

/// What the operator lets the sources reach.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The folder that local files must be in. With none, a server refuses them all.
    pub files_root: Option<PathBuf>,
    /// Whether the caller is the user of this process, who may read any of their files when there
    /// is no root. A relative path is then relative to the working directory.
    pub is_local_user: bool,
    /// The TOML file that declares HTTP sources.
    pub http_sources: Option<PathBuf>,
}

/// Every source. An error names the setting that is wrong.
pub fn all(settings: &Settings) -> Result<Vec<Arc<dyn Source>>, Status> {
    files::all(settings)
}
