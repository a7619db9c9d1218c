use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use prost::Name;
use rowonce::testing::TestWarehouse;
use rowonce::{ClientCalls, MemoryCheckpoints, Status, async_trait};
use rowonce_api::SecretKey;
use rowonce_api::reflect::{from_json, to_json};
use rowonce_transfer::source::{
    Credentials, Failure, Grant, Params, Rules, Run, Source, describe, invalid, parameter,
};
use rowonce_transfer::{Options, Transfers};
use rowonce_wire::transfer::data_source_parameter::Type;
use rowonce_wire::transfer::*;
use rowonce_wire::{CancelTransferRunRequest, Code};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::JoinHandle;

pub(crate) const PARENT: &str = "projects/p";
pub(crate) const MINUTE: i64 = 60;
pub(crate) const DAY: i64 = 86_400;

/// A store with the source `test`. Its clock stands at 2026-01-05T10:00:00Z until it is moved.
pub(crate) struct Rig {
    pub(crate) api: Transfers,
    pub(crate) options: Options,
    pub(crate) ledger: MemoryCheckpoints,
    pub(crate) warehouse: TestWarehouse,
    seconds: Arc<AtomicI64>,
    attempts: Mutex<mpsc::UnboundedReceiver<Attempt>>,
}

/// A call of the source, which lasts until the test ends it, or it is stopped.
pub(crate) struct Attempt {
    pub(crate) run: Run,
    outcome: oneshot::Sender<Result<(), Failure>>,
}

/// Dropping it is a kill.
pub(crate) struct Process {
    task: JoinHandle<()>,
    stop: Option<oneshot::Sender<()>>,
}

/// Its parameter `mode` is `quick` (it succeeds), `held` (see [`Attempt`]) or `committing`, which
/// is held and cannot be stopped. A code is `OWNER:SECRET`, and the secret `revoked` is no good.
struct Played {
    metadata: DataSource,
    rules: Rules,
    attempts: mpsc::UnboundedSender<Attempt>,
}

#[async_trait]
impl Source for Played {
    fn metadata(&self) -> DataSource {
        self.metadata.clone()
    }

    fn rules(&self) -> Rules {
        self.rules.clone()
    }

    fn tables(&self, params: &Params, _: Timestamp) -> Vec<String> {
        params.text("table").into_iter().map(String::from).collect()
    }

    async fn run(&self, run: &Run) -> Result<(), Failure> {
        let mode = run.params().text("mode").unwrap_or("quick");
        assert_ne!(mode, "buggy", "a bug in the source");
        if mode == "quick" {
            return Ok(());
        }
        let (outcome, ended) = oneshot::channel();
        self.attempts.send(Attempt { run: run.clone(), outcome }).ok();
        let ended = async { ended.await.unwrap_or(Ok(())) };
        if mode == "held" { run.unless_stopped(ended).await? } else { ended.await }
    }

    async fn authorize(&self, code: &str) -> Result<Grant, Status> {
        let (owner, secret) = code.split_once(':').ok_or_else(|| invalid("a bad code"))?;
        Ok(Grant { owner: Some(owner.into()), secret: secret.into() })
    }

    async fn accepts(&self, credentials: &Credentials) -> Result<bool, Status> {
        Ok(credentials.secret().await? != "revoked")
    }
}

impl Rig {
    pub(crate) async fn new() -> Self {
        Self::with(|_, _| {}).await
    }

    /// There is a source `other` too, which stays as it is.
    pub(crate) async fn with(change: impl FnOnce(&mut DataSource, &mut Rules)) -> Self {
        let text = |id| parameter(id, Type::String, "", "");
        let parameters = ["mode", "table", "host", "password"].map(text).into();
        let mut metadata = DataSource { parameters, ..describe("test", "", "", 15) };
        let (secrets, addresses) = (vec!["password".into()], vec!["host".into()]);
        let mut rules = Rules { secrets, addresses, ..Rules::default() };
        let (sender, attempts) = mpsc::unbounded_channel();
        let other = DataSource { data_source_id: "other".into(), ..metadata.clone() };
        change(&mut metadata, &mut rules);
        let sources = [(metadata, rules), (other, Rules::default())].map(|(metadata, rules)| {
            Arc::new(Played { metadata, rules, attempts: sender.clone() }) as Arc<dyn Source>
        });
        let start: Timestamp = "2026-01-05T10:00:00Z".parse().unwrap();
        let seconds = Arc::new(AtomicI64::new(start.as_second()));
        let clock = seconds.clone();
        let options = Options {
            sources: sources.into(),
            tick: Duration::from_millis(5),
            clock: Arc::new(move || Timestamp::from_second(clock.load(Ordering::SeqCst)).unwrap()),
            ..Options::default()
        };
        let (ledger, warehouse) = (MemoryCheckpoints::new(), TestWarehouse::new().await.unwrap());
        let api = open(&ledger, &warehouse, options.clone());
        Self { api, options, ledger, warehouse, seconds, attempts: attempts.into() }
    }

    /// Another process's view of the store.
    pub(crate) fn open(&self, options: Options) -> Transfers {
        open(&self.ledger, &self.warehouse, options)
    }

    pub(crate) fn serve(&self) -> Process {
        Process::serving(self.open(self.options.clone()))
    }

    pub(crate) fn advance(&self, seconds: i64) {
        self.seconds.fetch_add(seconds, Ordering::SeqCst);
    }

    pub(crate) async fn attempt(&self) -> Attempt {
        let next = async { self.attempts.lock().await.recv().await.unwrap() };
        tokio::time::timeout(Duration::from_secs(60), next).await.expect("no attempt began")
    }

    /// Calls the method of the request `Q`, whose answer is an `A`.
    pub(crate) async fn call<Q: Name + Default, A: Name + Default>(
        &self,
        request: Value,
    ) -> Result<Value, Status> {
        to_json(&self.api.ask::<Q, A>(from_json(request).unwrap()).await?)
    }

    /// These fields on top of a config that runs on demand, unless they have a schedule.
    pub(crate) async fn try_create(
        &self,
        fields: Value,
        mut request: Value,
    ) -> Result<Value, Status> {
        let mut config = json!({"dataSourceId": "test", "destinationDatasetId": "d"});
        if !fields.as_object().unwrap().keys().any(|field| field.starts_with("schedule")) {
            config["scheduleOptions"] = json!({"disableAutoScheduling": true});
        }
        config.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        request["transferConfig"] = config;
        request.as_object_mut().unwrap().entry("parent").or_insert(PARENT.into());
        self.call::<CreateTransferConfigRequest, TransferConfig>(request).await
    }

    /// Gives its name.
    pub(crate) async fn create(&self, fields: Value) -> String {
        name_of(&self.try_create(fields, json!({})).await.unwrap())
    }

    pub(crate) async fn update(
        &self,
        name: &str,
        mask: &str,
        mut fields: Value,
    ) -> Result<Value, Status> {
        let code = fields.as_object_mut().unwrap().remove("authorizationCode");
        fields["name"] = name.into();
        let request = json!({"transferConfig": fields, "authorizationCode": code});
        let paths = mask.split_whitespace().map(String::from).collect();
        let update_mask = Some(prost_types::FieldMask { paths });
        let request = UpdateTransferConfigRequest { update_mask, ..from_json(request).unwrap() };
        to_json::<TransferConfig>(&self.api.ask(request).await?)
    }

    pub(crate) async fn config(&self, name: &str) -> Result<Value, Status> {
        self.call::<GetTransferConfigRequest, TransferConfig>(json!({"name": name})).await
    }

    pub(crate) async fn delete(&self, name: &str) {
        self.api.ask(DeleteTransferConfigRequest { name: name.into() }).await.unwrap()
    }

    pub(crate) async fn try_start(
        &self,
        config: &str,
        mut request: Value,
    ) -> Result<Vec<Value>, Status> {
        request["parent"] = config.into();
        let answer =
            self.call::<StartManualTransferRunsRequest, StartManualTransferRunsResponse>(request);
        Ok(list(&answer.await?["runs"]))
    }

    /// Gives the run's name.
    pub(crate) async fn start(&self, config: &str) -> String {
        let now = (self.options.clock)().to_string();
        name_of(&self.try_start(config, json!({"requestedRunTime": now})).await.unwrap()[0])
    }

    pub(crate) async fn run(&self, name: &str) -> Result<Value, Status> {
        self.call::<GetTransferRunRequest, TransferRun>(json!({"name": name})).await
    }

    pub(crate) async fn state(&self, run: &str) -> Value {
        self.run(run).await.unwrap()["state"].take()
    }

    pub(crate) async fn ended(&self, run: &str) -> Value {
        until(async || self.run(run).await.unwrap()["endTime"].is_string()).await;
        self.run(run).await.unwrap()
    }

    pub(crate) async fn cancel(&self, run: &str) -> Result<Value, Status> {
        self.call::<CancelTransferRunRequest, TransferRun>(json!({"name": run})).await
    }

    pub(crate) async fn runs(&self, config: &str, mut request: Value) -> Vec<Value> {
        request["parent"] = config.into();
        self.pages::<ListTransferRunsRequest, ListTransferRunsResponse>(request, "transferRuns")
            .await
    }

    /// Waits until so many runs have succeeded, and gives the run times of all, the earliest first.
    pub(crate) async fn succeeded(&self, config: &str, count: usize) -> Vec<String> {
        until(async || self.runs(config, json!({"states": ["SUCCEEDED"]})).await.len() >= count)
            .await;
        texts(&self.runs(config, json!({})).await, "runTime").into_iter().rev().collect()
    }

    pub(crate) async fn logs(&self, run: &str, mut request: Value) -> Vec<String> {
        request["parent"] = run.into();
        let pages = self.pages::<ListTransferLogsRequest, ListTransferLogsResponse>(
            request,
            "transferMessages",
        );
        texts(&pages.await, "messageText")
    }

    pub(crate) async fn pages<Q: Name + Default, A: Name + Default>(
        &self,
        mut request: Value,
        field: &str,
    ) -> Vec<Value> {
        let mut all = Vec::new();
        loop {
            let page = self.call::<Q, A>(request.clone()).await.unwrap();
            assert!(
                list(&page[field]).len() as u64 <= request["pageSize"].as_u64().unwrap_or(1000)
            );
            all.extend(list(&page[field]));
            request["pageToken"] = page["nextPageToken"].clone();
            if request["pageToken"].is_null() {
                return all;
            }
        }
    }

    /// Returns once the scheduler has looked at all that was due before.
    pub(crate) async fn settle(&self) {
        self.advance(1);
        let fields = json!({"dataSourceId": "other", "destinationDatasetId": "e", "schedule": ""});
        let marker = self.create(fields).await;
        self.succeeded(&marker, 1).await;
        self.delete(&marker).await;
    }
}

impl Attempt {
    pub(crate) fn end(self, outcome: Result<(), Failure>) {
        self.outcome.send(outcome).expect("the source is still waiting");
    }
}

impl Process {
    pub(crate) fn serving(transfers: Transfers) -> Self {
        let (stop, stopped) = oneshot::channel();
        let serve = async move { transfers.serve(async { stopped.await.unwrap_or(()) }).await };
        Self { task: tokio::spawn(serve), stop: Some(stop) }
    }

    pub(crate) async fn stop(mut self) {
        self.stop.take();
        (&mut self.task).await.unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(crate) async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds().await {
        assert!(Instant::now() < deadline, "the condition never held");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Asserts the code, and that the message has all these parts.
#[track_caller]
pub(crate) fn refused<T: std::fmt::Debug>(answer: Result<T, Status>, code: Code, parts: &[&str]) {
    let status = answer.unwrap_err();
    assert_eq!(status.code(), code, "{status}");
    for part in parts {
        assert!(status.message.contains(part), "{part:?} is not in {:?}", status.message);
    }
}

pub(crate) fn name_of(resource: &Value) -> String {
    resource["name"].as_str().unwrap().into()
}

pub(crate) fn texts(resources: &[Value], field: &str) -> Vec<String> {
    resources.iter().map(|it| it[field].as_str().unwrap().into()).collect()
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

fn open(ledger: &MemoryCheckpoints, warehouse: &TestWarehouse, options: Options) -> Transfers {
    let (client, key) = (ClientCalls::clone(&warehouse.client()), "k".repeat(32));
    Transfers::new(Arc::new(ledger.clone()), client, SecretKey::new(&key).unwrap(), options)
        .unwrap()
}
