//! One load: files into a table, all rows or none, once.

mod columns;
mod error;
mod feed;
mod layout;
mod preview;
mod rejects;
mod repeats;
mod report;
mod run;
mod saved;
mod staged;
mod target;
mod upsert;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use error::LoadError;
pub use layout::{check_partition, partition_unit};
pub use report::{Event, Outcome, Pass, Preview, Report};
use rowonce_client::{Checkpoints, Client};
use rowonce_rows::Schema;
use rowonce_rows::schema::legal_name;
use rowonce_transport::Settings;
use rowonce_wire::TableName;
pub use staged::STAGING_PREFIX;

use crate::input::{Input, OnProgress, ReadOptions};

/// Loads files into a table, in file order. Readers see all the rows or none.
///
/// A load that was interrupted resumes when it is run again with the same checkpoints, and one that
/// has finished writes nothing. It is the same load if the files' content, the way they are read
/// and the table are the same.
#[must_use = "a load does nothing until it is run"]
#[derive(Clone)]
pub struct Load {
    client: Client,
    table: String,
    /// What follows the `$`.
    partition: Option<String>,
    files: Vec<PathBuf>,
    /// Stands for the files and how they are read.
    opened: Option<Input>,
    read: ReadOptions,
    schema: Option<Schema>,
    add_columns: bool,
    key: Vec<String>,
    settings: Settings,
    again: bool,
    replace: bool,
    max_bad_records: u64,
    rejects: Option<PathBuf>,
    checkpoint_interval: Duration,
    max_streams: Option<usize>,
    on_event: Arc<dyn Fn(Event<'_>) + Send + Sync>,
}

impl Load {
    /// A load of these files, folders, patterns or `s3://`, `gs://` and `az://` URLs, where `-` is
    /// standard input. It creates the table and its dataset if they are missing.
    ///
    /// A decorator, as in `d.t$20240229`, sends the rows to that one partition, by way of a staging
    /// table and a query job.
    pub fn new(
        client: &Client,
        table: &str,
        files: impl IntoIterator<Item: Into<PathBuf>>,
    ) -> Self {
        let (table, partition) =
            table.split_once('$').map_or((table, None), |(table, it)| (table, Some(it.into())));
        Self {
            client: client.clone(),
            table: table.into(),
            partition,
            files: files.into_iter().map(Into::into).collect(),
            opened: None,
            read: ReadOptions::default(),
            schema: None,
            add_columns: false,
            key: Vec::new(),
            settings: Settings::new(),
            again: false,
            replace: false,
            max_bad_records: 0,
            rejects: None,
            checkpoint_interval: Duration::from_secs(10),
            max_streams: None,
            on_event: Arc::new(|_| {}),
        }
    }

    /// Says how the files are written, where that should not be detected.
    pub fn read_options(self, read: ReadOptions) -> Self {
        Self { read, ..self }
    }

    /// Loads input that is open already, in place of the files.
    #[doc(hidden)]
    pub fn input(self, input: Input) -> Self {
        Self { read: input.read_options(), opened: Some(input), ..self }
    }

    /// The columns of the table. Without this, those of a new table are inferred from all records.
    pub fn schema(self, schema: Schema) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Gives an existing table the columns and nested fields that it lacks, instead of refusing
    /// them. They are added only after every record has been checked.
    pub fn add_columns(self, add_columns: bool) -> Self {
        Self { add_columns, ..self }
    }

    /// Loads the rows as upserts by this primary key, which a new table is given. The last row of
    /// each key wins.
    ///
    /// Every record is checked first. The rows then become visible as they are sent, not all at once.
    pub fn key(self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        // So that a header may be given as the file spells it.
        let column = |name: String| legal_name(&name).into_owned();
        Self { key: columns.into_iter().map(Into::into).map(column).collect(), ..self }
    }

    /// REST properties of a new table, such as `timePartitioning` or `clustering`. An existing table
    /// that is partitioned or clustered otherwise is refused.
    pub fn table_settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Loads the files once more if they have been loaded already.
    pub fn again(self, again: bool) -> Self {
        Self { again, ..self }
    }

    /// Puts the rows in place of the table's own, in one step. Its schema and its key stay.
    ///
    /// It goes by way of a staging table and a query job, which Google bills. A finished one is run
    /// again if the table has changed since.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// How many bad records may be left out before the load fails. The default is none.
    pub fn max_bad_records(self, max_bad_records: u64) -> Self {
        Self { max_bad_records, ..self }
    }

    /// Replaces this file with the bad records, one JSON object on each line.
    pub fn rejects(self, path: impl Into<PathBuf>) -> Self {
        Self { rejects: Some(path.into()), ..self }
    }

    /// How much work a crash may cost. The default is ten seconds.
    pub fn checkpoint_interval(self, checkpoint_interval: Duration) -> Self {
        Self { checkpoint_interval, ..self }
    }

    /// The most streams that rows travel on at once. The default is the writer's.
    pub fn max_streams(self, streams: usize) -> Self {
        Self { max_streams: Some(streams), ..self }
    }

    /// Tells this callback how the load is getting on. It is called from several threads.
    pub fn on_event(self, callback: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { on_event: Arc::new(callback), ..self }
    }

    /// Runs or resumes the load, and keeps its progress in `checkpoints`.
    pub async fn run(self, checkpoints: impl Checkpoints) -> Result<Report, LoadError> {
        run::write(&self, Arc::new(checkpoints)).await
    }

    /// Checks every record as [`Self::run`] would, and changes nothing but the rejects file.
    pub async fn dry_run(self) -> Result<Report, LoadError> {
        preview::check(&self, None).await
    }

    /// A dry run that also looks in `checkpoints` whether this load has finished before.
    pub async fn dry_run_with(self, checkpoints: impl Checkpoints) -> Result<Report, LoadError> {
        preview::check(&self, Some(Arc::new(checkpoints))).await
    }

    /// Whether [`Self::run`] would find nothing to do. It reads no record beyond the first few.
    #[doc(hidden)]
    pub async fn has_finished(&self, checkpoints: impl Checkpoints) -> Result<bool, LoadError> {
        preview::has_finished(self, &target::Target::survey(self).await?, Arc::new(checkpoints))
            .await
    }

    /// The table, without a decorator.
    #[doc(hidden)]
    pub fn table_name(&self) -> rowonce_client::Result<TableName> {
        self.client.table_name(&self.table)
    }

    /// Learns what became of the one load into this table that has used these checkpoints, without
    /// its files. A commit that it had saved is completed. `None` means that it has written no row.
    ///
    /// The load's decorator and `replace` must be as they were. Upserts are not covered.
    #[doc(hidden)]
    pub async fn conclude(
        &self,
        checkpoints: impl Checkpoints,
    ) -> Result<Option<Report>, LoadError> {
        run::conclude(self, Arc::new(checkpoints)).await
    }

    /// Deletes the staging tables of a load that [`Self::conclude`] has found unfinished, and that
    /// will not be resumed.
    #[doc(hidden)]
    pub async fn abandon(&self, checkpoints: impl Checkpoints) -> Result<(), LoadError> {
        staged::abandon(self, Arc::new(checkpoints)).await
    }

    fn is_staged(&self) -> bool {
        self.replace || self.partition.is_some()
    }

    fn tell(&self, event: Event<'_>) {
        (self.on_event)(event);
    }

    fn on_progress(&self) -> OnProgress {
        let on_event = self.on_event.clone();
        Arc::new(move |bytes| on_event(Event::Advanced { bytes }))
    }
}

impl fmt::Debug for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Load")
            .field("table", &self.table)
            .field("files", &self.files)
            .finish_non_exhaustive()
    }
}

/// Runs work that waits for the disk or for other threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, LoadError> + Send + 'static,
) -> Result<T, LoadError> {
    joined(tokio::task::spawn_blocking(work)).await
}

async fn joined<T>(task: tokio::task::JoinHandle<Result<T, LoadError>>) -> Result<T, LoadError> {
    match task.await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_shutting_down)) => Err(rowonce_client::Error::Closed.into()),
    }
}
