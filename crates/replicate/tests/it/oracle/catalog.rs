//! Discovery and checks.

use rowonce_replicate::Mode;
use rowonce_replicate::source::{Check, Source, Verdict};

use super::script::Script;
use super::server::Server;

#[tokio::test]
async fn columns_that_the_log_cannot_give_have_no_kind() {
    let server = Server::new();
    let unsupported = ["LONG", "BFILE", "UROWID", "XMLTYPE", "SDO_GEOMETRY", "NUMBER VIRTUAL"];
    server.write(|script| {
        script.zone = "+02:00";
        let local = "L TIMESTAMP(6) WITH LOCAL TIME ZONE";
        let table = script.create("T", &["A DATE KEY", "B DATE DEFAULT", "H RAW(9) HIDDEN", local]);
        table.columns.extend(unsupported.iter().enumerate().map(|(at, it)| format!("C{at} {it}")));
    });
    let table = server.source().tables().await.unwrap().remove(0);
    let [a, b, rest @ ..] = &table.columns[..] else { panic!("{table:?}") };
    assert_eq!(
        (a.nullable, a.fills_old_rows, b.nullable, b.fills_old_rows),
        (false, false, true, true)
    );
    assert_eq!(rest.iter().map(|it| it.kind).collect::<Vec<_>>(), [None; 7]);
    assert_eq!((table.key, table.problem), (vec!["A".to_owned()], None));
}

#[tokio::test]
async fn a_table_says_why_it_cannot_be_replicated_and_what_is_at_risk() {
    let server = Server::new();
    server.write(|script| {
        script.off.push("force_logging");
        script.create("A", &["ID NUMBER KEY"]).flags.push("IOT");
        script.create("B", &[&format!("{} NUMBER", "N".repeat(31))]);
        script.create("C", &["DOC CLOB"]);
        script.create("D", &["ID NUMBER"]).flags.push("UNLOGGED");
        script.create("T", &["AT TIMESTAMP(9) KEY"]).flags.extend(["NOLOGGING", "POLICY"]);
    });
    let tables = server.source_in(Mode::Merge, true).tables().await.unwrap();
    let problems = ["index-organized", "over 30 bytes", "add a primary key", "SUPPLEMENTAL LOG"];
    for (table, problem) in tables.iter().zip(problems) {
        assert!(table.problem.as_ref().unwrap().contains(problem), "{table:?}");
    }
    let warnings = tables[4].warnings.join("\n");
    assert!(["keyless", "LOGGING;", "EXEMPT ACCESS"].iter().all(|it| warnings.contains(it)));
    assert!(tables[4].key.is_empty() && tables[4].problem.is_none());
}

/// The checks that neither passed nor were left out, without the warning that all lists have.
async fn unmet(write: impl FnOnce(&mut Script)) -> Vec<Check> {
    let server = Server::new();
    server.lock().switch(1);
    server.write(write);
    let mut checks = server.source().check().await;
    assert_eq!(checks.len(), 11);
    let label = checks.pop().unwrap();
    assert!(
        label.verdict == Verdict::Warning && label.message.contains("never run against Oracle")
    );
    checks.retain(|it| matches!(it.verdict, Verdict::Failed | Verdict::Warning));
    checks
}

#[tokio::test]
async fn each_unmet_requirement_has_its_fix() {
    use Verdict::{Failed, Warning};
    assert_eq!(unmet(|_| ()).await, []);
    type Damage = fn(&mut Script);
    let logging = r#"ALTER TABLE "S"."U" ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS;"#;
    let cases: [(Damage, Verdict, &str); 12] = [
        (|it| it.faults.push(("log in", 1017)), Failed, "Check the host"),
        (|it| it.faults.push(("v$database", 942)), Failed, r#"SELECT_CATALOG_ROLE TO "APP";"#),
        (|it| it.off.push("log_mode"), Failed, "ALTER DATABASE ARCHIVELOG;"),
        (|it| it.off.push("supplemental_log_data_min"), Failed, "ADD SUPPLEMENTAL LOG DATA;"),
        (|it| it.off.push("force_logging"), Warning, "ALTER DATABASE FORCE LOGGING;"),
        (|it| it.create("U", &["A DATE"]).flags.push("UNLOGGED"), Warning, logging),
        (|it| it.create("T", &["A DATE"]).flags.push("IOT"), Failed, "Exclude S.T"),
        (|it| it.tables.clear(), Warning, "in capitals"),
        (|it| it.faults.push(("AS OF", 1031)), Failed, r#"SELECT, FLASHBACK ON "S"."T" TO "APP";"#),
        (|it| it.faults.push(("DBMS_LOGMNR", 6550)), Failed, "GRANT LOGMINING, "),
        (
            |it| (it.container, it.faults) = (Some("SHOP"), vec![("SET CONTAINER", 1031)]),
            Failed,
            r#"TO "APP" CONTAINER = ALL;"#,
        ),
        (|it| it.purge(1, 1), Warning, "ALTER SYSTEM ARCHIVE LOG CURRENT;"),
    ];
    for (damage, verdict, fix) in cases {
        let checks = unmet(damage).await;
        let [check] = &checks[..] else { panic!("{fix}: {checks:?}") };
        assert!(check.verdict == verdict && check.fix.contains(fix), "{check:?}");
    }
}
