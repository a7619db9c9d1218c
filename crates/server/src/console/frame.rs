//! What surrounds every page, and the responses that pages become.

use std::fmt::Display;

use askama::Template;
use axum::response::{Html, IntoResponse, Redirect, Response};
use http::StatusCode;
use rowonce_transport::remote::http_status;
use rowonce_wire::{Code, Status};

use super::link::Link;
use super::visit::Visit;
use super::widgets::Choice;
use super::{assets, groups, replication, tables, text, transfers};

const SECTIONS: [(Section, &str, &str); 4] = [
    (Section::Tables, "Tables", tables::LIST),
    (Section::Replication, "Replication", replication::LIST),
    (Section::Groups, "Consumers", groups::LIST),
    (Section::Transfers, "Transfers", transfers::LIST),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    None,
    Tables,
    Replication,
    Groups,
    Transfers,
}

#[derive(Default)]
pub(super) struct Frame {
    pub(super) title: String,
    pub(super) assets_version: u64,
    /// Empty for a visitor who has not been admitted.
    pub(super) sections: Vec<Choice>,
    /// The pages above this one.
    pub(super) trail: Vec<Choice>,
    pub(super) project: String,
    pub(super) projects: Vec<Choice>,
    /// Where a change of project leads.
    pub(super) section_path: &'static str,
    pub(super) can_sign_out: bool,
    /// What has just been done.
    pub(super) notice: &'static str,
    /// Why it was not.
    pub(super) refusal: String,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct Problem {
    frame: Frame,
    message: String,
}

impl Frame {
    pub(super) fn bare(title: &str) -> Self {
        Self { title: title.into(), assets_version: *assets::VERSION, ..Self::default() }
    }

    pub(super) fn new(visit: &Visit, section: Section, title: &str) -> Self {
        let own = SECTIONS.iter().find(|it| it.0 == section);
        let section_path = own.map_or(tables::LIST, |it| it.2);
        let choice = |&(it, label, path): &(Section, &str, &str)| {
            Choice::new(label, visit.link(path), it == section)
        };
        let project = |id: &String| {
            Choice::new(id, Link::new(section_path).with("project", id), *id == visit.project)
        };
        Self {
            sections: SECTIONS.iter().map(choice).collect(),
            trail: own.filter(|it| it.2 != visit.path()).map(choice).into_iter().collect(),
            project: visit.project.clone(),
            projects: visit.projects.iter().map(project).collect(),
            section_path,
            can_sign_out: !visit.app.guard.tokens().is_empty(),
            ..Self::bare(title)
        }
    }

    pub(super) fn under(mut self, label: &str, link: Link) -> Self {
        self.trail.push(Choice::new(label, link, false));
        self
    }

    /// Shows the notice whose key is in the URL. So a link cannot put words into our mouth.
    pub(super) fn noting(mut self, visit: &Visit, notices: &[(&str, &'static str)]) -> Self {
        let notice = notices.iter().find(|it| it.0 == visit.query("done") && visit.form.is_none());
        self.notice = notice.map_or("", |it| it.1);
        self
    }

    pub(super) fn refusing(mut self, refusal: Option<Status>) -> Self {
        self.refusal = refusal.map(text::sentence).unwrap_or_default();
        self
    }
}

pub(super) fn render(page: &impl Template) -> Response {
    Html(page.render().expect("memory takes any text")).into_response()
}

/// For a page that shows why its form was refused, if it was sent one.
pub(super) fn render_after(visit: &Visit, page: &impl Template) -> Response {
    let status = if visit.form.is_some() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    (status, render(page)).into_response()
}

pub(super) fn redirect(to: impl Display) -> Response {
    Redirect::to(&to.to_string()).into_response()
}

pub(super) fn problem(frame: Frame, status: Status) -> Response {
    let title = match status.code() {
        Code::NotFound => "Not found",
        Code::InvalidArgument | Code::PermissionDenied => "Refused",
        _ => "This page cannot be shown",
    };
    let (frame, http) = (Frame { title: title.into(), ..frame }, http_status(&status).0);
    (http, render(&Problem { frame, message: text::sentence(status) })).into_response()
}

/// For a form that names no action of its page's.
pub(super) fn unknown_action() -> Status {
    rowonce_api::invalid("this page has no such action; reload it, and try again")
}
