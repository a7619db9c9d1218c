//! The flags of the commands that follow tables.

use std::time::Duration;

use anyhow::Result;
use rowonce::consumer::{GroupTable, Start, StreamedTable};
use rowonce::{Client, Error};

use crate::commands::explain_missing;
use crate::time;

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// Discard the group's commits, and begin at --from. It moves the other members too
    #[arg(long, requires = "group")]
    pub(crate) force_reset: bool,

    /// End once all changes from before the start are committed
    #[arg(long)]
    pub(super) once: bool,

    /// First switch on the change stream, which a table made with Oracle's DDL needs
    #[arg(long)]
    enable: bool,

    /// The compartment of the group, and of tables whose names have none. In rowonce, a dataset
    #[arg(long, env = "ROWONCE_COMPARTMENT", value_name = "ID")]
    pub(crate) compartment: Option<String>,

    /// The name under which a restart takes this member's place at once [default: one that is
    /// kept in the --data folder]
    #[arg(long, env = "ROWONCE_MEMBER", value_name = "ID")]
    pub(super) member: Option<String>,

    /// How long the group waits for this member when it is gone
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = time::duration)]
    pub(super) max_poll_interval: Duration,

    /// Report each commit on standard error
    #[arg(long, short)]
    pub(super) verbose: bool,
}

/// Reads `--from`.
pub(crate) fn parse_start(text: &str) -> Result<Start, String> {
    let at = || {
        // A bare number could be a year, an instant or a length of time.
        let ago = || time::duration(text).ok().filter(|_| text.parse::<f64>().is_err());
        time::instant(text).ok().or_else(|| jiff::Timestamp::now().checked_sub(ago()?).ok())
    };
    match text.to_ascii_lowercase().as_str() {
        "earliest" => Ok(Start::Earliest),
        "latest" => Ok(Start::Latest),
        _ => at().map(|time| Start::AtTime(time.as_millisecond().max(0))).ok_or_else(|| {
            "write earliest, latest, a time such as 2026-01-05T15:30:00Z, or how long ago, such \
             as 10m"
                .into()
        }),
    }
}

impl Flags {
    /// Finds a table to follow.
    pub(crate) async fn table(&self, client: &Client, name: &str) -> Result<StreamedTable> {
        let compartment = self.compartment.as_deref();
        let table = client.streamed_table(name, compartment).await;
        let table = table.map_err(|it| explain_missing(client, &format!("table {name}"), it))?;
        if self.enable {
            client.enable_change_streaming(name, compartment, true).await?;
        }
        Ok(table)
    }

    /// What a group reads so far: nothing if it is new, or if the service does not tell.
    pub(crate) async fn tables_of(&self, client: &Client, group: &str) -> Result<Vec<GroupTable>> {
        match client.group(group, self.compartment.as_deref()).await {
            Ok(group) => Ok(group.tables),
            Err(Error::Refused(_) | Error::Consumer { .. }) => Ok(Vec::new()),
            Err(error) => Err(error.into()),
        }
    }
}
