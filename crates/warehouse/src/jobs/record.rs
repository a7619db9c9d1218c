//! A job as it is stored, and as the REST API shows it.

use rowonce_store::Version;
use rowonce_transport::Result;
use rowonce_wire::{Code, DatasetName, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::records::now_micros;
use crate::{DEFAULT_LOCATION, invalid};

pub(crate) const JOBS_PREFIX: &str = "jobs/";
/// For this long, a job's id is taken, and so a repeat of it changes nothing.
const KEPT_MILLIS: i64 = 30 * 86_400_000;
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
    created_millis: i64,
    ended_millis: Option<i64>,
    /// A gRPC code and its message.
    failure: Option<(i32, String)>,
}

pub(super) fn job_key(project: &str, id: &str) -> String {
    format!("{JOBS_PREFIX}{project}/{id}")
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
        Ok(Self {
            project: project.into(),
            id,
            location: reference["location"].as_str().unwrap_or(DEFAULT_LOCATION).into(),
            token,
            configuration: resource["configuration"].clone(),
            statistics: json!({}),
            uploaded: None,
            created_millis: now_micros() / 1000,
            ended_millis: None,
            failure: None,
        })
    }

    pub(super) fn is_done(&self) -> bool {
        self.ended_millis.is_some()
    }

    pub(crate) fn has_expired(&self) -> bool {
        now_micros() / 1000 - self.created_millis > KEPT_MILLIS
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
        let created = Some(self.created_millis);
        for (name, at) in
            [("creationTime", created), ("startTime", created), ("endTime", self.ended_millis)]
        {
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
