//! What a run's log says about its load, in the names of a config's parameters.

use std::sync::Arc;

use parking_lot::Mutex;
use rowonce_load::input::InputError;
use rowonce_load::{Event, LoadError};
use rowonce_wire::Code;

use super::intent::{File, Intent, Totals};
use crate::source::{Failure, Run};

const MAX_REJECTS_LOGGED: u64 = 1000;
const MAX_FILES_LOGGED: usize = 10_000;
const MAX_NAMES_LISTED: usize = 10;

/// How the loader's advice, which is for its command line, reads for a transfer.
const ADVICE: [(&str, &str); 20] = [
    ("share them, pass --format json", "share them, put each on a line of its own"),
    ("pass --schema", "create the table first"),
    ("pass --add-columns", "add the column to the table"),
    ("pass --", "set --"),
    ("--allow-jagged-rows", "allow_jagged_rows"),
    ("--allow-quoted-newlines", "allow_quoted_newlines"),
    ("--date-format", "date_format"),
    ("--datetime-format", "datetime_format"),
    ("--decimal-target-types", "decimal_target_types"),
    ("--delimiter", "field_delimiter"),
    ("--encoding", "encoding"),
    ("--format", "file_format"),
    ("--ignore-unknown-values", "ignore_unknown_values"),
    ("--null-marker", "null_marker"),
    ("--quote", "quote"),
    ("--skip-leading-rows", "skip_leading_rows"),
    ("--source-column-match", "source_column_match"),
    ("--time-format", "time_format"),
    ("--time-zone", "time_zone"),
    ("--timestamp-format", "timestamp_format"),
];

/// Hears the events of one load.
#[derive(Clone)]
pub(in crate::sources) struct Journal {
    run: Run,
    counts: Arc<Mutex<Counts>>,
}

struct Counts {
    /// Of each file, unless an earlier attempt has read some.
    rows: Option<Vec<u64>>,
    rejects: u64,
}

impl Journal {
    pub(in crate::sources) fn new(run: &Run, files: usize) -> Self {
        let counts = Counts { rows: Some(vec![0; files]), rejects: 0 };
        Self { run: run.clone(), counts: Arc::new(counts.into()) }
    }

    pub(in crate::sources) fn hear(&self, event: Event<'_>) {
        let (run, mut counts) = (&self.run, self.counts.lock());
        run.heartbeat();
        match event {
            Event::Read { file, rows } => counts.rows.iter_mut().for_each(|all| all[file] += rows),
            Event::Note(note) => run.info(in_parameters(note)),
            Event::Created(schema) => {
                let columns = schema.fields().iter().map(|it| format!("{} {}", it.name, it.kind));
                run.info(format_args!("Created the table: {}", some_of(columns)));
            }
            Event::Resumed { rows } => {
                counts.rows = None;
                run.info(format_args!("Resuming after {}", count(rows, "saved row")));
            }
            Event::Rejected(reject) if counts.rejects < MAX_REJECTS_LOGGED => {
                counts.rejects += 1;
                run.warn(format_args!("Left out {}", in_parameters(reject)));
            }
            _ => {}
        }
    }

    pub(super) fn rows(&self) -> Option<Vec<u64>> {
        self.counts.lock().rows.take()
    }
}

pub(super) fn log_files(run: &Run, files: &[File], rows: Option<Vec<u64>>) {
    for (index, File { name, .. }) in files.iter().enumerate().take(MAX_FILES_LOGGED) {
        match &rows {
            Some(rows) => run.info(format_args!("Loaded {name}: {}", count(rows[index], "row"))),
            None => run.info(format_args!("Loaded {name}")),
        }
    }
}

pub(super) fn log_totals(run: &Run, intent: &Intent, Totals { files, written, rejected }: Totals) {
    let table = intent.table.rsplit('/').next().unwrap_or_default();
    run.info(format_args!(
        "Loaded {} from {} into {table}{}{}",
        count(written, "row"),
        count(files as u64, "file"),
        if intent.replaces { ", in place of its own" } else { "" },
        match rejected {
            0 => String::new(),
            _ => format!("; {} left out", count(rejected, "bad record")),
        },
    ));
}

/// Up to a few of them.
pub(super) fn some_of(mut names: impl Iterator<Item = String>) -> String {
    let shown = names.by_ref().take(MAX_NAMES_LISTED).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

pub(in crate::sources) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(in crate::sources) fn failed(error: LoadError) -> Failure {
    match error {
        LoadError::Client(error) => error.into(),
        LoadError::Input(error) => unreadable(error),
        LoadError::BadRecord { reject, allowed } => {
            let remedy = format!("fix it, or raise max_bad_records above {allowed}");
            let problem = format!("{}; nothing was loaded, so {remedy}", in_parameters(reject));
            Failure::permanent(Code::InvalidArgument, problem)
        }
        other => Failure::permanent(Code::FailedPrecondition, in_parameters(other)),
    }
}

pub(super) fn unreadable(error: InputError) -> Failure {
    let code = match &error {
        InputError::Bucket { problem, .. } => refusal(problem),
        InputError::Io { error, .. } if error.kind() == std::io::ErrorKind::PermissionDenied => {
            Some(Code::PermissionDenied)
        }
        InputError::Io { .. }
        | InputError::Changed { .. }
        | InputError::Spool { .. }
        | InputError::Thread(_) => None,
        _ => Some(Code::InvalidArgument),
    };
    match code {
        Some(code) => Failure::permanent(code, in_parameters(error)),
        None => Failure::transient(error),
    }
}

/// Whether a store has said no. Its client tells a failed listing's status only in words.
fn refusal(problem: &str) -> Option<Code> {
    let status = problem.split_once("status code: ").and_then(|(_, rest)| rest.get(..3));
    match status.and_then(|status| status.parse().ok()) {
        Some(401 | 403) => Some(Code::PermissionDenied),
        Some(404) => Some(Code::NotFound),
        Some(408 | 429 | 500..) | None => None,
        Some::<u16>(_) => Some(Code::InvalidArgument),
    }
}

pub(in crate::sources) fn in_parameters(message: impl ToString) -> String {
    ADVICE.iter().fold(message.to_string(), |text, (flag, parameter)| text.replace(flag, parameter))
}
