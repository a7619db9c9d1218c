//! What an encoder has learned from earlier rows changes its speed, and never its answer.

use fastrand::Rng;
use rowonce_rows::{Batch, Field, JsonEncoder, SerdeEncoder, Type};
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Table, fields};

#[test]
fn json_in_one_order_is_read_as_a_new_encoder_reads_it() {
    read_alike(false);
}

#[test]
fn json_in_any_order_is_read_as_a_new_encoder_reads_it() {
    read_alike(true);
}

#[test]
fn a_line_ends_where_a_document_went_on() {
    let table = Table::new("a:INT64,b:INT64");
    let (mut encoder, mut batch) = (JsonEncoder::new(&table.plan), Batch::new());
    let text = b"{\"a\":1,\n\"b\":2}";
    encoder.encode(text, &mut batch).unwrap();
    assert_eq!(encoder.encode_line(text, &mut batch).unwrap_err().offset(), Some(7));
}

#[test]
fn any_struct_is_written_as_the_map_of_its_fields() {
    const NAMES: [&str; 7] = ["a", "b", "c", "j", "A", "B", "unknown"];
    let table = Table::new("a:INT64:REQUIRED,b:INT64,c:INT64,j:JSON");
    let (mut rng, mut taken) = (Rng::with_seed(1), 0);
    for ignore_unknown in [false, true] {
        let new = || SerdeEncoder::new(&table.plan).ignore_unknown(ignore_unknown);
        let (mut encoder, mut names) = (new(), Vec::new());
        for _ in 0..1500 {
            if rng.u8(..4) == 0 {
                names.truncate(rng.usize(..5));
                names.extend((0..rng.u8(..3)).map(|_| NAMES[rng.usize(..NAMES.len())]));
            }
            let field = |&name| (name, (rng.u8(..4) > 0).then(|| rng.u8(..)));
            let row = Struct(names.iter().map(field).collect());
            let written = table.row(|batch| encoder.encode(&row, batch));
            assert_eq!(written, table.row(|batch| new().encode(&Map(&row), batch)), "{:?}", row.0);
            taken += usize::from(written.is_ok());
        }
    }
    assert!((300..2700).contains(&taken), "{taken}");
}

fn read_alike(is_shuffled: bool) {
    let mut columns = fields("i:INT64:REQUIRED,s,f:FLOAT64,t:TIMESTAMP,j:JSON,n:INT64:REPEATED");
    columns.push(Field::new("a_name_of_over_16_bytes", Type::Bool));
    columns.push(Field::new("a_name_that_takes_over_32_bytes_to_spell", Type::Numeric));
    let (table, mut rng, mut taken) = (Table::of(columns), Rng::with_seed(1), 0);
    let mut encoder = JsonEncoder::new(&table.plan);
    for _ in 0..200 {
        encoder.encode_line(&line(is_shuffled, false, &mut rng), &mut Batch::new()).unwrap();
    }
    // An odd row may make an encoder drop a shortcut, so each also meets one that still has them.
    let settled = encoder.clone();
    for _ in 0..2000 {
        let line = line(is_shuffled, true, &mut rng);
        let read = |encoder: &mut JsonEncoder| {
            let mut length = 0;
            let row = table.row(|batch| encoder.encode_line(&line, batch).map(|it| length = it));
            (row, length)
        };
        let expected = read(&mut JsonEncoder::new(&table.plan));
        for encoder in [&mut encoder, &mut settled.clone()] {
            assert_eq!(read(encoder), expected, "{}", line.escape_ascii());
        }
        taken += usize::from(expected.0.is_ok());
    }
    assert!((500..1500).contains(&taken), "{taken}");
}

fn line(is_shuffled: bool, may_be_odd: bool, rng: &mut Rng) -> Vec<u8> {
    const USUAL: [(&str, &str); 7] = [
        ("i", "12"),
        ("s", r#""one, two""#),
        ("f", "-0.5"),
        ("t", r#""2024-02-29T12:00:00.123456Z""#),
        ("j", "null"),
        ("a_name_of_over_16_bytes", "true"),
        ("a_name_that_takes_over_32_bytes_to_spell", "4.10"),
    ];
    const ODD: [&str; 8] = [
        "null",
        r#""}""#,
        r#""\n, \"f\": 1""#,
        r#"{"s":"x", "f":1}"#,
        "[1, 2]",
        "1e2",
        " 1 ",
        "1,",
    ];
    let mut members = USUAL.to_vec();
    let at = rng.usize(..members.len());
    match rng.u8(if may_be_odd { 0..12 } else { 11..12 }) {
        0..4 => members[at].1 = ODD[rng.usize(..ODD.len())],
        4 => _ = members.remove(at),
        5 => members.push(members[at]),
        6 => members.push(("n", "[1, 2]")),
        7 => members[at].0 = "S",
        _ => {}
    }
    if is_shuffled {
        rng.shuffle(&mut members);
    }
    let space = if rng.u8(..8) == 0 { "" } else { " " };
    let members: Vec<_> =
        members.iter().map(|(key, it)| format!("\"{key}\":{space}{it}")).collect();
    let mut line = format!("{{{}}}", members.join(&format!(",{space}"))).into_bytes();
    if may_be_odd && rng.u8(..3) == 0 {
        let at = rng.usize(1..line.len());
        line[at] = b",:\"{} \n\\x"[rng.usize(..9)];
    }
    line.extend(b"\n{\"i\":1}".repeat(rng.usize(..20)));
    line
}

/// A field without a value is skipped.
struct Struct(Vec<(&'static str, Option<u8>)>);

struct Map<'a>(&'a Struct);

impl Serialize for Struct {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Struct", self.0.len())?;
        for (name, value) in &self.0 {
            match value {
                Some(value) => fields.serialize_field(name, value)?,
                None => fields.skip_field(name)?,
            }
        }
        fields.end()
    }
}

impl Serialize for Map<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.0.iter().filter_map(|&(name, value)| Some((name, value?))))
    }
}
