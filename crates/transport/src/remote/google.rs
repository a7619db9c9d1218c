//! Google's credentials.

use std::error::Error;
use std::path::Path;

use google_cloud_auth::credentials::{
    self as auth, CacheableResource, external_account, impersonated, service_account, user_account,
};
use http::HeaderMap;
use rowonce_wire::{Code, Status};
use serde_json::Value;

use super::Credentials;
use crate::{Result, async_trait};

const WAY_OUT: &str = "run `gcloud auth application-default login`, or set \
                       GOOGLE_APPLICATION_CREDENTIALS to a key file";

/// Tokens for BigQuery, which are renewed before they expire.
pub struct GoogleCredentials {
    source: auth::Credentials,
    project: Option<String>,
}

impl GoogleCredentials {
    /// Those in this JSON file, or else the Application Default Credentials. Needs a tokio runtime.
    pub fn find(file: Option<&Path>) -> Result<Self> {
        // The token requests use the process's provider. One that the program has chosen stays.
        let _ = super::crypto_provider().install_default();
        let from_variable = std::env::var_os("GOOGLE_APPLICATION_CREDENTIALS");
        let Some(file) = file.or(from_variable.as_deref().map(Path::new)) else {
            let source = auth::Builder::default().build().map_err(|error| unusable(&error))?;
            return Ok(Self { source, project: None });
        };
        let refuse = |problem: &dyn std::fmt::Display| {
            let message = format!("cannot use the credentials in {}: {problem}", file.display());
            Status::new(Code::Unauthenticated, format!("{message}; {WAY_OUT}"))
        };
        let text = std::fs::read(file).map_err(|error| refuse(&error))?;
        let json: Value = serde_json::from_slice(&text).map_err(|_| refuse(&"it is not JSON"))?;
        let project = json["project_id"].as_str().or(json["quota_project_id"].as_str());
        let project = project.map(String::from);
        let source = match json["type"].as_str() {
            Some("authorized_user") => user_account::Builder::new(json).build(),
            Some("service_account") => service_account::Builder::new(json).build(),
            Some("external_account") => external_account::Builder::new(json).build(),
            Some("impersonated_service_account") => impersonated::Builder::new(json).build(),
            _ => return Err(refuse(&"its \"type\" is not one of Google's")),
        };
        // The parser's own words may quote a secret.
        let source = source.map_err(|_| refuse(&"a field is missing or has the wrong type"))?;
        Ok(Self { source, project })
    }

    /// The project that their file names.
    pub fn project(&self) -> Option<&str> {
        self.project.as_deref()
    }
}

#[async_trait]
impl Credentials for GoogleCredentials {
    async fn headers(&self) -> Result<HeaderMap> {
        match self.source.headers(http::Extensions::new()).await {
            Ok(CacheableResource::New { data, .. }) => Ok(data),
            Ok(_) => Err(Status::new(Code::Internal, "the credentials gave no token")),
            Err(error) if error.is_transient() => {
                Err(Status { code: Code::Unavailable.into(), ..unusable(&error) })
            }
            Err(error) => Err(unusable(&error)),
        }
    }
}

fn unusable(error: &(dyn Error + 'static)) -> Status {
    let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    Status::new(Code::Unauthenticated, format_args!("no token from Google ({cause}); {WAY_OUT}"))
}
