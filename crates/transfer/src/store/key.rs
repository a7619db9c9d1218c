//! Where each record is. `config` is `PROJECT/ID`, and `run` is a run's id.

/// By time, the configs that have slots to fire or runs to forget.
pub(crate) const DUE: &str = "due/";
/// By time, the configs that may start an attempt.
pub(crate) const READY: &str = "ready/";
/// By config, the attempts that are being made.
pub(crate) const CLAIMS: &str = "claims/";
/// By process, the time that its lease ends.
pub(crate) const LEASES: &str = "leases/";
/// By time, the ended runs that the webhook has yet to take.
pub(crate) const OUTBOX: &str = "outbox/";
/// The prefixes under which everything is to be removed.
pub(crate) const TRASH: &str = "trash/";

/// In an index, it stands for every location, source or state.
pub(crate) const ANY: &str = "*";

pub(crate) fn config(config: &str) -> String {
    format!("configs/{config}")
}

pub(crate) fn config_index(project: &str, location: &str, source: &str) -> String {
    format!("listed/{project}/{location}/{source}/")
}

pub(crate) fn claim(config: &str) -> String {
    format!("{CLAIMS}{config}")
}

pub(crate) fn lease(process: &str) -> String {
    format!("{LEASES}{process}")
}

pub(crate) fn trash(prefix: &str) -> String {
    format!("{TRASH}{prefix}")
}

pub(crate) fn holds(project: &str, dataset: &str) -> String {
    format!("holds/{project}/{dataset}")
}

pub(crate) fn hidden(project: &str) -> String {
    format!("hidden/{project}")
}

pub(crate) fn grant(project: &str, source: &str, id: &str) -> String {
    format!("grants/{project}/{source}/{id}")
}

/// Holds the key of the grant that was given last.
pub(crate) fn last_grant(project: &str, source: &str) -> String {
    format!("granted/{project}/{source}")
}

/// All that follows is under this, and goes with the config.
pub(crate) fn belongings(config: &str) -> String {
    format!("of/{config}/")
}

pub(crate) fn own_grant(config: &str) -> String {
    format!("of/{config}/grant")
}

pub(crate) fn config_state(config: &str) -> String {
    format!("of/{config}/state/")
}

pub(crate) fn run(config: &str, run: &str) -> String {
    format!("of/{config}/runs/{run}")
}

pub(crate) fn run_state(config: &str, run: &str) -> String {
    format!("of/{config}/attempts/{run}/")
}

pub(crate) fn logs(config: &str, run: &str) -> String {
    format!("of/{config}/logs/{run}/")
}

pub(crate) fn logs_of(config: &str, run: &str, severity: i32) -> String {
    format!("{}{severity}/", logs(config, run))
}

/// The runs in a state, the latest run time first.
pub(crate) fn run_index(config: &str, state: &str) -> String {
    format!("of/{config}/listed/{state}/")
}

/// The runs by the day of their run time, the latest first, and then the one made last first.
pub(crate) fn days(config: &str) -> String {
    format!("of/{config}/days/")
}

/// The pending runs, in the order that they start in.
pub(crate) fn queue(config: &str) -> String {
    format!("of/{config}/queue/")
}

/// The runs by the time of their end.
pub(crate) fn ended(config: &str) -> String {
    format!("of/{config}/ended/")
}
