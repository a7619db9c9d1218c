//! One stream, and its buttons.

use askama::Template;
use axum::response::Response;
use prost_types::FieldMask;
use rowonce_replicate::datastream::Datastream;
use rowonce_transport::Result;
use rowonce_wire::datastream::stream::State;
use rowonce_wire::datastream::{GetStreamRequest, RunStreamRequest, Stream, UpdateStreamRequest};
use rowonce_wire::longrunning::{Operation, WaitOperationRequest, operation};
use rowonce_wire::{Code, Status};

use super::objects::Objects;
use super::service;
use super::summary::Summary;
use crate::console::frame::{Frame, Section, redirect, render_after, unknown_action};
use crate::console::visit::Visit;

#[derive(Template)]
#[template(path = "stream.html")]
struct Page {
    frame: Frame,
    stream: Summary,
    objects: Objects,
}

pub(in crate::console) async fn stream(visit: &Visit) -> Result<Response> {
    let (service, name) = (service(visit)?, visit.query("name"));
    let mut refusal = None;
    if visit.form.is_some() {
        match act(visit, service, name).await {
            Ok(place) => return Ok(redirect(format_args!("{}{place}", visit.here()))),
            Err(status) => refusal = Some(status),
        }
    }
    let stream = if name.starts_with("projects/") {
        let stream = service.ask(GetStreamRequest { name: name.into() }).await?;
        Summary::of_resource(visit, stream).await?
    } else if service.state(name).stream().await?.is_some() {
        Summary::of_command(visit, name.into()).await?
    } else {
        let gone = format!("there is no stream {name:?}; see the list of streams");
        return Err(Status::new(Code::NotFound, gone));
    };
    let objects = Objects::read(visit, &stream).await?;
    let frame = Frame::new(visit, Section::Replication, &stream.title).refusing(refusal);
    Ok(render_after(visit, &Page { frame, stream, objects }))
}

/// Returns the fragment of the place on the page to come back to, if there is one.
async fn act(visit: &Visit, service: &Datastream, name: &str) -> Result<String> {
    let (state, id) = (service.state(name), visit.posted("object"));
    let object = match visit.posted("action") {
        "start-backfill" => state.start_backfill(id, None).await?,
        "stop-backfill" => state.stop_backfill(id).await?,
        "start" => {
            let request = RunStreamRequest { name: name.into(), ..<_>::default() };
            return finish(service, service.ask(request).await?).await.map(|()| String::new());
        }
        "stop" => {
            let state = State::Paused.into();
            let request = UpdateStreamRequest {
                stream: Some(Stream { name: name.into(), state, ..Stream::default() }),
                update_mask: Some(FieldMask { paths: vec!["state".into()] }),
                ..<_>::default()
            };
            return finish(service, service.ask(request).await?).await.map(|()| String::new());
        }
        _ => return Err(unknown_action()),
    };
    Ok(format!("#object-{}", object.id()))
}

/// An operation that outlasts the wait goes on, and the stream's state shows it.
async fn finish(service: &Datastream, begun: Operation) -> Result<()> {
    let ended: Operation =
        service.ask(WaitOperationRequest { name: begun.name, timeout: None }).await?;
    match ended.result {
        Some(operation::Result::Error(status)) => Err(status),
        _ => Ok(()),
    }
}
