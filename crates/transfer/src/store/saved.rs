//! The kinds of record.

use prost::Message;
use rowonce_api::name::last_id;
use rowonce_wire::transfer::transfer_message::MessageSeverity;
use rowonce_wire::transfer::{
    TransferConfig, TransferMessage, TransferRun, TransferState, transfer_config, transfer_run,
};

use super::{Record, key};
use crate::scheduler::{Agenda, Origin};
use crate::time::{self, DAY, Micros};

const MAX_MESSAGE_BYTES: usize = 4096;

/// Every change of one of its runs changes it too, so it guards them all.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct SavedConfig {
    /// Without its secrets.
    #[prost(message, required, tag = "1")]
    pub(crate) config: TransferConfig,
    #[prost(bytes = "vec", tag = "2")]
    pub(crate) sealed: Vec<u8>,
    /// The key of its owner's credentials.
    #[prost(string, optional, tag = "3")]
    pub(crate) grant: Option<String>,
    #[prost(int64, tag = "4")]
    pub(crate) created: Micros,
    #[prost(message, required, tag = "5")]
    pub(crate) agenda: Agenda,
    #[prost(bool, tag = "6")]
    pub(crate) has_succeeded: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct SavedRun {
    #[prost(message, required, tag = "1")]
    pub(crate) run: TransferRun,
    #[prost(uint64, tag = "2")]
    pub(crate) serial: u64,
    #[prost(enumeration = "Origin", tag = "3")]
    pub(crate) origin: i32,
    /// While it is RUNNING, the secrets that go with its parameters.
    #[prost(bytes = "vec", tag = "4")]
    pub(crate) sealed: Vec<u8>,
    /// A process that others leave it to, for as long as that lives.
    #[prost(string, optional, tag = "5")]
    pub(crate) reserved_for: Option<String>,
}

/// The tables of a dataset that RUNNING runs write.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Holds {
    #[prost(message, repeated, tag = "1")]
    pub(crate) holds: Vec<Hold>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Hold {
    #[prost(string, tag = "1")]
    pub(crate) config: String,
    /// None stands for all.
    #[prost(string, repeated, tag = "2")]
    pub(crate) tables: Vec<String>,
}

/// The sources that a project has unenrolled.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Hidden {
    #[prost(string, repeated, tag = "1")]
    pub(crate) sources: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct SavedGrant {
    #[prost(string, optional, tag = "1")]
    pub(crate) owner: Option<String>,
    #[prost(bytes = "vec", tag = "2")]
    pub(crate) sealed: Vec<u8>,
}

/// An ended run, on its way to the webhook.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Report {
    #[prost(message, required, tag = "1")]
    pub(crate) run: TransferRun,
    #[prost(uint32, tag = "2")]
    pub(crate) tries: u32,
}

/// One attempt's right to its run. Whatever the attempt saves is guarded by it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Claim {
    pub(crate) config: String,
    pub(crate) run: String,
    pub(crate) attempt: u32,
    pub(crate) process: String,
}

impl SavedConfig {
    /// What keys know it by.
    pub(crate) fn id(&self) -> String {
        config_of(&self.config.name)
    }

    pub(crate) fn project(&self) -> &str {
        part(&self.config.name, 1)
    }

    pub(crate) fn dataset(&self) -> &str {
        match &self.config.destination {
            Some(transfer_config::Destination::DestinationDatasetId(id)) => id,
            None => "",
        }
    }

    pub(crate) fn claim(&self) -> Option<Claim> {
        let current = self.agenda.current()?;
        let (run, process) = (current.run.clone(), current.holder.clone()?);
        Some(Claim { config: self.id(), run, attempt: current.attempts, process })
    }

    /// As callers see it.
    pub(crate) fn shown(self) -> TransferConfig {
        let next_run_time = self.agenda.next_run_time().and_then(time::to_proto);
        TransferConfig { next_run_time, ..self.config }
    }
}

impl Record for SavedConfig {
    fn index_entries(&self) -> Vec<(String, String)> {
        let (config, mut entries) = (self.id(), Vec::new());
        for location in [&self.config.dataset_region, key::ANY] {
            for source in [&self.config.data_source_id, key::ANY] {
                let index = key::config_index(self.project(), location, source);
                entries.push((index + last_id(&config), key::config(&config)));
            }
        }
        let times =
            [(key::DUE, self.agenda.poll_timeout()), (key::READY, self.agenda.poll_start())];
        entries.extend(times.into_iter().filter_map(|(index, at)| {
            Some((format!("{index}{}/{config}", time::ascending(at?)), config.clone()))
        }));
        entries.extend(self.claim().map(|claim| (key::claim(&config), claim.token())));
        entries
    }
}

impl SavedRun {
    pub(crate) fn id(&self) -> &str {
        last_id(&self.run.name)
    }

    pub(crate) fn key(&self) -> String {
        key::run(&config_of(&self.run.name), self.id())
    }

    pub(crate) fn dataset(&self) -> &str {
        match &self.run.destination {
            Some(transfer_run::Destination::DestinationDatasetId(id)) => id,
            None => "",
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        !matches!(self.run.state(), TransferState::Pending | TransferState::Running)
    }
}

impl Record for SavedRun {
    fn index_entries(&self) -> Vec<(String, String)> {
        let (config, run) = (config_of(&self.run.name), &self.run);
        let run_time = time::from_proto(run.run_time);
        let latest_first = |index: String, at| {
            format!("{index}{}/{:016x}", time::descending(at), u64::MAX - self.serial)
        };
        let earliest_first = |index: String, at| {
            format!("{index}{}/{:016x}", time::ascending(time::from_proto(at)), self.serial)
        };
        let mut keys = vec![
            latest_first(key::run_index(&config, key::ANY), run_time),
            latest_first(key::run_index(&config, &run.state.to_string()), run_time),
            latest_first(key::days(&config), time::floor(run_time, DAY)),
        ];
        match run.state() {
            TransferState::Running => {}
            TransferState::Pending => {
                keys.push(earliest_first(key::queue(&config), run.schedule_time));
            }
            _ => keys.push(earliest_first(key::ended(&config), run.end_time)),
        }
        keys.into_iter().map(|key| (key, self.key())).collect()
    }
}

impl Hold {
    pub(crate) fn excludes(&self, other: &Self) -> bool {
        self.tables.is_empty()
            || other.tables.is_empty()
            || self.tables.iter().any(|table| other.tables.contains(table))
    }
}

impl Report {
    /// Its key while it waits for this time.
    pub(crate) fn key(&self, at: Micros) -> String {
        format!("{}{}/{}", key::OUTBOX, time::ascending(at), last_id(&self.run.name))
    }
}

impl Claim {
    /// Its value under [`key::CLAIMS`].
    pub(crate) fn token(&self) -> String {
        format!("{} {} {}", self.run, self.attempt, self.process)
    }

    pub(crate) fn parse(config: String, token: &str) -> Option<Self> {
        let [run, attempt, process] = token.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            config,
            run: run.into(),
            attempt: attempt.parse().ok()?,
            process: process.into(),
        })
    }
}

impl Record for Holds {}
impl Record for Hidden {}
impl Record for SavedGrant {}
impl Record for Report {}
impl Record for TransferMessage {}

pub(crate) fn log_entry(at: Micros, severity: MessageSeverity, text: &str) -> TransferMessage {
    let message_text = match text.floor_char_boundary(MAX_MESSAGE_BYTES) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text.into(),
    };
    TransferMessage { message_time: time::to_proto(at), severity: severity.into(), message_text }
}

/// Saved names have their location.
fn config_of(name: &str) -> String {
    format!("{}/{}", part(name, 1), part(name, 5))
}

fn part(name: &str, at: usize) -> &str {
    name.split('/').nth(at).unwrap_or_default()
}
