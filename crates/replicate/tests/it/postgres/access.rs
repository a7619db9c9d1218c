//! Logins, TLS, rights, and the checks that say how to get them.

use rowonce_replicate::source::postgres::{Options, Postgres};
use rowonce_replicate::source::{
    Check, Connection, ErrorKind, Secret, Source, Start, TableId, Tls, TlsMode, Verdict,
};
use rowonce_replicate::{Mode, Pattern};

use super::{Database, Server, log, scope, table};
use crate::certificates::{authority, issue};
use crate::support::Rig;

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);";

/// As the user that has the database's name.
fn as_user(database: &Database, is_managed: bool) -> Postgres {
    let (user, password) = (database.name.clone(), Secret("pass word'é".into()));
    let connection = Connection { user, password, ..database.connection() };
    Postgres::new(connection, database.options(is_managed), scope(Mode::Merge))
}

async fn unmet(source: &Postgres) -> Vec<Check> {
    let mut checks = source.check().await;
    checks.retain(|check| check.verdict != Verdict::Passed);
    checks
}

#[tokio::test]
async fn the_fixes_of_the_checks_are_all_that_a_plain_user_needs() {
    for is_managed in [true, false] {
        let database = Database::new(&format!(
            r#"CREATE ROLE @ LOGIN PASSWORD 'pass word''é'; {TABLE}
               ALTER TABLE t ENABLE ROW LEVEL SECURITY;
               CREATE SCHEMA "Odd"; CREATE TABLE "Odd".u (n int)"#
        ));
        let source = as_user(&database, is_managed);
        assert!(unmet(&source).await.iter().any(|check| check.verdict == Verdict::Failed));
        for _ in 0..4 {
            // The slot comes after the publication.
            for check in unmet(&source).await.iter().rev() {
                database.sql(&check.fix);
            }
        }
        assert_eq!(unmet(&source).await, []);
        let rig = Rig::new(source, Mode::Merge).await;
        rig.sync().await;
        database.converge(&rig, "UPDATE t SET id = 2").await;
    }
}

#[tokio::test]
async fn one_round_of_fixes_publishes_a_table_and_leaves_it_to_its_owner() {
    let database = Database::new(&format!(
        "CREATE ROLE @ LOGIN REPLICATION PASSWORD 'pass word''é'; CREATE ROLE @_web;
         {TABLE} ALTER TABLE t OWNER TO @_web"
    ));
    let source = as_user(&database, true);
    unmet(&source).await.iter().for_each(|check| drop(database.sql(&check.fix)));
    assert_eq!(unmet(&source).await, []);
    let owner = database.sql("SELECT tableowner FROM pg_tables WHERE tablename = 't'");
    assert_eq!(owner, format!("{}_web", database.name));
    let rig = Rig::new(source, Mode::Merge).await;
    rig.sync().await;
    database.converge(&rig, "UPDATE t SET id = 2").await;
}

#[tokio::test]
async fn a_server_that_is_not_set_up_is_told_which_settings() {
    let server = Server::builder()
        .setting("wal_level", "replica")
        .setting("max_replication_slots", "1")
        .start();
    let checks = unmet(&Database::on(&server, TABLE).source(Mode::Merge)).await;
    let fixes: Vec<_> = checks.iter().map(|check| check.fix.split(';').next().unwrap()).collect();
    let expected =
        ["ALTER SYSTEM SET wal_level = logical", "ALTER SYSTEM SET max_replication_slots = 6"];
    assert_eq!(fixes, expected);
}

#[tokio::test]
async fn row_security_fails_a_backfill_and_only_that_table() {
    let database = Database::new(&format!(
        "CREATE ROLE @ LOGIN REPLICATION PASSWORD 'pass word''é'; GRANT CREATE ON DATABASE @ TO @;
         {TABLE} CREATE TABLE open AS TABLE t; ALTER TABLE t OWNER TO @; ALTER TABLE open OWNER TO @;
         ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"
    ));
    let rig = Rig::new(as_user(&database, true), Mode::Merge).await;
    let error = rig.source.snapshot(&TableId::new("public", "t")).await.err().unwrap();
    assert!(error.message.contains("row-level security"), "{error}");
    rig.sync().await;
    assert!(rig.object("public", "t").await.halt.unwrap().message.contains("BYPASSRLS"));
    assert_eq!(rig.rows("public_open").await.len(), 1);
}

#[tokio::test]
async fn a_wrong_password_fails_the_first_check_and_is_not_shown() {
    let database = Database::new("");
    let connection = Connection { password: Secret("hunter2".into()), ..database.connection() };
    let source = Postgres::new(connection, Options::default(), scope(Mode::Merge));
    let checks = source.check().await;
    assert_eq!((checks[0].verdict, checks[1].verdict), (Verdict::Failed, Verdict::NotExecuted));
    let error = source.tables().await.unwrap_err();
    assert_eq!((error.kind, error.reason), (ErrorKind::Refused, "LOGIN_FAILED"));
    assert!(!format!("{checks:?}{error}").contains("hunter2"));
}

#[tokio::test]
async fn discovery_needs_no_slot_and_only_selected_tables_are_published() {
    let database = Database::new(&format!("{TABLE} CREATE TABLE u (LIKE t INCLUDING ALL)"));
    let plain = Postgres::new(database.connection(), Options::default(), scope(Mode::Merge));
    assert_eq!(table(&plain, "t").await.problem, None);
    assert_eq!(plain.start(&Start::First, None).await.unwrap_err().reason, "NAME_INVALID");

    let from = database.source(Mode::Merge).start(&Start::First, None).await.unwrap();
    database.sql("INSERT INTO u VALUES (2); INSERT INTO t VALUES (2)");
    let mut narrow = scope(Mode::Merge);
    narrow.selection.exclude.push(Pattern { table: "u".into(), ..Pattern::default() });
    let source = Postgres::new(database.connection(), database.options(true), narrow);
    assert_eq!(log(&source, &from).await.unwrap(), ["t +2"]);
    assert_eq!(database.sql("SELECT tablename FROM pg_publication_tables"), "t");
}

#[tokio::test]
async fn each_tls_mode_and_login_method_demands_what_it_says() {
    let (ours, stranger) = (authority(), authority());
    let (certificate, key) = issue(&ours, "db.test");
    let server = Server::builder()
        .tls(&certificate, &key)
        .client_authority(&ours.pem())
        .access_rule("hostssl all by_cert 127.0.0.1/32 cert")
        .access_rule("host all by_md5 127.0.0.1/32 md5")
        .access_rule("host all by_text 127.0.0.1/32 password")
        .access_rule("hostnossl all all 127.0.0.1/32 reject")
        .start();
    let database = Database::on(
        &server,
        &format!(
            "{TABLE} CREATE ROLE by_cert LOGIN; SET password_encryption = md5;
             CREATE ROLE by_md5 LOGIN PASSWORD '{0}'; CREATE ROLE by_text LOGIN PASSWORD '{0}'",
            Server::PASSWORD
        ),
    );
    let source = |user: &str, tls| {
        let connection = Connection { user: user.into(), tls, ..database.connection() };
        Postgres::new(connection, database.options(true), scope(Mode::Merge))
    };
    let tls = |mode, authority: Option<String>, name: Option<&str>| Tls {
        mode,
        ca_certificate: authority,
        server_name: name.map(String::from),
        client_identity: None,
    };
    let full = tls(TlsMode::VerifyFull, Some(ours.pem()), Some("db.test"));
    let (certificate, key) = issue(&ours, "by_cert");
    let with_identity = Tls { client_identity: Some((certificate, Secret(key))), ..full.clone() };
    for (user, tls, refusal) in [
        (Server::USER, tls(TlsMode::Disable, None, None), Some("LOGIN_FAILED")),
        (Server::USER, tls(TlsMode::Prefer, None, None), None),
        (Server::USER, tls(TlsMode::Require, None, None), None),
        (Server::USER, tls(TlsMode::VerifyCa, Some(ours.pem()), None), None),
        (Server::USER, tls(TlsMode::VerifyCa, Some(stranger.pem()), None), Some("TLS_FAILED")),
        (Server::USER, tls(TlsMode::VerifyCa, Some("junk".into()), None), Some("TLS_INVALID")),
        (Server::USER, tls(TlsMode::VerifyFull, Some(ours.pem()), None), Some("TLS_FAILED")),
        ("by_md5", full.clone(), None),
        ("by_text", full.clone(), None),
        ("by_cert", full.clone(), Some("LOGIN_FAILED")),
        ("by_cert", with_identity, None),
    ] {
        let error = source(user, tls.clone()).tables().await.err();
        assert_eq!(
            error.as_ref().map(|error| error.reason),
            refusal,
            "{user} {:?} {error:?}",
            tls.mode
        );
    }
    let rig = Rig::new(source(Server::USER, full), Mode::Merge).await;
    rig.sync().await;
    database.converge(&rig, "INSERT INTO t SELECT generate_series(2, 3000)").await;
}

#[tokio::test]
async fn required_tls_never_falls_back() {
    let database = Database::new("");
    let tls = Tls { mode: TlsMode::Require, ..Tls::default() };
    let connection = Connection { tls, ..database.connection() };
    let source = Postgres::new(connection, Options::default(), scope(Mode::Merge));
    assert_eq!(source.tables().await.unwrap_err().reason, "TLS_FAILED");
}
