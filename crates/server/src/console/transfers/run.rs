//! One run, and its log.

use askama::Template;
use axum::response::Response;
use rowonce_transport::Result;
use rowonce_wire::CancelTransferRunRequest;
use rowonce_wire::transfer::transfer_message::MessageSeverity;
use rowonce_wire::transfer::{
    GetTransferRunRequest, ListTransferLogsRequest, ListTransferLogsResponse, TransferMessage,
    TransferRun, TransferState,
};

use super::{CONFIG, RUN, read_config, service, title};
use crate::console::frame::{Frame, Section, redirect, render_after, unknown_action};
use crate::console::link::Link;
use crate::console::text;
use crate::console::visit::Visit;
use crate::console::widgets::{Badge, Pager, Tabs, Time};

const MESSAGES_PER_PAGE: i32 = 200;
const SEVERITIES: [(&str, &str); 3] = [("", "All"), ("WARNING", "Warnings"), ("ERROR", "Errors")];

#[derive(Template)]
#[template(path = "run.html")]
struct Page {
    frame: Frame,
    run: Run,
    messages: Vec<Message>,
    filter: Tabs,
    pager: Pager,
}

pub(super) struct Run {
    pub(super) link: Link,
    pub(super) run_time: Time,
    pub(super) state: Badge,
    pub(super) started: Time,
    pub(super) took: String,
    pub(super) error: String,
    due: Time,
    has_ended: bool,
}

struct Message {
    time: Time,
    severity: Badge,
    text: String,
}

pub(in crate::console) async fn run(visit: &Visit) -> Result<Response> {
    let (service, name) = (service(visit)?, visit.query("name"));
    let refusal = match visit.posted("action") {
        _ if visit.form.is_none() => None,
        "cancel" => {
            let request = CancelTransferRunRequest { name: name.into() };
            match service.ask::<_, TransferRun>(request).await {
                Ok(_) => return Ok(redirect(visit.here())),
                Err(status) => Some(status),
            }
        }
        _ => Some(unknown_action()),
    };
    let run: TransferRun = service.ask(GetTransferRunRequest { name: name.into() }).await?;
    let config = read_config(visit, name.split("/runs/").next().unwrap_or_default()).await?;
    let severity = MessageSeverity::from_str_name(visit.query("severity"));
    let request = ListTransferLogsRequest {
        parent: name.into(),
        page_token: visit.query("page").into(),
        page_size: MESSAGES_PER_PAGE,
        message_types: severity.map(i32::from).into_iter().collect(),
    };
    let log: ListTransferLogsResponse = service.ask(request).await?;
    let message = |it: TransferMessage| Message {
        time: Time::exact(it.message_time.map(|time| time.seconds)),
        severity: Badge::new(it.severity().as_str_name()),
        text: it.message_text,
    };
    let heading = format!("Run of {}", text::instant(run.run_time.unwrap_or_default().seconds));
    let frame = Frame::new(visit, Section::Transfers, &heading)
        .under(&title(&config), visit.link(CONFIG).with("name", &config.name));
    let page = Page {
        frame: frame.refusing(refusal),
        run: Run::new(visit, &run),
        messages: log.transfer_messages.into_iter().map(message).collect(),
        filter: Tabs::filter("Messages to show", visit, "severity", SEVERITIES),
        pager: Pager::by_token(visit, Some(log.next_page_token)),
    };
    Ok(render_after(visit, &page))
}

impl Run {
    pub(super) fn new(visit: &Visit, run: &TransferRun) -> Self {
        let seconds = |time: Option<prost_types::Timestamp>| time.map(|it| it.seconds);
        let millis =
            |it: prost_types::Timestamp| it.seconds * 1000 + i64::from(it.nanos) / 1_000_000;
        let took = run.start_time.zip(run.end_time).map(|(start, end)| millis(end) - millis(start));
        let error = run.error_status.as_ref().filter(|status| !status.message.is_empty());
        Self {
            link: visit.link(RUN).with("name", &run.name),
            run_time: Time::exact(seconds(run.run_time)),
            state: Badge::new(run.state().as_str_name()),
            started: Time::relative(seconds(run.start_time)),
            took: took.map_or(text::NONE.into(), |it| text::duration(it.max(0).cast_unsigned())),
            error: error.map(text::sentence).unwrap_or_default(),
            due: Time::relative(seconds(run.schedule_time)),
            has_ended: !matches!(run.state(), TransferState::Pending | TransferState::Running),
        }
    }
}
