//! The request for a report: its templates, and what a config and a run make of them.

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use rowonce_schedule::Template;
use rowonce_wire::Status;
use url::Url;

use super::declaration::Declared;
use super::values::Values;
use super::web;
use crate::source::invalid;

const MAX_URL_BYTES: usize = 32 << 10;

pub(super) struct Endpoint {
    url: Template,
    headers: Vec<(HeaderName, Template)>,
}

pub(super) struct Request {
    pub(super) url: Url,
    /// The URL without its secrets.
    pub(super) shown: String,
    /// For the URL's own origin, and no other.
    pub(super) headers: HeaderMap,
    pub(super) secrets: Vec<String>,
}

impl Endpoint {
    /// An error names the key.
    pub(super) fn new(declared: &Declared) -> Result<Self, String> {
        let ids: Vec<_> = declared.parameter.iter().map(|it| it.id.as_str()).collect();
        let url =
            Template::with_variables(&declared.url, &ids).map_err(|it| format!("url: {it}"))?;
        if declared.url.contains(super::file::is_odd_space) {
            return Err("url has a no-break or invisible space; remove it".into());
        }
        let start = url.literal_prefix();
        let after_scheme = start.split_once("://").map(|(_, rest)| rest.trim_start_matches('/'));
        let is_literal = !declared.url.contains('{');
        if !is_literal && after_scheme.is_some_and(|rest| !rest.contains(['/', '?'])) {
            return Err(
                "url has a placeholder in its host; they belong in the path or query".into()
            );
        }
        let has_secrets = declared.oauth.is_some() || declared.parameter.iter().any(|it| it.secret);
        web::parse_url(start, has_secrets).map_err(|problem| format!("url {problem}"))?;

        let mut headers = Vec::new();
        for (key, value) in &declared.headers {
            // The value may be a secret, so no error quotes it.
            let name = HeaderName::try_from(key).ok();
            let name = name.ok_or_else(|| format!("headers: {key:?} is not a header's name"))?;
            let template = Template::with_variables(value, &ids).ok();
            let template = template.filter(|_| HeaderValue::try_from(value).is_ok());
            let template = template.ok_or_else(|| {
                format!("headers.{key} must be one line, with only parameters and times in braces")
            })?;
            if name == AUTHORIZATION && declared.oauth.is_some() {
                return Err(format!("headers.{key} is set by oauth; leave it out"));
            }
            headers.push((name, template));
        }
        Ok(Self { url, headers })
    }

    pub(super) fn request(&self, values: &Values) -> Result<Request, Status> {
        let refuse = |ids: Vec<&str>, rule| invalid(format!("params.{}: {rule}", ids.join(", ")));
        let text = values.in_url(&self.url, false);
        // No escape keeps a URL's parser from resolving these.
        let path = text.split(['?', '#']).next().unwrap_or_default();
        let dotted: Vec<_> = values.dotted().collect();
        if !dotted.is_empty() && path.split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err(refuse(dotted, "in a URL's path it may not be `.` or `..`"));
        }
        let url = Url::parse(&text).ok().filter(|url| url.as_str().len() <= MAX_URL_BYTES);
        let url = url.ok_or_else(|| {
            invalid(format!("params: they must make a URL of at most {MAX_URL_BYTES} bytes"))
        })?;
        let mut headers = HeaderMap::new();
        for (name, template) in &self.headers {
            let mut value = HeaderValue::try_from(values.plain(template)).map_err(|_| {
                refuse(values.with_controls().collect(), "in a header it must be one line of text")
            })?;
            value.set_sensitive(true);
            headers.append(name, value);
        }
        let (shown, secrets) = (values.in_url(&self.url, true), values.secrets());
        Ok(Request { url, shown, headers, secrets })
    }
}
