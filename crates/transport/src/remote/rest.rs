//! Datasets, tables and jobs over BigQuery's REST API.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, IF_MATCH};
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use rowonce_wire::{Code, DatasetName, Status, TableName};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Remote, escape, status};
use crate::{Dataset, JobApi, Page, Result, Settings, Table, TableApi, async_trait};

const MAX_RESPONSE_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct List<T> {
    #[serde(default = "Vec::new", alias = "datasets", alias = "tables")]
    items: Vec<T>,
    next_page_token: Option<String>,
}

#[async_trait]
impl TableApi for Remote {
    async fn create_dataset(&self, dataset: &Dataset) -> Result<Dataset> {
        self.read(Method::POST, datasets_path(dataset.name.project()), json(dataset)).await
    }

    async fn get_dataset(&self, name: &DatasetName) -> Result<Dataset> {
        self.read(Method::GET, dataset_path(name), Bytes::new()).await
    }

    async fn list_datasets(&self, project: &str, page_token: &str) -> Result<Page<Dataset>> {
        self.list(datasets_path(project), page_token).await
    }

    async fn patch_dataset(
        &self,
        name: &DatasetName,
        patch: &Settings,
        etag: Option<&str>,
    ) -> Result<Dataset> {
        self.patch(dataset_path(name), patch, etag).await
    }

    async fn delete_dataset(&self, name: &DatasetName, with_tables: bool) -> Result<()> {
        let path = format!("{}?deleteContents={with_tables}", dataset_path(name));
        self.exchange(Method::DELETE, path, Bytes::new()).await.map(drop)
    }

    async fn create_table(&self, table: &Table) -> Result<Table> {
        let path = format!("{}/tables", dataset_path(table.name.dataset()));
        self.read(Method::POST, path, json(table)).await
    }

    async fn get_table(&self, name: &TableName) -> Result<Table> {
        self.read(Method::GET, table_path(name), Bytes::new()).await
    }

    async fn list_tables(&self, name: &DatasetName, page_token: &str) -> Result<Page<Table>> {
        self.list(format!("{}/tables", dataset_path(name)), page_token).await
    }

    async fn patch_table(
        &self,
        name: &TableName,
        patch: &Settings,
        etag: Option<&str>,
    ) -> Result<Table> {
        self.patch(table_path(name), patch, etag).await
    }

    async fn delete_table(&self, name: &TableName) -> Result<()> {
        self.exchange(Method::DELETE, table_path(name), Bytes::new()).await.map(drop)
    }

    async fn delete_empty_table(&self, name: &TableName, created_millis: i64) -> Result<()> {
        // A route of its own, since Google would ignore a parameter and delete the table.
        let path = format!("{}/deleteIfEmpty?creationTime={created_millis}", table_path(name));
        self.exchange(Method::POST, path, Bytes::new()).await.map(drop)
    }
}

#[async_trait]
impl JobApi for Remote {
    async fn insert_job(&self, project: &str, job: &Value) -> Result<Value> {
        self.read(Method::POST, format!("projects/{}/jobs", escape(project)), json(job)).await
    }

    async fn get_job(&self, project: &str, id: &str, location: &str) -> Result<Value> {
        let [project, id, location] = [project, id, location].map(escape);
        let path = format!("projects/{project}/jobs/{id}?location={location}");
        self.read(Method::GET, path, Bytes::new()).await
    }
}

impl Remote {
    async fn list<T: DeserializeOwned>(&self, path: String, page_token: &str) -> Result<Page<T>> {
        let path = match page_token {
            "" => format!("{path}?maxResults=1000"),
            token => format!("{path}?maxResults=1000&pageToken={}", escape(token)),
        };
        let list: List<T> = self.read(Method::GET, path, Bytes::new()).await?;
        Ok(Page { items: list.items, next: list.next_page_token.filter(|next| !next.is_empty()) })
    }

    async fn read<T: DeserializeOwned>(
        &self,
        method: Method,
        path: String,
        body: Bytes,
    ) -> Result<T> {
        let body = self.exchange(method, path, body).await?;
        serde_json::from_slice(&body).map_err(|error| self.not_bigquery(error))
    }

    async fn patch<T: DeserializeOwned>(
        &self,
        path: String,
        patch: &Settings,
        etag: Option<&str>,
    ) -> Result<T> {
        let mut head = Request::builder().method(Method::PATCH);
        if let Some(etag) = etag {
            head = head.header(IF_MATCH, etag);
        }
        let body = self.send(head, path, json(patch)).await?;
        serde_json::from_slice(&body).map_err(|error| self.not_bigquery(error))
    }

    async fn exchange(&self, method: Method, path: String, body: Bytes) -> Result<Bytes> {
        self.send(Request::builder().method(method), path, body).await
    }

    async fn send(&self, head: http::request::Builder, path: String, body: Bytes) -> Result<Bytes> {
        self.send_to(head, &format!("bigquery/v2/{path}"), body).await
    }

    /// Gets a path of another API, or posts a body to it.
    pub async fn call_json(&self, path: &str, body: Option<&Value>) -> Result<Value> {
        let head = Request::builder().method(body.map_or(Method::GET, |_| Method::POST));
        let body = self.send_to(head, path, body.map(json).unwrap_or_default()).await?;
        serde_json::from_slice(&body).map_err(|error| self.not_bigquery(error))
    }

    async fn send_to(
        &self,
        head: http::request::Builder,
        path: &str,
        body: Bytes,
    ) -> Result<Bytes> {
        let origin = &self.0.rest_origin;
        let mut request = head
            .uri(format!("{origin}{path}"))
            .header(CONTENT_TYPE, "application/json")
            .body(Full::new(body))
            .map_err(|error| Status::new(Code::InvalidArgument, error))?;
        request.headers_mut().extend(self.credentials().await?);
        let response = self.0.rest.request(request).await;
        let (head, body) = response.map_err(|e| status::unreachable(&e, origin))?.into_parts();
        let body = Limited::new(body, MAX_RESPONSE_BYTES).collect().await;
        let body = body.map_err(|error| status::unreachable(&*error, origin))?.to_bytes();
        match head.status {
            http if http.is_success() => Ok(body),
            http => Err(status::from_http(http, &body).unwrap_or_else(|| self.foreign(http))),
        }
    }

    /// An error that BigQuery did not write. A proxy in front of it may have.
    fn foreign(&self, http: StatusCode) -> Status {
        match http.as_u16() {
            429 | 500 | 502..=504 => {
                Status::new(Code::Unavailable, format!("{} answered {http}", self.0.rest_origin))
            }
            _ => self.not_bigquery(http),
        }
    }

    fn not_bigquery(&self, problem: impl std::fmt::Display) -> Status {
        let origin = &self.0.rest_origin;
        let message =
            format!("{origin} does not answer as BigQuery does ({problem}); check the URL");
        Status::new(Code::Unimplemented, message)
    }
}

fn json(resource: &impl Serialize) -> Bytes {
    serde_json::to_vec(resource).expect("a resource has only string keys").into()
}

fn datasets_path(project: &str) -> String {
    format!("projects/{}/datasets", escape(project))
}

fn dataset_path(name: &DatasetName) -> String {
    format!("{}/{}", datasets_path(name.project()), name.id())
}

fn table_path(name: &TableName) -> String {
    format!("{}/tables/{}", dataset_path(name.dataset()), escape(name.id()))
}
