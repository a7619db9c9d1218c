//! The configs of a project, and the data sources for a new one.

use askama::Template;
use axum::response::Response;
use rowonce_transfer::Transfers;
use rowonce_transport::Result;
use rowonce_wire::transfer::{
    DataSource, ListDataSourcesRequest, ListDataSourcesResponse, ListTransferConfigsRequest,
    ListTransferConfigsResponse,
};

use super::{FORM, SOURCES, Summary, read_source, service};
use crate::console::PAGE;
use crate::console::frame::{Frame, Section, render};
use crate::console::link::Link;
use crate::console::visit::Visit;
use crate::console::widgets::{Command, Pager};

const NOTICES: [(&str, &str); 1] =
    [("delete", "The transfer is deleted, with its runs and logs. Its tables stay.")];
const EXAMPLE: &str = "transfer create local_files shop --name orders \\\n  \
    --schedule 'every day 02:00' -p data_path='*.csv' -p skip_leading_rows=1 \\\n  \
    -p destination_table_name_template=orders";

#[derive(Template)]
#[template(path = "transfers.html")]
struct ListPage {
    frame: Frame,
    configs: Vec<Summary>,
    pager: Pager,
    new: Link,
    command: Command,
}

#[derive(Template)]
#[template(path = "sources.html")]
struct SourcesPage {
    frame: Frame,
    sources: Vec<(Link, DataSource)>,
    pager: Pager,
}

pub(in crate::console) async fn list(visit: &Visit) -> Result<Response> {
    let request = ListTransferConfigsRequest {
        parent: format!("projects/{}", visit.project),
        page_size: PAGE.into(),
        page_token: visit.query("page").into(),
        ..<_>::default()
    };
    let page: ListTransferConfigsResponse = service(visit)?.ask(request).await?;
    let mut configs = Vec::new();
    for mut config in page.transfer_configs {
        Transfers::flatten_schedule(&mut config);
        let source = read_source(visit, &config.data_source_id).await.ok();
        configs.push(Summary::new(visit, &config, source.as_ref()));
    }
    Ok(render(&ListPage {
        frame: Frame::new(visit, Section::Transfers, "Transfers").noting(visit, &NOTICES),
        configs,
        pager: Pager::by_token(visit, Some(page.next_page_token)),
        new: visit.link(SOURCES),
        command: Command { text: visit.command(EXAMPLE) },
    }))
}

pub(in crate::console) async fn sources(visit: &Visit) -> Result<Response> {
    let request = ListDataSourcesRequest {
        parent: format!("projects/{}", visit.project),
        page_size: PAGE.into(),
        page_token: visit.query("page").into(),
    };
    let page: ListDataSourcesResponse = service(visit)?.ask(request).await?;
    let linked = |it: DataSource| (visit.link(FORM).with("source", &it.data_source_id), it);
    Ok(render(&SourcesPage {
        frame: Frame::new(visit, Section::Transfers, "New transfer"),
        sources: page.data_sources.into_iter().map(linked).collect(),
        pager: Pager::by_token(visit, Some(page.next_page_token)),
    }))
}
