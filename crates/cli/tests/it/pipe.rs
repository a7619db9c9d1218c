//! `pipe`, from a server and within the embedded store.

use rowonce::Client;
use rowonce::writer::row::ExactJson;
use serde_json::json;

use crate::following::{Following, Source, sorted_rows, until};
use crate::support::{Ended, Folder};

const ONCE: &str = "pipe local d.t copy.t --group g --once";

fn columns(inner: &str, outer: &str) -> String {
    format!(
        r#"[{{"name": "id", "type": "INT64"}}, {{"name": "n", "type": "BIGNUMERIC"}},
        {{"name": "at", "type": "TIMESTAMP"}}, {{"name": "j", "type": "JSON"}},
        {{"name": "b", "type": "BYTES", "mode": "REPEATED"}},
        {{"name": "s", "type": "STRUCT", "fields": [{{"name": "f", "type": "FLOAT64"}}{inner}]}}{outer}]"#
    )
}

const ROW: &str = r#"{"id": 1, "n": "0.00000000000000000000000000000000000001", "b": ["AP8="],
    "at": "9999-12-31T23:59:59.999999Z", "j": {"n":123456789012345678901234567890}, "s": {"f": "NaN"}}"#;

fn create_copy(source: &Source, columns: &str) {
    let writer = source.client.writer::<()>("copy.t").create_with(&columns.parse().unwrap());
    source.runtime.block_on(writer.primary_key(["id"]).upsert()).unwrap();
}

#[test]
fn it_creates_the_table_with_the_sources_columns_and_key_and_resumes() {
    let folder = Folder::new();
    let source = Source::embedded(&folder, &columns("", ""));
    source.change(&[ROW, r#"{"id": 2}"#, r#"{"id": 3}"#, r#"-{"id": 2}"#]);
    let counts = || {
        let report = folder.json(ONCE);
        json!([report["upserts"], report["deletes"]])
    };
    assert_eq!((counts(), counts()), (json!([3, 1]), json!([0, 0])));
    assert_eq!(folder.ok("cat copy.t"), folder.ok("cat d.t"));
    let [original, copy] = ["show d.t", "show copy.t"].map(|words| folder.json(words));
    for part in ["schema", "tableConstraints"] {
        assert_eq!(original[part], copy[part]);
    }

    source.change(&[r#"-{"id": 1}"#, r#"{"id": 2, "n": 5}"#]);
    assert_eq!(counts(), json!([1, 1]));
    // A replay of old changes, by a group of its own, undoes nothing.
    folder.ok("pipe local d.t copy.t --group late --once");
    assert_eq!(sorted_rows(&folder, "copy.t"), sorted_rows(&folder, "d.t"));
}

#[test]
fn it_follows_new_columns_at_any_depth_until_it_is_stopped() {
    let folder = Folder::new();
    let source = Source::embedded(&folder, &columns("", ""));
    let pipe = Following::start(&folder, "pipe local d.t copy.t --group g");
    let (inner, outer) =
        (r#", {"name": "d", "type": "DATE"}"#, r#", {"name": "x", "type": "INT64"}"#);
    for (inner, outer, row) in [
        ("", "", ROW),
        (inner, "", r#"{"id": 2, "s": {"d": "2024-02-29"}}"#),
        (inner, outer, r#"{"id": 3, "x": 9007199254740993}"#),
    ] {
        source.set_columns(&columns(inner, outer));
        source.change(&[row]);
        until(|| sorted_rows(&folder, "copy.t") == sorted_rows(&folder, "d.t"));
    }
    pipe.signal(&folder, "INT");
    assert_eq!(pipe.end().success(), "Wrote 3 upserts and 0 deletes to copy.t\n");
}

#[test]
fn a_value_that_does_not_fit_stops_it_before_the_commit() {
    let folder = Folder::new();
    let source = Source::embedded(&folder, "id:INT64,v:STRING");
    create_copy(&source, "id:INT64,v:INT64");
    source.change(&[r#"{"id": 1, "v": "1"}"#, r#"{"id": 2, "v": "two"}"#]);
    folder.run(ONCE).fails(1, &[r#"{"id":2}"#, "copy.t", "column v", "not committed"]);
    let group = folder.json("groups show g");
    assert_eq!(json!([group["lag"], group["members"]]), json!([2, []]));

    folder.ok("rm copy.t");
    // A group that has read nothing, as after a crash right behind its join, takes any table.
    folder.ok(ONCE);
    assert_eq!(folder.column("copy.t", "v"), ["1", "two"]);
}

#[test]
fn nothing_is_committed_that_the_destination_has_not_acknowledged() {
    let folder = Folder::new();
    let (source, mut server) = (Source::embedded(&folder, "id:INT64"), folder.serve());
    let words = format!("pipe local d.t copy.t --group g --to {} --retry-for 200ms", server.url);
    let pipe = Following::start(&folder, &words);
    source.change(&[r#"{"id": 1}"#]);
    until(|| folder.json("groups ls")[0]["lag"] == 0);
    server.process.0.kill().unwrap();
    server.process.0.wait().unwrap();
    source.change(&[r#"{"id": 2}"#]);
    assert_eq!(pipe.end().code, Some(1));
    assert_eq!(folder.json("groups show g")["lag"], 1);
    assert_eq!(folder.column("copy.t --data served", "id"), [1]);
}

#[test]
fn a_source_without_a_key_needs_one_named() {
    let folder = Folder::with("a.csv", "id,v\n1,old\n2,only\n1,new\n");
    folder.ok("load d.t a.csv");
    folder.run(ONCE).fails(1, &["d.t has no primary key", "--key"]);
    folder.run(&format!("{ONCE} --key nothing")).fails(1, &["nothing"]);
    assert_eq!(folder.json("ls").as_array().unwrap().len(), 1);
    folder.ok(&format!("{ONCE} --key id"));
    assert_eq!(folder.column("copy.t", "v"), ["only", "new"]);

    folder.write("b.csv", "id,v\n3,replaced\n");
    folder.ok("load d.t b.csv --replace");
    folder.run(&format!("{ONCE} --key id")).fails(1, &["--force-reset", "remove copy.t"]);
    folder.ok("rm d.t");
    folder.ok("load d.t a.csv");
    folder.run(&format!("{ONCE} --key id")).fails(1, &["an earlier one", "--force-reset"]);
    folder.run("pipe local copy.t copy.t --group h").fails(1, &["the source itself"]);
    folder.run("pipe local copy.t d.t --group h").fails(1, &["primary key"]);
    folder.run("pipe local copy.t d.u --group h --key v").fails(1, &["drop --key"]);
    folder.run("pipe bigquery d.t d.u --group h").fails(2, &["no change streams"]);
    folder.run("pipe nowhere d.t d.u --group h").fails(2, &["http://HOST:PORT"]);
}

#[test]
fn the_source_has_credentials_of_its_own() {
    let folder = Folder::with("token", "secret\n");
    let server = folder.serve_with("--token-file token");
    let source =
        Source::open(Client::builder().token("secret").connect(&server.url), &columns("", ""));
    source.change(&[ROW]);
    let run = |flags: &str, variable: &str| -> Ended {
        let words = format!("pipe {} d.t copy.t --group g --once {flags}", server.url);
        folder.command(&words).env(variable, "secret").output().unwrap().into()
    };
    run("", "ROWONCE_TOKEN").fails(1, &["token"]);
    run("--source-user me", "UNUSED").fails(2, &["ROWONCE_SOURCE_PASSWORD"]);
    run("--oci-config missing", "UNUSED").fails(2, &["missing"]);
    run("", "ROWONCE_SOURCE_TOKEN").success();
    run("--source-token-file token", "UNUSED").success();
    let original = sorted_rows(&folder, "d.t --data served");
    assert_eq!((sorted_rows(&folder, "copy.t"), original.len()), (original.clone(), 1));

    // With a login it knows only Oracle's protocol, and takes the columns from there.
    let login = "--source-user me --source-password-file token";
    let _pipe =
        Following::start(&folder, &format!("pipe {} d.t copy.u --group h {login}", server.url));
    until(|| sorted_rows(&folder, "copy.u") == original);
}

#[test]
fn json_columns_keep_their_nulls_and_the_spelling_of_their_numbers() {
    let folder = Folder::new();
    let source = Source::embedded(&folder, "id:INT64,j:JSON,must:JSON:REQUIRED,all:JSON:REPEATED");
    let numbers = "[1.10,1e99999999999,-0,-0.0,1e3,1E-500,0.5,1e+300,1e300,1e-7]";
    let rows = [
        r#"{"id":1,"j":null,"must":null,"all":[null,1]}"#.to_owned(),
        format!(r#"{{"id":2,"must":{numbers}}}"#),
    ];
    source.runtime.block_on(async {
        let writer = source.client.writer::<()>("d.t").at_least_once().await.unwrap();
        for row in &rows {
            writer.write_row(ExactJson(row.as_bytes())).await.unwrap();
        }
        writer.finish().await.unwrap();
    });
    folder.ok(ONCE);
    assert_eq!(folder.ok("cat copy.t"), folder.ok("cat d.t"));
    let mut nulls = folder.command("cat copy.t --where");
    let nulls = Ended::from(nulls.arg("j IS NULL").output().unwrap()).success();
    assert_eq!(nulls, format!("{{\"id\":2,\"j\":null,\"must\":{numbers},\"all\":[]}}\n"));
    assert!(folder.ok("tail d.t --from earliest --once").contains(numbers));
}

#[test]
fn the_source_may_relax_its_columns() {
    let columns = |mode: &str| {
        format!(
            r#"[{{"name": "id", "type": "INT64"}}, {{"name": "s", "type": "STRUCT", "mode": "{mode}",
            "fields": [{{"name": "n", "type": "INT64", "mode": "{mode}"}}]}}]"#
        )
    };
    let folder = Folder::new();
    let source = Source::embedded(&folder, &columns("REQUIRED"));
    folder.ok(ONCE);
    source.set_columns(&columns("NULLABLE"));
    source.change(&[r#"{"id": 1}"#, r#"{"id": 2, "s": {}}"#]);
    folder.ok(ONCE);
    assert_eq!(folder.ok("cat copy.t"), folder.ok("cat d.t"));
}

#[test]
fn a_destination_that_would_round_is_refused() {
    let folder = Folder::new();
    let source = Source::embedded(&folder, "id:INT64,v:NUMERIC");
    let narrow = r#"[{"name": "id", "type": "INT64"},
        {"name": "v", "type": "NUMERIC", "precision": "22", "scale": "2"}]"#;
    create_copy(&source, narrow);
    folder.run(ONCE).fails(1, &["copy.t.v", "scale of 2", "round"]);
    folder.ok("rm copy.t");
    create_copy(&source, "id:INT64,v:BIGNUMERIC");
    folder.ok(ONCE);
}

#[test]
fn a_destination_that_lacks_what_the_group_has_read_is_refused() {
    let folder = Folder::new();
    let source = Source::embedded(&folder, "id:INT64");
    source.change(&[r#"{"id": 1}"#]);
    folder.ok(ONCE);
    folder.ok("pipe local d.t copy.t --group other --once");
    folder.ok(ONCE);
    folder.ok("rm copy.t");
    folder.run(ONCE).fails(1, &["copy.t does not exist", "--force-reset"]);
    create_copy(&source, "id:INT64");
    folder.run(ONCE).fails(1, &["not into this copy.t", "--force-reset"]);
    folder.ok(&format!("{ONCE} --force-reset"));
    folder.ok(ONCE);
    assert_eq!(folder.column("copy.t", "id"), [1]);
}

#[test]
fn a_null_key_is_named_and_can_be_passed() {
    let folder = Folder::with("a.csv", "id,v\n1,a\n,b\n2,c\n");
    folder.ok("load d.t a.csv");
    let words = format!("{ONCE} --key id");
    folder.run(&words).fails(1, &[r#"{"id":null}"#, "id is NULL", "--skip-null-keys"]);
    let skipped = folder.run(&format!("{words} --skip-null-keys"));
    assert!(skipped.stderr.contains("Skipped event"), "{}", skipped.stderr);
    assert_eq!(skipped.success(), "Wrote 2 upserts and 0 deletes to copy.t\n");
    assert_eq!(folder.column("copy.t", "v"), ["a", "c"]);
}

#[test]
fn a_join_that_fails_makes_no_table() {
    let folder = Folder::new();
    let source = Source::embedded(&folder, "id:INT64");
    source.runtime.block_on(source.client.enable_change_streaming("d.t", None, false)).unwrap();
    folder.run(ONCE).fails(1, &["not enabled", "--enable"]);
    assert_eq!(folder.json("ls").as_array().unwrap().len(), 1);
}
