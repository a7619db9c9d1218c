//! Long-running operations, and the turns that changes of one resource take.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use prost::{Message, Name};
use prost_types::Any;
use rowonce_wire::datastream::{OperationMetadata, ValidationResult};
use rowonce_wire::longrunning::operation::Result as Outcome;
use rowonce_wire::longrunning::{
    CancelOperationRequest, DeleteOperationRequest, GetOperationRequest, ListOperationsRequest,
    ListOperationsResponse, Operation, WaitOperationRequest,
};
use rowonce_wire::rpc::ErrorInfo;
use rowonce_wire::{Code, Status};
use tokio::sync::{OwnedMutexGuard, watch};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::cluster::Held;
use super::locks::Locks;
use super::page::Listing;
use super::records::{Record, Records, missing};
use super::{Api, Result, invalid, name, now};
use crate::state::now_nanos;

/// Most operations end sooner, and their callers need not poll.
const ANSWER_WITHIN: Duration = Duration::from_secs(1);
/// For a turn, and in `WaitOperation`. Google's clients give up after a minute.
const LONGEST_WAIT: Duration = Duration::from_secs(50);
/// How often a node looks at an operation that another may have changed.
const LOOK_EVERY: Duration = Duration::from_millis(200);
const KEEP_SECONDS: i64 = 24 * 60 * 60;
const PRUNE_EVERY_SECONDS: i64 = 60 * 60;
const MAX_UNFINISHED: usize = 100;

#[derive(Default)]
pub(super) struct Operations {
    turns: Locks,
    unfinished: Mutex<HashMap<String, Arc<Progress>>>,
    pruned_seconds: AtomicI64,
}

/// The right to change one resource.
pub(super) struct Turn {
    /// The operation that an earlier request with the same id began.
    pub(super) repeats: Option<Operation>,
    pub(super) progress: Arc<Progress>,
    /// For every write of the change, so that a node that has lost its turn makes none.
    pub(super) records: Records,
    api: Arc<Api>,
    name: String,
    metadata: OperationMetadata,
    lock: (OwnedMutexGuard<()>, Held),
}

/// What an unfinished operation shares with those who watch it.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) validation: Mutex<Option<ValidationResult>>,
    is_cancelled: watch::Sender<bool>,
    is_done: watch::Sender<bool>,
}

#[derive(Clone, PartialEq, Message)]
struct SavedOperation {
    /// Without its metadata.
    #[prost(message, required, tag = "1")]
    operation: Operation,
    #[prost(message, required, tag = "2")]
    metadata: OperationMetadata,
    /// A deleted operation stays, so that its request is still not repeated.
    #[prost(bool, tag = "3")]
    is_deleted: bool,
}

impl Record for SavedOperation {
    const KIND: &str = "operation";
}

impl Api {
    /// Waits for the changes of `target` that came before. A request that only validates must not
    /// use its id up.
    pub(super) async fn turn(
        self: &Arc<Self>,
        verb: &str,
        target: &str,
        request_id: &str,
        only_validates: bool,
    ) -> Result<Turn> {
        let id = parse_request_id(request_id)?.filter(|_| !only_validates);
        let (id, location) =
            (id.unwrap_or(fastrand::u128(..)), name::ancestor(target, name::LOCATION));
        let name = format!("{location}/operations/operation-{}", Uuid::from_u128(id));
        let lock = async { (self.operations.turns.lock(target).await, self.hold(target).await) };
        let (own, held) = timeout(LONGEST_WAIT, lock).await.map_err(|_| {
            Status::new(Code::Aborted, format!("{target} is still being changed; try again later"))
        })?;
        let lock = (own, held?);
        let first = self.records.find::<SavedOperation>(&name).await?;
        if first.as_ref().is_some_and(|it| it.metadata.target != target || it.metadata.verb != verb)
        {
            return Err(invalid("this requestId was used for another change; make a new one"));
        }
        let metadata = OperationMetadata {
            create_time: now(),
            target: target.into(),
            verb: verb.into(),
            api_version: "v1".into(),
            ..<_>::default()
        };
        let repeats = first.map(SavedOperation::into_public);
        let (records, api) = (self.records_under(&lock.1), self.clone());
        Ok(Turn { repeats, progress: <_>::default(), records, api, name, metadata, lock })
    }

    /// Ends those that the last process left unfinished.
    pub(super) async fn settle_operations(&self) -> Result<()> {
        for saved in self.records.all::<SavedOperation>("").await? {
            self.records.abort_if_unfinished(&saved).await?;
        }
        Ok(())
    }

    /// Ends those whose node has died. `ended` remembers the ones that need no further look.
    pub(super) async fn settle_abandoned(&self, ended: &mut HashSet<String>) -> Result<()> {
        let names: HashSet<_> = HashSet::from_iter(self.records.names::<SavedOperation>("").await?);
        ended.retain(|name| names.contains(name));
        for name in &names - ended {
            let Ok(Some(saved)) = self.records.find::<SavedOperation>(&name).await else {
                continue;
            };
            if saved.operation.done {
                ended.insert(name);
            } else if let held @ Some(_) = self.hold_if_idle(&saved.metadata.target).await? {
                let records = self.records_under(&held);
                records.abort_if_unfinished(&records.get(&name).await?).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn list_operations(
        &self,
        request: ListOperationsRequest,
    ) -> Result<ListOperationsResponse> {
        let ListOperationsRequest { name: parent, filter, page_size, page_token, .. } = request;
        let all = self.records.in_location::<SavedOperation>(&parent).await?;
        let all = all.into_iter().filter(|it| !it.is_deleted).map(SavedOperation::into_public);
        let listing = Listing { parent, page_size, page_token, filter, ..<_>::default() };
        let (operations, next_page_token) = listing.page(all.collect())?;
        Ok(ListOperationsResponse { operations, next_page_token, unreachable: Vec::new() })
    }

    pub(super) async fn get_operation(&self, request: GetOperationRequest) -> Result<Operation> {
        self.operation(&request.name).await
    }

    pub(super) async fn delete_operation(&self, request: DeleteOperationRequest) -> Result<()> {
        self.operation(&request.name).await?;
        let delete = |saved: &mut SavedOperation| {
            saved.is_deleted = true;
            Ok(())
        };
        self.records.update(&request.name, delete).await.map(drop)
    }

    /// Only checks can be cancelled. What comes after them is brief, and is not left half done.
    pub(super) async fn cancel_operation(&self, request: CancelOperationRequest) -> Result<()> {
        self.operation(&request.name).await?;
        let note = |saved: &mut SavedOperation| {
            saved.metadata.requested_cancellation |= !saved.operation.done;
            Ok(())
        };
        self.records.update(&request.name, note).await?;
        if let Some(progress) = self.operations.unfinished.lock().get(&request.name) {
            progress.is_cancelled.send_replace(true);
        }
        Ok(())
    }

    pub(super) async fn wait_operation(&self, request: WaitOperationRequest) -> Result<Operation> {
        let limit =
            request.timeout.map_or(Ok(LONGEST_WAIT), Duration::try_from).map_err(invalid)?;
        self.wait(&request.name, limit.min(LONGEST_WAIT)).await;
        self.operation(&request.name).await
    }

    async fn operation(&self, name: &str) -> Result<Operation> {
        match self.records.get::<SavedOperation>(name::check(name, name::OPERATION)?).await? {
            saved if saved.is_deleted => Err(missing::<SavedOperation>(name)),
            saved => Ok(saved.into_public()),
        }
    }

    async fn wait(&self, name: &str, limit: Duration) {
        let is_done = self.operations.unfinished.lock().get(name).map(|it| it.is_done.subscribe());
        if let Some(mut is_done) = is_done {
            timeout(limit, is_done.wait_for(|&is_done| is_done)).await.ok();
        } else if self.leases.is_some() {
            let is_settled =
                |saved: Option<&SavedOperation>| saved.is_none_or(|it| it.operation.done);
            timeout(limit, self.look_until(name, is_settled)).await.ok();
        }
    }

    /// Passes on a cancellation that another node has taken. Never returns.
    async fn relay_cancellation<T>(&self, name: &str, progress: &Progress) -> T {
        if self.leases.is_some() {
            let is_asked = |saved: Option<&SavedOperation>| {
                saved.is_some_and(|it| it.metadata.requested_cancellation)
            };
            self.look_until(name, is_asked).await;
            progress.is_cancelled.send_replace(true);
        }
        std::future::pending().await
    }

    async fn look_until(&self, name: &str, holds: impl Fn(Option<&SavedOperation>) -> bool) {
        while !self.records.find(name).await.is_ok_and(|saved| holds(saved.as_ref())) {
            sleep(LOOK_EVERY).await;
        }
    }

    async fn prune_operations(&self) -> Result<()> {
        let (now, pruned) = (now_nanos() / 1_000_000_000, &self.operations.pruned_seconds);
        let claim = |last| (now - last >= PRUNE_EVERY_SECONDS).then_some(now);
        if pruned.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).is_err() {
            return Ok(());
        }
        for saved in self.records.all::<SavedOperation>("").await? {
            if saved.metadata.end_time.is_some_and(|end| now - end.seconds > KEEP_SECONDS) {
                self.records.remove::<SavedOperation>(&saved.operation.name).await?;
            }
        }
        Ok(())
    }
}

impl Records {
    async fn abort_if_unfinished(&self, saved: &SavedOperation) -> Result<()> {
        if saved.operation.done {
            return Ok(());
        }
        let message = format!(
            "the server stopped before this operation ended; get {} to see whether it took \
             effect, and if not, repeat it with a new requestId",
            saved.metadata.target
        );
        self.finish(&saved.operation.name, Err(Status::new(Code::Aborted, message)), None).await
    }

    async fn finish(
        &self,
        name: &str,
        outcome: Result<Any>,
        validation: Option<ValidationResult>,
    ) -> Result<()> {
        let outcome = outcome.map_or_else(|it| Outcome::Error(with_detail(it)), Outcome::Response);
        let finish = |saved: &mut SavedOperation| {
            (saved.operation.done, saved.operation.result) = (true, Some(outcome.clone()));
            (saved.metadata.end_time, saved.metadata.validation_result) =
                (now(), validation.clone());
            Ok(())
        };
        self.update(name, finish).await.map(drop)
    }
}

impl Turn {
    /// Saves an operation and runs it. The turn lasts until it has ended.
    pub(super) async fn run<R: Name + 'static>(
        self,
        work: impl Future<Output = Result<R>> + Send + 'static,
    ) -> Result<Operation> {
        let Self { api, name, metadata, progress, records, lock, .. } = self;
        if api.operations.unfinished.lock().len() >= MAX_UNFINISHED {
            let busy = format!("{MAX_UNFINISHED} operations are unfinished; try again later");
            return Err(Status::new(Code::ResourceExhausted, busy));
        }
        let operation = Operation { name: name.clone(), ..<_>::default() };
        records.insert(&name, &SavedOperation { operation, metadata, is_deleted: false }).await?;
        api.operations.unfinished.lock().insert(name.clone(), progress.clone());
        let (own_api, own_name) = (api.clone(), name.clone());
        tokio::spawn(async move {
            let (api, name) = (own_api, own_name);
            // In a task of its own, so that even a panic ends the operation.
            let outcome = tokio::select! {
                outcome = tokio::spawn(async move { work.await.map(|it| pack(&it)) }) => outcome,
                never = api.relay_cancellation(&name, &progress) => never,
            };
            let outcome = outcome.unwrap_or_else(|error| Err(Status::new(Code::Internal, error)));
            let validation = progress.validation.lock().take();
            if let Err(status) = records.finish(&name, outcome, validation).await {
                tracing::error!(operation = name, %status, "an outcome cannot be saved");
            }
            drop(lock);
            api.operations.unfinished.lock().remove(&name);
            progress.is_done.send_replace(true);
            if let Err(status) = api.prune_operations().await {
                tracing::warn!(%status, "old operations cannot be removed");
            }
        });
        api.wait(&name, ANSWER_WITHIN).await;
        api.records.get(&name).await.map(SavedOperation::into_public)
    }
}

impl Progress {
    pub(super) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut is_cancelled = self.is_cancelled.subscribe();
        tokio::select! {
            outcome = work => Ok(outcome),
            _ = is_cancelled.wait_for(|&it| it) => {
                Err(Status::new(Code::Cancelled, "it was cancelled, and changed nothing"))
            }
        }
    }
}

impl SavedOperation {
    fn into_public(self) -> Operation {
        Operation { metadata: Some(pack(&self.metadata)), ..self.operation }
    }
}

/// Terraform prints only the details of a failed operation.
fn with_detail(mut status: Status) -> Status {
    status.details.push(pack(&ErrorInfo {
        reason: "OPERATION_FAILED".into(),
        domain: "datastream.googleapis.com".into(),
        metadata: [("message".into(), status.message.clone())].into(),
    }));
    status
}

fn pack<M: Name>(message: &M) -> Any {
    Any::from_msg(message).expect("a Vec has room for any message")
}

fn parse_request_id(text: &str) -> Result<Option<u128>> {
    match u128::from_str_radix(&text.replace('-', ""), 16) {
        _ if text.is_empty() => Ok(None),
        Ok(id) if id != 0 && Uuid::from_u128(id).to_string().eq_ignore_ascii_case(text) => {
            Ok(Some(id))
        }
        _ => Err(invalid("requestId must be a UUID, with its hyphens, and not all zeros")),
    }
}
