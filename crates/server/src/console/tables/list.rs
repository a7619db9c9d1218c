//! The tables of a project.

use askama::Template;
use axum::response::Response;
use rowonce_transport::Result;
use rowonce_warehouse::TableSummary;

use crate::console::frame::{Frame, Section, render};
use crate::console::link::Link;
use crate::console::visit::Visit;
use crate::console::widgets::{Command, Pager, Time};
use crate::console::{PAGE, text};

#[derive(Template)]
#[template(path = "tables.html")]
struct Page {
    frame: Frame,
    /// What the names must start with.
    start: String,
    tables: Vec<Entry>,
    pager: Pager,
    command: Command,
}

struct Entry {
    dataset: String,
    id: String,
    link: Link,
    rows: String,
    columns: usize,
    size: String,
    modified: Time,
}

pub(in crate::console) async fn list(visit: &Visit) -> Result<Response> {
    let (warehouse, start) = (&visit.app.warehouse, visit.query("start").trim());
    let page =
        warehouse.table_summaries(&visit.project, start, visit.query("page"), PAGE.into()).await?;
    let entry = |table: &TableSummary| {
        let (dataset, id) = (table.name.dataset().id(), table.name.id());
        Entry {
            dataset: dataset.into(),
            id: id.into(),
            link: super::link(visit, &format!("{dataset}.{id}")),
            rows: super::row_count(table.rows, table.is_counted),
            columns: table.columns,
            size: text::size(table.bytes),
            modified: Time::relative(Some(table.modified_millis / 1000)),
        }
    };
    Ok(render(&Page {
        frame: Frame::new(visit, Section::Tables, "Tables"),
        start: start.into(),
        tables: page.items.iter().map(entry).collect(),
        pager: Pager::by_token(visit, page.next),
        command: Command { text: visit.command("load shop.orders orders.csv") },
    }))
}
