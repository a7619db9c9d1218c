//! What a server must offer, and how to make it so.

use std::collections::{BTreeSet, HashMap};

use super::binlog::Reader;
use super::catalog::Described;
use super::session::{Session, quote, quote_table};
use super::{Mysql, random_server_id};
use crate::source::check::{Requirement, abridge, complete, passed};
use crate::source::{Check, Error, ErrorKind, Result, Verdict};

const WEEK_SECONDS: u64 = 7 * 86_400;

const LOGIN: Requirement = ("MYSQL_VALIDATE_CONNECTIVITY", "The server takes the login");
const VERSION: Requirement = ("MYSQL_VALIDATE_VERSION", "MySQL 8.0.14, MariaDB 10.5 or later");
const LOG: Requirement = ("MYSQL_VALIDATE_BINLOG_ENABLED", "The binary log is on");
const FORMAT: Requirement = ("MYSQL_VALIDATE_BINLOG_FORMAT", "Changes are logged as rows");
const IMAGE: Requirement = ("MYSQL_VALIDATE_BINLOG_ROW_IMAGE", "Rows are logged whole");
const METADATA: Requirement = ("MYSQL_VALIDATE_BINLOG_ROW_METADATA", "Columns are logged by name");
const JSON: Requirement = ("MYSQL_VALIDATE_BINLOG_ROW_VALUE_OPTIONS", "JSON is logged whole");
const GTIDS: Requirement = ("MYSQL_VALIDATE_GTID_MODE", "GTIDs, if they are used, are in order");
const RETENTION: Requirement = ("MYSQL_VALIDATE_BINLOG_RETENTION", "The log is kept for a week");
const REPLICA: Requirement = ("MYSQL_VALIDATE_REPLICA_UPDATES", "A replica logs what it applies");
const READ_LOG: Requirement = ("MYSQL_VALIDATE_REPLICATION_RIGHTS", "The user may read the log");
const READ_TABLES: Requirement = ("MYSQL_VALIDATE_TABLE_RIGHTS", "The user may copy the tables");
const FILTERS: Requirement = ("MYSQL_VALIDATE_BINLOG_FILTERS", "The tables' databases are logged");
const TABLES: Requirement = ("MYSQL_VALIDATE_TABLES", "The tables can be replicated exactly");

const ALL: [Requirement; 14] = [
    LOGIN,
    VERSION,
    LOG,
    FORMAT,
    IMAGE,
    METADATA,
    JSON,
    GTIDS,
    RETENTION,
    REPLICA,
    READ_LOG,
    READ_TABLES,
    FILTERS,
    TABLES,
];

pub(super) async fn all(source: &Mysql) -> Vec<Check> {
    let mut checks = Vec::new();
    if let Err(error) = run(source, &mut checks).await
        && let Some(&next) = ALL.get(checks.len())
    {
        let fix = "Check the host, the port, the user, the password and the TLS settings.";
        checks.push(passed(next).unmet(Verdict::Failed, error.message, fix));
    }
    complete(checks, &ALL)
}

/// Fails unless the log that is being written is one that we can read.
pub(super) async fn require_settings(session: &mut Session, uses_gtids: bool) -> Result<()> {
    let checks = settings(session, uses_gtids).await?;
    match checks.into_iter().find(|check| check.verdict == Verdict::Failed) {
        Some(Check { code, message, fix, .. }) => {
            Err(Error::refused(code, format!("{message}. To fix it: {fix}")))
        }
        None => Ok(()),
    }
}

/// Adds the checks in the order of [`ALL`], as far as it gets.
async fn run(source: &Mysql, checks: &mut Vec<Check>) -> Result<()> {
    let mut session = Session::open(&source.connection).await?;
    checks.push(passed(LOGIN));
    checks.extend(settings(&mut session, source.options.uses_gtids).await?);
    if checks
        .iter()
        .any(|it| it.verdict == Verdict::Failed && [VERSION.0, LOG.0].contains(&it.code))
    {
        return Ok(());
    }
    checks.push(replica_updates(&mut session).await?);

    let user = session.value("SELECT CURRENT_USER()").await?;
    let (name, host) = user.rsplit_once('@').unwrap_or((&user, "%"));
    let user = format!("{}@{}", quote(name), quote(host));
    let status = match read_log(source, &mut session).await {
        Err(error) if error.kind == ErrorKind::Refused && error.reason != "POSITION_INVALID" => {
            let fix = format!("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user};");
            checks.push(passed(READ_LOG).unmet(Verdict::Failed, error.message, fix));
            None
        }
        outcome => {
            outcome?;
            checks.push(passed(READ_LOG));
            Some(session.log_status().await?)
        }
    };

    let tables = source.describe(&mut session).await?;
    checks.push(table_rights(source, &mut session, &tables, &user).await?);
    let schemas = tables.iter().map(|it| it.table.id.schema.as_str());
    let is_left_out = |name: &&str| status.as_ref().is_some_and(|it| !it.has_database(name));
    let left_out = Vec::from_iter(schemas.filter(is_left_out).collect::<BTreeSet<_>>());
    checks.push(match (&status, &left_out[..]) {
        (None, _) => passed(FILTERS).unmet(Verdict::NotExecuted, "the log cannot be read", ""),
        (_, []) => passed(FILTERS),
        _ => passed(FILTERS).unmet(
            Verdict::Failed,
            format!("the binary log leaves out {}", left_out.join(", ")),
            "Remove binlog_do_db and binlog_ignore_db from my.cnf, and restart the server.",
        ),
    });
    checks.push(table_troubles(&tables));
    Ok(())
}

async fn settings(session: &mut Session, uses_gtids: bool) -> Result<Vec<Check>> {
    let names = [
        "log_bin",
        "binlog_format",
        "binlog_row_image",
        "binlog_row_metadata",
        "binlog_row_value_options",
        "gtid_mode",
        "gtid_strict_mode",
        "binlog_order_commits",
        "binlog_expire_logs_seconds",
    ];
    let values = session.variables(&names).await?;
    let is_mariadb = session.is_mariadb;
    let set = |name: &str, value: &str| match is_mariadb {
        true => format!("SET GLOBAL {name} = {value}; -- and put {name}={value} in my.cnf"),
        false => format!("SET PERSIST {name} = {value};"),
    };
    // A server that lacks a variable lacks the trouble too, or fails for its version.
    let want = |requirement, name: &str, wanted: &str, verdict, fix: Option<&str>| match values
        .get(name)
        .filter(|&found| found != wanted.trim_matches('\''))
    {
        Some(found) => {
            let fix = fix.map_or_else(|| set(name, wanted), str::to_owned);
            passed(requirement).unmet(verdict, format!("{name} is {found}, not {wanted}"), fix)
        }
        None => passed(requirement),
    };
    let must = |requirement, name, wanted| want(requirement, name, wanted, Verdict::Failed, None);

    let mut version = passed(VERSION);
    if session.release < if is_mariadb { [10, 5, 0] } else { [8, 0, 14] } {
        let message = format!("version {} does not log the names of columns", session.version);
        version = version.unmet(Verdict::Failed, message, "Upgrade the server.");
    }
    let turn_on = "Put log_bin=binlog and server_id=1 under [mysqld] in my.cnf, remove any \
                   skip_log_bin, and restart the server.";
    let gtids = if !uses_gtids {
        passed(GTIDS)
    } else if is_mariadb {
        want(GTIDS, "gtid_strict_mode", "ON", Verdict::Warning, None)
    } else if values.get("gtid_mode").is_some_and(|mode| mode != "ON") {
        want(GTIDS, "gtid_mode", "ON", Verdict::Failed, Some(&turn_gtids_on(&values)))
    } else {
        must(GTIDS, "binlog_order_commits", "ON")
    };
    let mut retention = passed(RETENTION);
    let kept = values.get("binlog_expire_logs_seconds").and_then(|it| it.parse::<u64>().ok());
    if let Some(seconds @ 1..WEEK_SECONDS) = kept {
        let message = format!("a stream that pauses for {seconds} seconds may lose its position");
        let fix = set("binlog_expire_logs_seconds", &WEEK_SECONDS.to_string());
        retention = retention.unmet(Verdict::Warning, message, fix);
    }
    Ok(vec![
        version,
        want(LOG, "log_bin", "ON", Verdict::Failed, Some(turn_on)),
        must(FORMAT, "binlog_format", "ROW"),
        must(IMAGE, "binlog_row_image", "FULL"),
        must(METADATA, "binlog_row_metadata", "FULL"),
        must(JSON, "binlog_row_value_options", "''"),
        gtids,
        retention,
    ])
}

/// The mode can only move one step at a time.
fn turn_gtids_on(values: &HashMap<String, String>) -> String {
    let modes = ["OFF", "OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"].into_iter();
    let steps = modes.skip_while(|&mode| values["gtid_mode"] != mode).skip(1);
    let steps: Vec<_> = steps.map(|mode| format!("SET PERSIST gtid_mode = {mode};")).collect();
    format!("SET PERSIST enforce_gtid_consistency = ON; {}", steps.join(" "))
}

async fn replica_updates(session: &mut Session) -> Result<Check> {
    let values = session.variables(&["log_slave_updates", "log_replica_updates"]).await?;
    if values.values().all(|value| value == "ON") {
        return Ok(passed(REPLICA));
    }
    let (name, sql) = match session.is_mariadb {
        true => ("log_slave_updates", "SHOW ALL SLAVES STATUS"),
        false if session.release < [8, 0, 26] => ("log_slave_updates", "SHOW SLAVE STATUS"),
        false => ("log_replica_updates", "SHOW REPLICA STATUS"),
    };
    let (verdict, subject) = match session.query::<0>(sql).await {
        Ok(sources) if sources.is_empty() => return Ok(passed(REPLICA)),
        Ok(_) => (Verdict::Failed, "the server is a replica, and"),
        Err(error) if error.reason == "ACCESS_DENIED" => {
            (Verdict::Warning, "if the server is a replica, it")
        }
        Err(error) => return Err(error),
    };
    let message = format!("{subject} does not log what it applies, since {name} is OFF");
    let fix = format!("Put {name}=ON under [mysqld] in my.cnf, and restart the server.");
    Ok(passed(REPLICA).unmet(verdict, message, fix))
}

async fn read_log(source: &Mysql, session: &mut Session) -> Result<()> {
    // By file, so that the answer does not depend on the check of GTIDs.
    let mut by_file = Mysql::new(source.connection.clone(), source.options, source.scope.clone());
    by_file.options.uses_gtids = false;
    let end = session.log_status().await?.end;
    Reader::open(&by_file, &end.into(), random_server_id()).await.map(drop)
}

async fn table_rights(
    source: &Mysql,
    session: &mut Session,
    tables: &[Described],
    user: &str,
) -> Result<Check> {
    let (mut lacking, mut lockable) = (BTreeSet::new(), BTreeSet::new());
    for Described { table, has_snapshots, .. } in tables {
        let mut probes = vec![format!("SELECT * FROM {} LIMIT 0", quote_table(&table.id))];
        if (!session.is_mariadb || !has_snapshots) && lockable.insert(&table.id.schema) {
            // The right is checked before the name, so this locks nothing.
            probes.push(format!("LOCK TABLES {}.`no such table` READ", quote(&table.id.schema)));
        }
        for (index, probe) in probes.iter().enumerate() {
            match session.execute(probe).await.map_err(|error| (error.reason, error)) {
                Err(("ACCESS_DENIED", _)) if index > 0 => {}
                Err(("ACCESS_DENIED" | "DATABASE_ACCESS_DENIED", _)) => {
                    lacking.insert(table.id.schema.as_str());
                }
                Ok(()) | Err(("TABLE_MISSING", _)) => {}
                Err((_, error)) => return Err(error),
            }
        }
    }
    let grant = |on: String| format!("GRANT SELECT, LOCK TABLES ON {on}.* TO {user};");
    let grants = |schemas: &BTreeSet<&str>| {
        schemas.iter().map(|schema| grant(quote(schema))).collect::<Vec<_>>().join(" ")
    };
    if tables.is_empty() {
        // The server hides the tables that the user has no right to.
        let named = source.scope.selection.include.iter().map(|it| it.schema.as_str());
        let named: BTreeSet<_> = named.filter(|it| !it.is_empty() && !it.contains('*')).collect();
        let fix = if named.is_empty() { grant("*".to_owned()) } else { grants(&named) };
        let message = "no selected table exists, or the user has no right to any";
        return Ok(passed(READ_TABLES).unmet(Verdict::Warning, message, fix));
    }
    if lacking.is_empty() {
        return Ok(passed(READ_TABLES));
    }
    let names = Vec::from_iter(lacking.iter().copied()).join(", ");
    let message = format!("the user lacks SELECT or LOCK TABLES in {names}");
    Ok(passed(READ_TABLES).unmet(Verdict::Failed, message, grants(&lacking)))
}

fn table_troubles(tables: &[Described]) -> Check {
    let (mut messages, mut fixes) = (Vec::new(), Vec::new());
    for Described { table, has_snapshots, has_unlogged_cascades, .. } in tables {
        let troubles = table.problem.iter().chain(&table.warnings);
        messages.extend(troubles.map(|trouble| format!("{}: {trouble}", table.id)));
        fixes.extend(match &table.problem {
            Some(_) => Some(format!("-- Exclude {}.", table.id)),
            None if !has_snapshots => {
                Some(format!("ALTER TABLE {} ENGINE = InnoDB;", quote_table(&table.id)))
            }
            None => {
                has_unlogged_cascades.then(|| format!("-- Backfill {} after cascades.", table.id))
            }
        });
    }
    if messages.is_empty() {
        return passed(TABLES);
    }
    passed(TABLES).unmet(Verdict::Warning, abridge(messages, ". "), fixes.join("\n"))
}
