//! `postgresql`, `mysql` and `oracle`: whole tables, or their rows past a watermark.

mod extract;
mod full;
mod incremental;
mod job;
mod mapping;
mod metadata;
mod spool;
use rowonce_replicate::source::Engine;

#[cfg(test)]
mod tests;
mod watermark;

use std::sync::Arc;

use jiff::Timestamp;
use rowonce_replicate::source::{Connection, Server, TableReader};
use rowonce_transport::async_trait;
use rowonce_wire::Status;
use rowonce_wire::transfer::DataSource;

use self::job::{Job, Mode};
use super::created;
use crate::source::{Draft, Failure, Params, Rules, Run, Source};

type Connect = Arc<
    dyn Fn(Server, Connection) -> rowonce_replicate::source::Result<Box<dyn TableReader>>
        + Send
        + Sync,
>;

pub(super) struct Database {
    engine: Engine,
    /// Tests put a scripted server here.
    connect: Connect,
}

impl Database {
    pub(super) fn new(engine: Engine) -> Self {
        Self { engine, connect: Arc::new(Server::reader) }
    }
}

#[async_trait]
impl Source for Database {
    fn metadata(&self) -> DataSource {
        metadata::of(self.engine)
    }

    fn rules(&self) -> Rules {
        metadata::rules()
    }

    async fn check(&self, draft: &Draft<'_>) -> Result<(), Status> {
        let job = Job::parse(self, draft.params, draft.dataset)?;
        let earlier = draft.previous.filter(|_| draft.has_succeeded);
        match earlier.map(|params| Job::parse(self, params, draft.dataset)) {
            Some(Ok(earlier)) => job.check_change_from(&earlier),
            _ => Ok(()),
        }
    }

    fn tables(&self, params: &Params, _: Timestamp) -> Vec<String> {
        job::table_ids(self.engine, params)
    }

    async fn run(&self, run: &Run) -> Result<(), Failure> {
        let job = Job::parse(self, run.params(), run.dataset())?;
        match job.mode {
            Mode::Full => full::run(run, &job).await,
            Mode::Append | Mode::Upsert => {
                created::settle(run, incremental::run(run, &job).await).await
            }
        }
    }
}
