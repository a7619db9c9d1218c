//! Fetches a report's pages into files.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use reqwest::header::{CONTENT_TYPE, HeaderMap, LINK, LOCATION};
use reqwest::{Client, Response, StatusCode};
use rowonce_wire::Code;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::oauth::Oauth;
use super::request::Request;
use super::web;
use crate::source::{Failure, Run};
use crate::sources::no_room;

const MAX_REDIRECTS: usize = 10;
const MAX_PAGES: usize = 10_000;
const MAX_BYTES: u64 = 100 << 30;

pub(super) struct Download<'a> {
    run: &'a Run,
    client: Client,
    request: Request,
    oauth: Option<&'a Arc<Oauth>>,
    token: Option<String>,
    bytes: u64,
}

impl<'a> Download<'a> {
    pub(super) fn new(
        run: &'a Run,
        request: Request,
        oauth: Option<&'a Arc<Oauth>>,
    ) -> Result<Self, Failure> {
        Ok(Self { run, client: web::client(&request.url)?, request, oauth, token: None, bytes: 0 })
    }

    /// Returns a file for each page, and their size in all.
    pub(super) async fn save(mut self, folder: &Path) -> Result<(Vec<PathBuf>, u64), Failure> {
        let (mut pages, mut visited) = (Vec::new(), Vec::new());
        let mut next = Some(self.request.url.clone());
        self.refresh().await?;
        while let Some(url) = next {
            if pages.len() == MAX_PAGES || visited.contains(&url) {
                let problem = format!("has pages that go in a circle, or over {MAX_PAGES}");
                return Err(self.fail(Code::ResourceExhausted, problem));
            }
            let response = self.page(&url).await?;
            next = next_page(response.headers())
                .map(|it| self.join(response.url(), it))
                .transpose()?;
            let path = folder.join(format!("page {}", pages.len() + 1));
            self.save_page(response, &path).await?;
            pages.push(path);
            visited.push(url);
        }
        self.run.info(format_args!("Fetched {} bytes from {}", self.bytes, self.request.shown));
        Ok((pages, self.bytes))
    }

    async fn refresh(&mut self) -> Result<(), Failure> {
        let Some(oauth) = self.oauth else { return Ok(()) };
        let credentials = self.run.credentials().ok_or_else(|| {
            let problem = "the config has no grant; update it with an authorization_code";
            Failure::permanent(Code::Unauthenticated, problem)
        })?;
        let token = oauth.refresh(credentials).await?;
        self.request.secrets.push(token.clone());
        self.token = Some(token);
        Ok(())
    }

    async fn page(&mut self, url: &Url) -> Result<Response, Failure> {
        let mut response = self.follow(url).await?;
        // The token may have run out since the first page.
        if response.status() == StatusCode::UNAUTHORIZED && self.oauth.is_some() {
            self.refresh().await?;
            response = self.follow(url).await?;
        }
        let status = response.status();
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let is_html = kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with("text/html"));
        let code = match status.as_u16() {
            200 if is_html => {
                let problem = "answered with a web page, not a report; check the URL and the login";
                return Err(self.fail(Code::FailedPrecondition, problem));
            }
            200 | 204 => return Ok(response),
            // The report is still being made.
            202 => Code::Unavailable,
            _ if web::may_pass(status) => Code::Unavailable,
            401 => Code::Unauthenticated,
            403 => Code::PermissionDenied,
            404 | 410 => Code::NotFound,
            _ => Code::FailedPrecondition,
        };
        let mut problem = format!("answered {status}");
        if response.url().origin() != self.request.url.origin() {
            let place = response.url().origin().ascii_serialization();
            problem = format!("led to {place}, which is sent no token or header, and {problem}");
        }
        let said = web::quote(&web::answer(response).await?, &self.request.secrets);
        Err(self.fail(code, format!("{problem}: {said}").trim_end_matches([':', ' '])))
    }

    /// Once another origin has had a say in the URL, not even the first is sent a secret.
    async fn follow(&self, url: &Url) -> Result<Response, Failure> {
        let (mut url, mut is_home) = (url.clone(), true);
        for _ in 0..=MAX_REDIRECTS {
            is_home &= url.origin() == self.request.url.origin();
            let mut request = self.client.get(url.clone());
            if is_home {
                request = request.headers(self.request.headers.clone());
                if let Some(token) = &self.token {
                    request = request.bearer_auth(token);
                }
            }
            let response = web::send(request, &url).await?;
            self.run.heartbeat();
            let location =
                response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            match location {
                Some(to) => url = self.join(&url, &String::from_utf8_lossy(to.as_bytes()))?,
                None => return Ok(response),
            }
        }
        Err(self.fail(Code::FailedPrecondition, format!("redirects over {MAX_REDIRECTS} times")))
    }

    fn join(&self, from: &Url, to: &str) -> Result<Url, Failure> {
        let is_as_safe = |to: &Url| to.scheme() == "https" || to.scheme() == from.scheme();
        from.join(to).ok().filter(is_as_safe).ok_or_else(|| {
            self.fail(Code::FailedPrecondition, "leads on to a URL that is broken or less secure")
        })
    }

    async fn save_page(&mut self, mut response: Response, path: &Path) -> Result<(), Failure> {
        let mut file = tokio::fs::File::create(path).await.map_err(no_room)?;
        while let Some(chunk) = response.chunk().await.map_err(web::broken_off)? {
            self.bytes += chunk.len() as u64;
            if self.bytes > MAX_BYTES {
                let problem = format!("is over the limit of {} GiB", MAX_BYTES >> 30);
                return Err(self.fail(Code::ResourceExhausted, problem));
            }
            file.write_all(&chunk).await.map_err(no_room)?;
            self.run.heartbeat();
        }
        file.flush().await.map_err(no_room)
    }

    /// `problem` continues a sentence about the URL.
    fn fail(&self, code: Code, problem: impl std::fmt::Display) -> Failure {
        rowonce_wire::Status::new(code, format_args!("{} {problem}", self.request.shown)).into()
    }
}

/// A folder for the pages. Those that killed attempts at this run have left are removed.
pub(super) fn folder(run: &Run) -> Result<TempDir, Failure> {
    let prefix = format!("rowonce-report-{:016x}-", xxh3_64(run.name().as_bytes()));
    for entry in fs::read_dir(env::temp_dir()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix(&prefix).tempdir().map_err(no_room)
}

/// The target of `Link: <…>; rel="next"`.
fn next_page(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(LINK).into_iter().filter_map(|line| line.to_str().ok());
    let mut links = lines.flat_map(|line| line.split('<')).filter_map(|link| link.split_once('>'));
    let is_next = |attribute: &str| {
        let Some((name, kinds)) = attribute.split_once('=') else { return false };
        name.trim().eq_ignore_ascii_case("rel")
            && kinds.split(['"', ',', ' ']).any(|kind| kind.eq_ignore_ascii_case("next"))
    };
    links.find(|(_, attributes)| attributes.split(';').any(is_next)).map(|(target, _)| target)
}
