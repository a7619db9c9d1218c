//! What a stream requires of its database, and whether that is met.

#![cfg_attr(not(any(feature = "mysql", feature = "postgres")), allow(dead_code))]

/// How many tables a message names.
const MAX_NAMED: usize = 10;

/// A check's code and description.
pub(super) type Requirement = (&'static str, &'static str);

/// One requirement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// Such as `POSTGRES_VALIDATE_WAL_LEVEL`.
    pub code: &'static str,
    /// What is required, in a few words.
    pub description: String,
    /// Whether it is met.
    pub verdict: Verdict,
    /// What was found, unless it passed.
    pub message: String,
    /// The exact SQL or setting that meets it, unless it passed.
    pub fix: String,
}

/// Whether a requirement is met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is.
    Passed,
    /// The stream can run, with a risk or without some table.
    Warning,
    /// The stream cannot run.
    Failed,
    /// An earlier failure kept it from being checked.
    NotExecuted,
}

impl Check {
    /// One that has passed, unless [`Self::unmet`] follows.
    pub fn new(code: &'static str, description: impl Into<String>) -> Self {
        let (description, verdict) = (description.into(), Verdict::Passed);
        Self { code, description, verdict, message: String::new(), fix: String::new() }
    }

    /// The same requirement, not met.
    pub fn unmet(
        self,
        verdict: Verdict,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { verdict, message: message.into(), fix: fix.into(), ..self }
    }
}

pub(super) fn passed((code, description): Requirement) -> Check {
    Check::new(code, description)
}

/// Adds those of `all` that were not reached.
pub(super) fn complete(mut checks: Vec<Check>, all: &[Requirement]) -> Vec<Check> {
    let skipped = |&it| passed(it).unmet(Verdict::NotExecuted, "an earlier check failed", "");
    checks.extend(all[checks.len()..].iter().map(skipped));
    checks
}

/// Joins what was found about tables, and only counts them from some number on.
pub(super) fn abridge(mut messages: Vec<String>, separator: &str) -> String {
    if messages.len() > MAX_NAMED {
        let more = messages.split_off(MAX_NAMED).len();
        messages.push(format!("and {more} more"));
    }
    messages.join(separator)
}
