//! What a source has during an attempt at a run.

use std::fmt::Display;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use rowonce_client::{Checkpoints, Client};
use rowonce_wire::transfer::transfer_message::MessageSeverity as Severity;
use rowonce_wire::{Code, DatasetName};
use tokio::sync::watch;

use super::{Credentials, Failure, Params};

/// Of one attempt. The error that ends it is logged all the same.
const MAX_MESSAGES: usize = 25_000;

/// One attempt at a run. Cheap to clone, and any thread may use it.
#[derive(Clone)]
pub struct Run(pub(crate) Arc<Attempt>);

pub(crate) struct Attempt {
    pub(crate) name: String,
    pub(crate) run_time: Timestamp,
    pub(crate) client: Client,
    pub(crate) dataset: DatasetName,
    pub(crate) params: Params,
    pub(crate) credentials: Option<Credentials>,
    pub(crate) state: Arc<dyn Checkpoints>,
    pub(crate) config_state: Arc<dyn Checkpoints>,
    pub(crate) is_last: bool,
    pub(crate) stop: watch::Receiver<bool>,
    pub(crate) news: Mutex<News>,
}

/// What the source has said since the runner last looked.
#[derive(Default)]
pub(crate) struct News {
    pub(crate) is_alive: bool,
    pub(crate) messages: Vec<(Timestamp, Severity, String)>,
    logged: usize,
}

impl Run {
    /// The run's resource name, which is the same in each attempt and never used again.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The logical time of the data.
    pub fn run_time(&self) -> Timestamp {
        self.0.run_time
    }

    /// The destination. Its default project may not be the config's, so use [`Self::table`].
    pub fn client(&self) -> &Client {
        &self.0.client
    }

    /// Where the tables go. It exists.
    pub fn dataset(&self) -> &DatasetName {
        &self.0.dataset
    }

    /// The full name of a table in that dataset, unchecked.
    pub fn table(&self, id: &str) -> String {
        format!("{}/tables/{id}", self.0.dataset.path())
    }

    /// As they were when the first attempt began.
    pub fn params(&self) -> &Params {
        &self.0.params
    }

    /// The owner's, if the source has an authorization type.
    pub fn credentials(&self) -> Option<&Credentials> {
        self.0.credentials.as_ref()
    }

    /// Checkpoints that the attempts at this run share. They go when it ends.
    ///
    /// Swaps fail once another process has taken the run over, or the config is deleted.
    pub fn state(&self) -> Arc<dyn Checkpoints> {
        self.0.state.clone()
    }

    /// The same, but shared by all runs of the config. They go when it is deleted.
    pub fn config_state(&self) -> Arc<dyn Checkpoints> {
        self.0.config_state.clone()
    }

    /// Says that the work advances, which puts the update deadline off. So does logging.
    pub fn heartbeat(&self) {
        self.0.news.lock().is_alive = true;
    }

    /// Logs what was done.
    pub fn info(&self, text: impl Display) {
        self.log(Severity::Info, text);
    }

    /// Logs what was left out.
    pub fn warn(&self, text: impl Display) {
        self.log(Severity::Warning, text);
    }

    /// Logs a cause of failure. The one that the source returns is logged for it.
    pub fn error(&self, text: impl Display) {
        self.log(Severity::Error, text);
    }

    /// Whether the run is cancelled or overdue, or this process is to let go of it.
    pub fn is_stopped(&self) -> bool {
        *self.0.stop.borrow()
    }

    /// Whether no attempt follows one that fails so, which must then take back what it has left.
    pub fn ends_with(&self, failure: &Failure) -> bool {
        self.0.is_last || !failure.is_transient
    }

    /// Does work that may be abandoned, and fails instead as soon as the run is stopped.
    ///
    /// A source that has saved the intent to commit goes on without this, and succeeds.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let mut stop = self.0.stop.clone();
        tokio::select! {
            biased;
            _ = stop.wait_for(|&is_stopped| is_stopped) => {
                Err(Failure::permanent(Code::Cancelled, "the run was stopped"))
            }
            done = work => Ok(done),
        }
    }

    fn log(&self, severity: Severity, text: impl Display) {
        let (text, mut news) = (text.to_string(), self.0.news.lock());
        news.is_alive = true;
        news.logged += 1;
        let (severity, text) = match news.logged {
            ..MAX_MESSAGES => (severity, text),
            MAX_MESSAGES => (Severity::Warning, "Further messages are left out".into()),
            _ => return,
        };
        news.messages.push((Timestamp::now(), severity, text));
    }
}
