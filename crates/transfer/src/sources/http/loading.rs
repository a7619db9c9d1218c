//! A run's one load: its end when it is stopped, and what an earlier attempt made of it.

use std::path::Path;

use rowonce_load::{Event, Load, Report};

use crate::source::{Failure, Run};
use crate::sources::files::journal::Journal;
use crate::sources::load_errors::{failed, in_parameters};

/// Completes a commit that an earlier attempt had saved, or else removes what that has left.
pub(super) async fn settle(run: &Run, load: &Load) -> Result<Option<Report>, Failure> {
    let report = load.conclude(run.state()).await.map_err(failed)?;
    if report.is_none() {
        load.abandon(run.state()).await.map_err(failed)?;
    }
    Ok(report)
}

/// Runs the load of so many pages. No message shows their folder, which means nothing to the user.
pub(super) async fn complete(
    run: &Run,
    load: Load,
    folder: &Path,
    pages: usize,
) -> Result<Report, Failure> {
    let folder = folder.join("").display().to_string();
    let (journal, logger, hidden) = (Journal::new(run, pages), run.clone(), folder.clone());
    let logged = load.clone().on_event(move |event| match event {
        Event::Note(note) => journal.hear(Event::Note(&note.replace(&hidden, ""))),
        Event::Rejected(reject) => {
            logger.warn(format_args!("Left out {}", in_parameters(reject).replace(&hidden, "")));
        }
        _ => journal.hear(event),
    });
    let mut failure = match run.unless_stopped(logged.run(run.state())).await {
        Ok(Ok(report)) => return Ok(report),
        Ok(Err(error)) => failed(error),
        Err(stopped) => stopped,
    };
    failure.status.message = failure.status.message.replace(&folder, "");
    settle(run, &load).await?.ok_or(failure)
}
