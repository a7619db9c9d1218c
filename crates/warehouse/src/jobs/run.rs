//! Runs a job. Its rows and its end are one transaction, so it can be run any number of times.

use std::sync::Arc;

use rowonce_rows::Schema;
use rowonce_store::Txn;
use rowonce_transport::{Result, TableApi};
use rowonce_wire::{Code, Status, TableName};
use serde_json::{Value, json};

use super::destination::{
    Destination, Disposition, TABLE_SETTINGS, Write, table_reference, to_reference,
};
use super::record::JobRecord;
use super::rows::Rows;
use crate::records::Read;
use crate::snapshot::Snapshot;
use crate::sql::{QueryPlan, Statement};
use crate::staging::Placement;
use crate::{Warehouse, invalid, workers};

/// A job that has been checked.
pub(super) enum Task {
    Truncate(TableName),
    Write { snapshot: Snapshot, plan: Arc<QueryPlan>, destination: Box<Destination> },
}

impl Warehouse {
    /// Changes nothing. Adds to the job what is known before it runs.
    pub(super) async fn prepare(&self, job: &mut JobRecord) -> Result<Task> {
        let (project, config) = (&job.project, &job.configuration);
        let (source, config, otherwise) = match (&job.uploaded, &config["copy"]) {
            _ if config["query"].is_object() => return self.prepare_query(job).await,
            (Some(uploaded), _) => (
                TableName::from_path(uploaded).map_err(invalid)?,
                &config["load"],
                Disposition::Append,
            ),
            (None, copy) if copy.is_object() => {
                (copy_source(project, copy)?, copy, Disposition::Empty)
            }
            _ if config["load"].is_object() => {
                return Err(invalid("rowonce loads only uploaded files, and none from sourceUris"));
            }
            _ => return Err(invalid("rowonce runs only query, load and copy jobs")),
        };
        let mut destination = Box::new(Destination::new(project, config, otherwise)?);
        let snapshot = self.readable(&source).await?;
        if self.table(&destination.name).await.is_err() {
            let settings = self.table(&source).await?.value.settings.into_iter();
            destination
                .settings
                .extend(settings.filter(|(name, _)| TABLE_SETTINGS.contains(&&**name)));
        }
        Ok(Task::Write {
            plan: QueryPlan::copy_of(&snapshot.shape.schema).into(),
            snapshot,
            destination,
        })
    }

    async fn readable(&self, table: &TableName) -> Result<Snapshot> {
        let snapshot = self.snapshot(table, None).await?;
        match snapshot.shape.schema.fields() {
            [] => Err(invalid(format!("{table} has no schema; give it columns first"))),
            _ => Ok(snapshot),
        }
    }

    /// A job that was interrupted must not clear rows that were written after its caller gave up.
    async fn refuse_if_overtaken(&self, job: &JobRecord, task: &Task) -> Result<()> {
        let name = match task {
            Task::Truncate(name) => name,
            Task::Write { destination, .. } if destination.clears_rows() => &destination.name,
            Task::Write { .. } => return Ok(()),
        };
        let Ok(history) = self.history(name).await else { return Ok(()) };
        if history.last_change_micros() > job.created_micros {
            let problem =
                format!("the job was interrupted, and {name} has changed since; run it again");
            return Err(Status::new(Code::FailedPrecondition, problem));
        }
        Ok(())
    }

    async fn prepare_query(&self, job: &mut JobRecord) -> Result<Task> {
        let query = job.configuration["query"].clone();
        if query["useLegacySql"] == true {
            return Err(invalid("rowonce does not run legacy SQL; set useLegacySql to false"));
        }
        let text = query["query"].as_str().unwrap_or_default().to_owned();
        let parameters = query["queryParameters"].as_array().cloned().unwrap_or_default();
        let resolve = |table: &str| match query["defaultDataset"]["datasetId"].as_str() {
            Some(dataset) if !table.contains('.') => {
                let project = query["defaultDataset"]["projectId"].as_str().unwrap_or(&job.project);
                TableName::parse(&format!("{dataset}.{table}"), project).map_err(invalid)
            }
            _ => TableName::parse(table, &job.project).map_err(invalid),
        };
        let select = match workers::run(move || Statement::parse(&text, &parameters)).await?? {
            Statement::Select(select) => select,
            Statement::Truncate(table) => {
                let name = resolve(&table)?;
                job.statistics["query"] = json!({"statementType": "TRUNCATE_TABLE"});
                return self.table(&name).await.map(|_| Task::Truncate(name));
            }
        };
        let snapshot = self.readable(&resolve(&select.table)?).await?;
        let table = snapshot.shape.schema.clone();
        let plan = workers::run(move || QueryPlan::new(&select, &table)).await??;
        job.statistics["query"] = json!({
            "statementType": "SELECT", "schema": plan.schema, "cacheHit": false,
            "referencedTables": [to_reference(&snapshot.name)], "totalBytesProcessed": "0",
        });
        let query = &mut job.configuration["query"];
        let mut scratch = None;
        if query["destinationTable"].is_null() {
            let table = scratch.insert(self.scratch_table(&job.project, &job.token).await?);
            query["destinationTable"] = to_reference(&table.name);
            query["writeDisposition"] = "WRITE_TRUNCATE".into();
            query["createDisposition"] = "CREATE_IF_NEEDED".into();
        }
        let mut destination = Destination::new(&job.project, query, Disposition::Empty)?;
        destination.settings.extend(scratch.into_iter().flat_map(|table| table.settings));
        Ok(Task::Write { snapshot, plan: plan.into(), destination: destination.into() })
    }

    /// Runs the job to its end, unless another run gets there first.
    pub(super) async fn run_job(&self, mut job: Read<JobRecord>, is_resumed: bool) -> Result<()> {
        let mut created = None;
        if let Err(status) = self.attempt(&mut job, is_resumed, &mut created).await {
            // Once the store is back, a node or whoever asks after the job runs it again.
            if status.code() == Code::Unavailable {
                return Err(status);
            }
            let mut txn = Txn::new();
            job.end(Some(&status));
            job.save_end(&mut txn);
            if self.commit(txn).await?
                && let Some((name, created_millis)) = created
            {
                // It stays if someone has written to it since.
                self.delete_empty_table(&name, created_millis).await.ok();
            }
        }
        if let Some(Ok(uploaded)) = job.uploaded.as_deref().map(TableName::from_path) {
            // It expires anyway.
            self.delete_table(&uploaded).await.ok();
        }
        Ok(())
    }

    async fn attempt(
        &self,
        job: &mut Read<JobRecord>,
        is_resumed: bool,
        created: &mut Option<(TableName, i64)>,
    ) -> Result<()> {
        let task = self.prepare(job).await?;
        if is_resumed {
            self.refuse_if_overtaken(job, &task).await?;
        }
        let (mut write, rows) = match task {
            Task::Truncate(name) => {
                let rows = self.estimate_rows(&self.snapshot(&name, None).await?).await?;
                job.statistics["query"]["numDmlAffectedRows"] = rows.to_string().into();
                (Write::truncation(self.stage(&name, Placement::Truncate).await?), None)
            }
            Task::Write { snapshot, plan, destination } => {
                let schema: &Schema = &plan.schema;
                *created = destination
                    .create(self, schema)
                    .await?
                    .map(|at| (destination.name.clone(), at));
                (destination.begin(self, schema).await?, Some((snapshot, plan)))
            }
        };
        let outcome = async {
            if let Some((snapshot, plan)) = rows {
                let mut rows = Rows::start(self, snapshot, plan).await?;
                while let Some(batch) = rows.next().await? {
                    write.add(batch).await?;
                }
            }
            self.conclude(job.clone(), &mut write).await
        };
        let outcome = outcome.await;
        if !matches!(outcome, Ok(true)) {
            // Upkeep removes it otherwise.
            write.staging.discard().await.ok();
        }
        outcome.map(drop)
    }

    /// False if another run has ended the job.
    async fn conclude(&self, mut job: Read<JobRecord>, write: &mut Write) -> Result<bool> {
        let rows = write.staging.rows().to_string();
        match job.uploaded {
            Some(_) => job.statistics["load"]["outputRows"] = rows.into(),
            None if job.configuration["copy"].is_object() => {
                job.statistics["copy"]["copiedRows"] = rows.into();
            }
            None => {}
        }
        job.end(None);
        loop {
            let mut txn = Txn::new();
            job.clone().save_end(&mut txn);
            if write.publish(self, txn).await? {
                return Ok(true);
            }
            if self.read::<JobRecord>(&job.key).await?.is_none_or(|now| now.version != job.version)
            {
                return Ok(false);
            }
        }
    }
}

fn copy_source(project: &str, copy: &Value) -> Result<TableName> {
    let source = match copy["sourceTables"].as_array().map(Vec::as_slice) {
        None => &copy["sourceTable"],
        Some([only]) => only,
        Some(_) => return Err(invalid("rowonce copies one table in each job")),
    };
    match (table_reference(project, source)?, copy["operationType"].as_str()) {
        ((name, None), None | Some("COPY" | "OPERATION_TYPE_UNSPECIFIED")) => Ok(name),
        _ => Err(invalid("rowonce copies only whole tables, and makes no snapshots or clones")),
    }
}
