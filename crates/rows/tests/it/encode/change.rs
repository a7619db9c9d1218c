//! Upserts and deletes.

use rowonce_rows::arrow::Decoder;
use rowonce_rows::change::{ChangePlan, ChangeType, SequenceNumber};
use rowonce_rows::{Batch, JsonEncoder, Plan, Schema};

use super::Table;

#[test]
fn changes_carry_their_type_and_number_whatever_their_size() {
    let schema: Schema = "id:INT64,text:STRING:REQUIRED".parse().unwrap();
    let changes = ChangePlan::new(&schema, &["ID".into()]).unwrap();
    let wire = Table { plan: Plan::new(&schema.relaxed(|_| true).with_change_columns()) };
    let decoder = Decoder::new(wire.plan.schema(), changes.plan(ChangeType::Upsert).descriptor());
    let (decoder, mut batch) = (decoder.unwrap(), Batch::new());
    let add = |change, json: &str, batch: &mut Batch| {
        let row = batch.mark();
        JsonEncoder::new(changes.plan(change)).encode(json.as_bytes(), batch)?;
        changes.stamp(batch, row, change, SequenceNumber([31, 0, u64::MAX, 1]));
        Ok::<_, rowonce_rows::RowError>(())
    };
    // Around the lengths at which a row's frame grows.
    for length in [0, 16_350, 16_400, 3 << 20] {
        let row = format!(r#""id":1,"text":"{}""#, "x".repeat(length));
        add(ChangeType::Upsert, &format!("{{{row}}}"), &mut batch).unwrap();
        add(ChangeType::Delete, r#"{"id":2}"#, &mut batch).unwrap();
        let number = r#""_CHANGE_SEQUENCE_NUMBER":"1F/0/FFFFFFFFFFFFFFFF/1""#;
        let expected = [
            format!(r#"{{{row},"_CHANGE_TYPE":"UPSERT",{number}}}"#),
            format!(r#"{{"id":2,"text":null,"_CHANGE_TYPE":"DELETE",{number}}}"#),
        ];
        assert!(wire.print(&decoder.decode(&batch.take()).unwrap()) == expected, "{length}");
    }
    let mut column = |change, json| add(change, json, &mut batch).unwrap_err().to_string();
    assert!(column(ChangeType::Upsert, r#"{"id":2}"#).contains("text"));
    assert!(column(ChangeType::Delete, r#"{"text":""}"#).contains("id"));
}

#[test]
fn sequence_numbers_compare_as_numbers_part_by_part() {
    let number = |text: &str| text.parse::<SequenceNumber>();
    for (lower, higher) in [("F/B", "F/AB"), ("BA/FF", "ABC"), ("a", "A/1")] {
        assert!(number(lower).unwrap() < number(higher).unwrap());
    }
    for bad in ["", "1/", "+1", "G", "1/2/3/4/5", "00000000000000001"] {
        assert!(number(bad).is_err(), "{bad:?}");
    }
}

#[test]
fn a_key_takes_only_exact_columns_of_the_table() {
    let schema: Schema = "id:INT64,f:FLOAT64,tags:STRING:REPEATED".parse().unwrap();
    for key in [&["f"][..], &["tags"], &["none"], &["id", "ID"]] {
        let key: Vec<_> = key.iter().map(|&name| name.to_owned()).collect();
        assert!(schema.key_columns(&key).unwrap_err().to_string().contains("primary key"));
    }
}
