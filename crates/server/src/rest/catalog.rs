//! The datasets and tables of BigQuery's REST API.

use axum::Router;
use axum::body::Body;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::header::IF_MATCH;
use http::request::Parts;
use http::{Method, StatusCode};
use rowonce_transport::{Dataset, Page, Settings, Table};
use rowonce_wire::{DatasetName, NameError, TableName};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Answer, Failure, invalid, json_body, reply};
use crate::App;

/// What a request says outside its body.
struct Call {
    method: Method,
    etag: Option<String>,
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

pub(super) fn routes() -> Router<App> {
    let datasets = "/bigquery/v2/projects/{project}/datasets";
    let tables = format!("{datasets}/{{dataset}}/tables");
    Router::new()
        .route(datasets, get(list_datasets).post(create_dataset))
        .route(
            &format!("{datasets}/{{dataset}}"),
            get(get_dataset).patch(change_dataset).put(change_dataset).delete(delete_dataset),
        )
        .route(&tables, get(list_tables).post(create_table))
        .route(
            &format!("{tables}/{{table}}"),
            get(get_table).patch(change_table).put(change_table).delete(delete_table),
        )
        .route(&format!("{tables}/{{table}}/deleteIfEmpty"), post(delete_empty_table))
}

async fn create_dataset(State(app): State<App>, call: Call, body: Body) -> Answer {
    let in_url = [("projectId", &call.names.project)];
    let dataset: Dataset = resource(body, "datasetReference", &in_url).await?;
    Ok(reply(&app.backend.tables.create_dataset(&dataset).await?))
}

async fn get_dataset(State(app): State<App>, call: Call) -> Answer {
    Ok(reply(&app.backend.tables.get_dataset(&call.dataset()?).await?))
}

async fn list_datasets(State(app): State<App>, call: Call) -> Answer {
    let page =
        app.backend.tables.list_datasets(&call.names.project, &call.parameters.page_token).await?;
    Ok(list("bigquery#datasetList", "datasets", page))
}

async fn change_dataset(State(app): State<App>, call: Call, body: Body) -> Answer {
    let (api, name) = (&app.backend.tables, call.dataset()?);
    let patch = call.patch(body, async { Ok(api.get_dataset(&name).await?.settings) }).await?;
    Ok(reply(&api.patch_dataset(&name, &patch, call.etag.as_deref()).await?))
}

async fn delete_dataset(State(app): State<App>, call: Call) -> Answer {
    let with_tables = call.parameters.delete_contents.eq_ignore_ascii_case("true");
    app.backend.tables.delete_dataset(&call.dataset()?, with_tables).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn create_table(State(app): State<App>, call: Call, body: Body) -> Answer {
    let in_url = [("projectId", &call.names.project), ("datasetId", &call.names.dataset)];
    let table: Table = resource(body, "tableReference", &in_url).await?;
    Ok(reply(&app.backend.tables.create_table(&table).await?))
}

async fn get_table(State(app): State<App>, call: Call) -> Answer {
    Ok(reply(&app.backend.tables.get_table(&call.table()?).await?))
}

async fn list_tables(State(app): State<App>, call: Call) -> Answer {
    let page =
        app.backend.tables.list_tables(&call.dataset()?, &call.parameters.page_token).await?;
    Ok(list("bigquery#tableList", "tables", page))
}

async fn change_table(State(app): State<App>, call: Call, body: Body) -> Answer {
    let (api, name) = (&app.backend.tables, call.table()?);
    let patch = call.patch(body, async { Ok(api.get_table(&name).await?.settings) }).await?;
    Ok(reply(&api.patch_table(&name, &patch, call.etag.as_deref()).await?))
}

async fn delete_table(State(app): State<App>, call: Call) -> Answer {
    app.backend.tables.delete_table(&call.table()?).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn delete_empty_table(State(app): State<App>, call: Call) -> Answer {
    app.backend.tables.delete_empty_table(&call.table()?, call.parameters.creation_time).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// Reads a resource whose reference may leave out what the URL says, but not contradict it.
async fn resource<T: DeserializeOwned>(
    body: Body,
    reference: &str,
    in_url: &[(&str, &String)],
) -> Result<T, Failure> {
    let mut resource = json_body(body).await?;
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

impl Call {
    /// A PUT is a patch that also removes whatever it leaves out.
    async fn patch(
        &self,
        body: Body,
        current: impl Future<Output = Result<Settings, Failure>>,
    ) -> Result<Settings, Failure> {
        let Value::Object(mut patch) = json_body(body).await? else {
            return Err(invalid("the body must be a JSON object"));
        };
        let current = if self.method == Method::PUT { current.await? } else { Settings::new() };
        for (name, old) in current {
            if let (Value::Object(new), Value::Object(old), "labels") =
                (patch.entry(&name).or_insert(Value::Null), old, &*name)
            {
                old.into_iter().for_each(|(label, _)| _ = new.entry(label).or_insert(Value::Null));
            }
        }
        Ok(patch)
    }

    fn dataset(&self) -> Result<DatasetName, NameError> {
        DatasetName::new(&self.names.project, &self.names.dataset)
    }

    fn table(&self) -> Result<TableName, NameError> {
        self.dataset()?.table(&self.names.table)
    }
}

impl FromRequestParts<App> for Call {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &App) -> Result<Self, Failure> {
        let Path(names) = Path::from_request_parts(parts, state).await.map_err(invalid)?;
        let Query(parameters) = Query::try_from_uri(&parts.uri).map_err(invalid)?;
        let etag = parts.headers.get(IF_MATCH).map(|etag| String::from_utf8_lossy(etag.as_bytes()));
        let etag = etag.map(|etag| etag.trim_matches('"').to_owned()).filter(|etag| etag != "*");
        Ok(Self { method: parts.method.clone(), etag, names, parameters })
    }
}
