//! The form that creates or changes a config. It is sent to be saved, or only to be checked.

use askama::Template;
use axum::response::Response;
use jiff::Timestamp;
use prost_types::FieldMask;
use rowonce_transfer::Likeness;
use rowonce_transport::Result;
use rowonce_wire::transfer::{
    CreateTransferConfigRequest, ListTransferConfigsRequest, ListTransferConfigsResponse,
    TransferConfig, UpdateTransferConfigRequest,
};
use rowonce_wire::{Code, Status};

use super::draft::{CODE, Draft, Fields, PATHS};
use super::{CONFIG, LIST, SOURCES, is_on_demand, read_config, read_source, service, title};
use crate::console::field::blame;
use crate::console::frame::{Frame, Section, redirect, render, render_after};
use crate::console::link::Link;
use crate::console::text;
use crate::console::visit::Visit;
use crate::console::widgets::Time;

const PREVIEWED_RUNS: usize = 5;

#[derive(Template)]
#[template(path = "transfer_form.html")]
struct Page {
    frame: Frame,
    description: String,
    fields: Fields,
    /// Whether a parameter that is usually folded away has a value or an error.
    shows_more: bool,
    /// Each as a date, and as the time until then.
    next_runs: Vec<(Time, String)>,
    /// Why there are none.
    no_runs: &'static str,
    save_label: &'static str,
    back: Link,
}

pub(in crate::console) async fn form(visit: &Visit) -> Result<Response> {
    let (service, name) = (service(visit)?, visit.query("name"));
    let stored = match name {
        "" => TransferConfig { data_source_id: visit.query("source").into(), ..<_>::default() },
        name => read_config(visit, name).await?,
    };
    let source = read_source(visit, &stored.data_source_id).await?;
    let draft =
        Draft { source: &source, rules: service.rules(&source.data_source_id)?, stored: &stored };
    let (mut fields, is_saving) = (draft.fields(), visit.posted("action") == "save");
    let (mut config, mut flaws) = (stored.clone(), Vec::new());
    if let Some(form) = &visit.form {
        fields.all().into_iter().for_each(|field| field.fill(form));
        (config, flaws) = draft.config(form);
        if is_saving && flaws.is_empty() {
            match save(visit, config.clone()).await {
                Ok(saved) => return Ok(redirect(saved.with("done", "save"))),
                Err(refusal) => flaws.push(refusal),
            }
        }
        flaws.extend(service.flaws(&visit.project, &config));
        // Nobody is told off for a field that they have not come to yet.
        flaws.retain(|flaw| is_saving || !flaw.message.ends_with(" is required"));
    }
    let has_flaws = !flaws.is_empty();
    flaws.retain(|flaw| !blame(&mut fields.all(), flaw));

    let next_runs = service.next_runs(&config, PREVIEWED_RUNS).await;
    let no_runs = match next_runs {
        Err(_) => "None, until the schedule is mended.",
        _ if is_on_demand(&config) => "None. It runs only when you ask.",
        _ if config.disabled => "None, while it is disabled.",
        _ => "None. The schedule has no time left before its end.",
    };
    let config_page = visit.link(CONFIG).with("name", name);
    let (mut frame, save_label, back) = match name {
        "" => {
            let frame = Frame::new(visit, Section::Transfers, &source.display_name);
            (frame.under("New transfer", visit.link(SOURCES)), "Create transfer", visit.link(LIST))
        }
        _ => {
            let frame = Frame::new(visit, Section::Transfers, "Edit transfer");
            (frame.under(&title(&stored), config_page.clone()), "Save", config_page)
        }
    };
    if has_flaws && is_saving {
        let why = flaws.first().map_or("See the messages below.".into(), text::sentence);
        frame.refusal = format!("Nothing was saved. {why}");
    }
    let page = Page {
        frame,
        description: source.description.clone(),
        shows_more: fields.more.iter().any(|it| it.value.len() + it.error.len() > 0),
        fields,
        next_runs: next_runs.unwrap_or_default().into_iter().map(previewed).collect(),
        no_runs,
        save_label,
        back,
    };
    Ok(if is_saving { render_after(visit, &page) } else { render(&page) })
}

fn previewed(run: Timestamp) -> (Time, String) {
    let is_due = run <= Timestamp::now();
    let wait = if is_due { "at once".into() } else { text::from_now(run.as_second()) };
    (Time::exact(Some(run.as_second())), wait)
}

/// Returns the config's page.
async fn save(visit: &Visit, config: TransferConfig) -> Result<Link> {
    let (service, is_new) = (service(visit)?, config.name.is_empty());
    if is_new {
        refuse_twin(visit, &config).await?;
    }
    let (transfer_config, authorization_code) = (Some(config), visit.posted(CODE).trim().into());
    let saved: TransferConfig = if is_new {
        let parent = format!("projects/{}", visit.project);
        let request = CreateTransferConfigRequest {
            parent,
            transfer_config,
            authorization_code,
            ..<_>::default()
        };
        service.ask(request).await?
    } else {
        let request = UpdateTransferConfigRequest {
            transfer_config,
            update_mask: Some(FieldMask { paths: PATHS.map(String::from).into() }),
            authorization_code,
            ..<_>::default()
        };
        service.ask(request).await?
    };
    Ok(visit.link(CONFIG).with("name", saved.name))
}

async fn refuse_twin(visit: &Visit, new: &TransferConfig) -> Result<()> {
    let mut request = ListTransferConfigsRequest {
        parent: format!("projects/{}", visit.project),
        data_source_ids: vec![new.data_source_id.clone()],
        ..<_>::default()
    };
    loop {
        let page: ListTransferConfigsResponse = service(visit)?.ask(request.clone()).await?;
        if page.transfer_configs.iter().any(|old| Likeness::of(old, new) == Some(Likeness::Twin)) {
            let problem = "a transfer with this name, source and dataset exists, and with both, \
                           rows could be loaded twice; edit that one, or choose another name";
            return Err(Status::new(Code::AlreadyExists, problem));
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(());
        }
    }
}
