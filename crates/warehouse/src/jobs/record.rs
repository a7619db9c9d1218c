//! A job as it is stored, and as the REST API shows it.

use rowonce_store::{Txn, Version, now_micros};
use rowonce_transport::Result;
use rowonce_wire::{Code, DatasetName, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::records::Read;
use crate::{DEFAULT_LOCATION, invalid};

pub(crate) const JOBS_PREFIX: &str = "jobs/";
/// With a job's key after it, an empty record that lasts until the job is done.
pub(super) const UNFINISHED_PREFIX: &str = "unfinished/";
/// For this long, a job's id is taken, and so a repeat of it changes nothing.
const KEPT_MILLIS: i64 = 30 * 86_400_000;
const MAX_CONFIGURATION_BYTES: usize = 2 << 20;
const MAX_ID_BYTES: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct JobRecord {
    pub(super) project: String,
    pub(super) id: String,
    location: String,
    /// Unique, and part of the name of its table of results.
    pub(super) token: String,
    pub(super) configuration: Value,
    pub(super) statistics: Value,
    /// The path of the table that holds the rows of a load job's file.
    pub(super) uploaded: Option<String>,
    /// Once it is stored, on the clock that dates rows.
    pub(super) created_micros: i64,
    ended_millis: Option<i64>,
    /// A gRPC code and its message.
    failure: Option<(i32, String)>,
}

pub(super) fn job_key(project: &str, id: &str) -> String {
    format!("{JOBS_PREFIX}{project}/{id}")
}

pub(crate) fn unfinished_key(job_key: &str) -> String {
    format!("{UNFINISHED_PREFIX}{job_key}")
}

impl Read<JobRecord> {
    /// Adds a job that has ended to a transaction, which holds only if no other has ended it.
    pub(super) fn save_end(&mut self, txn: &mut Txn) {
        self.rewrite(txn);
        txn.delete(&unfinished_key(&self.key));
    }
}

impl JobRecord {
    pub(super) fn new(project: &str, resource: &Value) -> Result<Self> {
        DatasetName::new(project, "any").map_err(invalid)?;
        let (reference, token) = (&resource["jobReference"], Version::unique().to_string());
        let id = reference["jobId"].as_str().map_or_else(|| format!("job_{token}"), String::from);
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if id.is_empty() || id.len() > MAX_ID_BYTES || !id.bytes().all(is_allowed) {
            return Err(invalid("a job id has 1 to 1,024 letters, digits, `_` and `-`"));
        }
        if !resource["configuration"].is_object() {
            return Err(invalid("the job has no configuration"));
        }
        if resource["configuration"].to_string().len() > MAX_CONFIGURATION_BYTES {
            return Err(invalid(
                "a job's configuration has at most 2 MiB, with its query and parameters",
            ));
        }
        Ok(Self {
            project: project.into(),
            id,
            location: reference["location"].as_str().unwrap_or(DEFAULT_LOCATION).into(),
            token,
            configuration: resource["configuration"].clone(),
            statistics: json!({}),
            uploaded: None,
            created_micros: now_micros(),
            ended_millis: None,
            failure: None,
        })
    }

    /// Anything but a clear no counts, so that a doubtful one never writes.
    pub(super) fn is_dry_run(&self) -> bool {
        !matches!(self.configuration["dryRun"], Value::Null | Value::Bool(false))
    }

    pub(super) fn is_done(&self) -> bool {
        self.ended_millis.is_some()
    }

    pub(crate) fn has_expired(&self) -> bool {
        (now_micros() - self.created_micros) / 1000 > KEPT_MILLIS
    }

    pub(super) fn end(&mut self, failure: Option<&Status>) {
        self.ended_millis = Some(now_micros() / 1000);
        self.failure = failure.map(|status| (status.code, status.message.clone()));
    }

    pub(super) fn failure(&self) -> Option<Status> {
        let (code, message) = self.failure.clone()?;
        Some(Status { code, message, details: Vec::new() })
    }

    pub(super) fn reference(&self) -> Value {
        json!({"projectId": self.project, "jobId": self.id, "location": self.location})
    }

    pub(super) fn resource(&self) -> Value {
        let (mut configuration, mut statistics) =
            (self.configuration.clone(), self.statistics.clone());
        let kind =
            ["query", "load", "copy"].into_iter().find(|kind| configuration[kind].is_object());
        configuration["jobType"] = kind.unwrap_or("unknown").to_uppercase().into();
        let created = Some(self.created_micros / 1000);
        // The two may be of different clocks.
        let ended = self.ended_millis.and(self.ended_millis.max(created));
        for (name, at) in [("creationTime", created), ("startTime", created), ("endTime", ended)] {
            at.into_iter().for_each(|millis| statistics[name] = millis.to_string().into());
        }
        let mut status = json!({"state": if self.is_done() { "DONE" } else { "RUNNING" }});
        if let Some(failure) = self.failure() {
            let reason = match failure.code() {
                Code::NotFound => "notFound",
                Code::AlreadyExists => "duplicate",
                Code::Cancelled => "stopped",
                Code::Internal | Code::Unavailable | Code::Aborted => "backendError",
                _ if kind == Some("query") => "invalidQuery",
                _ => "invalid",
            };
            status["errorResult"] = json!({"reason": reason, "message": failure.message});
            status["errors"] = json!([status["errorResult"]]);
        }
        json!({
            "kind": "bigquery#job",
            "id": format!("{}:{}.{}", self.project, self.location, self.id),
            "jobReference": self.reference(),
            "configuration": configuration,
            "statistics": statistics,
            "status": status,
        })
    }
}
