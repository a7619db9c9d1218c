//! The dataset that a config writes to, whose location is the config's.

use rowonce_api::{Result, invalid, required};
use rowonce_client::{Client, Error};
use rowonce_transport::Dataset;
use rowonce_wire::transfer::TransferConfig;
use rowonce_wire::transfer::transfer_config::Destination;
use rowonce_wire::{Code, DatasetName, Status};

use crate::service::Service;
use crate::source::Failure;

const DEFAULT_LOCATION: &str = "us";

pub(super) fn name_in(config: &TransferConfig, project: &str) -> Result<DatasetName> {
    match &config.destination {
        Some(Destination::DestinationDatasetId(id)) if !id.is_empty() => {
            DatasetName::new(project, id)
                .map_err(|error| invalid(format_args!("destination_dataset_id: {error}")))
        }
        _ => Err(required("destination_dataset_id")),
    }
}

impl Service {
    /// Where a dataset is or will be, in lower case. That must be the location asked for, if any.
    pub(super) async fn locate(
        &self,
        dataset: &DatasetName,
        asked: Option<&str>,
    ) -> Result<String> {
        match (self.location_of(dataset).await?, asked) {
            (Some(found), Some(asked)) if found != asked => Err(invalid(format_args!(
                "destination_dataset_id: {} is in the location {found}, and the config in \
                 {asked}; they must be in the same one",
                dataset.id()
            ))),
            (found, _) => Ok(found.unwrap_or_else(|| asked.unwrap_or(DEFAULT_LOCATION).into())),
        }
    }

    pub(crate) async fn ensure_dataset(
        &self,
        client: &Client,
        name: &DatasetName,
        location: &str,
    ) -> Result<()> {
        // Looking first needs no right to create datasets.
        if self.location_of(name).await?.is_none() {
            // BigQuery spells its multi-regions in capitals.
            let is_wide = matches!(location, "us" | "eu");
            let location = if is_wide { location.to_uppercase() } else { location.into() };
            let mut dataset = Dataset::new(name.clone());
            dataset.settings.insert("location".into(), location.into());
            client.create_dataset(&dataset).await.map_err(unreachable)?;
        }
        Ok(())
    }

    async fn location_of(&self, dataset: &DatasetName) -> Result<Option<String>> {
        match self.client.dataset(&dataset.path()).await {
            Ok(found) => {
                let location = found.settings.get("location").and_then(|it| it.as_str());
                Ok(Some(location.unwrap_or(DEFAULT_LOCATION).to_lowercase()))
            }
            Err(error) if error.code() == Some(Code::NotFound) => Ok(None),
            Err(error) => Err(unreachable(error)),
        }
    }
}

fn unreachable(error: Error) -> Status {
    let status = Failure::from(error).status;
    Status::new(status.code(), format_args!("destination_dataset_id: {status}"))
}
