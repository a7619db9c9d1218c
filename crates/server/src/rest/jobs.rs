//! Jobs and queries.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::routing::{get, post};
use rowonce_warehouse::{QueryState, RowRequest};
use rowonce_wire::Code;
use serde_json::{Value, json};

use super::call::Call;
use super::data::with_rows;
use super::{Answer, PROJECT, invalid, json_body, list, number, reply};
use crate::App;

const USUAL_WAIT_MILLIS: u64 = 10_000;
const LONGEST_WAIT_MILLIS: u64 = 60_000;

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route(&format!("{PROJECT}/jobs"), get(list_jobs).post(insert))
        .route(&format!("{PROJECT}/jobs/{{job}}"), get(get_job))
        .route(&format!("{PROJECT}/jobs/{{job}}/cancel"), post(cancel))
        .route(&format!("{PROJECT}/queries"), post(query))
        .route(&format!("{PROJECT}/queries/{{job}}"), get(get_results))
}

async fn insert(State(app): State<App>, call: Call, body: Body) -> Answer {
    Ok(reply(&app.backend.jobs.insert_job(&call.names.project, &json_body(body).await?).await?))
}

async fn get_job(State(app): State<App>, Call { names, .. }: Call) -> Answer {
    Ok(reply(&app.backend.jobs.get_job(&names.project, &names.job, "").await?))
}

async fn list_jobs(State(app): State<App>, call: Call) -> Answer {
    let page = app.warehouse.list_jobs(&call.names.project, &call.parameters.page_token).await?;
    Ok(list("bigquery#jobList", "jobs", page))
}

async fn cancel(State(app): State<App>, Call { names, .. }: Call) -> Answer {
    let job = app.warehouse.cancel_job(&names.project, &names.job).await?;
    Ok(reply(&json!({"kind": "bigquery#jobCancelResponse", "job": job})))
}

/// A query job and its first page in one call.
async fn query(State(app): State<App>, call: Call, body: Body) -> Answer {
    let (request, project) = (json_body(body).await?, &call.names.project);
    if request["queryResultsFormat"] == "ARROW" {
        return Err(invalid(
            "rowonce gives no Arrow here; read the job's destination table instead",
        ));
    }
    // A repeat of the request then finds its job, and does not run again.
    let id = request["requestId"].as_str().map(|id| format!("query_{id}"));
    let settings = ["query", "queryParameters", "parameterMode", "defaultDataset", "useLegacySql"];
    let query: serde_json::Map<_, _> = settings
        .iter()
        .filter_map(|&name| Some((name.into(), request.get(name)?.clone())))
        .collect();
    let is_dry_run = !matches!(request["dryRun"], Value::Null | Value::Bool(false));
    let job = json!({
        "jobReference": {"jobId": id, "location": request["location"]},
        "configuration": {"query": query, "dryRun": is_dry_run},
    });
    let job = match app.backend.jobs.insert_job(project, &job).await {
        Err(status) if status.code() == Code::AlreadyExists => job,
        inserted => inserted?,
    };
    if is_dry_run {
        let schema = &job["statistics"]["query"]["schema"];
        return Ok(reply(
            &json!({"jobComplete": true, "schema": schema, "totalBytesProcessed": "0"}),
        ));
    }
    let rows = RowRequest {
        limit: number(&request["maxResults"]),
        int64_timestamps: request["formatOptions"]["useInt64Timestamp"] == true,
        ..RowRequest::default()
    };
    let id = job["jobReference"]["jobId"].as_str().unwrap_or_default();
    results(&app, [project, id], number(&request["timeoutMs"]), &rows, "bigquery#queryResponse")
        .await
}

async fn get_results(State(app): State<App>, Call { names, parameters, .. }: Call) -> Answer {
    let (job, kind) = ([&*names.project, &names.job], "bigquery#getQueryResultsResponse");
    results(&app, job, parameters.timeout_ms, &parameters.rows(), kind).await
}

async fn results(
    app: &App,
    [project, id]: [&str; 2],
    wait: Option<u64>,
    rows: &RowRequest,
    kind: &str,
) -> Answer {
    let wait = Duration::from_millis(wait.unwrap_or(USUAL_WAIT_MILLIS).min(LONGEST_WAIT_MILLIS));
    let QueryState { mut response, results } = app.warehouse.await_query(project, id, wait).await?;
    response["kind"] = kind.into();
    let Some(table) = results else { return Ok(reply(&response)) };
    let page = app.warehouse.list_rows(&table, rows).await?;
    response["schema"] = json!(page.schema);
    with_rows(response, page)
}
