//! Query jobs. No valid name has a backtick or a backslash, so backticks quote any.

use std::time::Duration;

use rowonce_wire::{Code, Status};
use serde_json::{Value, json};

use crate::{Client, Result};

const LONGEST_PAUSE: Duration = Duration::from_secs(2);

impl Client {
    /// Runs a query and begins to read its result. Google bills it.
    ///
    /// rowonce's own tables answer only a SELECT of one table's columns or count.
    #[cfg(feature = "arrow")]
    pub async fn query(&self, sql: &str) -> Result<crate::Scan> {
        let id = format!("rowonce_{:032x}", fastrand::u128(..));
        let job = self.run_job(&id, "", json!({"query": sql})).await?;
        let table = &job["configuration"]["query"]["destinationTable"];
        match ["projectId", "datasetId", "tableId"].map(|part| table[part].as_str()) {
            [Some(project), Some(dataset), Some(id)] => {
                self.scan(&format!("projects/{project}/datasets/{dataset}/tables/{id}")).await
            }
            _ => Err(crate::Error::Config("the statement has run, but gives no rows".into())),
        }
    }

    /// Gives `table` the rows of `source` in place of its own, in one step. Its schema, key and
    /// policies stay. It is a query job, which Google bills.
    ///
    /// A job id takes effect only once. So save the id first, and repeat the call after a crash.
    pub async fn replace_rows(&self, table: &str, source: &str, job_id: &str) -> Result<()> {
        self.select_into(table, None, source, "WRITE_TRUNCATE_DATA", job_id).await
    }

    /// Like [`Self::replace_rows`], but the table gets the source's schema too. Google then drops
    /// its key and policies.
    #[doc(hidden)]
    pub async fn overwrite(&self, table: &str, source: &str, job_id: &str) -> Result<()> {
        self.select_into(table, None, source, "WRITE_TRUNCATE", job_id).await
    }

    /// Like [`Self::replace_rows`], for the one partition that a decorator such as `20240229` names.
    #[doc(hidden)]
    pub async fn replace_partition(
        &self,
        table: &str,
        partition: &str,
        source: &str,
        job_id: &str,
    ) -> Result<()> {
        self.select_into(table, Some(partition), source, "WRITE_TRUNCATE", job_id).await
    }

    /// Like [`Self::replace_partition`], but the partition keeps its own rows too.
    #[doc(hidden)]
    pub async fn append_to_partition(
        &self,
        table: &str,
        partition: &str,
        source: &str,
        job_id: &str,
    ) -> Result<()> {
        self.select_into(table, Some(partition), source, "WRITE_APPEND", job_id).await
    }

    async fn select_into(
        &self,
        table: &str,
        partition: Option<&str>,
        source: &str,
        disposition: &str,
        job_id: &str,
    ) -> Result<()> {
        let (table, source) = (self.table(table).await?, self.table_name(source)?);
        let (dataset, id) = (table.name.dataset(), table.name.id());
        let id = partition.map_or_else(|| id.into(), |partition| format!("{id}${partition}"));
        let query = json!({
            "query": format!("SELECT * FROM `{source}`"),
            "destinationTable": {
                "projectId": dataset.project(), "datasetId": dataset.id(), "tableId": id,
            },
            "createDisposition": "CREATE_NEVER",
            "writeDisposition": disposition,
        });
        let location = table.settings.get("location").and_then(Value::as_str);
        self.run_job(job_id, location.unwrap_or_default(), query).await.map(drop)
    }

    /// Removes all rows of a table, by a query job whose id takes effect only once.
    pub async fn truncate(&self, table: &str, job_id: &str) -> Result<()> {
        let table = self.table(table).await?;
        let query = json!({"query": format!("TRUNCATE TABLE `{}`", table.name)});
        let location = table.settings.get("location").and_then(Value::as_str);
        self.run_job(job_id, location.unwrap_or_default(), query).await.map(drop)
    }

    /// Inserts a query job unless its id is taken, and waits for its end.
    async fn run_job(&self, id: &str, location: &str, mut query: Value) -> Result<Value> {
        let (jobs, project) = (&self.backend().jobs, self.project());
        let mut reference = json!({"projectId": project, "jobId": id});
        if !location.is_empty() {
            reference["location"] = location.into();
        }
        query["useLegacySql"] = false.into();
        let request = json!({"jobReference": reference, "configuration": {"query": query}});
        let mut job = match self.retry(|| jobs.insert_job(project, &request)).await {
            Err(error) if error.code() == Some(Code::AlreadyExists) => request,
            inserted => inserted?,
        };
        let mut pause = Duration::from_millis(10);
        while job["status"]["state"] != "DONE" {
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
            let location = job["jobReference"]["location"].as_str().unwrap_or_default();
            job = self.retry(|| jobs.get_job(project, id, location)).await?;
        }
        let failure = &job["status"]["errorResult"];
        let code = match failure["reason"].as_str() {
            None => return Ok(job),
            Some("notFound") => Code::NotFound,
            Some("accessDenied") => Code::PermissionDenied,
            Some("invalid" | "invalidQuery") => Code::InvalidArgument,
            Some(_) => Code::FailedPrecondition,
        };
        let problem = failure["message"].as_str().unwrap_or("the job has failed");
        Err(crate::Error::JobFailed(Status::new(code, problem)))
    }
}
