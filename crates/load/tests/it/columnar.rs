//! Parquet, Avro and Arrow, as other programs have written them. tests/python has their types.

use std::fs;
use std::path::Path;

use rowonce_load::input::{InputError, Position};
use rowonce_rows::Schema;

use crate::support::{Files, Loaded, assert_says, file};

const COLUMNS: &str =
    "id:INT64,name:STRING,price:NUMERIC,day:DATE,at:TIMESTAMP,items:[{sku:STRING,sizes:[INT64]}]";

fn written(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/written").join(name)).unwrap()
}

/// The name and the content of each file that holds the forty orders.
fn orders() -> Vec<(String, Vec<u8>)> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/written")).unwrap();
    let names = folder.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.starts_with("orders-")).collect();
    names.sort();
    assert_eq!(names.len(), 14);
    names.into_iter().map(|name| (name.clone(), written(&name))).collect()
}

fn order(n: usize) -> String {
    let name = if n.is_multiple_of(5) {
        "null".into()
    } else {
        format!(r#""a name that is long enough {}""#, n % 3)
    };
    let item = |k: usize| {
        format!(r#"{{"sku":"s{k}","sizes":{}}}"#, serde_json::json!(Vec::from_iter(0..k)))
    };
    let items = (0..n % 4).map(item).collect::<Vec<_>>().join(",");
    let (price, day) = (n as f64 - 19.75, n % 28 + 1);
    format!(
        r#"{{"id":{n},"name":{name},"price":"{price}","day":"2024-01-{day:02}","at":"2024-01-01T00:00:{n:02}.125Z","items":[{items}]}}"#
    ) + "\n"
}

fn orders_from(first: usize) -> String {
    (first..40).map(order).collect()
}

fn schema() -> Schema {
    file("a", written("orders-pyarrow.parquet")).infer().schema
}

fn long(number: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut rest = (number << 1 ^ number >> 63).cast_unsigned();
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    [bytes, vec![rest as u8]].concat()
}

/// An Avro file of one block.
fn avro(schema: &str, codec: &str, rows: i64, block: &[u8]) -> Files {
    let sized = |bytes: &[u8]| [&long(bytes.len() as i64), bytes].concat();
    let header =
        ["avro.schema", schema, "avro.codec", codec].map(|it| sized(it.as_bytes())).concat();
    let parts = [&b"Obj\x01\x04"[..], &header, &[0; 17], &long(rows), &sized(block), &[0; 16]];
    file("a.avro", parts.concat())
}

#[test]
fn every_writers_file_gives_the_same_columns_and_rows_whatever_its_name() {
    for (name, content) in orders() {
        let loaded = file("download", content).infer();
        assert_eq!(
            (loaded.columns().as_str(), &loaded.ndjson),
            (COLUMNS, &orders_from(0)),
            "{name}"
        );
        assert_eq!((loaded.rejects, loaded.notes), (vec![], vec![]), "{name}");
    }
}

#[test]
fn the_types_of_duckdb_keep_their_values() {
    let loaded = file("a.parquet", written("types-duckdb.parquet")).infer();
    assert_eq!(
        loaded.columns(),
        "big:NUMERIC,uuid:STRING,span:INTERVAL,doc:JSON,mood:STRING,names:[{key:INT64,value:STRING}],\
         clock:TIME,early:DATETIME,wide:BIGNUMERIC"
    );
    loaded.assert_rows(&[[
        "18446744073709551615",
        "123e4567-e89b-12d3-a456-426614174000",
        "1-2 3 0:0:4.5",
        r#"{"a":[1,null]}"#,
        "sad",
        r#"[{"key":1,"value":"one"}]"#,
        "23:59:58.125",
        "0001-01-01T00:00:00",
        "123456789012345678901234567890.12",
    ]]);
    loaded.assert_note(&["\"big\"", "beyond INT64"]);
}

#[test]
fn a_load_resumes_at_the_end_of_any_chunk() {
    let schema = schema();
    for (name, content) in orders() {
        let files = file(&name, &content).with(|it| it.chunk_bytes = Some(1));
        let bound = files.open().unwrap().bind(&schema).unwrap();
        let chunks: Vec<_> = bound.encode(Position::default()).map(Result::unwrap).collect();
        assert_eq!(chunks.len(), 40, "{name}");
        assert!(chunks.is_sorted_by_key(|chunk| (chunk.end, chunk.bytes_done)), "{name}");
        for done in [1, 6, 15, 16, 17, 25, 32, 39, 40] {
            let rest = Loaded::read(&bound, chunks[done - 1].end).unwrap();
            assert_eq!(rest.ndjson, orders_from(done), "{name} after {done}");
        }
        let beyond = Loaded::read(&bound, Position { line: 41, ..Position::default() });
        assert!(matches!(beyond, Err(InputError::Position)), "{name}");
    }
}

#[test]
fn the_three_mix_with_each_other_and_with_text() {
    let files = file("a", written("orders-snappy.avro")).and("b", written("orders-polars.arrow"));
    let files = files.and("c", written("orders-duckdb.parquet"));
    assert_eq!(files.infer().ndjson, orders_from(0).repeat(3));

    let files = files.and("d.ndjson", order(39)).and("e", written("orders-null.avro"));
    assert_says(files.infer_error(), &["d.ndjson", "--schema"]);
    let expected = orders_from(0).repeat(3) + &order(39) + &orders_from(0);
    assert_eq!(files.try_load(&schema()).unwrap().ndjson, expected);
}

#[test]
fn columns_match_by_name_and_the_others_are_named() {
    let files = file("a.parquet", written("orders-duckdb.parquet"));
    assert_says(files.load_error("NAME,id:INT64"), &["\"price\"", "\"items\"", "--add-columns"]);

    let files = files.with(|it| it.ignore_unknown_values = true);
    let loaded = files.load("extra,NAME,i_d:INT64");
    assert_eq!(loaded.rows[1], ["∅", "a name that is long enough 1", "1"]);
    loaded.assert_note(&["left out", "\"price\""]);
    loaded.assert_note(&["left empty", "\"extra\""]);
    loaded.assert_note(&["\"id\" is loaded as \"i_d\""]);
    assert_says(files.load_error("id:INT64,extra:STRING:REQUIRED"), &["REQUIRED", "\"extra\""]);
    assert_says(files.load_error("other"), &["\"id\"", "--add-columns"]);
}

#[test]
fn a_reject_has_its_row_number_and_the_whole_row_as_json() {
    let files =
        file("a.avro", written("orders-deflate.avro")).with(|it| it.ignore_unknown_values = true);
    let loaded = files.load("id:INT64,name:STRING:REQUIRED");
    assert_eq!(loaded.rows.len(), 32);
    assert_eq!(loaded.rejected_lines(), [1, 6, 11, 16, 21, 26, 31, 36]);
    assert_says(&loaded.rejects[1], &["a.avro, row 6: column \"name\"", "REQUIRED"]);
    let record = String::from_utf8(loaded.rejects[1].record.clone()).unwrap();
    assert_eq!(record + "\n", order(5).replace(".125Z", ".125000Z"));
}

#[test]
fn a_file_that_is_cut_short_is_refused_or_remarked_on() {
    let schema = schema();
    for (name, content) in orders() {
        for length in (8..content.len()).step_by(197).chain([content.len() - 1]) {
            match file(&name, &content[..length]).try_load(&schema) {
                Ok(loaded) if name.ends_with(".arrows") => loaded.assert_note(&["end marker"]),
                // Nothing marks the last block.
                Ok(_) => assert!(content[..length].ends_with(&[b'm'; 16]), "{name} at {length}"),
                Err(error) => assert!(matches!(error, InputError::Damaged { .. }), "{error}"),
            }
        }
    }
    let stream = written("orders-pyarrow.arrows");
    file("a", &stream[..stream.len() - 8]).infer().assert_note(&["end marker"]);
    assert_says(file("a", stream.repeat(2)).infer_error(), &["behind the end of its stream"]);
}

/// `ROWONCE_DAMAGE_ROUNDS` asks for more.
#[test]
fn no_damage_causes_a_panic() {
    let rounds = std::env::var("ROWONCE_DAMAGE_ROUNDS").map_or(60, |it| it.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    for (name, content) in orders() {
        let mut refused = 0;
        for _ in 0..rounds {
            let mut damaged = content.clone();
            for _ in 0..random.usize(1..4) {
                let (at, any) = (random.usize(4..content.len()), random.u8(..));
                let byte = [0, 0xff, 0x7f, any, content[at] ^ 1 << (any % 8)][random.usize(..5)];
                let length = if random.u8(..4) == 0 { random.usize(2..9) } else { 1 };
                damaged[at..].iter_mut().take(length).for_each(|it| *it = byte);
            }
            refused += usize::from(file(&name, damaged).try_infer().is_err());
        }
        assert!(refused > 0, "{name}");
    }
}

#[test]
fn checksums_are_checked() {
    for name in ["orders-checksums.parquet", "orders-snappy.avro"] {
        let mut content = written(name);
        let at = content.windows(6).position(|it| it == b"a name").unwrap();
        content[at] = b'A';
        assert_says(file(name, content).try_load(&schema()).unwrap_err(), &["damaged", "checksum"]);
    }
}

#[test]
fn what_would_not_fit_in_memory_is_refused_by_its_limit() {
    let endless = avro(
        r#"{"type":"array","items":{"type":"fixed","name":"f","size":0}}"#,
        "null",
        1,
        &long(1 << 60),
    );
    assert_says(endless.load_error("value"), &["32 MiB in row 1"]);

    let bomb = zstd::encode_all(std::io::Read::take(std::io::repeat(0), 65 << 20), 1).unwrap();
    assert_says(
        avro("\"long\"", "zstandard", 1, &bomb).load_error("value"),
        &["a block", "64 MiB"],
    );

    let chain = r#"{"type":"record","name":"n","fields":[{"name":"next","type":["null","n"]}]}"#;
    let links = |count| avro(chain, "null", 1, &[vec![2; count], vec![0]].concat());
    links(2).infer().assert_rows(&[[r#"{"next":{"next":null}}"#]]);
    assert_says(links(100_000).load_error("next:JSON"), &["100 levels"]);

    // A schema of groups that each have one child.
    let count = 40_000_u32;
    let list = [0x29, 0xfc, count as u8 | 0x80, (count >> 7) as u8 | 0x80, (count >> 14) as u8];
    let footer = [&list[..], &b"\x48\x01a\x15\x02\0".repeat(count as usize), &[0]].concat();
    let deep = [&b"PAR1"[..], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    assert_says(file("a.parquet", deep).infer_error(), &["100 levels"]);
}

#[test]
fn what_is_not_read_is_named() {
    assert_says(avro("\"long\"", "bzip2", 0, &[]).infer_error(), &["\"bzip2\"", "zstandard"]);
    assert_says(file("a", b"PARE\0\0\0\0\0\0PARE").infer_error(), &["encrypted"]);
}

#[test]
fn named_index_of_which_pandas_stores_only_the_bounds_is_a_column() {
    for name in ["years-pandas.parquet", "years-pandas.arrow"] {
        let files = file("a", written(name));
        let loaded = files.infer();
        assert_eq!(loaded.columns(), "sold:INT64,month:INT64,year:INT64");
        loaded.assert_rows(&[["5", "648", "2030"], ["6", "649", "2020"], ["7", "650", "2010"]]);
        loaded.assert_note(&["\"month\"", "periods"]);
        assert_says(files.load_error("sold:INT64,month:INT64"), &["year", "--add-columns"]);

        let bound = files.open().unwrap().bind(&loaded.schema).unwrap();
        for line in [1, 2] {
            let resumed = Loaded::read(&bound, Position { line, ..Position::default() }).unwrap();
            assert_eq!(resumed.rows, loaded.rows[line as usize..]);
        }
        assert_eq!(files.with(|it| it.strict = true).infer().columns(), "sold:INT64,month:INT64");
    }
}

#[test]
fn bounds_of_an_index_are_ignored_in_a_part_of_the_frame() {
    let part = file("a", written("years-pandas-part.parquet")).infer();
    part.assert_rows(&[["6", "649"], ["7", "650"]]);
}

#[test]
fn a_time_zone_that_would_not_be_applied_is_refused() {
    for (name, content) in orders() {
        let files = file(&name, content).with(|it| it.time_zone = Some("Asia/Tokyo".into()));
        assert_says(files.infer_error(), &["--time-zone", &name]);
    }
}
