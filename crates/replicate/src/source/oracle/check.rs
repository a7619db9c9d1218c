//! The requirements, each with the SQL that meets it.

use super::catalog::{self, Facts, Layout};
use super::logs::Logs;
use super::session::{quote, quote_table};
use super::{Database, Query, Session, mine};
use crate::source::check::{self, Requirement, passed};
use crate::source::{Check, Error, ErrorKind, Result, Verdict};

const LOGIN: Requirement = ("ORACLE_VALIDATE_CONNECTIVITY", "The user can log in");
const CATALOG: Requirement = ("ORACLE_VALIDATE_CATALOG_ACCESS", "The user can read the catalog");
const ARCHIVING: Requirement = ("ORACLE_VALIDATE_LOG_MODE", "Redo logs are archived");
const MINIMAL: Requirement = ("ORACLE_VALIDATE_SUPPLEMENTAL_LOGGING", "Supplemental logging is on");
const FORCED: Requirement = ("ORACLE_VALIDATE_FORCE_LOGGING", "Direct loads are logged");
const COLUMNS: Requirement = ("ORACLE_VALIDATE_TABLE_LOGGING", "The tables log all their columns");
const TABLES: Requirement = ("ORACLE_VALIDATE_TABLES", "The selected tables can be replicated");
const READING: Requirement =
    ("ORACLE_VALIDATE_BACKFILL_PERMISSIONS", "The user can read the tables as of an SCN");
const MINING: Requirement = ("ORACLE_VALIDATE_CDC_PERMISSIONS", "The user can run LogMiner");
const ARCHIVES: Requirement = ("ORACLE_VALIDATE_LOG_FILES", "Archived logs are present");
const ALL: [Requirement; 10] =
    [LOGIN, CATALOG, ARCHIVING, MINIMAL, FORCED, COLUMNS, TABLES, READING, MINING, ARCHIVES];

const ARCHIVE_COUNT: &str = "SELECT COUNT(*) FROM v$archived_log WHERE status = 'A'";

pub(super) fn all(database: &Database) -> Vec<Check> {
    let mut session = match database.session() {
        Ok(session) => session,
        Err(error) => return without_login(&error),
    };
    let session = &mut *session;
    let read = Facts::read(session)
        .and_then(|facts| Ok((facts, catalog::layouts(database, session, None)?)));
    let (facts, layouts) = match read {
        Ok(read) => read,
        Err(error) => {
            let user = Query::new("SELECT USER FROM dual").row(session);
            let user = user.and_then(|row| row.text(0).map(quote));
            let fix = user.map(|user| format!("GRANT SELECT_CATALOG_ROLE TO {user};"));
            return complete(vec![passed(LOGIN), failed(CATALOG, &error, fix.unwrap_or_default())]);
        }
    };
    let mut checks = vec![passed(LOGIN), passed(CATALOG)];
    checks.extend(settings(&facts));
    checks.extend(tables(&layouts));
    checks.push(reading(session, &facts, &layouts));
    if facts.is_archiving && facts.logs_minimally {
        match mining(database, &facts) {
            Ok(archives) => checks.extend([passed(MINING), archives]),
            Err(error) => checks.push(failed(MINING, &error, mining_grants(&facts))),
        }
    }
    complete(checks)
}

pub(super) fn without_login(error: &Error) -> Vec<Check> {
    let fix = "Check the host, the port, the service's name, the login and the TLS settings.";
    complete(vec![passed(LOGIN).unmet(Verdict::Failed, &error.message, fix)])
}

/// Adds the warning that every list has, and the checks that were not reached.
fn complete(checks: Vec<Check>) -> Vec<Check> {
    let mut checks = check::complete(checks, &ALL);
    checks.push(Check::new("ORACLE_UNTESTED", "This source is proven against Oracle").unmet(
        Verdict::Warning,
        "rowonce's Oracle source has never run against Oracle, only against scripted rows",
        "Compare the destination with the source by `rowonce verify` before you rely on it.",
    ));
    checks
}

fn failed(requirement: Requirement, error: &Error, grants: String) -> Check {
    let fix = if error.kind == ErrorKind::Refused { grants } else { "Try again.".into() };
    passed(requirement).unmet(Verdict::Failed, &error.message, fix)
}

fn settings(facts: &Facts) -> [Check; 3] {
    let place =
        if facts.container.is_some() { "-- As SYSDBA, in CDB$ROOT:" } else { "-- As SYSDBA:" };
    let check = |requirement, is_met, verdict, found: &str, fix: &str| match is_met {
        true => passed(requirement),
        false => passed(requirement).unmet(verdict, found, format!("{place}\n{fix}")),
    };
    [
        check(
            ARCHIVING,
            facts.is_archiving,
            Verdict::Failed,
            "the database is in NOARCHIVELOG mode",
            "SHUTDOWN IMMEDIATE;\nSTARTUP MOUNT;\nALTER DATABASE ARCHIVELOG;\nALTER DATABASE OPEN;",
        ),
        check(
            MINIMAL,
            facts.logs_minimally,
            Verdict::Failed,
            "supplemental logging is off",
            "ALTER DATABASE ADD SUPPLEMENTAL LOG DATA;",
        ),
        check(
            FORCED,
            facts.forces_logging,
            Verdict::Warning,
            "rows that are loaded with NOLOGGING would be missed",
            "ALTER DATABASE FORCE LOGGING;",
        ),
    ]
}

fn tables(layouts: &[Layout]) -> [Check; 2] {
    let unlogged = layouts.iter().filter(|it| !it.logs_all_columns).map(|it| {
        (format!("{} logs only what changes", it.table.id), catalog::logging_fix(&it.table.id))
    });
    let unfit = layouts.iter().filter(|it| it.logs_all_columns).filter_map(|it| {
        let (id, problem) = (&it.table.id, it.table.problem.as_ref()?);
        Some((format!("{id}: {problem}"), format!("Exclude {id}, or change it as described.")))
    });
    let fit = if layouts.is_empty() {
        let fix = "Spell names as the catalog does, which is usually in capitals.";
        passed(TABLES).unmet(Verdict::Warning, "no table is selected", fix)
    } else {
        for_tables(TABLES, unfit.collect(), layouts.len())
    };
    [for_tables(COLUMNS, unlogged.collect(), layouts.len()), fit]
}

fn reading(session: &mut dyn Session, facts: &Facts, layouts: &[Layout]) -> Check {
    let mut faults = Vec::new();
    for Layout { table, .. } in layouts {
        let (name, mut query) = (quote_table(&table.id), Query::new(""));
        let scn = query.bind(facts.scn);
        query.sql = format!("SELECT 1 FROM {name} AS OF SCN TO_NUMBER({scn}) WHERE 1 = 0");
        // A table that was just altered cannot be read for a moment, which is no lack of a right.
        if let Some(error) = query.rows(session).err().filter(|it| it.kind == ErrorKind::Refused) {
            let fix = format!("GRANT SELECT, FLASHBACK ON {name} TO {};", quote(&facts.user));
            faults.push((format!("{}: {error}", table.id), fix));
        }
    }
    for_tables(READING, faults, layouts.len())
}

/// A stream can run without some of its tables, but not without all.
fn for_tables(requirement: Requirement, faults: Vec<(String, String)>, tables: usize) -> Check {
    let verdict = match faults.len() {
        0 => return passed(requirement),
        count if count < tables => Verdict::Warning,
        _ => Verdict::Failed,
    };
    let (messages, fixes): (Vec<_>, Vec<_>) = faults.into_iter().unzip();
    passed(requirement).unmet(verdict, messages.join("\n"), fixes.join("\n"))
}

/// Mines one SCN, which proves the rights however they were granted. Gives the check of archives.
fn mining(database: &Database, facts: &Facts) -> Result<Check> {
    let session = &mut *database.mining_session(facts)?;
    let logs = Logs::list(session, facts.scn)?;
    let after = logs.written.saturating_sub(1).max(logs.floor()?);
    logs.open(session, after, after + 1)?;
    session.query(&mine::contents(database, facts, after, after + 1), &mut |_| Ok(()))?;
    Logs::close(session)?;
    Ok(match Query::new(ARCHIVE_COUNT).row(session)?.number::<u64>(0)? {
        0 => passed(ARCHIVES).unmet(
            Verdict::Warning,
            "there is no archived log; if they are deleted at once, a pause loses the position",
            "ALTER SYSTEM ARCHIVE LOG CURRENT;",
        ),
        _ => passed(ARCHIVES),
    })
}

fn mining_grants(facts: &Facts) -> String {
    let user = quote(&facts.user);
    let rights = "LOGMINING, SELECT ANY TRANSACTION, SELECT_CATALOG_ROLE, EXECUTE_CATALOG_ROLE";
    match facts.container {
        None => format!("GRANT {rights} TO {user};"),
        Some(_) => format!(
            "-- In CDB$ROOT. The user must be a common one, whose name begins with C##.\n\
             GRANT CREATE SESSION, SET CONTAINER, {rights} TO {user} CONTAINER = ALL;\n\
             ALTER USER {user} SET CONTAINER_DATA = ALL CONTAINER = CURRENT;"
        ),
    }
}
