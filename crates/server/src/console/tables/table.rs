//! One table: its figures and its chart, above one of its tabs.

use askama::Template;
use axum::response::Response;
use jiff::Timestamp;
use rowonce_api::invalid;
use rowonce_transport::{Result, Table, TableApi};
use rowonce_wire::TableName;

use super::tabs::{Columns, Rows, Streams};
use crate::console::chart::{Chart, Span};
use crate::console::frame::{Frame, Section, render};
use crate::console::visit::Visit;
use crate::console::widgets::{Pager, Tabs, Time};
use crate::console::{PAGE, text};

const TABS: [(&str, &str); 3] = [("", "Rows"), ("schema", "Schema"), ("streams", "Streams")];

#[derive(Template)]
#[template(path = "table.html")]
struct Page {
    frame: Frame,
    description: String,
    row_count: String,
    size: String,
    column_count: usize,
    created: Time,
    modified: Time,
    chart: Option<Chart>,
    tabs: Tabs,
    rows: Option<Rows>,
    columns: Option<Columns>,
    streams: Option<Streams>,
    /// Why the rows or their times cannot be read, or nothing. The rest is still worth showing.
    damage: String,
}

pub(in crate::console) async fn table(visit: &Visit) -> Result<Response> {
    let name = TableName::parse(visit.query("name"), &visit.project).map_err(invalid)?;
    let (warehouse, tab) = (&visit.app.warehouse, visit.query("tab"));
    let table = warehouse.get_table(&name).await?;
    let has_rows = !matches!(tab, "schema" | "streams");
    let limit = if has_rows { PAGE.into() } else { 0 };
    let texts = warehouse.row_texts(&name, Pager::start(visit), limit).await;
    let chart = arrivals(visit, &table).await;
    let streams = match tab {
        "streams" => Some(Streams::read(visit, &name).await?),
        _ => None,
    };
    let (total, is_exact) =
        texts.as_ref().map_or((table.rows.unwrap_or(0), false), |it| (it.total, it.is_merged));
    let description = table.settings.get("description").and_then(|it| it.as_str());
    let (title, dataset) = (name.id(), name.dataset().id());
    Ok(render(&Page {
        frame: Frame::new(visit, Section::Tables, title)
            .under(dataset, super::dataset_link(visit, dataset)),
        description: description.unwrap_or_default().into(),
        row_count: super::row_count(total, is_exact),
        size: text::size(table.bytes.unwrap_or(0)),
        column_count: table.schema.fields().len(),
        created: Time::relative(table.created_millis.map(|it| it / 1000)),
        modified: Time::relative(table.modified_millis.map(|it| it / 1000)),
        damage: texts
            .as_ref()
            .err()
            .or(chart.as_ref().err())
            .map(text::sentence)
            .unwrap_or_default(),
        chart: chart.ok(),
        tabs: Tabs::filter("Parts of the table", visit, "tab", TABS),
        rows: texts.ok().filter(|_| has_rows).map(|texts| Rows::new(visit, &table, texts)),
        columns: (tab == "schema").then(|| Columns::new(&table)),
        streams,
    }))
}

/// By default it reaches back to the table's creation or by a day, or else to its last change.
async fn arrivals(visit: &Visit, table: &Table) -> Result<Chart> {
    let now = Timestamp::now().as_second();
    let age = |millis: Option<i64>| now - millis.unwrap_or(0) / 1000;
    let reach = age(table.created_millis).min(86_400).max(age(table.modified_millis));
    let span = Span::chosen(visit, reach);
    let (first, last) = span.steps_until(now).into_inner();
    let edges: Vec<_> = (first..=last + 1).map(|it| it * span.step_seconds * 1_000_000).collect();
    let rows = visit.app.warehouse.arrivals(&table.name, &edges).await?;
    Ok(Chart::arrivals(visit, span, now, &rows))
}
