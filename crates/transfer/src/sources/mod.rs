//! The data sources that rowonce comes with.

mod created;
mod database;
mod dataset_copy;
mod files;
use rowonce_replicate::source::Engine;

#[cfg(test)]
mod harness;
mod http;
mod load_errors;
mod parameters;
mod staging;
mod stored;

use std::path::PathBuf;
use std::sync::Arc;

use rowonce_wire::{Code, Status};

use self::database::Database;
use crate::source::{Failure, Source};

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
    let mut sources = files::all(settings)?;
    sources.push(Arc::new(dataset_copy::DatasetCopy));
    for engine in [Engine::Postgres, Engine::Mysql, Engine::Oracle] {
        sources.push(Arc::new(Database::new(engine)));
    }
    if let Some(path) = &settings.http_sources {
        http::add_declared(path, &mut sources)?;
    }
    Ok(sources)
}

/// A temporary file cannot be written.
fn no_room(error: std::io::Error) -> Failure {
    let folder = std::env::temp_dir();
    Failure::permanent(
        Code::ResourceExhausted,
        format!("cannot keep rows in {}: {error}; make room, or set TMPDIR", folder.display()),
    )
}
