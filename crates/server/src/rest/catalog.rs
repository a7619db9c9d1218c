//! The datasets and tables of BigQuery's REST API.

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use http::{Method, StatusCode};
use rowonce_transport::{Dataset, Page, Settings, Table};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::call::Call;
use super::{Answer, Failure, PROJECT, invalid, json_body, list, reply};
use crate::App;

pub(super) fn routes() -> Router<App> {
    let datasets = &format!("{PROJECT}/datasets");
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
    let mut page =
        app.backend.tables.list_datasets(&call.names.project, &call.parameters.page_token).await?;
    page.items.retain(|it| call.parameters.all.is_set() || !it.name.id().starts_with('_'));
    limit(&mut page, call.parameters.max_results, |dataset| dataset.name.id());
    Ok(list("bigquery#datasetList", "datasets", page))
}

async fn change_dataset(State(app): State<App>, call: Call, body: Body) -> Answer {
    let (api, name) = (&app.backend.tables, call.dataset()?);
    let patch = call.patch(body, async { Ok(api.get_dataset(&name).await?.settings) }).await?;
    Ok(reply(&api.patch_dataset(&name, &patch, call.etag.as_deref()).await?))
}

async fn delete_dataset(State(app): State<App>, call: Call) -> Answer {
    let with_tables = call.parameters.delete_contents.is_set();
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
    let mut page =
        app.backend.tables.list_tables(&call.dataset()?, &call.parameters.page_token).await?;
    limit(&mut page, call.parameters.max_results, |table| table.name.id());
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

/// A page's token is the id of the entry before it.
fn limit<T>(page: &mut Page<T>, most: Option<u64>, id: fn(&T) -> &str) {
    if let Some(most) = most.filter(|&most| most > 0 && most < page.items.len() as u64) {
        page.items.truncate(most as usize);
        page.next = page.items.last().map(|last| id(last).into());
    }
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
}
