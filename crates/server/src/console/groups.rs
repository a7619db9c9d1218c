//! The pages of consumer groups.

use askama::Template;
use axum::response::Response;
use jiff::Timestamp;
use rowonce_api::{invalid, unavailable};
use rowonce_transport::Result;
use rowonce_wire::nosql::{Fault, GroupInfo, GroupMember, GroupTable};
use rowonce_wire::{Code, DatasetName, Status};

use super::chart::{Chart, Span};
use super::frame::{Frame, Section, render};
use super::link::Link;
use super::visit::Visit;
use super::widgets::{Badge, Command, Pager};
use super::{PAGE, tables, text};

pub(super) const LIST: &str = "/console/groups";
pub(super) const GROUP: &str = "/console/group";

#[derive(Template)]
#[template(path = "groups.html")]
struct ListPage {
    frame: Frame,
    groups: Vec<Group>,
    pager: Pager,
    command: Command,
}

#[derive(Template)]
#[template(path = "group.html")]
struct GroupPage {
    frame: Frame,
    group: Group,
    chart: Chart,
    command: Command,
}

struct Group {
    info: GroupInfo,
    link: Link,
    state: Badge,
    lag: String,
    oldest: String,
    tables: Vec<Table>,
    members: Vec<Member>,
}

struct Table {
    name: String,
    link: Link,
    lag: String,
    /// Why the group cannot read on, or nothing.
    fault: &'static str,
}

struct Member {
    name: String,
    partitions: u32,
    lag: String,
    silent: String,
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let page = visit.app.warehouse.groups(&visit.project, visit.query("page"), PAGE.into()).await;
    let page = page.map_err(unavailable)?;
    Ok(render(&ListPage {
        frame: Frame::new(visit, Section::Groups, "Consumer groups"),
        groups: page.items.into_iter().map(|info| Group::new(visit, info)).collect(),
        pager: Pager::by_token(visit, page.next),
        command: Command { text: visit.command("tail shop.orders --group billing") },
    }))
}

pub(super) async fn group(visit: &Visit) -> Result<Response> {
    let compartment = DatasetName::new(&visit.project, visit.query("compartment"));
    let name = (compartment.map_err(invalid)?, visit.query("id").to_owned());
    let info = visit.app.warehouse.group(&name).await.map_err(unavailable)?.ok_or_else(|| {
        let gone = format!("{} has no group {:?}; see the list of groups", name.0, name.1);
        Status::new(Code::NotFound, gone)
    })?;
    let (lags, now) = (&visit.app.console.lags, Timestamp::now().as_second());
    lags.note(name.clone(), info.lag(), now);
    let span = Span::chosen(visit, lags.reach_seconds(&name).min(3600));
    let group = Group::new(visit, info);
    let tables: Vec<_> = group.tables.iter().map(|it| text::shell_word(&it.name)).collect();
    let (tables, id) = (tables.join(" "), text::shell_word(&name.1));
    let join = format!("tail {tables} --group={id} --compartment {}", name.0.id());
    Ok(render(&GroupPage {
        frame: Frame::new(visit, Section::Groups, &name.1),
        chart: Chart::lag(visit, span, now, &lags.peaks(&name, span, now)),
        command: Command { text: visit.command(&join) },
        group,
    }))
}

impl Group {
    fn new(visit: &Visit, info: GroupInfo) -> Self {
        let table = |it: &GroupTable| {
            let name = format!("{}.{}", it.compartment, it.name);
            let (link, fault) = (tables::link(visit, &name), it.fault.map_or("", explain));
            Table { name, link, lag: text::count(it.lag), fault }
        };
        let member = |it: &GroupMember| Member {
            name: it.static_id.clone().unwrap_or_else(|| it.id.clone()),
            partitions: it.partitions,
            lag: text::count(it.lag),
            silent: text::duration(it.silent_ms),
        };
        let state = match info.members.is_empty() {
            _ if info.tables.iter().any(|table| table.fault.is_some()) => "STUCK",
            true => "IDLE",
            false => "READING",
        };
        Self {
            link: visit.link(GROUP).with("compartment", &info.compartment).with("id", &info.id),
            state: Badge::new(state),
            lag: text::count(info.lag()),
            oldest: info.oldest_uncommitted_ms.map_or(text::NONE.into(), text::duration),
            tables: info.tables.iter().map(table).collect(),
            members: info.members.iter().map(member).collect(),
            info,
        }
    }
}

fn explain(fault: Fault) -> &'static str {
    match fault {
        Fault::FellBehind => "Unread events are no longer kept. Join with --force-reset.",
        Fault::Cleared => "The table was truncated or replaced. Join with --force-reset.",
        Fault::KeyChanged => "The table's primary key was changed. Join with --force-reset.",
        Fault::TableGone => "The table was deleted. Join again without it.",
        Fault::NotEnabled => "The table's change stream is off. Switch it on.",
        other => other.name(),
    }
}
