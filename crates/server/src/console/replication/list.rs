//! The streams of a project, and those of the store's commands.

use askama::Template;
use axum::response::Response;
use rowonce_transport::Result;
use rowonce_wire::datastream::{ListStreamsRequest, ListStreamsResponse};

use super::objects::tally;
use super::service;
use super::summary::Summary;
use crate::console::frame::{Frame, Section, render};
use crate::console::visit::Visit;
use crate::console::widgets::{Command, Pager};
use crate::console::{PAGE, text};

/// For the whole list. A stream with more objects than are left does not show their errors there.
const MAX_OBJECTS_READ: usize = 2000;

#[derive(Template)]
#[template(path = "streams.html")]
struct Page {
    frame: Frame,
    entries: Vec<Entry>,
    /// How many streams of commands are left out.
    unlisted: usize,
    pager: Pager,
    /// None in a cluster, whose store a command cannot share.
    command: Option<Command>,
    calls: Command,
}

struct Entry {
    stream: Summary,
    objects: usize,
    with_errors: Option<usize>,
}

/// The calls that make a stream of Datastream's.
#[derive(Template)]
#[template(path = "stream_calls.txt")]
struct Calls<'a> {
    api: String,
    project: &'a str,
    has_token: bool,
}

pub(in crate::console) async fn list(visit: &Visit) -> Result<Response> {
    let (service, project) = (service(visit)?, &visit.project);
    let request = ListStreamsRequest {
        parent: format!("projects/{project}/locations/-"),
        page_size: PAGE.into(),
        page_token: visit.query("page").into(),
        ..<_>::default()
    };
    let page: ListStreamsResponse = service.ask(request).await?;
    let (mut streams, mut unlisted) = (Vec::new(), 0);
    if visit.query("page").is_empty() {
        let names = service.other_streams().await?;
        unlisted = names.len().saturating_sub(PAGE.into());
        for name in names.into_iter().take(PAGE.into()) {
            streams.push(Summary::of_command(visit, name).await?);
        }
    }
    for stream in page.streams {
        streams.push(Summary::of_resource(visit, stream).await?);
    }
    let (mut entries, mut reads) = (Vec::new(), MAX_OBJECTS_READ);
    for stream in streams {
        let (objects, with_errors) = tally(&service.state(&stream.name), &mut reads).await?;
        entries.push(Entry { stream, objects, with_errors });
    }
    let folder = visit.app.warehouse.folder().and_then(|it| std::path::absolute(it).ok());
    let command = folder.map(|folder| Command {
        text: format!(
            "rowonce replicate postgres://app@db/shop shop --data {} --project {project}",
            text::shell_word(&folder.to_string_lossy())
        ),
    });
    let api = text::shell_word(&format!("{}/v1", visit.origin));
    let calls = Calls { api, project, has_token: !visit.app.guard.tokens().is_empty() };
    Ok(render(&Page {
        frame: Frame::new(visit, Section::Replication, "Replication"),
        entries,
        unlisted,
        pager: Pager::by_token(visit, Some(page.next_page_token)),
        command,
        calls: Command { text: calls.to_string() },
    }))
}
