//! The checks of a profile and of a stream, as an operation reports them.

use std::time::Duration;

use rowonce_wire::datastream::validation::State;
use rowonce_wire::datastream::validation_message::Level;
use rowonce_wire::datastream::{
    ConnectionProfile, Validation, ValidationMessage, ValidationResult,
};
use rowonce_wire::{Code, Status};

use super::operations::Progress;
use super::plan::Plan;
use super::{Api, Result, connection, discover, refused};
use crate::source::{Check, TableId, Verdict};
use crate::{Datasets, Pattern, Selection};

const PATIENCE: Duration = Duration::from_secs(30);

impl Api {
    /// BigQuery's profile says nothing that could be checked.
    pub(super) async fn validate_profile(
        &self,
        profile: &ConnectionProfile,
        progress: &Progress,
    ) -> Result<()> {
        let Some((database, connection)) = connection::read(profile)? else { return Ok(()) };
        let nothing = Selection { include: Vec::new(), exclude: vec![Pattern::default()] };
        let tables =
            progress.unless_cancelled(discover::tables(database, connection, nothing)).await?;
        report(vec![reachable(tables.map(drop))], progress)
    }

    pub(super) async fn validate_stream(&self, plan: &Plan, progress: &Progress) -> Result<()> {
        let source = self.source(plan).await?;
        let checks =
            async { tokio::join!(in_time("the source", source.check()), self.destination(plan)) };
        let (of_source, of_destination) = progress.unless_cancelled(checks).await?;
        let mut checks = vec![leaves_something(&plan.spec.selection)];
        checks.extend(of_source.unwrap_or_else(|status| vec![reachable(Err(status))]));
        checks.push(of_destination);
        report(checks, progress)
    }

    async fn destination(&self, plan: &Plan) -> Check {
        let check = Check::new("BIGQUERY_VALIDATE_DESTINATION", "The destination takes tables");
        let (dataset, must_exist) = match &plan.spec.datasets {
            Datasets::Single(dataset) => (dataset.clone(), true),
            // Any answer about any dataset shows that the project can be reached.
            Datasets::PerSchema { project, prefix, .. } => (
                format!("{}.{prefix}_", project.as_deref().unwrap_or(self.client.project())),
                false,
            ),
        };
        let mend = "check the server's --endpoint and its credentials";
        match in_time(self.client.destination(), self.client.dataset(&dataset)).await {
            Ok(Ok(_)) => check,
            Ok(Err(error)) if error.code() == Some(Code::NotFound) => match must_exist {
                true => check.unmet(
                    Verdict::Failed,
                    format!("there is no dataset {dataset}"),
                    "create it first",
                ),
                false => check,
            },
            Ok(Err(error)) => check.unmet(Verdict::Failed, error.to_string(), mend),
            Err(status) => check.unmet(Verdict::Failed, status.message, mend),
        }
    }
}

pub(super) async fn in_time<T>(who: &str, work: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(PATIENCE, work).await.map_err(|_| {
        Status::new(Code::DeadlineExceeded, format!("{who} did not answer within {PATIENCE:?}"))
    })
}

fn reachable(outcome: Result<()>) -> Check {
    let check = Check::new("VALIDATE_CONNECTIVITY", "The source takes the login");
    match outcome {
        Ok(()) => check,
        Err(status) => check.unmet(Verdict::Failed, status.message, "check the connection profile"),
    }
}

fn leaves_something(selection: &Selection) -> Check {
    let check = Check::new("VALIDATE_OBJECTS", "The excluded objects leave some that are included");
    let rest = Selection { include: Vec::new(), exclude: selection.exclude.clone() };
    // A `*` in a name is matched only by a `*` in a pattern, which matches all that it stands for.
    let name = |name: &str| if name.is_empty() { "*".to_owned() } else { name.to_owned() };
    let is_left = |it: &Pattern| rest.has_table(&TableId::new(name(&it.schema), name(&it.table)));
    let everything = [Pattern::default()];
    let included = if selection.include.is_empty() { &everything } else { &selection.include[..] };
    match included.iter().any(is_left) {
        true => check,
        false => check.unmet(
            Verdict::Failed,
            "excludeObjects covers all of includeObjects",
            "exclude less",
        ),
    }
}

fn report(checks: Vec<Check>, progress: &Progress) -> Result<()> {
    let failed = checks.iter().filter(|check| check.verdict == Verdict::Failed);
    let failed: Vec<_> = failed.map(|check| format!("{}: {}", check.code, advice(check))).collect();
    let validations = checks.into_iter().map(validation).collect();
    *progress.validation.lock() = Some(ValidationResult { validations });
    match failed.is_empty() {
        true => Ok(()),
        false => Err(refused(format_args!("validation failed. {}", failed.join("\n")))),
    }
}

fn validation(check: Check) -> Validation {
    let (state, level) = match check.verdict {
        Verdict::Passed => (State::Passed, None),
        Verdict::NotExecuted => (State::NotExecuted, None),
        Verdict::Warning => (State::Warning, Some(Level::Warning)),
        Verdict::Failed => (State::Failed, Some(Level::Error)),
    };
    let message = level.map(|level| ValidationMessage {
        message: advice(&check),
        level: level.into(),
        metadata: [("fix".into(), check.fix.clone())].into(),
        code: check.code.into(),
    });
    Validation {
        description: check.description,
        state: state.into(),
        message: message.into_iter().collect(),
        code: check.code.into(),
    }
}

fn advice(check: &Check) -> String {
    match check.fix.is_empty() {
        true => check.message.clone(),
        false => format!("{}. Fix: {}", check.message.trim_end_matches('.'), check.fix),
    }
}
