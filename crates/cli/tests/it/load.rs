//! Loads that go well.

use serde_json::json;

use crate::support::{Ended, Folder, lines};

const PETS: &str = "id,name\n1,Rex\n2,Tom\n2,Tom\n";

pub(crate) const EVERY_TYPE: &str = r#"[
    {"name": "b", "type": "BOOL"}, {"name": "i", "type": "INT64", "mode": "REQUIRED"},
    {"name": "f", "type": "FLOAT64"}, {"name": "n", "type": "NUMERIC"},
    {"name": "bn", "type": "BIGNUMERIC"}, {"name": "größe in %", "type": "STRING"},
    {"name": "y", "type": "BYTES"}, {"name": "d", "type": "DATE"}, {"name": "t", "type": "TIME"},
    {"name": "dt", "type": "DATETIME"}, {"name": "ts", "type": "TIMESTAMP"},
    {"name": "j", "type": "JSON"}, {"name": "g", "type": "GEOGRAPHY"},
    {"name": "iv", "type": "INTERVAL"},
    {"name": "r", "type": "RANGE", "rangeElementType": {"type": "DATE"}},
    {"name": "s", "type": "RECORD", "mode": "REPEATED",
     "fields": [{"name": "xs", "type": "INT64", "mode": "REPEATED"}]}
]"#;

/// Extremes, zeros and NULLs, spelled as `cat` prints them.
pub(crate) const EVERY_VALUE: &str = concat!(
    r#"{"b":true,"i":"-9223372036854775808","f":"NaN","n":"12345678901234567890.123456789","#,
    r#""bn":"-0.00000000000000000000000000000000000001","größe in %":"a\"\n☃","y":"/wA=","#,
    r#""d":"9999-12-31","t":"23:59:59.999999","dt":"0001-01-01T00:00:00","#,
    r#""ts":"9999-12-31T23:59:59.999999Z","j":{"a":[1,null]},"g":"POINT(1 2)","#,
    r#""iv":"10000-0 3660000 87840000:0:0","r":{"start":"2024-01-01","end":null},"#,
    r#""s":[{"xs":[1,2]},{"xs":[]}]}"#,
    "\n",
    r#"{"b":false,"i":0,"f":0.0,"n":"0","bn":"0","größe in %":"","y":"","d":"1970-01-01","#,
    r#""t":"00:00:00","dt":"1970-01-01T00:00:00","ts":"1970-01-01T00:00:00Z","j":0,"#,
    r#""g":"POINT(0 0)","iv":"0-0 0 0:0:0","r":{"start":null,"end":null},"s":[]}"#,
    "\n",
    r#"{"b":null,"i":1,"f":null,"n":null,"bn":null,"größe in %":null,"y":null,"d":null,"#,
    r#""t":null,"dt":null,"ts":null,"j":null,"g":null,"iv":null,"r":null,"s":[]}"#,
    "\n",
);

#[test]
fn the_readme_sample_loads_with_no_flags() {
    let folder = Folder::with("orders.csv", include_str!("../../../../examples/orders.csv"));
    let load = folder.run("load shop.orders orders.csv");
    assert_eq!(load.stderr.lines().next(), Some("Loading into shop.orders at data"));
    assert!(load.success().starts_with("Loaded 8 rows into shop.orders"));
    let first = json!({
        "order_id": 1001, "placed_at": "2026-03-02T08:15:00Z", "item": "Green tea", "quantity": 2,
        "unit_price": 6.5, "ship_to_zip": "02134", "gift": false, "note": null,
    });
    assert_eq!(lines(&folder.ok("cat shop.orders"))[0], first);
}

#[test]
fn a_finished_load_writes_nothing_and_says_so() {
    let folder = Folder::with("pets.csv", PETS);
    let first = folder.json("load d.t pets.csv");
    let expected = json!({
        "table": "local.d.t", "destination": "data", "read": 3, "written": 3, "rejected": 0,
    });
    assert_eq!(first, expected);

    assert!(folder.ok("load d.t pets.csv").contains("already loaded"));
    folder.write("copy.csv", PETS);
    for same in
        ["local:d.t copy.csv", "d.t pets.csv --header", "d.t pets.csv --skip_leading_rows=1"]
    {
        assert_eq!(folder.counts(&format!("load {same}")), [0, 0, 0]);
    }
    assert_eq!(folder.column("d.t", "id"), [1, 2, 2]);
}

#[test]
fn again_an_edit_or_a_new_table_loads_afresh() {
    let folder = Folder::with("pets.csv", PETS);
    folder.ok("load d.t pets.csv");
    assert_eq!(folder.counts("load d.t pets.csv --again"), [3, 3, 0]);
    assert_eq!(folder.counts("load d.t pets.csv"), [0, 0, 0]);
    folder.write("pets.csv", PETS.replace('1', "7"));
    folder.ok("load d.t pets.csv");
    assert_eq!(folder.column("d.t", "id"), [1, 2, 2, 1, 2, 2, 7, 2, 2]);

    folder.ok("rm d.t");
    folder.ok("load d.t pets.csv");
    assert_eq!(folder.column("d.t", "id"), [7, 2, 2]);
}

#[test]
fn files_of_all_formats_are_stored_in_the_order_given() {
    let folder = Folder::with("a.csv", "id,name\n1,a\n");
    folder.write("b.tsv", "name\tid\nb\t2\n");
    folder.write("c.ndjson", "{\"ID\":3,\"Name\":\"c\"}\n");
    folder.ok("load d.t b.tsv c.ndjson a.csv --schema id:INT64,name:STRING");
    assert_eq!(folder.column("d.t", "id"), [2, 3, 1]);
    assert_eq!(folder.column("d.t", "name"), ["b", "c", "a"]);
}

#[test]
fn every_type_comes_back_unchanged_from_the_store_and_from_a_server() {
    let folder = Folder::with("schema.json", EVERY_TYPE);
    folder.write("rows.ndjson", EVERY_VALUE);
    let server = folder.serve();
    for endpoint in ["local", &server.url] {
        folder.ok(&format!("load d.t rows.ndjson --schema schema.json --endpoint {endpoint}"));
        assert_eq!(folder.ok(&format!("cat d.t --to {endpoint}")), EVERY_VALUE);
    }
    assert_eq!(folder.json("show d.t")["schema"], folder.json("show d.t --data served")["schema"]);
}

#[test]
fn every_type_survives_compaction_and_goes_into_parquet() {
    let folder = Folder::with("schema.json", EVERY_TYPE);
    folder.write("rows.ndjson", EVERY_VALUE);
    (0..2).for_each(|_| _ = folder.ok("load d.t rows.ndjson --schema schema.json --again"));
    assert_eq!(folder.json("compact")["compactions"], 1);
    assert_eq!(folder.ok("cat d.t"), EVERY_VALUE.repeat(2));

    let file = std::fs::File::create(folder.path("t.parquet")).unwrap();
    assert!(
        folder.command("cat d.t --format parquet -n 3").stdout(file).status().unwrap().success()
    );
    let file = std::fs::File::open(folder.path("t.parquet")).unwrap();
    let mut batches =
        parquet::arrow::arrow_reader::ParquetRecordBatchReader::try_new(file, 9).unwrap();
    let (printer, mut text) =
        (rowonce::arrow::Printer::new(&EVERY_TYPE.parse().unwrap()), Vec::new());
    printer.write_ndjson(&batches.next().unwrap().unwrap(), &mut text).unwrap();
    assert_eq!(String::from_utf8(text).unwrap(), EVERY_VALUE);
}

#[test]
fn a_dry_run_shows_the_schema_and_creates_nothing() {
    let folder = Folder::with("pets.csv", PETS);
    let report = folder.json("load d.t pets.csv --dry-run");
    assert_eq!(report["written"], 3);
    assert_eq!(report["schema"]["fields"][1]["name"], "name");
    assert_eq!(folder.json("ls"), json!([]));
    assert_eq!(folder.counts("load d.t pets.csv"), [3, 3, 0]);
}

#[test]
fn renamed_headers_are_reported() {
    let folder = Folder::with("a.csv", "Cost ($),n\n1,2\n");
    let load = folder.run("load d.t a.csv");
    assert!(load.stderr.contains(r#""Cost ($)" is loaded as "Cost ___""#), "{}", load.stderr);
    assert_eq!(folder.column("d.t", "Cost ___"), [1]);
}

#[test]
fn flags_take_the_spellings_of_bq_and_variables_stand_in_for_them() {
    let folder = Folder::with("a_b.txt", "skip me\n1|N_A\nx|y\n");
    let mut load = folder.command(
        "load --source_format=CSV --field_delimiter=| --skip_leading_rows=1 --max_bad_records 1 \
         --null_marker=N_A --schema=n:INTEGER,s:STRING d.t a_b.txt",
    );
    load.env("ROWONCE_PROJECT", "other").env("ROWONCE_JSON", "1");
    let report = &lines(&Ended::from(load.output().unwrap()).success())[0];
    assert_eq!(report["table"], "other.d.t");
    assert_eq!(lines(&folder.ok("cat other.d.t")), [json!({"n": 1, "s": null})]);
}

#[test]
fn several_processes_load_into_one_store_at_once() {
    let folder = &Folder::new();
    std::thread::scope(|scope| {
        for id in 0..6 {
            folder.write(&format!("{id}.csv"), format!("id,name\n{id},x\n"));
            scope.spawn(move || folder.ok(&format!("load d.t {id}.csv")));
        }
    });
    let mut ids = folder.column("d.t", "id");
    ids.sort_by_key(|id| id.as_u64());
    assert_eq!(ids, [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_file_that_another_load_has_brought_is_pointed_out() {
    let folder = Folder::with("a.csv", "id\n1\n");
    folder.write("b.csv", "id\n2\n");
    folder.write("c.csv", "id\n3\n");
    let warns = |words: &str| {
        let ended = folder.run(&format!("load {words}"));
        assert_eq!(ended.code, Some(0), "{}", ended.stderr);
        ended.stderr.contains(".csv was loaded into this table before")
    };
    for quiet in ["d.t a.csv", "d.t a.csv", "d.t a.csv --again", "d.t c.csv", "d.other a.csv b.csv"]
    {
        assert!(!warns(quiet), "{quiet}");
    }
    assert!(warns("d.t a.csv b.csv --dry-run"));
    assert!(warns("d.t a.csv --null-marker none"));
    assert!(!warns("d.t a.csv b.csv --replace"));
    folder.write("empty.csv", "id\n");
    assert!(!warns("d.t c.csv empty.csv"), "its rows were replaced");
    assert!(warns("d.t b.csv"));
    folder.write("d.csv", "id\n4\n");
    assert!(!warns("d.t d.csv empty.csv"));
    folder.ok("rm d.t");
    assert!(!warns("d.t a.csv b.csv"));
}
