//! Why a file cannot be read any further.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::input::{InputError, InputFile, MAX_RECORD_BYTES};

pub(super) type Result<T, E = Flaw> = std::result::Result<T, E>;

/// Boxed, since nearly every step of a reader returns a `Result` with it.
#[derive(Debug)]
pub(super) struct Flaw(Box<Kind>);

#[derive(Debug)]
enum Kind {
    Damaged(String),
    Refused(String),
    LongRow,
    Input(InputError),
}

impl Flaw {
    #[cold]
    pub(super) fn damaged(problem: impl Display) -> Self {
        Self(Kind::Damaged(format!("{:.200}", problem.to_string())).into())
    }

    /// For a file that may be sound. The text follows its name, and ends with the way out.
    #[cold]
    pub(super) fn refused(problem: impl Display) -> Self {
        Self(Kind::Refused(problem.to_string()).into())
    }

    #[cold]
    pub(super) fn over_limit(part: &str, bytes: usize, remedy: &str) -> Self {
        Self::refused(format!("has {part} above the limit of {} MiB; {remedy}", bytes >> 20))
    }

    #[cold]
    pub(super) fn too_deep() -> Self {
        let most = super::shape::MAX_NESTING;
        Self::refused(format!("nests deeper than the limit of {most} levels; flatten it first"))
    }

    #[cold]
    pub(super) fn long_row() -> Self {
        Self(Kind::LongRow.into())
    }

    /// For the way through a decompressor.
    pub(super) fn into_io(self) -> std::io::Error {
        match *self.0 {
            Kind::Input(error) => std::io::Error::other(error),
            _ => std::io::ErrorKind::UnexpectedEof.into(),
        }
    }

    pub(super) fn explain(self, file: &InputFile, rows_before: u64) -> InputError {
        let path = file.source.path.clone();
        match *self.0 {
            Kind::Damaged(problem) => InputError::Damaged { path, problem },
            Kind::Refused(problem) => InputError::Columnar { path, problem },
            Kind::LongRow => {
                let (row, most) = (rows_before + 1, MAX_RECORD_BYTES >> 20);
                let problem = format!(
                    "has more than the limit of {most} MiB in row {row}; split it or leave it out"
                );
                InputError::Columnar { path, problem }
            }
            Kind::Input(error) => error,
        }
    }
}

impl From<InputError> for Flaw {
    fn from(error: InputError) -> Self {
        Self(Kind::Input(error).into())
    }
}

/// Calls into Apache's crates, which answer some kinds of damage with a panic.
pub(super) fn guarded<T, E: Display>(part: &str, call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    // Such a panic becomes an error, so it is not printed too. Any other is handled as before.
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                earlier(info);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(false);
    match outcome {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) => Err(Flaw::damaged(format!("{part} cannot be decoded ({error})"))),
        Err(_) => Err(Flaw::damaged(format!("{part} cannot be decoded"))),
    }
}
