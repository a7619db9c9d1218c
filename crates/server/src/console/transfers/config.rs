//! One config, with its buttons and the history of its runs.

use askama::Template;
use axum::response::Response;
use jiff::Timestamp;
use prost_types::FieldMask;
use rowonce_transport::Result;
use rowonce_wire::transfer::start_manual_transfer_runs_request::Time;
use rowonce_wire::transfer::{
    DataSource, DeleteTransferConfigRequest, ListTransferRunsRequest, ListTransferRunsResponse,
    StartManualTransferRunsRequest, StartManualTransferRunsResponse, TransferConfig, TransferState,
    UpdateTransferConfigRequest,
};

use super::run::Run;
use super::{FORM, LIST, RUN, Summary, backfill, params, read_config, read_source, service};
use crate::console::field::{Field, blame};
use crate::console::frame::{Frame, Section, redirect, render_after, unknown_action};
use crate::console::link::{Link, Pairs};
use crate::console::visit::Visit;
use crate::console::widgets::{Command, Pager, Tabs};
use crate::console::{PAGE, tables, text};

const NOTICES: [(&str, &str); 4] = [
    ("save", "The transfer is saved."),
    ("backfill", "The backfill is queued. Its runs start one after another."),
    ("disable", "The transfer is disabled, and makes no runs."),
    ("enable", "The transfer is enabled."),
];
const STATES: [(&str, &str); 6] = [
    ("", "All"),
    ("PENDING", "Pending"),
    ("RUNNING", "Running"),
    ("SUCCEEDED", "Succeeded"),
    ("FAILED", "Failed"),
    ("CANCELLED", "Cancelled"),
];

#[derive(Template)]
#[template(path = "transfer.html")]
struct Page {
    frame: Frame,
    config: Summary,
    /// If its tables are this server's.
    dataset_link: Option<Link>,
    last_error: String,
    /// Each label, and its value.
    params: Vec<(String, String)>,
    is_disabled: bool,
    can_run: bool,
    edit: Link,
    backfill: [Field; 2],
    shows_backfill: bool,
    runs: Vec<Run>,
    is_filtered: bool,
    filter: Tabs,
    pager: Pager,
    command: Command,
}

pub(in crate::console) async fn config(visit: &Visit) -> Result<Response> {
    let config = read_config(visit, visit.query("name")).await?;
    let (mut backfill, mut refusal) = (backfill::fields(&config), None);
    let shows_backfill = visit.posted("action") == "backfill";
    if let Some(form) = &visit.form {
        match act(visit, form, &config).await {
            Ok(next) => return Ok(redirect(next)),
            Err(status) if shows_backfill => {
                backfill.iter_mut().for_each(|field| field.fill(form));
                refusal = Some(status).filter(|it| !blame(&mut backfill.each_mut(), it));
            }
            Err(status) => refusal = Some(status),
        }
    }
    let state = TransferState::from_str_name(visit.query("state"));
    let request = ListTransferRunsRequest {
        parent: config.name.clone(),
        states: state.map(i32::from).into_iter().collect(),
        page_size: PAGE.into(),
        page_token: visit.query("page").into(),
        ..<_>::default()
    };
    let runs: ListTransferRunsResponse = service(visit)?.ask(request).await?;
    let source = read_source(visit, &config.data_source_id).await.ok();
    let summary = Summary::new(visit, &config, source.as_ref());
    let frame = Frame::new(visit, Section::Transfers, &summary.title).noting(visit, &NOTICES);
    let id = rowonce_api::name::last_id(&config.name);
    let page = Page {
        frame: frame.refusing(refusal),
        dataset_link: (!visit.app.console.writes_elsewhere)
            .then(|| tables::dataset_link(visit, &summary.dataset)),
        config: summary,
        last_error: config.error.as_ref().map(text::sentence).unwrap_or_default(),
        params: labelled_params(&config, source.as_ref()),
        is_disabled: config.disabled,
        can_run: !config.disabled && source.as_ref().is_some_and(|it| !it.manual_runs_disabled),
        edit: visit.link(FORM).with("name", &config.name),
        backfill,
        shows_backfill,
        runs: runs.transfer_runs.iter().map(|run| Run::new(visit, run)).collect(),
        is_filtered: state.is_some(),
        filter: Tabs::filter("Runs to show", visit, "state", STATES),
        pager: Pager::by_token(visit, Some(runs.next_page_token)),
        command: Command { text: visit.command(&format!("transfer run {id}")) },
    };
    Ok(render_after(visit, &page))
}

/// Returns the page to go to.
async fn act(visit: &Visit, form: &Pairs, config: &TransferConfig) -> Result<Link> {
    let (service, name, action) = (service(visit)?, config.name.clone(), form.get("action"));
    match action {
        "run" => {
            let now = prost_types::Timestamp { seconds: Timestamp::now().as_second(), nanos: 0 };
            let time = Some(Time::RequestedRunTime(now));
            let started: StartManualTransferRunsResponse =
                service.ask(StartManualTransferRunsRequest { parent: name, time }).await?;
            let run = started.runs.first().map_or("", |run| &run.name);
            return Ok(visit.link(RUN).with("name", run));
        }
        "delete" => {
            service.ask::<_, ()>(DeleteTransferConfigRequest { name }).await?;
            return Ok(visit.link(LIST).with("done", action));
        }
        "backfill" => backfill::start(visit, form, config).await?,
        "disable" | "enable" => {
            let disabled = action == "disable";
            let request = UpdateTransferConfigRequest {
                transfer_config: Some(TransferConfig { name, disabled, ..<_>::default() }),
                update_mask: Some(FieldMask { paths: vec!["disabled".into()] }),
                ..<_>::default()
            };
            service.ask::<_, TransferConfig>(request).await?;
        }
        _ => return Err(unknown_action()),
    }
    Ok(visit.here().with("state", "").with("page", "").with("done", action))
}

/// In the order of the source's parameters.
fn labelled_params(config: &TransferConfig, source: Option<&DataSource>) -> Vec<(String, String)> {
    let known = source.map_or(&[][..], |source| &source.parameters);
    let mut all: Vec<_> = config.params.iter().flat_map(|params| &params.fields).collect();
    let place = |id: &str| known.iter().position(|it| it.param_id == id);
    all.sort_by_key(|(id, _)| place(id));
    let label = |id: &String| place(id).map_or(id, |at| &known[at].display_name).clone();
    all.into_iter().map(|(id, value)| (label(id), params::text(value))).collect()
}
