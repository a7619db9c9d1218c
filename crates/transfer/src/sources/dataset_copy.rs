//! `cross_region_copy`: a dataset's tables. No query crosses regions, so the rows pass through here.

use jiff::Timestamp;
use rowonce_client::writer::AtomicWriter;
use rowonce_rows::{Batch, Plan, RowError, TypedEncoder};
use rowonce_transport::{Table, async_trait};
use rowonce_wire::transfer::DataSource;
use rowonce_wire::{Code, DatasetName, Status, TableName};
use serde::{Deserialize, Serialize};

use super::staging::{self, Stager, Staging, Swap};
use super::stored::Record;
use crate::source::{Draft, Failure, Params, Run, Source, describe};
use crate::sources::parameters::{flag, refuse, required, text};

const PROJECT: &str = "source_project_id";
const DATASET: &str = "source_dataset_id";
const OVERWRITE: &str = "overwrite_destination_table";

/// What a new copy takes over from its source.
const SETTINGS: [&str; 7] = [
    "timePartitioning",
    "rangePartitioning",
    "clustering",
    "tableConstraints",
    "description",
    "friendlyName",
    "labels",
];

pub(super) struct DatasetCopy;

/// Differs after any change to a table.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Version {
    table: String,
    created_millis: Option<i64>,
    modified_millis: Option<i64>,
    rows: Option<u64>,
    bytes: Option<u64>,
    etag: Option<String>,
}

/// The last copy of a table.
#[derive(PartialEq, Serialize, Deserialize)]
struct Copied {
    source: Version,
    destination_created_millis: Option<i64>,
}

#[async_trait]
impl Source for DatasetCopy {
    fn metadata(&self) -> DataSource {
        let overwrite = "Whether a table that has rows is replaced. Otherwise it is skipped.";
        let parameters = vec![
            required(text(PROJECT, "Source project", "The project of the dataset to copy.")),
            required(text(DATASET, "Source dataset", "The dataset to copy.")),
            flag(OVERWRITE, "Overwrite destination tables", overwrite),
        ];
        let description = "Copies a dataset's tables, within a region or to another.";
        DataSource { parameters, ..describe("cross_region_copy", "Dataset Copy", description, 720) }
    }

    async fn check(&self, draft: &Draft<'_>) -> Result<(), Status> {
        if source(draft.params)? == *draft.dataset {
            return Err(refuse(DATASET, "it is the destination too; copy into another dataset"));
        }
        Ok(())
    }

    fn tables(&self, _: &Params, _: Timestamp) -> Vec<String> {
        Vec::new()
    }

    async fn run(&self, run: &Run) -> Result<(), Failure> {
        for Swap { table, note, .. } in staging::replace(run, &Copier(run)).await? {
            let Some(source) = note else { continue };
            let destination_created_millis =
                run.client().table(&table.name.path()).await?.created_millis;
            let mut record = last_copy(run, &table.name).await?;
            record.save_json(&Copied { source, destination_created_millis }).await?;
        }
        Ok(())
    }
}

struct Copier<'a>(&'a Run);

impl Stager for Copier<'_> {
    type Note = Option<Version>;

    async fn stage(&self, staging: &mut Staging<'_>) -> Result<Vec<Swap<Self::Note>>, Failure> {
        let (run, mut swaps) = (self.0, Vec::new());
        let dataset = source(run.params())?;
        let names = run.client().tables(&dataset.path()).await?;
        if names.is_empty() {
            run.info(format_args!("{} has no tables", dataset.path()));
        }
        for name in names.iter().filter(|name| !is_staging(name)) {
            if let Some(table) = run.client().find_table(&name.path()).await? {
                swaps.extend(self.stage_table(staging, &table).await?);
            }
        }
        Ok(swaps)
    }
}

impl Copier<'_> {
    async fn stage_table(
        &self,
        staging: &mut Staging<'_>,
        source: &Table,
    ) -> Result<Option<Swap<Option<Version>>>, Failure> {
        let run = self.0;
        let kind = source.settings.get("type").and_then(|kind| kind.as_str()).unwrap_or("TABLE");
        if kind != "TABLE" || source.schema.fields().is_empty() {
            run.warn(format_args!("Skipped {}: only tables with columns are copied", source.name));
            return Ok(None);
        }
        let name = run.client().table_name(&run.table(source.name.id()))?;
        let existing = run.client().find_table(&name.path()).await?;
        if let Some(existing) = &existing
            && !self.is_due(source, existing).await?
        {
            return Ok(None);
        }
        let partitioning = source.settings.get("timePartitioning");
        if partitioning.is_some_and(|it| it["field"].is_null()) {
            run.warn(format_args!(
                "{} is partitioned by ingestion time, and its copy has all rows in one partition",
                source.name
            ));
        }
        let mut table = Table::new(name, source.schema.clone());
        table.settings = source.settings.clone();
        table.settings.retain(|name, _| SETTINGS.contains(&name.as_str()));

        let writer = staging.open(&table).await?;
        self.copy_rows(source, &writer).await?;
        let replaces_schema = existing.is_some_and(|it| it.schema != table.schema);
        Ok(Some(Swap { replaces_schema, ..Swap::of(writer, table, Version::of(source)).await? }))
    }

    /// Logs why not.
    async fn is_due(&self, source: &Table, existing: &Table) -> Result<bool, Failure> {
        let run = self.0;
        let destination_created_millis = existing.created_millis;
        let now = Version::of(source).map(|source| Copied { source, destination_created_millis });
        if now.is_some() && now == last_copy(run, &existing.name).await?.json()? {
            run.info(format_args!("Skipped {}: it is unchanged since its last copy", source.name));
            return Ok(false);
        }
        let has_rows = existing.rows != Some(0) || existing.has_streaming_buffer();
        if has_rows && run.params().flag(OVERWRITE) != Some(true) {
            run.warn(format_args!(
                "Skipped {}: {} has rows; set {OVERWRITE} to replace them",
                source.name, existing.name
            ));
            return Ok(false);
        }
        Ok(true)
    }

    async fn copy_rows(&self, source: &Table, writer: &AtomicWriter<()>) -> Result<(), Failure> {
        let mut scan = self.0.client().scan(&source.name.path()).await?;
        if *scan.schema() != source.schema {
            return Err(Failure::transient(format!("{} has just been altered", source.name)));
        }
        let plan = Plan::new(&source.schema);
        while let Some(rows) = scan.next_batch().await? {
            let mut encoder = TypedEncoder::new(&plan);
            let encoded = tokio::task::spawn_blocking(move || {
                let mut batch = Batch::new();
                (0..rows.num_rows())
                    .try_for_each(|at| encoder.encode_arrow(&rows, at, &mut batch))?;
                Ok::<_, RowError>(batch.take())
            });
            let encoded = encoded.await.map_err(Failure::transient)?.map_err(|error| {
                Failure::permanent(Code::InvalidArgument, format!("{}: {error}", source.name))
            })?;
            writer.write_encoded(&plan, encoded).await?;
            self.0.heartbeat();
        }
        Ok(())
    }
}

impl Version {
    /// There is none while Google's figures leave streamed rows out.
    fn of(table: &Table) -> Option<Self> {
        let Table { created_millis, modified_millis, rows, bytes, .. } = *table;
        let (etag, is_known) = (table.etag.clone(), !table.has_streaming_buffer());
        let table = table.name.path();
        is_known.then_some(Self { table, created_millis, modified_millis, rows, bytes, etag })
    }
}

fn source(params: &Params) -> Result<DatasetName, Status> {
    let [project, dataset] = [PROJECT, DATASET].map(|id| params.text(id).unwrap_or_default());
    let field = if DatasetName::new(project, "d").is_ok() { DATASET } else { PROJECT };
    DatasetName::new(project, dataset).map_err(|error| refuse(field, error))
}

async fn last_copy(run: &Run, table: &TableName) -> Result<Record, Failure> {
    Record::read(&run.config_state(), format!("copies/{}", table.id())).await
}

fn is_staging(table: &TableName) -> bool {
    [staging::PREFIX, rowonce_load::STAGING_PREFIX]
        .iter()
        .any(|prefix| table.id().starts_with(prefix))
}
