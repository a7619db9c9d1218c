//! The ways of `bq load`: how it spells switches, and its flags that rowonce cannot honour.

use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Command};

/// Flags that take no value here, and that `bq` also writes as `--flag=true` and `--noflag`.
const SWITCHES: [&str; 7] = [
    "allow-jagged-rows",
    "autodetect",
    "ignore-unknown-values",
    "preserve-ascii-control-characters",
    "replace",
    "replace-data",
    "require-partition-filter",
];

/// Flags that are on unless they are given as `--flag=false`, or `--noflag`.
const ON_BY_DEFAULT: [&str; 4] = [
    "allow-quoted-newlines",
    "parquet-enable-list-inference",
    "parquet-enum-as-string",
    "use-avro-logical-types",
];

const REFUSED: [(&[&str], &str); 6] = [
    (
        &["hive-partitioning-mode", "hive-partitioning-source-uri-prefix"],
        "the names of folders do not become columns, so put those values in the files",
    ),
    (&["projection-fields"], "Datastore's exports are not read"),
    (&["json-extension"], "GeoJSON features are not unpacked, so write them as plain records"),
    (&["reference-file-schema-uri"], "give the columns with --schema"),
    (&["destination-kms-key", "location"], "create the dataset and the table with it first"),
    (
        &[
            "boundary-bytes-base64",
            "column-name-character-map",
            "copy-files-only",
            "create-session",
            "file-set-spec-type",
            "job-id",
            "parquet-map-target-type",
            "session-id",
        ],
        "leave it out",
    ),
];

/// Parses only if none of [`REFUSED`] is given.
pub(super) struct Refused;

/// A flag as clap takes it, or nothing for a switch that is turned off.
pub(crate) fn respell(flag: String) -> Option<String> {
    let (name, value) = flag[2..].split_once('=').unwrap_or((&flag[2..], "true"));
    let (name, is_on) = match (name.strip_prefix("no"), &*value.to_ascii_lowercase()) {
        (Some(name), "true") => (name, false),
        (None, "true" | "t" | "1") => (name, true),
        (None, "false" | "f" | "0") => (name, false),
        _ => return Some(flag),
    };
    match name {
        _ if SWITCHES.contains(&name) => is_on.then(|| format!("--{name}")),
        _ if ON_BY_DEFAULT.contains(&name) => Some(format!("--{name}={is_on}")),
        _ => Some(flag),
    }
}

fn refusals() -> impl Iterator<Item = (&'static str, &'static str)> {
    REFUSED.into_iter().flat_map(|(names, why)| names.iter().map(move |&name| (name, why)))
}

impl clap::Args for Refused {
    fn augment_args(command: Command) -> Command {
        command.args(refusals().map(|(name, _)| {
            let is_switch = ["copy-files-only", "create-session"].contains(&name);
            Arg::new(name).long(name).hide(true).num_args(0..=1).require_equals(is_switch)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Refused {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        refusals().find(|(name, _)| matches.contains_id(name)).map_or(Ok(Self), |(name, why)| {
            let problem = format!("--{} is not supported; {why}", name.replace('-', "_"));
            Err(clap::Error::raw(ErrorKind::UnknownArgument, problem))
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(drop)
    }
}
