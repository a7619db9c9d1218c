//! The small parts that pages share.
//!
//! Each is a template that escapes what it is given. Only such types are [`HtmlSafe`], and no
//! template uses the `safe` filter, so no text can become markup.

use askama::Template;
use askama::filters::HtmlSafe;

use super::link::Link;
use super::text;
use super::visit::Visit;

/// One of several links, of which one may lead here.
pub(super) struct Choice {
    pub(super) label: String,
    pub(super) link: Link,
    pub(super) is_current: bool,
}

#[derive(Template)]
#[template(path = "widgets/tabs.html")]
pub(super) struct Tabs {
    /// Its links come back to it, so that the keyboard and a phone keep their place.
    id: String,
    label: &'static str,
    choices: Vec<Choice>,
}

/// A state. Its colour only repeats what its text says.
#[derive(Template)]
#[template(ext = "html", source = r#"<span class="badge {{ tone }}">{{ text }}</span>"#)]
pub(super) struct Badge {
    text: String,
    tone: &'static str,
}

#[derive(Template)]
#[template(path = "widgets/time.html")]
pub(super) struct Time {
    /// Empty if there is none.
    exact: String,
    shown: String,
}

#[derive(Default, Template)]
#[template(path = "widgets/pager.html")]
pub(super) struct Pager {
    place: String,
    /// Each step, and where it leads if it can be taken. Empty if there is one page.
    steps: Vec<(&'static str, Option<Link>)>,
}

/// Something to paste into a shell.
#[derive(Template)]
#[template(path = "widgets/command.html")]
pub(super) struct Command {
    pub(super) text: String,
}

impl HtmlSafe for Tabs {}
impl HtmlSafe for Badge {}
impl HtmlSafe for Time {}
impl HtmlSafe for Pager {}
impl HtmlSafe for Command {}

impl Choice {
    pub(super) fn new(label: &str, link: Link, is_current: bool) -> Self {
        Self { label: label.into(), link, is_current }
    }
}

impl Tabs {
    /// Links that set `key` in the URL of `page`. Each option is a value and its label.
    pub(super) fn new<'a>(
        label: &'static str,
        page: &Link,
        (key, current): (&str, &str),
        options: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let choice = |(value, label): (&str, &str)| {
            Choice::new(label, page.clone().with(key, value), value == current)
        };
        Self { id: key.into(), label, choices: options.into_iter().map(choice).collect() }
    }

    /// The same for a list's filter, which goes back to its first page.
    pub(super) fn filter<'a>(
        label: &'static str,
        visit: &Visit,
        key: &str,
        options: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let first_page = visit.here().with("page", "").with("from", "");
        Self::new(label, &first_page, (key, visit.query(key)), options)
    }
}

impl Command {
    /// Each with its space, and whether it is a flag, which must not be broken at its hyphens.
    fn words(&self) -> impl Iterator<Item = (&str, bool)> {
        self.text.split_inclusive(' ').map(|word| (word, word.starts_with("--")))
    }
}

impl Badge {
    /// For a state as the APIs spell it, such as `NOT_STARTED`.
    pub(super) fn new(state: &str) -> Self {
        let tone = match state {
            "RUNNING" | "SUCCEEDED" | "COMPLETED" | "COMMITTED" | "READING" => "good",
            "ACTIVE" | "PENDING" | "STARTING" | "DRAINING" | "OPEN" => "busy",
            "WARNING" | "RETRYING" | "UNSUPPORTED" => "warn",
            "FAILED" | "FAILED_PERMANENTLY" | "ERROR" | "STUCK" => "bad",
            _ => "plain",
        };
        let mut text = state.to_lowercase().replace('_', " ");
        text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        Self { text, tone }
    }
}

impl Time {
    pub(super) fn exact(seconds: Option<i64>) -> Self {
        Self::new(seconds, text::instant)
    }

    pub(super) fn relative(seconds: Option<i64>) -> Self {
        Self::new(seconds, text::from_now)
    }

    fn new(seconds: Option<i64>, show: fn(i64) -> String) -> Self {
        let exact = seconds.map(text::instant).unwrap_or_default();
        Self { exact, shown: seconds.map_or(text::NONE.into(), show) }
    }
}

impl Pager {
    /// For a list whose pages are known by the tokens in `page`.
    pub(super) fn by_token(visit: &Visit, next: Option<String>) -> Self {
        let first = (!visit.query("page").is_empty()).then(|| visit.here().with("page", ""));
        let next = next.filter(|it| !it.is_empty()).map(|token| visit.here().with("page", token));
        Self::new(String::new(), vec![("First", first), ("Next", next)])
    }

    /// For one whose pages are known by the index in `from`.
    pub(super) fn by_index(visit: &Visit, size: u64, total: u64) -> Self {
        let (from, last) = (Self::start(visit), total.saturating_sub(1) / size * size);
        let end = from.saturating_add(size).min(total);
        let to = |is_open: bool, index: u64| is_open.then(|| visit.here().with("from", index));
        let place = match from < end {
            true => [from + 1, end].map(text::count).join("–") + " of " + &text::count(total),
            false => String::new(),
        };
        let steps = vec![
            ("First", to(from > 0, 0)),
            ("Previous", to(from > 0, from.saturating_sub(size).min(last))),
            ("Next", to(end < total, end)),
            ("Last", to(end < total, last)),
        ];
        Self::new(place, steps)
    }

    /// The index of this page's first entry.
    pub(super) fn start(visit: &Visit) -> u64 {
        visit.query("from").parse().unwrap_or(0)
    }

    fn new(place: String, steps: Vec<(&'static str, Option<Link>)>) -> Self {
        match steps.iter().any(|step| step.1.is_some()) {
            true => Self { place, steps },
            false => Self::default(),
        }
    }
}
