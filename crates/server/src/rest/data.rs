//! `tabledata.list` and `tabledata.insertAll`.

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::routing::{get, post};
use rowonce_warehouse::RowPage;
use serde_json::{Value, json};

use super::call::Call;
use super::{Answer, PROJECT, json_response, read_body, reply};
use crate::App;

pub(super) fn routes() -> Router<App> {
    let table = format!("{PROJECT}/datasets/{{dataset}}/tables/{{table}}");
    Router::new()
        .route(&format!("{table}/data"), get(list))
        .route(&format!("{table}/insertAll"), post(insert_all))
}

async fn list(State(app): State<App>, call: Call) -> Answer {
    let page = app.warehouse.list_rows(&call.table()?, &call.parameters.rows()).await?;
    with_rows(json!({"kind": "bigquery#tableDataList"}), page)
}

async fn insert_all(State(app): State<App>, call: Call, body: Body) -> Answer {
    Ok(reply(&app.warehouse.insert_all(&call.table()?, read_body(body).await?).await?))
}

/// The rows are JSON already, so they are spliced in.
pub(super) fn with_rows(mut response: Value, page: RowPage) -> Answer {
    response["totalRows"] = page.total.to_string().into();
    if let Some(next) = page.next {
        response["pageToken"] = next.into();
    }
    let mut body = response.to_string().into_bytes();
    if !page.rows.is_empty() {
        body.pop();
        body = [&body[..], b",\"rows\":[", &page.rows, b"]}"].concat();
    }
    Ok(json_response(body))
}
