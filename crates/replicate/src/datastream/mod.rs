//! Google Datastream's v1 API over the engine, with its operations and locations.
//!
//! Resources live in [`Checkpoints`]. A change of one takes its turn, is refused at once if it
//! makes no sense, and otherwise runs as an operation. The supervisor runs what they then say.

mod cluster;
mod connection;
mod destination;
mod discover;
mod life;
mod locations;
mod locks;
mod name;
mod objects;
mod operations;
mod page;
mod plan;
mod profiles;
mod query;
mod records;
mod secrets;
mod streams;
mod supervisor;
mod tree;
mod validation;

use std::sync::Arc;

use prost::{Message, Name};
use prost_types::Timestamp;
pub use rowonce_api::SecretKey;
use rowonce_api::lease::Leases;
use rowonce_api::{Result, Sealed, excerpt, invalid, reflect, refused, required, unsupported};
use rowonce_client::{Checkpoints, Client};
use rowonce_wire::{Code, Status};

use crate::state::{State, StateError, now_nanos};

/// The API of one store. Cheap to clone.
#[derive(Clone)]
pub struct Datastream(Arc<Api>);

struct Api {
    /// No lease guards these. Work that has one writes through [`Self::records_under`].
    records: records::Records,
    client: Client,
    key: SecretKey,
    operations: operations::Operations,
    supervisor: supervisor::Supervisor,
    references: tokio::sync::Mutex<()>,
    /// Only in a cluster.
    leases: Option<Arc<dyn Leases>>,
}

impl Datastream {
    /// The gRPC services whose methods [`Self::call`] answers.
    pub const SERVICES: [&str; 3] = [
        "google.cloud.datastream.v1.Datastream",
        "google.cloud.location.Locations",
        "google.longrunning.Operations",
    ];

    /// Settles what the last process left unfinished, and resumes the streams that were running.
    /// They write through `client`. A record that cannot be read is logged and left alone.
    pub async fn open(checkpoints: Arc<dyn Checkpoints>, client: Client, key: SecretKey) -> Self {
        let api = Api::new(checkpoints, client, key, None);
        for outcome in [api.settle_operations().await, api.resume_streams().await] {
            if let Err(status) = outcome {
                tracing::error!(%status, "Datastream's resources cannot be read");
            }
        }
        Self(api)
    }

    /// The same for one node of several, which share out the streams by these leases.
    pub fn join(
        checkpoints: Arc<dyn Checkpoints>,
        client: Client,
        key: SecretKey,
        leases: Arc<dyn Leases>,
    ) -> Self {
        let api = Api::new(checkpoints, client, key, Some(leases));
        tokio::spawn(Api::watch_others(Arc::downgrade(&api)));
        Self(api)
    }

    /// The secrets of the profiles in these checkpoints, by which a key can be tried.
    pub async fn secrets(checkpoints: Arc<dyn Checkpoints>) -> Result<Vec<Sealed>> {
        let profiles = records::Records(checkpoints).all::<profiles::SavedProfile>("").await?;
        let profiles = profiles.into_iter().filter(|it| !it.sealed.is_empty());
        Ok(profiles.map(|it| (it.public.name, it.sealed)).collect())
    }

    /// Answers a method, such as `GetStream`. The request and the response are encoded protobuf.
    /// A change that has begun goes on if this is cancelled.
    pub async fn call(&self, method: &str, request: Vec<u8>) -> Result<Vec<u8>> {
        let (api, method) = (self.0.clone(), method.to_owned());
        let call = tokio::spawn(async move { api.answer(&method, &request).await });
        call.await.map_err(|error| Status::new(Code::Internal, error))?
    }

    /// The same with messages. The method is the one that the request is named after.
    pub async fn ask<Q: Name, A: Message + Default>(&self, request: Q) -> Result<A> {
        let method = Q::NAME.trim_end_matches("Request");
        A::decode(&self.call(method, request.encode_to_vec()).await?[..]).map_err(invalid)
    }

    /// The names of the store's streams that are no resources of this API, but commands' own.
    pub async fn other_streams(&self) -> Result<Vec<String>> {
        let mut names = State::names(&*self.0.records.0).await?;
        names.retain(|name| !name.starts_with("projects/"));
        Ok(names)
    }

    /// The objects and the status of a stream of either kind.
    pub fn state(&self, stream: &str) -> State {
        self.0.records.state(stream)
    }

    /// Drains the streams. They stay RUNNING, so the next [`Self::open`] resumes them.
    pub async fn shutdown(&self) {
        self.0.supervisor.shutdown().await;
    }
}

impl Api {
    fn new(
        checkpoints: Arc<dyn Checkpoints>,
        client: Client,
        key: SecretKey,
        leases: Option<Arc<dyn Leases>>,
    ) -> Arc<Self> {
        let (operations, supervisor, references) = Default::default();
        let records = records::Records(checkpoints);
        Arc::new(Self { records, client, key, operations, supervisor, references, leases })
    }

    async fn answer(self: &Arc<Self>, method: &str, request: &[u8]) -> Result<Vec<u8>> {
        Ok(rowonce_api::dispatch! {
            self, method, read(request);
            "ListConnectionProfiles" => list_profiles,
            "GetConnectionProfile" => get_profile,
            "CreateConnectionProfile" => create_profile,
            "UpdateConnectionProfile" => update_profile,
            "DeleteConnectionProfile" => delete_profile,
            "DiscoverConnectionProfile" => discover,
            "ListStreams" => list_streams,
            "GetStream" => get_stream,
            "CreateStream" => create_stream,
            "UpdateStream" => update_stream,
            "DeleteStream" => delete_stream,
            "RunStream" => run_stream,
            "ListStreamObjects" => list_objects,
            "GetStreamObject" => get_object,
            "LookupStreamObject" => lookup_object,
            "StartBackfillJob" => start_backfill,
            "StopBackfillJob" => stop_backfill,
            "FetchStaticIps" => fetch_static_ips,
            "ListOperations" => list_operations,
            "GetOperation" => get_operation,
            "DeleteOperation" => delete_operation,
            "CancelOperation" => cancel_operation,
            "WaitOperation" => wait_operation,
            "ListLocations" => list_locations,
            "GetLocation" => get_location,
        })
    }
}

impl From<StateError> for Status {
    fn from(error: StateError) -> Self {
        match error {
            StateError::NoObject(_) => Self::new(Code::NotFound, error),
            StateError::Refused(_) => refused(error),
            StateError::BadFilter(_) => invalid(error),
            _ => Self::new(Code::Unavailable, error),
        }
    }
}

fn read<Q: Name + Default>(request: &[u8]) -> Result<Q> {
    let way_out = "it replicates PostgreSQL, MySQL and Oracle to BigQuery tables, over direct \
                   connections";
    reflect::refuse_unsupported::<Q>(request, way_out)?;
    Q::decode(request).map_err(invalid)
}

/// The rules that profiles and streams share.
fn check_description<'a>(
    display_name: &str,
    labels: impl IntoIterator<Item = (&'a String, &'a String), IntoIter: ExactSizeIterator>,
) -> Result<()> {
    if display_name.is_empty() || display_name.len() > 1024 {
        return Err(invalid("displayName is required, and has up to 1,024 bytes"));
    }
    let mut labels = labels.into_iter();
    let is_long = |text: &String| text.chars().count() > 63;
    if labels.len() > 64
        || labels.any(|(key, value)| key.is_empty() || is_long(key) || is_long(value))
    {
        return Err(invalid(
            "there may be 64 labels, with keys of 1 to 63 characters and values of up to 63",
        ));
    }
    Ok(())
}

fn timestamp(nanos: i64) -> Timestamp {
    const SECOND: i64 = 1_000_000_000;
    Timestamp { seconds: nanos.div_euclid(SECOND), nanos: nanos.rem_euclid(SECOND) as i32 }
}

fn now() -> Option<Timestamp> {
    Some(timestamp(now_nanos()))
}
