//! The loader's errors as a run's failures, in the names of a config's parameters.

use rowonce_load::LoadError;
use rowonce_load::input::InputError;
use rowonce_wire::Code;

use crate::source::Failure;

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

pub(super) fn failed(error: LoadError) -> Failure {
    match error {
        LoadError::Client(error) => error.into(),
        LoadError::Input(error) => unreadable(error),
        LoadError::BadRecord { reject, allowed, .. } => {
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

pub(super) fn in_parameters(message: impl ToString) -> String {
    ADVICE.iter().fold(message.to_string(), |text, (flag, parameter)| text.replace(flag, parameter))
}
