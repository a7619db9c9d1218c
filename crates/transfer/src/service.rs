//! The transfers of one store, as a process sees them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use prost::{Message, Name};
use rowonce_api::lease::Leases;
use rowonce_api::{Result, Sealed, SecretKey, invalid};
use rowonce_client::{Client, Ledger};
use rowonce_wire::transfer::TransferConfig;
use rowonce_wire::{Code, Status};

use crate::catalog::Catalog;
use crate::engine::{Presence, Webhook};
use crate::scheduler::Timing;
use crate::source::{Rules, Source};
use crate::store::{SavedConfig, SavedGrant, Store, key};
use crate::time::Micros;

/// The API and the runs of one store, which other processes may have open too. Cheap to clone.
#[derive(Clone)]
pub struct Transfers(Arc<Service>);

/// How a process takes part.
#[derive(Clone)]
pub struct Options {
    /// Keeps apart the transfers of one store whose rows go to different destinations.
    pub realm: String,
    /// The data sources.
    pub sources: Vec<Arc<dyn Source>>,
    /// Where this process reports ended runs.
    pub webhook: Option<Webhook>,
    /// Whether the runs that end here are left for another process to report, if this has no
    /// webhook.
    pub leaves_reports: bool,
    /// Whether others leave the runs that are asked for here to this process, while it lives.
    pub keeps_runs: bool,
    /// How many attempts at a run may fail for a cause that can pass.
    pub attempts: u32,
    /// How many runs this process does at once.
    pub parallel_runs: usize,
    /// A folder for lock files, which show the death of a process sooner than its lease does.
    pub lock_folder: Option<PathBuf>,
    /// In a cluster, these spread the runs over the nodes and fence what they write.
    pub leases: Option<Arc<dyn Leases>>,
    /// How often it looks for what other processes have done.
    pub tick: Duration,
    /// Tells the time.
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

pub(crate) struct Service {
    pub(crate) store: Store,
    pub(crate) client: Client,
    pub(crate) key: SecretKey,
    pub(crate) catalog: Catalog,
    pub(crate) presence: Presence,
    pub(crate) options: Options,
}

impl Transfers {
    /// The gRPC services whose methods [`Self::call`] answers: Google's, and ours.
    pub const SERVICES: [&str; 2] =
        ["google.cloud.bigquery.datatransfer.v1.DataTransferService", "rowonce.TransferRuns"];

    /// Runs write through `client`. None is started before [`Self::serve`] or [`Self::finish`].
    pub fn new(
        ledger: Arc<dyn Ledger>,
        client: Client,
        key: SecretKey,
        options: Options,
    ) -> Result<Self> {
        let store = Store::new(ledger, &options.realm);
        let locks = options.lock_folder.as_ref().map(|folder| folder.join(&options.realm));
        let (catalog, presence) =
            (Catalog::new(options.sources.clone())?, Presence::new(&store, locks));
        Ok(Self(Arc::new(Service { store, client, key, catalog, presence, options })))
    }

    /// The secrets of a realm's configs and of their credentials, by which a key can be tried.
    pub async fn secrets(ledger: Arc<dyn Ledger>, realm: &str) -> Result<Vec<Sealed>> {
        let (store, mut secrets) = (Store::new(ledger, realm), Vec::new());
        for (_, saved) in store.all::<SavedConfig>(&key::config("")).await? {
            if let Some(name) = saved.grant {
                let grant = store.get::<SavedGrant>(&name).await?;
                secrets.extend(grant.map(|grant| (name, grant.sealed)));
            }
            if !saved.sealed.is_empty() {
                secrets.push((saved.config.name, saved.sealed));
            }
        }
        Ok(secrets)
    }

    /// Answers a method, such as `GetTransferRun`. The request and the response are encoded
    /// protobuf. A change that has begun goes on if this is cancelled.
    pub async fn call(&self, method: &str, request: Vec<u8>) -> Result<Vec<u8>> {
        let (service, method) = (self.0.clone(), method.to_owned());
        let call = tokio::spawn(async move { service.answer(&method, &request).await });
        call.await.map_err(|error| Status::new(Code::Internal, error))?
    }

    /// The same with messages. The method is the one that the request is named after.
    pub async fn ask<Q: Name, A: Message + Default>(&self, request: Q) -> Result<A> {
        let answer =
            self.call(Q::NAME.trim_end_matches("Request"), request.encode_to_vec()).await?;
        A::decode(&answer[..]).map_err(invalid)
    }

    /// What a data source's metadata does not say, such as which parameters are secret.
    pub fn rules(&self, source: &str) -> Result<&Rules> {
        Ok(&self.0.catalog.get(source)?.rules)
    }

    /// The next times of a config's schedule, if it were saved now. One with a name is an edit.
    pub async fn next_runs(&self, config: &TransferConfig, count: usize) -> Result<Vec<Timestamp>> {
        self.0.next_runs(config, count).await
    }

    /// Why each value of a config that is wrong by itself would be refused. Saving tells only one.
    pub fn flaws(&self, project: &str, config: &TransferConfig) -> Vec<Status> {
        self.0.flaws(project, config)
    }

    /// Moves what `schedule_options_v2` says into `schedule` and `schedule_options`.
    pub fn flatten_schedule(config: &mut TransferConfig) {
        Timing::convert(config, false);
    }

    /// Fires slots, does runs and reports them until `stop`. Runs that are cut short then stay
    /// RUNNING, and the next process goes on with them.
    pub async fn serve(&self, stop: impl Future<Output = ()>) {
        self.0.serve(stop).await;
    }

    /// Does these runs of one config, and those that they wait for, until they have ended or until
    /// `stop`. It fires no slots.
    pub async fn finish(&self, runs: &[String], stop: impl Future<Output = ()>) -> Result<()> {
        self.0.finish(runs, stop).await
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            realm: "local".into(),
            sources: Vec::new(),
            webhook: None,
            leaves_reports: false,
            keeps_runs: false,
            attempts: 5,
            parallel_runs: 8,
            lock_folder: None,
            leases: None,
            tick: Duration::from_millis(500),
            clock: Arc::new(Timestamp::now),
        }
    }
}

impl Service {
    pub(crate) fn now(&self) -> Micros {
        (self.options.clock)().as_microsecond()
    }

    pub(crate) fn is_reported(&self) -> bool {
        self.options.webhook.is_some() || self.options.leaves_reports
    }
}
