//! Arrow's two forms, IPC messages and printing.

use arrow_array::cast::AsArray;
use arrow_array::types::{IntervalMonthDayNano, IntervalMonthDayNanoType};
use arrow_ipc::reader::StreamReader;
use rowonce_rows::arrow::{BatchError, Printer, arrow_schema, ipc, standard_schema, to_standard};
use rowonce_wire::descriptor::Type as Proto;

use super::decode_rules::{nested, nested_row};
use super::proto::*;

#[test]
fn the_standard_form_is_the_read_apis() {
    let schema = "n:NUMERIC(5,2):REQUIRED,b:BIGNUMERIC,d:DATETIME,t:TIMESTAMP,j:JSON,i:INTERVAL";
    let standard = standard_schema(&schema.parse().unwrap());
    let describe = |field: &std::sync::Arc<arrow_schema::Field>| {
        let extension = field.extension_type_name().unwrap_or("-");
        format!("{} {} {extension}", field.data_type(), field.is_nullable())
    };
    assert_eq!(
        standard.fields().iter().map(describe).collect::<Vec<_>>(),
        [
            "Decimal128(38, 9) false -",
            "Decimal256(76, 38) true -",
            "Timestamp(µs) true google:sqlType:datetime",
            "Timestamp(µs, \"UTC\") true -",
            "Utf8 true google:sqlType:json",
            "Interval(MonthDayNano) true google:sqlType:interval",
        ]
    );
    assert_eq!(ipc::read_schema(&ipc::schema_message(&standard)), Ok(standard));
}

#[test]
fn only_an_interval_that_fits_becomes_standard() {
    let descriptor = message("Row", [repeated(field("v", 1, Proto::String))], []);
    let table = Table::new("v:INTERVAL:REPEATED", &descriptor);
    let rows = ["1-2 -3 0:0:4.5", "0-0 0 2562048:0:0"].map(|text| put!(string, 1, text));
    let stored = table.decode(&rows).unwrap();
    let error = to_standard(&table.schema, &stored).unwrap_err();
    assert!(error.to_string().contains("2562048 hours"), "{error}");

    let standard = to_standard(&table.schema, &stored.slice(0, 1)).unwrap();
    let first = standard.column(0).as_list::<i32>().value(0);
    let expected = IntervalMonthDayNano::new(14, -3, 4_500_000_000);
    assert_eq!(first.as_primitive::<IntervalMonthDayNanoType>().values(), &[expected]);
    assert_eq!(table.print(&standard), [r#"{"v":["1-2 -3 0:0:4.5"]}"#]);
}

#[test]
fn a_slice_is_written_as_one_message_of_its_own_size() {
    let table = nested();
    let batch = table.decode(&(0..1000).map(nested_row).collect::<Vec<_>>()).unwrap();
    for slice in [batch.slice(501, 7), batch.slice(3, 0)] {
        let mut stream = ipc::schema_message(batch.schema_ref()).to_vec();
        let start = stream.len();
        ipc::write_batch(&slice, &mut stream);
        assert!(stream.len() - start < 2000);
        let read = ipc::read_batch(batch.schema_ref(), stream[start..].to_vec().into());
        assert_eq!(read.as_ref(), Ok(&slice));
        let by_arrow = StreamReader::try_new(&stream[..], None).unwrap().map(Result::unwrap);
        assert_eq!(by_arrow.collect::<Vec<_>>(), [slice]);
    }
}

#[test]
fn a_damaged_message_is_an_error_or_a_valid_batch() {
    let table = nested();
    let batch = table.decode(&(0..9).map(nested_row).collect::<Vec<_>>()).unwrap();
    let (schema, mut message) = (batch.schema(), Vec::new());
    ipc::write_batch(&batch, &mut message);
    for at in 0..message.len() {
        assert!(ipc::read_batch(&schema, message[..at].to_vec().into()).is_err());
        for flip in [1, 8, 0x80, 0xff] {
            let mut damaged = message.clone();
            damaged[at] ^= flip;
            if let Ok(read) = ipc::read_batch(&schema, damaged.into()) {
                read.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
            }
        }
    }
    assert!(ipc::read_schema(&message).is_err());
    assert!(ipc::read_batch(&arrow_schema(&"s".parse().unwrap()), message.into()).is_err());
}

#[test]
fn cells_are_plain_text() {
    let fields =
        ["s", "j", "d"].into_iter().zip(1..).map(|(name, n)| field(name, n, Proto::String));
    let table = Table::new("s,j:JSON,d:DATE,i:INT64,a:INT64:REPEATED", &message("Row", fields, []));
    let row = [put!(string, 1, "\"a\"\n"), put!(string, 2, "\"a\""), put!(string, 3, "2024-2-29")];
    let cells = Printer::new(&table.schema).cells(&table.decode(&[row.concat()]).unwrap());
    let expected = [Some("\"a\"\n"), Some("\"a\""), Some("2024-02-29"), None, Some("[]")];
    assert_eq!(cells.unwrap(), [expected.map(|cell| cell.map(String::from))]);
}

#[test]
fn a_batch_of_another_table_is_refused() {
    let batch = Table::single("INT64", Proto::Int64).decode(&[vec![]]).unwrap();
    for other in ["v:DATE", "w:INT64", "v:INT64:REPEATED", "v:INT64,w"] {
        let schema = other.parse().unwrap();
        let printed = Printer::new(&schema).write_ndjson(&batch, &mut Vec::new());
        assert!(matches!(printed, Err(BatchError::Mismatch(_))), "{other}");
        assert!(matches!(to_standard(&schema, &batch), Err(BatchError::Mismatch(_))), "{other}");
    }
}
