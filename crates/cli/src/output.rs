//! Standard output and standard error. Unlike `println!`, nothing here panics on a closed pipe.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::{Result, anyhow};
use rowonce::{Client, TableName};
pub(crate) use rowonce_api::words::count;

/// Whoever read the output has seen enough, as `head` does.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub(crate) struct ReaderLeft;

pub(crate) fn write(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => ReaderLeft.into(),
        _ => anyhow!("cannot write the output: {error}; check where it is sent"),
    })
}

/// Resolves when the reader of a pipe has left, which a command that writes nothing would miss.
pub(crate) async fn reader_left() -> ReaderLeft {
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::AsFd;

        use tokio::io::Interest;
        use tokio::net::unix::pipe::Sender;
        // Unchecked, since the checked form would make the writes non-blocking. A file cannot be
        // watched, and never closes.
        if let Ok(stdout) = io::stdout().as_fd().try_clone_to_owned()
            && let Ok(stdout) = Sender::from_owned_fd_unchecked(stdout)
            && stdout.ready(Interest::ERROR).await.is_ok()
        {
            return ReaderLeft;
        }
    }
    std::future::pending().await
}

pub(crate) fn line(text: impl Display) -> Result<()> {
    write(format!("{text}\n").as_bytes())
}

/// One line on standard error.
pub(crate) fn note(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(format!("{}\n", printable(&text.to_string())).as_bytes());
}

/// Escapes control characters, so that users' text cannot steer the terminal.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}

/// A table's name as the user would type it: without the project, if that is the default.
pub(crate) fn short_name(client: &Client, table: &TableName) -> String {
    match table.dataset().project() == client.project() {
        true => format!("{}.{}", table.dataset().id(), table.id()),
        false => table.to_string(),
    }
}

/// A message with its subject in front, unless it begins with that.
pub(crate) fn about(subject: impl Display, message: impl Display) -> String {
    let message = message.to_string();
    match message.starts_with(&format!("{subject} ")) {
        true => message,
        false => format!("{subject}: {message}"),
    }
}
