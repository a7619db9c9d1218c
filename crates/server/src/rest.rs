//! The datasets and tables of BigQuery's REST API.

use axum::Router;
use axum::body::Body;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use rowonce_transport::remote::http_status;
use rowonce_transport::{Dataset, Page, Table};
use rowonce_wire::{Code, DatasetName, NameError, Status, TableName};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Backend;

/// Holds 10,000 columns with the longest names and descriptions.
const MAX_BODY_BYTES: usize = 16 << 20;

type Answer = Result<Response, Failure>;

/// A status, as the REST API reports it.
pub(crate) struct Failure(pub(crate) Status);

/// What a URL says.
struct Call {
    names: Names,
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    project: String,
    dataset: String,
    table: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parameters {
    page_token: String,
    delete_contents: String,
    creation_time: i64,
}

pub(crate) fn routes() -> Router<Backend> {
    let datasets = "/bigquery/v2/projects/{project}/datasets";
    let tables = format!("{datasets}/{{dataset}}/tables");
    Router::new()
        .route(datasets, get(list_datasets).post(create_dataset))
        .route(&format!("{datasets}/{{dataset}}"), get(get_dataset).delete(delete_dataset))
        .route(&tables, get(list_tables).post(create_table))
        .route(&format!("{tables}/{{table}}"), get(get_table).delete(delete_table))
        .route(&format!("{tables}/{{table}}/deleteIfEmpty"), post(delete_empty_table))
}

async fn create_dataset(State(api): State<Backend>, call: Call, body: Body) -> Answer {
    let in_url = [("projectId", &call.names.project)];
    let dataset: Dataset = resource(body, "datasetReference", &in_url).await?;
    Ok(reply(&api.create_dataset(&dataset).await?))
}

async fn get_dataset(State(api): State<Backend>, call: Call) -> Answer {
    Ok(reply(&api.get_dataset(&call.dataset()?).await?))
}

async fn list_datasets(State(api): State<Backend>, call: Call) -> Answer {
    let page = api.list_datasets(&call.names.project, &call.parameters.page_token).await?;
    Ok(list("bigquery#datasetList", "datasets", page))
}

async fn delete_dataset(State(api): State<Backend>, call: Call) -> Answer {
    let with_tables = call.parameters.delete_contents.eq_ignore_ascii_case("true");
    api.delete_dataset(&call.dataset()?, with_tables).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn create_table(State(api): State<Backend>, call: Call, body: Body) -> Answer {
    let in_url = [("projectId", &call.names.project), ("datasetId", &call.names.dataset)];
    let table: Table = resource(body, "tableReference", &in_url).await?;
    Ok(reply(&api.create_table(&table).await?))
}

async fn get_table(State(api): State<Backend>, call: Call) -> Answer {
    Ok(reply(&api.get_table(&call.table()?).await?))
}

async fn list_tables(State(api): State<Backend>, call: Call) -> Answer {
    let page = api.list_tables(&call.dataset()?, &call.parameters.page_token).await?;
    Ok(list("bigquery#tableList", "tables", page))
}

async fn delete_table(State(api): State<Backend>, call: Call) -> Answer {
    api.delete_table(&call.table()?).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn delete_empty_table(State(api): State<Backend>, call: Call) -> Answer {
    api.delete_empty_table(&call.table()?, call.parameters.creation_time).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// Reads a resource whose reference may leave out what the URL says, but not contradict it.
async fn resource<T: DeserializeOwned>(
    body: Body,
    reference: &str,
    in_url: &[(&str, &String)],
) -> Result<T, Failure> {
    let limit = MAX_BODY_BYTES >> 20;
    let unread = |error| invalid(format_args!("cannot read a body of up to {limit} MiB: {error}"));
    let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await.map_err(unread)?;
    let mut resource: Value = serde_json::from_slice(&body)
        .map_err(|error| invalid(format_args!("the body is not JSON: {error}")))?;
    let Some(Value::Object(ids)) = resource.get_mut(reference) else {
        return Err(invalid(format_args!("the body has no {reference}; add one that names it")));
    };
    for &(key, expected) in in_url {
        let given = ids.entry(key).or_insert_with(|| json!(expected));
        if given != expected {
            let problem = format!("{reference}.{key} is {given}, but the URL has {expected:?}");
            return Err(invalid(problem));
        }
    }
    serde_json::from_value(resource).map_err(invalid)
}

fn list(kind: &str, key: &str, page: Page<impl Serialize>) -> Response {
    let mut list = json!({ "kind": kind, key: page.items });
    if let Some(next) = page.next {
        list["nextPageToken"] = next.into();
    }
    reply(&list)
}

fn reply(resource: &impl Serialize) -> Response {
    let body = serde_json::to_vec(resource).expect("a resource has only string keys");
    ([(CONTENT_TYPE, "application/json; charset=UTF-8")], body).into_response()
}

fn invalid(problem: impl std::fmt::Display) -> Failure {
    Failure(Status::new(Code::InvalidArgument, problem))
}

impl Call {
    fn dataset(&self) -> Result<DatasetName, NameError> {
        DatasetName::new(&self.names.project, &self.names.dataset)
    }

    fn table(&self) -> Result<TableName, NameError> {
        self.dataset()?.table(&self.names.table)
    }
}

impl FromRequestParts<Backend> for Call {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &Backend) -> Result<Self, Failure> {
        let Path(names) = Path::from_request_parts(parts, state).await.map_err(invalid)?;
        let Query(parameters) = Query::try_from_uri(&parts.uri).map_err(invalid)?;
        Ok(Self { names, parameters })
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl From<NameError> for Failure {
    fn from(error: NameError) -> Self {
        invalid(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let (status, body) = http_status(&self.0);
        (status, reply(&body)).into_response()
    }
}
