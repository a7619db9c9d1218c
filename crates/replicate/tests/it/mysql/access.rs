//! Logins, TLS, rights and settings.

use rowonce_replicate::source::{Check, Secret, Source, Start, TlsMode, Verdict};
use rowonce_testbed::Flavor;

use super::database::Database;

on_both!(each_fix_meets_its_requirement, a_failed_login_is_a_failed_check);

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
