//! Logins, TLS, rights and settings.

use std::sync::Arc;

use rowonce_replicate::source::{Check, Secret, Source, Start, Tls, TlsMode, Verdict};
use rowonce_testbed::{Flavor, Mysql as Server};

use super::database::Database;
use crate::certificates::{authority, issue};

on_both!(
    each_fix_meets_its_requirement,
    a_failed_login_is_a_failed_check,
    each_tls_mode_demands_what_it_says
);

async fn with(database: &Database, verdict: Verdict) -> Vec<Check> {
    database.source().check().await.into_iter().filter(|it| it.verdict == verdict).collect()
}

async fn each_fix_meets_its_requirement(flavor: Flavor) {
    let mut database = Database::alone(flavor).await;
    let name = database.name.clone();
    database.sql(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, j json); INSERT INTO t VALUES (1, '[]');
         CREATE TABLE c (id int, FOREIGN KEY (id) REFERENCES t (id) ON UPDATE SET NULL);
         CREATE USER reader IDENTIFIED BY 'pässword'; GRANT INSERT ON {name}.* TO reader"
    ));
    database.options.uses_gtids = true;
    let all_tables = database.source().tables().await.unwrap();
    // Without TLS, MySQL wants a first login's password under its public key.
    database.connection.tls.mode = TlsMode::Disable;
    (database.connection.user, database.connection.password) =
        ("reader".into(), Secret("pässword".into()));
    let mut expected = vec!["BINLOG_FORMAT", "BINLOG_ROW_IMAGE", "BINLOG_ROW_METADATA"];
    database.set("binlog_format", "MIXED");
    database.set("binlog_row_image", "NOBLOB");
    database.set("binlog_row_metadata", "MINIMAL");
    database.set("binlog_expire_logs_seconds", "86400");
    if flavor == Flavor::Mysql {
        database.set("binlog_row_value_options", "PARTIAL_JSON");
        database.set("gtid_mode", "ON_PERMISSIVE");
        expected.extend(["BINLOG_ROW_VALUE_OPTIONS", "GTID_MODE"]);
    }
    expected.extend(["REPLICATION_RIGHTS", "TABLE_RIGHTS"]);
    let refusal = database.source().start(&Start::First, None).await.unwrap_err();
    assert!(refusal.message.contains("binlog_format = ROW"), "{refusal}");

    let (failed, warned) =
        (with(&database, Verdict::Failed).await, with(&database, Verdict::Warning).await);
    assert_eq!(
        Vec::from_iter(failed.iter().map(|it| &it.code["MYSQL_VALIDATE_".len()..])),
        expected
    );
    assert_eq!(warned[0].code, "MYSQL_VALIDATE_BINLOG_RETENTION");
    for check in failed.iter().chain(&warned[..1]) {
        database.sql(&check.fix);
    }
    database.sql(&format!("REVOKE INSERT ON {name}.* FROM reader"));
    assert_eq!(with(&database, Verdict::Failed).await, []);
    assert!(
        with(&database, Verdict::Warning).await.iter().all(|it| it.code == "MYSQL_VALIDATE_TABLES")
    );

    // Those rights are enough to see and to read everything.
    assert_eq!(database.source().tables().await.unwrap(), all_tables);
    let rig = database.synced().await;
    database.sql("INSERT INTO t VALUES (2, '{}')");
    rig.sync().await;
    rig.assert_equal().await;
}

async fn a_failed_login_is_a_failed_check(flavor: Flavor) {
    let mut database = Database::new(flavor).await;
    database.connection.password = Secret("not-the-password".into());
    let checks = database.source().check().await;
    assert!(checks[0].verdict == Verdict::Failed && checks[0].message.contains("Access denied"));
    assert!(checks[1..].iter().all(|check| check.verdict == Verdict::NotExecuted));
    assert!(!format!("{checks:?} {:?}", database.source()).contains("not-the-password"));
    assert_eq!(database.source().tables().await.unwrap_err().reason, "LOGIN_FAILED");
}

async fn each_tls_mode_demands_what_it_says(flavor: Flavor) {
    let (ours, theirs) = (authority(), authority());
    let (certificate, key) = issue(&ours, "db.test");
    let server = Server::builder(flavor).tls(&certificate, &key).client_authority(&ours.pem());
    let mut database = Database::on(Arc::new(server.start()));
    database.sql(
        "CREATE USER secure REQUIRE SSL; CREATE USER known REQUIRE X509;
         GRANT ALL ON *.* TO secure, known; CREATE TABLE t (id int)",
    );
    let tls = |mode, ca_certificate, name: Option<&str>| Tls {
        mode,
        ca_certificate,
        server_name: name.map(str::to_owned),
        client_identity: None,
    };
    let full = tls(TlsMode::VerifyFull, Some(ours.pem()), Some("db.test"));
    let (certificate, key) = issue(&ours, "known");
    let with_identity = Tls { client_identity: Some((certificate, Secret(key))), ..full.clone() };
    database.connection.password = Secret::default();
    for (user, tls, refusal) in [
        ("secure", tls(TlsMode::Disable, None, None), Some("LOGIN_FAILED")),
        ("secure", tls(TlsMode::Prefer, None, None), None),
        ("secure", tls(TlsMode::Require, None, None), None),
        ("secure", tls(TlsMode::VerifyCa, Some(ours.pem()), None), None),
        ("secure", tls(TlsMode::VerifyCa, Some(theirs.pem()), None), Some("TLS_FAILED")),
        ("secure", tls(TlsMode::VerifyFull, Some(ours.pem()), None), Some("TLS_FAILED")),
        ("secure", full.clone(), None),
        ("known", full, Some("LOGIN_FAILED")),
        ("known", with_identity, None),
    ] {
        (database.connection.user, database.connection.tls) = (user.into(), tls.clone());
        let error = database.source().tables().await.err();
        assert_eq!(error.as_ref().map(|it| it.reason), refusal, "{user} {:?}: {error:?}", tls.mode);
    }
    assert_eq!(database.log_of("INSERT INTO t VALUES (1)").await, ["t +1"]);
    assert_eq!(database.rows("t").await, ["1"]);
}

#[tokio::test]
async fn mariadb_with_folded_names_a_filtered_log_and_no_tls() {
    let server = Server::builder(Flavor::Mariadb).setting("lower-case-table-names", "1");
    let server = server.setting("binlog-ignore-db", "unlogged").setting("skip-ssl", "1");
    let mut database = Database::on(Arc::new(server.start()));
    let log = database.log_of("CREATE TABLE Ab (id int); INSERT INTO aB VALUES (1); TRUNCATE AB");
    assert_eq!(log.await, ["altered", "ab +1", "ab truncated"]);

    database.sql("CREATE DATABASE unlogged; CREATE TABLE unlogged.t (id int)");
    database.scope.selection.include.clear();
    let failed = with(&database, Verdict::Failed).await;
    assert_eq!(
        Vec::from_iter(failed.iter().map(|it| &it.message)),
        ["the binary log leaves out unlogged"]
    );

    database.connection.tls.mode = TlsMode::Require;
    assert_eq!(database.source().tables().await.unwrap_err().reason, "TLS_FAILED");
}
