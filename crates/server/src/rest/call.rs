//! What a request says outside its body.

use axum::extract::{FromRequestParts, Path, Query};
use http::Method;
use http::header::IF_MATCH;
use http::request::Parts;
use rowonce_warehouse::RowRequest;
use rowonce_wire::{DatasetName, NameError, TableName};
use serde::Deserialize;

use super::{Failure, invalid};
use crate::App;

pub(super) struct Call {
    pub(super) method: Method,
    pub(super) etag: Option<String>,
    pub(super) names: Names,
    pub(super) parameters: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Names {
    pub(super) project: String,
    pub(super) dataset: String,
    table: String,
    pub(super) job: String,
}

/// Those that clients add and that mean nothing here are ignored.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Parameters {
    pub(super) page_token: String,
    pub(super) max_results: Option<u64>,
    pub(super) all: Flag,
    pub(super) delete_contents: Flag,
    pub(super) creation_time: i64,
    pub(super) timeout_ms: Option<u64>,
    pub(super) upload_type: String,
    #[serde(rename = "upload_id")]
    pub(super) upload_id: String,
    start_index: u64,
    selected_fields: String,
    #[serde(rename = "formatOptions.useInt64Timestamp")]
    use_int64_timestamp: Flag,
}

/// Python writes `True`.
#[derive(Default, Deserialize)]
pub(super) struct Flag(String);

impl Call {
    pub(super) fn dataset(&self) -> Result<DatasetName, NameError> {
        DatasetName::new(&self.names.project, &self.names.dataset)
    }

    pub(super) fn table(&self) -> Result<TableName, NameError> {
        self.dataset()?.table(&self.names.table)
    }
}

impl Parameters {
    pub(super) fn rows(&self) -> RowRequest {
        let fields = self.selected_fields.split(',').filter(|path| !path.is_empty());
        RowRequest {
            page_token: self.page_token.clone(),
            start: self.start_index,
            limit: self.max_results,
            fields: fields.map(String::from).collect(),
            int64_timestamps: self.use_int64_timestamp.is_set(),
        }
    }
}

impl Flag {
    pub(super) fn is_set(&self) -> bool {
        self.0.eq_ignore_ascii_case("true")
    }
}

impl FromRequestParts<App> for Call {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        let Path(names) = Path::from_request_parts(parts, app).await.map_err(invalid)?;
        let Query(parameters) = Query::try_from_uri(&parts.uri).map_err(invalid)?;
        let etag = parts.headers.get(IF_MATCH).map(|etag| String::from_utf8_lossy(etag.as_bytes()));
        let etag = etag.map(|etag| etag.trim_matches('"').to_owned()).filter(|etag| etag != "*");
        Ok(Self { method: parts.method.clone(), etag, names, parameters })
    }
}
