//! What a stream needs of the server, each with the SQL that provides it.

use serde::Deserialize;

use super::catalog::{Entry, Flaw};
use super::client::Client;
use super::error::{malformed, reason};
use super::login::Purpose;
use super::slot::{self, Slot};
use super::sql::{identifier, list, literal};
use super::{Config, MIN_VERSION, publication};
use crate::source::check::{Requirement, abridge, complete, passed};
use crate::source::{Check, Error, ErrorKind, Result, Verdict};

const REQUIREMENTS: [Requirement; 11] = [
    ("POSTGRES_VALIDATE_CONNECTION", "The user can log in to PostgreSQL 13 or later"),
    ("POSTGRES_VALIDATE_PRIMARY", "The server is a primary"),
    ("POSTGRES_VALIDATE_WAL_LEVEL", "wal_level is logical"),
    ("POSTGRES_VALIDATE_REPLICATION_ROLE", "The user may replicate"),
    ("POSTGRES_VALIDATE_REPLICATION_SLOT", "The replication slot can be read"),
    ("POSTGRES_VALIDATE_FREE_SLOTS", "A slot and a sender are free for backfills"),
    ("POSTGRES_VALIDATE_PUBLICATION", "The publication covers the tables"),
    ("POSTGRES_VALIDATE_READ_PERMISSIONS", "The user may read the tables"),
    ("POSTGRES_VALIDATE_REPLICA_IDENTITY", "The log identifies updated and deleted rows"),
    ("POSTGRES_VALIDATE_COLUMNS", "The log has every column"),
    ("POSTGRES_VALIDATE_ENCODING", "The database's text has a known encoding"),
];

const RESTART: &str = "-- then restart the server";

const SERVER: &str = "
SELECT json_build_object(
    'is_standby', pg_is_in_recovery(),
    'wal_level', current_setting('wal_level'),
    'encoding', current_setting('server_encoding'),
    'max_slots', current_setting('max_replication_slots')::int,
    'max_senders', current_setting('max_wal_senders')::int,
    'slots', (SELECT count(*) FROM pg_replication_slots WHERE NOT temporary),
    'senders', (SELECT count(*) FROM pg_stat_replication WHERE application_name NOT LIKE 'rowonce%'),
    'may_create', has_database_privilege(current_database(), 'CREATE'))";

#[derive(Deserialize)]
struct Server {
    is_standby: bool,
    wal_level: String,
    encoding: String,
    max_slots: u32,
    max_senders: u32,
    slots: u32,
    senders: u32,
    may_create: bool,
}

/// A requirement that is not met: how badly, what was found, and the fix.
type Finding = Option<(Verdict, String, String)>;

pub(super) async fn run(config: &Config) -> Vec<Check> {
    let mut findings = Vec::new();
    if let Err(error) = examine(config, &mut findings).await {
        let fix = "Check the host, port, database, user, password and TLS settings, and that \
                   pg_hba.conf admits this user";
        findings.push(failed(error.message, fix));
    }
    let checks =
        REQUIREMENTS.into_iter().map(passed).zip(findings).map(|(check, finding)| match finding {
            None => check,
            Some((verdict, message, fix)) => check.unmet(verdict, message, fix),
        });
    complete(checks.collect(), &REQUIREMENTS)
}

/// Adds a finding for each requirement, in their order.
async fn examine(config: &Config, findings: &mut Vec<Finding>) -> Result<()> {
    let client = &mut super::login::connect(&config.connection, Purpose::Sql).await?;
    if let Err(error) = super::check_version(client) {
        findings
            .push(failed(error.message, format!("Upgrade to PostgreSQL {MIN_VERSION} or later")));
        return Ok(());
    }
    let server = client.json::<Server>(SERVER).await?.pop().ok_or_else(|| malformed("settings"))?;
    findings.push(None);
    findings.push(
        failed("the server is a standby", "Connect to the primary").filter(|_| server.is_standby),
    );
    let fix = format!("ALTER SYSTEM SET wal_level = logical; {RESTART}");
    let wal_level = failed(format!("wal_level is {}", server.wal_level), fix);
    findings.push(wal_level.filter(|_| server.wal_level != "logical"));
    findings.push(role(config).await);
    findings.push(usable_slot(client, config).await?);
    findings.push(free_slots(&server, Slot::find(client, config).await?.is_some()));

    let entries = config.selected(client).await?;
    findings.push(coverage(client, config, &server, &entries).await?);
    findings.push(of_tables(&entries, true, |entry| entry.unreadable(config)));
    let identity = |entry: &Entry| entry.lacks_identity().or_else(|| entry.lacks_versions(config));
    findings.push(of_tables(&entries, false, identity));
    findings.push(of_tables(&entries, false, |entry| entry.lacks_generated(client.version)));
    findings.push((server.encoding == "SQL_ASCII").then(|| {
        let message = "the encoding is SQL_ASCII, so text that is not UTF-8 would stop the stream";
        (Verdict::Warning, message.into(), "Restore into a database with ENCODING 'UTF8'".into())
    }));
    Ok(())
}

/// Hosted services grant the right in their own ways, so only trying tells.
async fn role(config: &Config) -> Finding {
    let Error { reason, message, .. } = config.connect(Purpose::Replication).await.err()?;
    match reason {
        reason::DENIED => failed(
            message,
            format!("ALTER ROLE {} REPLICATION;", identifier(&config.connection.user)),
        ),
        _ => failed(message, format!("ALTER SYSTEM SET max_wal_senders = 20; {RESTART}")),
    }
}

async fn usable_slot(client: &mut Client, config: &Config) -> Result<Finding> {
    if let Err(error) = config.check_names() {
        return Ok(failed(error.message, "Choose other names"));
    }
    Ok(match Slot::usable(client, config).await {
        Ok(_) => None,
        Err(error) if error.kind == ErrorKind::Unavailable => return Err(error),
        Err(error) if error.kind == ErrorKind::Refused => {
            failed(error.message, "Name another slot")
        }
        Err(error) if config.options.is_managed => (error.reason != "SLOT_MISSING").then(|| {
            (Verdict::Warning, error.message, "Recover the stream, which makes a new slot".into())
        }),
        Err(error) => {
            failed(error.message, slot::recreation(config, error.reason != "SLOT_MISSING"))
        }
    })
}

fn free_slots(server: &Server, has_slot: bool) -> Finding {
    let limits = [
        ("max_replication_slots", server.max_slots, server.slots + 2 - u32::from(has_slot)),
        ("max_wal_senders", server.max_senders, server.senders + 2),
    ];
    let (name, limit, needed) = limits.into_iter().find(|(_, limit, needed)| limit < needed)?;
    let fix = format!("ALTER SYSTEM SET {name} = {}; {RESTART}", needed + 4);
    failed(format!("{name} is {limit}, and {needed} are needed"), fix)
}

async fn coverage(
    client: &mut Client,
    config: &Config,
    server: &Server,
    entries: &[Entry],
) -> Result<Finding> {
    let name = &config.options.publication;
    let query = format!(
        "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate FROM pg_publication \
         WHERE pubname = {}",
        literal(name)
    );
    let has_all_actions = client.value(&query).await?.map(|truth| truth == "t");
    let tables = match (has_all_actions, config.options.is_managed) {
        (None, true) if !server.may_create => {
            let mut message = "the user may not create a publication".to_owned();
            let mut fix = publication::grant_create(config);
            if let Some((_, found, more)) = of_tables(entries, true, |it| it.unusable(config)) {
                (message, fix) = (format!("{message}; {found}"), format!("{fix}\n{more}"));
            }
            return Ok(failed(message, fix));
        }
        (None, false) => {
            let tables = match entries {
                [] => "ALL TABLES".to_owned(),
                _ => format!("TABLE {}", list(entries.iter().map(Entry::rows), str::to_owned)),
            };
            let with = "WITH (publish_via_partition_root = true)";
            let fix = format!("CREATE PUBLICATION {} FOR {tables} {with};", identifier(name));
            let message = format!("the publication {name} does not exist; make it before the slot");
            return Ok(failed(message, fix));
        }
        (_, true) => of_tables(entries, true, |entry| entry.unusable(config)),
        (_, false) => {
            let flaw = |entry: &Entry| entry.unusable(config).or_else(|| entry.unpublished(config));
            let is_named = |entry: &Entry| {
                let mut patterns = config.scope.selection.include.iter();
                patterns.any(|it| it.table == entry.id.name && it.matches(&entry.id))
            };
            let lacks_named = entries.iter().any(|it| is_named(it) && it.membership.is_none());
            of_tables(entries, true, flaw).map(|(verdict, message, fix)| {
                (if lacks_named { Verdict::Failed } else { verdict }, message, fix)
            })
        }
    };
    let actions = (has_all_actions == Some(false)).then(|| {
        let all = "SET (publish = 'insert, update, delete, truncate')";
        let message = format!("the publication {name} leaves out some kinds of change");
        (Verdict::Warning, message, format!("ALTER PUBLICATION {} {all};", identifier(name)))
    });
    let nothing = entries.is_empty().then(|| {
        (Verdict::Warning, "no table is selected yet".into(), "Check the tables' names".into())
    });
    Ok(tables.or(actions).or(nothing))
}

/// A warning, or a failure if the flaw `stops` a table and every table has it.
fn of_tables(entries: &[Entry], stops: bool, flaw: impl Fn(&Entry) -> Option<Flaw>) -> Finding {
    let (messages, mut fixes): (Vec<_>, Vec<_>) =
        entries.iter().filter_map(flaw).map(|flaw| (flaw.message, flaw.fix)).unzip();
    let count = messages.len();
    fixes.dedup();
    let verdict = if stops && count == entries.len() { Verdict::Failed } else { Verdict::Warning };
    (count > 0).then(|| (verdict, abridge(messages, "; "), fixes.join("\n")))
}

fn failed(message: impl Into<String>, fix: impl Into<String>) -> Finding {
    Some((Verdict::Failed, message.into(), fix.into()))
}
