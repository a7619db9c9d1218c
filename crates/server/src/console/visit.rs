//! One request for a page.

use std::time::Duration;

use axum::body::to_bytes;
use axum::extract::Request;
use http::Method;
use http::header::ORIGIN;
use rowonce_api::invalid;
use rowonce_transport::Result;
use rowonce_wire::{DEFAULT_PROJECT, DatasetName};

use super::link::{Link, Pairs};
use super::text::shell_word;
use crate::{App, guard};

const MAX_LISTED_PROJECTS: usize = 50;
const FORM_WITHIN: Duration = Duration::from_secs(10);

pub(super) struct Visit {
    pub(super) app: App,
    /// `http://HOST:PORT`, as the visitor knows it.
    pub(super) origin: String,
    /// Only a POST has one.
    pub(super) form: Option<Pairs>,
    pub(super) project: String,
    /// Those to offer.
    pub(super) projects: Vec<String>,
    url: Link,
}

impl Visit {
    pub(super) async fn read(app: App, request: Request, max_form_bytes: usize) -> Result<Self> {
        // A form's origin shows the TLS that a proxy in front has ended.
        let origin = guard::header(&request, ORIGIN).map(String::from).unwrap_or_else(|| {
            format!("{}://{}", app.scheme, guard::host(&request).unwrap_or("localhost"))
        });
        let query = Pairs::parse(request.uri().query().unwrap_or_default().as_bytes());
        let (url, mut form) = (Link { path: request.uri().path().into(), query }, None);
        if request.method() == Method::POST {
            let body = to_bytes(request.into_body(), max_form_bytes);
            let Ok(Ok(body)) = tokio::time::timeout(FORM_WITHIN, body).await else {
                return Err(invalid(format_args!(
                    "a form may have {} KiB, and must arrive within {FORM_WITHIN:?}; go back and \
                     send it again",
                    max_form_bytes >> 10
                )));
            };
            form = Some(Pairs::parse(&body));
        }
        let project = app.project.as_deref().unwrap_or(DEFAULT_PROJECT).into();
        Ok(Self { app, origin, form, project, projects: Vec::new(), url })
    }

    /// Takes the one in the URL, or else the server's own, unless only others have datasets.
    pub(super) async fn choose_project(&mut self) -> Result<()> {
        let mut projects = self.app.warehouse.projects(MAX_LISTED_PROJECTS).await?;
        let own = self.project.clone();
        self.project = match self.query("project").trim() {
            "" if projects.contains(&own) => own.clone(),
            "" => projects.first().unwrap_or(&own).clone(),
            asked => DatasetName::new(asked, "any").map_err(invalid)?.project().into(),
        };
        projects.extend([own, self.project.clone()]);
        projects.sort();
        projects.dedup();
        self.projects = projects;
        Ok(())
    }

    pub(super) fn path(&self) -> &str {
        &self.url.path
    }

    pub(super) fn query(&self, key: &str) -> &str {
        self.url.query.get(key)
    }

    /// Empty unless the form has it.
    pub(super) fn posted(&self, key: &str) -> &str {
        self.form.as_ref().map_or("", |form| form.get(key))
    }

    /// This page, without the news of what was last done.
    pub(super) fn here(&self) -> Link {
        self.url.clone().with("done", "")
    }

    /// A page in this project.
    pub(super) fn link(&self, path: &str) -> Link {
        Link::new(path).with("project", &self.project)
    }

    /// A command that works on this server and project.
    pub(super) fn command(&self, words: &str) -> String {
        let token = if self.app.guard.tokens().is_empty() { "" } else { " --token-file FILE" };
        let (url, project) = (shell_word(&self.origin), &self.project);
        format!("rowonce {words} --endpoint {url} --project {project}{token}")
    }
}
