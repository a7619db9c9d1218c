//! Each value has one text, whether it comes from a snapshot or from the log.

use rowonce_replicate::source::{Event, Kind, Source};
use rowonce_testbed::Flavor;
use serde_json::json;

use super::database::{Database, describe, numbers};

on_both!(
    numbers_are_exact,
    labels_and_bytes_are_as_they_were_stored,
    odd_dates_and_times_have_one_reading,
    every_character_set_is_converted_as_the_server_converts_it,
    random_values_read_the_same_both_ways,
    a_datetime_never_shifts_and_a_timestamp_is_an_instant,
    json_and_empty_values_reach_the_destination_unchanged,
);

/// A column's type, its kind, and values as SQL with the text that each must have.
type Case<'a> = (&'a str, Kind, &'a [(&'a str, &'a str)]);

/// Checks the catalog, the log, a snapshot, and that the destination takes the values.
async fn check(database: &Database, cases: &[Case<'_>]) {
    let columns = cases.iter().enumerate().map(|(at, (sql, ..))| format!(", c{at} {sql} NULL"));
    database.sql(&format!("CREATE TABLE t (id int PRIMARY KEY{})", columns.collect::<String>()));
    let (rig, mut position) = (database.synced().await, database.now().await);
    let (mut script, mut expected) =
        ("SET sql_mode = 'ALLOW_INVALID_DATES';".to_owned(), Vec::new());
    for id in 0..=cases.iter().map(|case| case.2.len()).max().unwrap() {
        let values = cases.iter().map(|case| *case.2.get(id).unwrap_or(&("NULL", "NULL")));
        let (sql, texts): (Vec<_>, Vec<_>) = values.unzip();
        script += &format!("INSERT INTO t VALUES ({id}, {});", sql.join(", "));
        expected.push(format!("{id}|{}", texts.join("|")));
    }
    database.sql(&script);

    let table = database.source().tables().await.unwrap().remove(0);
    let columns: Vec<_> = table.columns.into_iter().map(|it| (it.name, it.kind)).collect();
    assert!(
        columns[1..].iter().map(|it| it.1).eq(cases.iter().map(|it| Some(it.1))),
        "{columns:?}"
    );
    let mut logged = Vec::new();
    let read = database.read(&mut position, |batch| {
        logged.extend(describe(batch).iter().map(|line| line.replacen("t +", "", 1)));
        for event in &batch.events {
            if let Event::Change(shape, _) = event {
                assert_eq!(shape.columns, columns);
            }
        }
    });
    read.await.unwrap();
    assert_eq!(database.rows("t").await, expected, "from a snapshot");
    assert_eq!(logged, expected, "from the log");
    rig.sync().await;
    rig.assert_equal().await;
}

async fn numbers_are_exact(flavor: Flavor) {
    let same = |text| (text, text);
    let huge = format!("-{}.{}", "9".repeat(35), "1".repeat(30));
    let (wide, max) = ("9".repeat(65), "18446744073709551615");
    let cases: &[Case] = &[
        ("year", Kind::Int64, &[("0", "0"), same("1901"), same("2155")]),
        ("tinyint unsigned", Kind::Int64, &[same("255")]),
        ("bit(1)", Kind::Int64, &[same("0"), same("1")]),
        ("tinyint", Kind::Int64, &[same("-128"), ("false", "0")]),
        ("bit(13)", Kind::Int64, &[("b'1000000000001'", "4097")]),
        ("smallint unsigned", Kind::Int64, &[same("65535")]),
        ("mediumint", Kind::Int64, &[same("-1"), same("-8388608"), same("8388607")]),
        ("mediumint unsigned", Kind::Int64, &[same("16777215")]),
        ("float", Kind::Float64, &[same("0.1"), same("16777216"), same("3.4028233e38")]),
        ("int(8) zerofill", Kind::Int64, &[same("4294967295"), same("7"), same("0")]),
        ("float(7,2)", Kind::Float64, &[("1.256", "1.26"), ("-0e0", "0")]),
        ("double", Kind::Float64, &[same("0.30000000000000004"), same("5e-324"), ("-0e0", "0")]),
        ("bigint", Kind::Int64, &[same("-9223372036854775808")]),
        ("bigint unsigned", Kind::Numeric, &[same(max)]),
        ("bit(64)", Kind::Numeric, &[same(max), same("0")]),
        ("decimal(10,2) zerofill", Kind::Numeric, &[("0.5", "0.50"), ("0", "0.00")]),
        ("decimal(4,4)", Kind::Numeric, &[same("-0.0001"), ("-0.0", "0.0000")]),
        ("decimal(38,0)", Kind::BigNumeric, &[same("-1000000000000000001"), same("0")]),
        ("decimal(65,30)", Kind::BigNumeric, &[same(&huge)]),
        ("decimal(65,0)", Kind::String, &[same(&wide)]),
    ];
    check(&Database::new(flavor).await, cases).await;
}

async fn labels_and_bytes_are_as_they_were_stored(flavor: Flavor) {
    let labels = |count| (1..=count).map(|n| format!("'l{n}'")).collect::<Vec<_>>().join(",");
    let (long_enum, long_set) = (format!("enum({})", labels(300)), format!("set({})", labels(64)));
    let point = "000000000101000000000000000000f03f0000000000000040";
    let mut cases: Vec<Case> = vec![
        ("enum('lo','hi','a''b')", Kind::String, &[("'hi'", "hi"), ("'?'", ""), ("3", "a'b")]),
        ("set('a','b','c')", Kind::String, &[("'c,a'", "a,c"), ("''", "")]),
        (&long_enum, Kind::String, &[("300", "l300")]),
        (&long_set, Kind::String, &[("'l64,l1'", "l1,l64")]),
        ("enum('é','€') CHARSET latin1", Kind::String, &[("2", "€")]),
        ("set('中','文') CHARSET gbk", Kind::String, &[("3", "中,文")]),
        ("enum('x','é') CHARSET utf16", Kind::String, &[("2", "é")]),
        ("binary(4)", Kind::String, &[("x'61000000'", "61000000"), ("''", "00000000")]),
        ("binary(16)", Kind::String, &[("x'2020'", "20200000000000000000000000000000")]),
        ("varbinary(300)", Kind::String, &[("x'ff0000'", "ff0000"), ("''", "")]),
        ("char(255)", Kind::String, &[("' 😀  '", " 😀"), ("''", "")]),
        ("char(3) CHARSET utf32", Kind::String, &[("'😀 '", "😀")]),
        ("tinyblob", Kind::String, &[("x'00'", "00")]),
        ("varchar(5) CHARSET latin1", Kind::String, &[("'€ÿ '", "€ÿ "), ("x'81'", "\u{81}")]),
        ("mediumtext CHARSET sjis", Kind::String, &[("'表ｱ'", "表ｱ")]),
        ("longtext", Kind::String, &[("'{'", "{")]),
    ];
    let point = [("POINT(1, 2)", point)];
    cases.insert(12, ("geometry", Kind::String, &point));
    check(&Database::new(flavor).await, &cases).await;
}

async fn odd_dates_and_times_have_one_reading(flavor: Flavor) {
    let dates = [
        ("'0000-00-00'", "NULL"),
        ("'2020-00-15'", "NULL"),
        ("'2021-02-30'", "NULL"),
        ("'0000-03-01'", "0001-01-01"),
        ("'9999-12-31'", "9999-12-31"),
    ];
    let last = ("'9999-12-31 23:59:59.999999'", "9999-12-31 23:59:59.999999");
    let cases: &[Case] = &[
        ("date", Kind::Date, &dates),
        (
            "datetime",
            Kind::DateTime,
            &[("0", "NULL"), ("'0000-03-01 1:2:3'", "0001-01-01 00:00:00")],
        ),
        ("datetime(6)", Kind::DateTime, &[last]),
        ("timestamp(3)", Kind::Timestamp, &[("0", "NULL")]),
        ("time", Kind::Interval, &[("'-838:59:59'", "0-0 0 -838:59:59"), ("0", "0-0 0 00:00:00")]),
        ("time(1)", Kind::Interval, &[("'-0:0:0.1'", "0-0 0 -00:00:00.1")]),
        ("time(4)", Kind::Interval, &[("'-1:2:3.0004'", "0-0 0 -01:02:03.0004")]),
        ("time(6)", Kind::Interval, &[("'-100:0:0.000001'", "0-0 0 -100:00:00.000001")]),
    ];
    check(&Database::new(flavor).await, cases).await;
}

#[tokio::test]
async fn mysql_writes_its_binary_json_as_the_server_does() {
    let many = format!("[{}]", vec!["70000"; 14_000].join(", "));
    let (large, large_sql) = (format!("{{\"k\": {many}}}"), format!("'{{\"k\": {many}}}'"));
    let blob = format!("[\"base64:type15:{}\\n{}\"]", "YWFh".repeat(19), "YWFh");
    let values = [
        (r#"'{"z":2.0,"aa":9007199254740995}'"#, r#"{"z": 2.0, "aa": 9007199254740995}"#),
        (
            "'[null,true,false,-1,65535,-70000,1e15,1e-16]'",
            "[null, true, false, -1, 65535, -70000, 1e15, 1e-16]",
        ),
        ("'[18446744073709551615,{},[],-0.0]'", "[18446744073709551615, {}, [], -0.0]"),
        (r#"'"\\u0001\\n\\"\\\\/é\\u007f"'"#, "\"\\u0001\\n\\\"\\\\/é\u{7f}\""),
        ("'null'", "null"),
        ("JSON_ARRAY(1.50, -0.01, DATE '2020-01-02')", r#"[1.50, -0.01, "2020-01-02"]"#),
        ("JSON_ARRAY(TIME '-1:2:3.5')", r#"["-01:02:03.500000"]"#),
        ("JSON_ARRAY(TIMESTAMP '2020-01-02 3:4:5')", r#"["2020-01-02 03:04:05.000000"]"#),
        ("JSON_ARRAY(CAST(REPEAT('a', 60) AS BINARY))", &blob),
        (&large_sql, &large),
    ];
    let cases: &[Case] = &[("json", Kind::Json, &values)];
    check(&Database::new(Flavor::Mysql).await, cases).await;
}

#[tokio::test]
async fn mysql_keeps_the_character_sets_of_columns_after_a_vector() {
    let database = Database::new(Flavor::Mysql).await;
    // Before version 9 there are none, and the same bytes are a blob.
    let vector =
        if database.sql("SELECT VERSION()").starts_with("8.") { "blob" } else { "vector(1)" };
    let cases: &[Case] = &[
        (vector, Kind::String, &[("x'0000803f'", "0000803f")]),
        ("text CHARSET latin1", Kind::String, &[("'é'", "é")]),
        ("text", Kind::String, &[("'é'", "é")]),
    ];
    check(&database, cases).await;
}

#[tokio::test]
async fn mariadb_has_types_that_its_log_shows_as_others() {
    let quoted = |text: &'static str| (format!("'{text}'"), text);
    let uuids = ["123e4567-e89b-12d3-a456-426614174000", "00112233-4455-7677-c899-aabb00000000"];
    let addresses =
        ["::", "::1", "1::", "2001:db8::1:0:0:1", "1::3:4:5:6:7:8", "::ffff:1.2.3.4", "::1.2.3.4"];
    let (uuids, addresses) = (uuids.map(quoted), addresses.map(quoted));
    let uuids = uuids.each_ref().map(|(sql, text)| (sql.as_str(), *text));
    let addresses = addresses.each_ref().map(|(sql, text)| (sql.as_str(), *text));
    let long = "é".repeat(200);
    let compressed = [("REPEAT('é', 200)", long.as_str()), ("'a'", "a"), ("''", "")];
    let cases: &[Case] = &[
        ("uuid", Kind::String, &uuids),
        ("inet6", Kind::String, &addresses),
        ("inet4", Kind::String, &[("'10.0.0.0'", "10.0.0.0")]),
        ("text COMPRESSED CHARSET latin1", Kind::String, &compressed),
        ("varchar(255) COMPRESSED CHARSET latin1", Kind::String, &compressed),
        ("varchar(254) COMPRESSED CHARSET latin1", Kind::String, &compressed),
        (
            "json",
            Kind::Json,
            &[(r#"'{"z":2.0, "a":9007199254740995}'"#, r#"{"z":2.0, "a":9007199254740995}"#)],
        ),
    ];
    check(&Database::new(Flavor::Mariadb).await, cases).await;
}

async fn every_character_set_is_converted_as_the_server_converts_it(flavor: Flavor) {
    let mut database = Database::new(flavor).await;
    let charsets = "SELECT CHARACTER_SET_NAME FROM information_schema.CHARACTER_SETS \
                    WHERE CHARACTER_SET_NAME <> 'binary'";
    let charsets: Vec<_> = database.sql(charsets).lines().map(str::to_owned).collect();
    assert!(charsets.len() > 35);
    let each = |pattern: &str| {
        charsets.iter().map(|name| pattern.replace('#', name)).collect::<Vec<_>>().join(", ")
    };
    database.sql(&format!("CREATE TABLE t ({})", each("c_# text CHARSET #")));
    let values = each(r"CONVERT('a\\~[é€ąЖλשก ―～表ｱ中體한丂ա😀' USING #)");
    let log = database.log_of(&format!("SET sql_mode = ''; INSERT INTO t VALUES ({values})")).await;
    let expected = database.sql("SELECT * FROM t");
    assert_eq!(database.rows("t").await, [expected.as_str()]);
    assert_eq!(log, [format!("t +{expected}")]);
}

async fn random_values_read_the_same_both_ways(flavor: Flavor) {
    let mut database = Database::new(flavor).await;
    let scaled =
        |seed, from, to| format!("(RAND({seed}) - 0.5) * POW(10, {from} + n % ({to} - {from}))");
    let (mut columns, mut values) = (Vec::new(), Vec::new());
    let mut add = |sql_type: String, value: String| {
        columns.push(format!("c{} {sql_type}", columns.len()));
        values.push(value);
    };
    add("float".into(), scaled(1, -44, 38));
    add("double".into(), scaled(2, -320, 308));
    // MariaDB cuts doubles short in JSON, and keeps that as text in any case.
    if flavor == Flavor::Mysql {
        add(
            "json".into(),
            format!("JSON_ARRAY({}, ROUND({}))", scaled(3, -25, 25), scaled(4, 0, 25)),
        );
    }
    for digits in 0..=6 {
        let (whole, scale) = (digits * 5 + 1, 30 - digits * 5);
        add(format!("decimal({},{scale})", whole + scale), scaled(digits, -scale, whole));
        add(format!("time({digits})"), format!("SEC_TO_TIME({})", scaled(digits, -2, 7)));
        let instant = format!("FROM_UNIXTIME(1 + RAND({digits}) * 2e9)");
        add(format!("datetime({digits})"), format!("{instant} + INTERVAL n * 7 - 1900 YEAR"));
        add(format!("timestamp({digits}) NULL"), instant);
    }
    database.sql(&format!("CREATE TABLE t (id int PRIMARY KEY, {})", columns.join(", ")));
    let insert =
        format!("INSERT INTO t SELECT n, {} FROM {} ORDER BY n", values.join(", "), numbers(700));
    let (log, rows) = (database.log_of(&insert).await, database.rows("t").await);
    assert_eq!((log.len(), rows.len()), (700, 700));
    for (logged, row) in log.iter().zip(rows) {
        assert_eq!(*logged, format!("t +{row}"));
    }
}

async fn a_datetime_never_shifts_and_a_timestamp_is_an_instant(flavor: Flavor) {
    let mut database = Database::alone(flavor).await;
    database.set("time_zone", "'+02:00'");
    database.sql(
        "CREATE TABLE t (id int PRIMARY KEY, d datetime, ts timestamp NULL);
         INSERT INTO t VALUES (1, '2024-05-01 12:00:00', '2024-05-01 12:00:00')",
    );
    let rig = database.synced().await;
    database.sql("INSERT INTO t SELECT 2, d, ts FROM t");
    rig.sync().await;
    let row = |id| json!({"id": id, "d": "2024-05-01T12:00:00", "ts": "2024-05-01T10:00:00Z"});
    assert_eq!(rig.rows(&database.copy_of("t")).await, [row(1), row(2)]);
}

async fn json_and_empty_values_reach_the_destination_unchanged(flavor: Flavor) {
    let database = Database::new(flavor).await;
    database.sql(
        r#"CREATE TABLE t (id int PRIMARY KEY, j json, b bool, s text);
           INSERT INTO t VALUES (1, '{"z":2.0,"aa":9007199254740995}', false, ''), (2, NULL, NULL, NULL)"#,
    );
    let rig = database.synced().await;
    database.sql("INSERT INTO t SELECT id + 2, j, b, s FROM t");
    rig.sync().await;
    let mut rows = rig.rows(&database.copy_of("t")).await;
    rows.sort_by_key(|row| row["id"].as_i64());
    let document = json!({"z": 2.0, "aa": 9_007_199_254_740_995_u64});
    let full = |id| json!({"id": id, "j": document, "b": 0, "s": ""});
    let empty = |id| json!({"id": id, "j": null, "b": null, "s": null});
    assert_eq!(rows, [full(1), empty(2), full(3), empty(4)]);
}
