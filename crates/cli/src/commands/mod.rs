//! One module for each command.

pub(crate) mod backup;
pub(crate) mod cat;
pub(crate) mod check;
pub(crate) mod compact;
pub(crate) mod completions;
pub(crate) mod groups;
pub(crate) mod load;
pub(crate) mod ls;
pub(crate) mod objects;
pub(crate) mod pipe;
pub(crate) mod replicate;
pub(crate) mod rm;
pub(crate) mod schedule;
pub(crate) mod selftest;
pub(crate) mod serve;
pub(crate) mod show;
pub(crate) mod tail;
pub(crate) mod transfer;
pub(crate) mod verify;

use anyhow::anyhow;
use rowonce::{Client, Code};

/// Says where a missing table or dataset was looked for, since that is the usual mistake.
pub(crate) fn explain_missing(client: &Client, what: &str, error: rowonce::Error) -> anyhow::Error {
    match error.code() {
        Some(Code::NotFound) => anyhow!(
            "there is no {what} in {} (project {}); `rowonce ls` lists the tables there",
            client.destination(),
            client.project()
        ),
        _ => error.into(),
    }
}
