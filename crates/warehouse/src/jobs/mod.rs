//! Query, load and copy jobs, as resources of the REST API.
//!
//! A job is stored before it runs. Whoever asks after an unfinished one that is not running in
//! its own process runs it, as does a server that starts, and a node that finds it without a lease.
//! So a job outlives the process that began it.

mod destination;
mod recheck;
mod record;
mod rows;
mod run;
mod runs;
mod sort;

use std::time::Duration;

use destination::table_reference;
use record::job_key;
pub(crate) use record::{JOBS_PREFIX, JobRecord, unfinished_key};
use rowonce_store::{Txn, now_micros};
use rowonce_transport::{Dataset, JobApi, Page, Result, Table, TableApi, async_trait};
use rowonce_wire::{Code, DatasetName, Status, TableName};
pub(crate) use runs::Runs;
use serde_json::{Value, json};

use crate::catalog::not_found;
use crate::records::{Read, put};
use crate::{Warehouse, invalid};

/// Hidden, as its name starts with `_`.
const SCRATCH_DATASET: &str = "_jobs";
const SCRATCH_MILLIS: i64 = 86_400_000;
const JOBS_PER_PAGE: u32 = 10;
/// A job that ends this soon is done in the very answer to its insertion.
const BRIEF: Duration = Duration::from_millis(500);

/// A load job's file, once it has become the rows of a [scratch table](Warehouse::scratch_table).
#[derive(Debug)]
pub struct Upload {
    /// The table, which the job deletes.
    pub table: TableName,
    /// The size of the file.
    pub bytes: u64,
    /// How many of its records were left out.
    pub bad_records: u64,
}

/// How far a query has come.
#[derive(Debug)]
pub struct QueryState {
    /// The start of a response of `jobs.getQueryResults`.
    pub response: Value,
    /// The table with its rows, once a SELECT has ended.
    pub results: Option<TableName>,
}

#[async_trait]
impl JobApi for Warehouse {
    async fn insert_job(&self, project: &str, job: &Value) -> Result<Value> {
        let mut job = JobRecord::new(project, job)?;
        if job.is_dry_run() {
            self.prepare(&mut job).await?;
            job.end(None);
            return Ok(job.resource());
        }
        self.submit(job).await
    }

    async fn get_job(&self, project: &str, id: &str, _location: &str) -> Result<Value> {
        Ok(self.await_job(project, id, Duration::ZERO).await?.resource())
    }
}

impl Warehouse {
    /// A table to create for a job's own use. It is hidden, and expires after a day.
    pub async fn scratch_table(&self, project: &str, unique: &str) -> Result<Table> {
        let dataset = Dataset::new(DatasetName::new(project, SCRATCH_DATASET).map_err(invalid)?);
        if self.get_dataset(&dataset.name).await.is_err() {
            match self.create_dataset(&dataset).await {
                Err(status) if status.code() != Code::AlreadyExists => return Err(status),
                _ => {}
            }
        }
        let name = dataset.name.table(&format!("anon{unique}")).map_err(invalid)?;
        let (mut table, end) =
            (Table::new(name, <_>::default()), now_micros() / 1000 + SCRATCH_MILLIS);
        table.settings.insert("expirationTime".into(), end.to_string().into());
        Ok(table)
    }

    /// Checks a load job before its file is sent, and returns its destination if that exists.
    pub async fn check_load_job(&self, project: &str, job: &Value) -> Result<Option<Table>> {
        let job = JobRecord::new(project, job)?;
        if job.is_dry_run() {
            return Err(invalid("rowonce has no dry run for a load; leave dryRun out"));
        }
        if self.await_job(project, &job.id, Duration::ZERO).await.is_ok() {
            return Err(duplicate(&job));
        }
        let (name, _) = table_reference(project, &job.configuration["load"]["destinationTable"])?;
        match self.get_table(&name).await {
            Err(missing) if missing.code() == Code::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// Inserts a load job, which has failed already if its file could not be read.
    pub async fn insert_load_job(
        &self,
        project: &str,
        job: &Value,
        file: Result<Upload>,
    ) -> Result<Value> {
        let mut job = JobRecord::new(project, job)?;
        match file {
            Ok(Upload { table, bytes, bad_records }) => {
                let [bytes, bad] = [bytes, bad_records].map(|count| count.to_string());
                job.statistics["load"] =
                    json!({"inputFiles": "1", "inputFileBytes": bytes, "badRecords": bad});
                job.uploaded = Some(table.path());
            }
            Err(status) => job.end(Some(&status)),
        }
        self.submit(job).await
    }

    /// Waits up to `patience` for a query. One that has failed is an error.
    pub async fn await_query(
        &self,
        project: &str,
        id: &str,
        patience: Duration,
    ) -> Result<QueryState> {
        let job = self.await_job(project, id, patience).await?;
        if !job.configuration["query"].is_object() {
            return Err(invalid(format!("job {id} is not a query")));
        }
        job.failure().map_or(Ok(()), Err)?;
        let mut response = json!({"jobReference": job.reference(), "jobComplete": job.is_done()});
        let mut results = None;
        match job.statistics["query"]["statementType"].as_str() {
            Some("SELECT") => {
                let destination = &job.configuration["query"]["destinationTable"];
                results = Some(table_reference(project, destination)?.0);
            }
            Some(_) => {
                response["numDmlAffectedRows"] =
                    job.statistics["query"]["numDmlAffectedRows"].clone();
            }
            None => {}
        }
        Ok(QueryState { response, results })
    }

    /// Ends a job without any effect, unless it is done.
    pub async fn cancel_job(&self, project: &str, id: &str) -> Result<Value> {
        loop {
            let (mut job, mut txn) = (self.job(project, id).await?, Txn::new());
            if job.is_done() {
                return Ok(job.resource());
            }
            job.end(Some(&Status::new(Code::Cancelled, "Job execution was cancelled")));
            job.save_end(&mut txn);
            self.commit(txn).await?;
        }
    }

    /// One page, in the order of their ids.
    pub async fn list_jobs(&self, project: &str, page_token: &str) -> Result<Page<Value>> {
        let jobs: Vec<Read<JobRecord>> =
            self.read_page(&job_key(project, ""), page_token, JOBS_PER_PAGE).await?;
        let next = jobs.get(JOBS_PER_PAGE as usize - 1).map(|last| last.id.clone());
        Ok(Page { items: jobs.iter().map(|job| job.resource()).collect(), next })
    }

    async fn submit(&self, mut job: JobRecord) -> Result<Value> {
        self.runs.check_room()?;
        let (key, mut txn) = (job_key(&job.project, &job.id), Txn::new());
        job.created_micros = self.store_micros().await?;
        put(txn.guard(&key, None), &key, &job);
        if !job.is_done() {
            txn.put(&unfinished_key(&key), "");
        }
        if !self.commit(txn).await? {
            // Its caller takes this to mean that the job is on its way, so it must be.
            self.await_job(&job.project, &job.id, Duration::ZERO).await?;
            return Err(duplicate(&job));
        }
        self.ensure_running(key, false);
        Ok(self.await_job(&job.project, &job.id, BRIEF).await?.resource())
    }

    async fn job(&self, project: &str, id: &str) -> Result<Read<JobRecord>> {
        let missing = || not_found("Job", format_args!("{project}:{id}"));
        self.read(&job_key(project, id)).await?.ok_or_else(missing)
    }

    async fn await_job(
        &self,
        project: &str,
        id: &str,
        patience: Duration,
    ) -> Result<Read<JobRecord>> {
        let job = self.job(project, id).await?;
        if job.is_done() {
            return Ok(job);
        }
        let mut run = self.ensure_running(job.key, true);
        tokio::time::timeout(patience, run.changed()).await.ok();
        self.job(project, id).await
    }
}

fn duplicate(job: &JobRecord) -> Status {
    Status::new(Code::AlreadyExists, format!("Already Exists: Job {}:{}", job.project, job.id))
}
