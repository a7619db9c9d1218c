//! Read sessions: their snapshots, streams, offsets, fields and formats.

use std::time::{Duration, SystemTime};

use apache_avro::types::Value as Avro;
use futures_util::TryStreamExt;
use rowonce_rows::Schema;
use rowonce_transport::{ReadApi, TableApi};
use rowonce_wire::Code;
use rowonce_wire::storage::read_rows_response::Rows;
use rowonce_wire::storage::{ReadRowsRequest, read_session as described};
use serde_json::{Value, json};

use crate::sessions::{Ask, read_session, read_stream};
use crate::support::{Fixture, ids};

const EVERY_TYPE: &str = r#"[
    {"name":"b","type":"BOOL"}, {"name":"i","type":"INT64","mode":"REQUIRED"},
    {"name":"f","type":"FLOAT64"}, {"name":"n","type":"NUMERIC"}, {"name":"big","type":"BIGNUMERIC"},
    {"name":"s","type":"STRING"}, {"name":"y","type":"BYTES"}, {"name":"d","type":"DATE"},
    {"name":"t","type":"TIME"}, {"name":"dt","type":"DATETIME"}, {"name":"ts","type":"TIMESTAMP"},
    {"name":"j","type":"JSON"}, {"name":"g","type":"GEOGRAPHY"}, {"name":"iv","type":"INTERVAL"},
    {"name":"span","type":"RANGE","rangeElementType":{"type":"DATE"}},
    {"name":"r s","type":"RECORD","mode":"REPEATED","fields":[
        {"name":"x","type":"INT64","mode":"REQUIRED"}, {"name":"z","type":"STRING","mode":"REPEATED"}]}
]"#;

fn every_value() -> [Value; 2] {
    let full = json!({
        "b": true, "i": i64::MIN.to_string(), "f": 0.5, "n": "-1.5",
        "big": "-578960446186580977117854925043439539266.34992332820282019728792003956564819968",
        "s": "é", "y": "AP8=", "d": "0001-01-01", "t": "23:59:59.999999",
        "dt": "9999-12-31T23:59:59.25", "ts": "1969-12-31T23:59:59Z", "j": {"a": 1},
        "g": "POINT(1 2)", "iv": "-1-2 3 -87840000:0:0", "span": {"start": "1970-01-02"},
        "r s": [{"x": 1, "z": ["p", "q"]}, {"x": 2}],
    });
    [full, json!({"i": 7})]
}

fn schema(text: &str) -> Schema {
    text.parse().unwrap()
}

#[tokio::test]
async fn every_type_is_the_same_after_compaction() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", EVERY_TYPE).await;
    fixture.append(&table, &every_value()).await;
    let before = fixture.read_ndjson(&table).await;
    assert_eq!(fixture.warehouse.upkeep().await.unwrap().compactions, 1);
    assert_eq!(fixture.read_ndjson(&table).await, before);
}

#[tokio::test]
async fn the_deepest_nesting_is_the_same_after_compaction() {
    let (mut field, mut row) =
        (json!({"name": "a", "type": "INTERVAL"}), json!({"a": "0-1 0 0:0:0"}));
    for _ in 0..15 {
        field = json!({"name": "a", "type": "RECORD", "mode": "REPEATED", "fields": [field]});
        row = json!({"a": [row]});
    }
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", &json!([field]).to_string()).await;
    fixture.append(&table, &[row.clone()]).await;
    assert_eq!(fixture.warehouse.upkeep().await.unwrap().compactions, 1);
    assert_eq!(fixture.read(&table).await, [row]);
}

#[tokio::test]
async fn avro_rows_are_what_an_avro_library_reads() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", EVERY_TYPE).await;
    fixture.append(&table, &every_value()).await;
    let session =
        Ask { avro: true, ..Ask::default() }.open(&fixture.warehouse, &table).await.unwrap();
    let Some(described::Schema::AvroSchema(text)) = session.schema else { panic!("not Avro") };
    let schema = apache_avro::Schema::parse_str(&text.schema).unwrap();

    let request = ReadRowsRequest { read_stream: session.streams[0].name.clone(), offset: 0 };
    let response = fixture.warehouse.read_rows(request).try_next().await.unwrap().unwrap();
    assert!(response.schema.is_some() && response.row_count == 2);
    let Some(Rows::AvroRows(rows)) = response.rows else { panic!("not Avro") };
    let mut bytes = &rows.serialized_binary_rows[..];
    let reader = apache_avro::reader::datum::GenericDatumReader::builder(&schema).build().unwrap();
    let mut next = || match reader.read_value(&mut bytes).unwrap() {
        Avro::Record(fields) => fields.into_iter().map(|(_, value)| value).collect::<Vec<_>>(),
        other => panic!("{other:?} is no record"),
    };
    let (full, empty) = (next(), next());
    assert!(bytes.is_empty());

    let (some, null) = (|value| Avro::Union(1, Box::new(value)), Avro::Union(0, Avro::Null.into()));
    let text = |text: &str| Avro::String(text.into());
    let record =
        |fields: [(&str, Avro); 2]| Avro::Record(fields.map(|(k, v)| (k.into(), v)).into());
    let decimal = |bytes: &[u8]| Avro::Decimal(apache_avro::Decimal::new(bytes).unwrap());
    let mut least = [0; 32];
    least[0] = 0x80;
    let expected = [
        some(Avro::Boolean(true)),
        Avro::Long(i64::MIN),
        some(Avro::Double(0.5)),
        some(decimal(&(-1_500_000_000i128).to_be_bytes())),
        some(decimal(&least)),
        some(text("é")),
        some(Avro::Bytes(vec![0, 255])),
        some(Avro::Date(-719_162)),
        some(Avro::TimeMicros(86_399_999_999)),
        some(text("9999-12-31T23:59:59.250000")),
        some(Avro::TimestampMicros(-1_000_000)),
        some(text(r#"{"a":1}"#)),
        some(text("POINT(1 2)")),
        some(text("-1-2 3 -87840000:0:0")),
        some(record([("start", some(Avro::Date(1))), ("end", null.clone())])),
        Avro::Array(vec![
            record([("x", Avro::Long(1)), ("z", Avro::Array(vec![text("p"), text("q")]))]),
            record([("x", Avro::Long(2)), ("z", Avro::Array(vec![]))]),
        ]),
    ];
    assert_eq!(full, expected);
    assert_eq!([&empty[0], &empty[1], &empty[15]], [&null, &Avro::Long(7), &Avro::Array(vec![])]);
}

#[tokio::test]
async fn selected_fields_come_in_table_order_at_any_depth() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", EVERY_TYPE).await;
    fixture.append(&table, &every_value()).await;
    let ask = Ask { fields: &["R S.z", "s", "s"], restriction: "b", ..Ask::default() };
    let session = ask.open(&fixture.warehouse, &table).await.unwrap();
    let columns = schema(
        r#"[{"name":"s","type":"STRING"}, {"name":"r s","type":"RECORD","mode":"REPEATED",
            "fields":[{"name":"z","type":"STRING","mode":"REPEATED"}]}]"#,
    );
    let rows = read_session(&fixture.warehouse, &session, &columns).await.unwrap();
    assert_eq!(rows, [json!({"s": "é", "r s": [{"z": ["p", "q"]}, {"z": []}]})]);

    for field in ["nope", "s.x", "r s.nope", "", "_CHANGE_TYPE", "_FILE_POSITION"] {
        let refused =
            Ask { fields: &[field], ..Ask::default() }.open(&fixture.warehouse, &table).await;
        assert_eq!(refused.unwrap_err().code(), Code::InvalidArgument, "{field}");
    }
}

#[tokio::test]
async fn streams_share_the_rows_and_resume_at_any_offset_after_a_restart() {
    let fixture = Fixture::new().await;
    let (table, columns) = (fixture.create_table("t", "id:INT64").await, schema("id:INT64"));
    fixture.append(&table, &ids(0..5)).await;
    fixture.append(&table, &ids(5..12)).await;
    let ask = Ask { streams: 3, restriction: "id != 5", ..Ask::default() };
    let session = ask.open(&fixture.warehouse, &table).await.unwrap();
    fixture.append(&table, &ids(12..20)).await;
    let fixture = fixture.restart().await;

    assert_eq!(session.streams.len(), 3);
    let read = async |offset| {
        read_stream(&fixture.warehouse, &session.streams[1].name, offset, &columns).await
    };
    for offset in 0..=3 {
        assert_eq!(read(offset).await.unwrap(), ids([4, 6, 7])[offset..]);
    }
    assert_eq!(read(4).await.unwrap_err().code(), Code::OutOfRange);
    let all = read_session(&fixture.warehouse, &session, &columns).await.unwrap();
    assert_eq!(all, ids((0..12).filter(|&id| id != 5)));
}

#[tokio::test]
async fn a_stream_without_rows_still_gives_its_schema() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    fixture.append(&table, &ids([1])).await;
    let ask = Ask { restriction: "id = 2", ..Ask::default() };
    let mut session = ask.open(&fixture.warehouse, &table).await.unwrap();
    let request = ReadRowsRequest { read_stream: session.streams.remove(0).name, offset: 0 };
    let responses: Vec<_> = fixture.warehouse.read_rows(request).try_collect().await.unwrap();
    assert!(matches!(&responses[..], [only] if only.row_count == 0 && only.schema.is_some()));
}

#[tokio::test]
async fn a_snapshot_time_must_lie_within_the_tables_life_and_retention() {
    let fixture = Fixture::new().await;
    let table = fixture.create_table("t", "id:INT64").await;
    let (now, day) = (SystemTime::now(), Duration::from_secs(86_400));
    let cases = [
        (now + day, Code::InvalidArgument),
        (now - day, Code::InvalidArgument),
        (now - 8 * day, Code::FailedPrecondition),
    ];
    for (time, code) in cases {
        let refused =
            Ask { time: Some(time), ..Ask::default() }.open(&fixture.warehouse, &table).await;
        assert_eq!(refused.unwrap_err().code(), code);
    }
}

#[tokio::test]
async fn a_session_ends_with_its_table_and_a_made_up_one_is_refused() {
    let fixture = Fixture::new().await;
    let (table, columns) = (fixture.create_table("t", "id:INT64").await, schema("id:INT64"));
    fixture.append(&table, &ids(0..5)).await;
    let session = Ask::default().open(&fixture.warehouse, &table).await.unwrap();
    let code = async |name: &str| {
        read_stream(&fixture.warehouse, name, 0, &columns).await.unwrap_err().code()
    };
    for name in
        ["", "/streams/0", "é/streams/0", "1e30/streams/0", &format!("{}/streams/1", session.name)]
    {
        assert_eq!(code(name).await, Code::InvalidArgument, "{name}");
    }
    fixture.warehouse.delete_table(&table).await.unwrap();
    fixture.create_table("t", "id:INT64").await;
    assert_eq!(code(&session.streams[0].name).await, Code::NotFound);
}

#[tokio::test]
async fn a_merge_beyond_its_memory_gives_the_same_rows() {
    let fixture = Fixture::with_options(|options| options.merge_memory_bytes = 8000).await;
    let table = fixture.create_keyed_table("t", "id:INT64,v:INT64", &["id"]).await;
    let change = |id, v, kind| json!({"id": id, "v": v, "_CHANGE_TYPE": kind});
    let round =
        |v, step, kind| (0..3000).step_by(step).map(|id| change(id, v, kind)).collect::<Vec<_>>();
    for changes in [round(1, 1, "UPSERT"), round(2, 2, "UPSERT"), round(3, 4, "DELETE")] {
        fixture.append_changes(&table, &changes).await;
    }
    let odd = (1..3000).step_by(2).map(|id| json!({"id": id, "v": 1}));
    let even = (2..3000).step_by(4).map(|id| json!({"id": id, "v": 2}));
    assert!(fixture.read(&table).await == odd.chain(even).collect::<Vec<_>>());
    assert_eq!(fixture.warehouse.get_table(&table).await.unwrap().rows, Some(2250));
}
