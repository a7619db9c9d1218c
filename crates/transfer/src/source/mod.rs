//! What a data source implements, and what it is given.

mod credentials;
mod failure;
mod params;
mod run;

pub(crate) use credentials::Vault;
pub use credentials::{Credentials, Grant};
pub use failure::Failure;
use jiff::Timestamp;
pub use params::Params;
pub use rowonce_api::invalid;
use rowonce_transport::async_trait;
use rowonce_wire::transfer::data_source_parameter::Type;
use rowonce_wire::transfer::{DataSource, DataSourceParameter, TransferType};
use rowonce_wire::{DatasetName, Status};
pub(crate) use run::Attempt;
pub use run::Run;

/// A kind of place that rows are transferred from.
#[async_trait]
pub trait Source: Send + Sync + 'static {
    /// Its id, parameters and limits, which are all enforced for it. It is asked once.
    fn metadata(&self) -> DataSource;

    /// What that message has no field for.
    fn rules(&self) -> Rules {
        Rules::default()
    }

    /// Refuses a new or changed config for what the metadata cannot say. It reaches no network.
    async fn check(&self, _draft: &Draft<'_>) -> Result<(), Status> {
        Ok(())
    }

    /// The ids of the tables that a run writes, without decorators. None stands for the dataset.
    fn tables(&self, params: &Params, run_time: Timestamp) -> Vec<String>;

    /// Moves the rows. After a crash or a transient failure it is called again for the same run.
    async fn run(&self, run: &Run) -> Result<(), Failure>;

    /// Trades an authorization code, if the metadata has an authorization type.
    async fn authorize(&self, _code: &str) -> Result<Grant, Status> {
        Err(invalid("authorization_code: this data source takes none; leave it out"))
    }

    /// Whether what [`Self::authorize`] gave is still good. An error is for not knowing.
    async fn accepts(&self, _credentials: &Credentials) -> Result<bool, Status> {
        Ok(false)
    }
}

/// More about a source's parameters and runs.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Parameters that are stored encrypted and never read back.
    pub secrets: Vec<String>,
    /// Parameters that decide who is sent the secrets. An update that leaves a secret out keeps it,
    /// unless one of these changes.
    pub addresses: Vec<String>,
    /// Parameters of type LIST whose elements may be lists of strings.
    pub nested_lists: Vec<String>,
    /// Whether a scheduled run is skipped if the one before is still running.
    pub skips_overlaps: bool,
}

/// A config that is about to be saved.
pub struct Draft<'a> {
    /// Its parameters, with the secrets.
    pub params: &'a Params,
    /// Where its tables go.
    pub dataset: &'a DatasetName,
    /// For an update, the parameters so far.
    pub previous: Option<&'a Params>,
    /// Whether a run of it has ever succeeded.
    pub has_succeeded: bool,
}

/// The metadata of a source that runs daily, or on any schedule whose runs are this far apart.
pub fn describe(id: &str, display_name: &str, description: &str, minutes: i64) -> DataSource {
    DataSource {
        data_source_id: id.into(),
        display_name: display_name.into(),
        description: description.into(),
        transfer_type: TransferType::Batch.into(),
        supports_multiple_transfers: true,
        update_deadline_seconds: 3600,
        default_schedule: "every 24 hours".into(),
        supports_custom_schedule: true,
        minimum_schedule_interval: Some(prost_types::Duration { seconds: minutes * 60, nanos: 0 }),
        ..DataSource::default()
    }
}

/// An optional parameter with no limits.
pub fn parameter(
    id: &str,
    kind: Type,
    display_name: &str,
    description: &str,
) -> DataSourceParameter {
    DataSourceParameter {
        param_id: id.into(),
        r#type: kind.into(),
        display_name: display_name.into(),
        description: description.into(),
        ..DataSourceParameter::default()
    }
}
