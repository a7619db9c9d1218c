//! Shows a source's requirements.

use anyhow::{Result, bail};
use rowonce_replicate::source::{Check, Verdict};
use serde_json::{Value, json};

use crate::output::{self, count, printable};

/// Prints them all, and fails if the stream cannot run.
pub(super) fn print(checks: &[Check], as_json: bool) -> Result<()> {
    if as_json {
        let entry = |it: &Check| {
            let Check { code, description, message, fix, .. } = it;
            json!({"code": code, "description": description, "state": word(it).to_lowercase(), "message": message, "fix": fix})
        };
        output::line(checks.iter().map(entry).collect::<Value>())?;
    } else {
        checks.iter().flat_map(lines).try_for_each(|line| output::line(printable(&line)))?;
    }
    conclude(checks)
}

/// Notes those that are not met, and fails if the stream cannot run.
pub(super) fn require(checks: &[Check]) -> Result<()> {
    let is_unmet = |it: &&Check| matches!(it.verdict, Verdict::Warning | Verdict::Failed);
    checks.iter().filter(is_unmet).flat_map(lines).for_each(output::note);
    conclude(checks)
}

fn conclude(checks: &[Check]) -> Result<()> {
    let failed: Vec<_> = checks.iter().filter(|it| it.verdict == Verdict::Failed).collect();
    match failed[..] {
        [] => Ok(()),
        [only] => bail!("{}; fix it as shown above", only.message.trim_end_matches('.')),
        _ => {
            bail!("{} not met; fix them as shown above", count(failed.len() as u64, "requirement"))
        }
    }
}

fn lines(check: &Check) -> Vec<String> {
    let details =
        check.message.lines().chain(check.fix.lines()).map(|line| format!("{:9}{line}", ""));
    [format!("{:9}{}", word(check), check.description)].into_iter().chain(details).collect()
}

fn word(check: &Check) -> &'static str {
    match check.verdict {
        Verdict::Passed => "ok",
        Verdict::Warning => "warning",
        Verdict::Failed => "FAILED",
        Verdict::NotExecuted => "skipped",
    }
}
