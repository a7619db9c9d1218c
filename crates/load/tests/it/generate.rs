//! Seeded tables of awkward values, written as CSV or NDJSON.

use fastrand::Rng;
use rowonce_rows::Type;

use crate::support::{Loaded, NULL};

pub(crate) struct Table {
    seed: u64,
    rows: Vec<Vec<Option<Cell>>>,
}

struct Cell {
    text: String,
    /// Whether JSON writes it without quotes.
    is_bare: bool,
}

const KINDS: u32 = 10;

impl Table {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // Most columns are of one kind, and the others of two.
        let mut kinds = |_| {
            let first = rng.u32(..KINDS);
            [first, if rng.u8(..3) == 0 { rng.u32(..KINDS) } else { first }]
        };
        let columns: Vec<_> = (0..2 + seed % 5).map(&mut kinds).collect();
        let row = |_| {
            let cell = |kinds: &[u32; 2]| {
                let kind = kinds[rng.usize(..2)];
                (rng.u8(..8) > 0).then(|| Cell::new(&mut rng, kind))
            };
            columns.iter().map(cell).collect()
        };
        Self { seed, rows: (0..1 + seed % 13).map(row).collect() }
    }

    pub(crate) fn csv(&self, has_bad_records: bool) -> String {
        let mut rng = Rng::with_seed(self.seed);
        let delimiter = rng.choice([",", ";", "\t", "|"]).unwrap();
        let names: Vec<_> = (0..self.rows[0].len()).map(|index| format!("c{index}")).collect();
        let mut field = |cell: &Option<Cell>| match cell {
            None => String::new(),
            Some(Cell { text, .. })
                if text.is_empty()
                    || text.starts_with('"')
                    || text.contains([',', ';', '\t', '|', '\r', '\n'])
                    || rng.u8(..4) == 0 =>
            {
                format!("\"{}\"", text.replace('"', "\"\""))
            }
            Some(Cell { text, .. }) => text.clone(),
        };
        let record = |row: &Vec<_>| row.iter().map(&mut field).collect::<Vec<_>>().join(delimiter);
        let records = self.rows.iter().map(record).collect();
        let bad: &[_] = if has_bad_records { &["short", "\"two\nlines\"", "\"a\"b"] } else { &[] };
        names.join(delimiter) + "\r\n" + &self.lines(records, bad)
    }

    pub(crate) fn ndjson(&self, has_bad_records: bool) -> String {
        let member = |(index, cell): (usize, &Option<Cell>)| match cell {
            None => format!("\"c{index}\":null"),
            Some(Cell { text, is_bare: true }) => format!("\"c{index}\": {text}"),
            Some(Cell { text, .. }) => format!("\"c{index}\":{}", serde_json::json!(text)),
        };
        let record = |row: &Vec<_>| {
            format!("{{{}}}", row.iter().enumerate().map(member).collect::<Vec<_>>().join(","))
        };
        let bad: &[_] = if has_bad_records { &["{\"c0\":", "7", "{\"c0\":\"cut"] } else { &[] };
        self.lines(self.rows.iter().map(record).collect(), bad)
    }

    #[track_caller]
    pub(crate) fn assert_held_by(&self, loaded: &Loaded) {
        let seed = self.seed;
        assert_eq!(loaded.rejects, [], "seed {seed}");
        assert_eq!(loaded.rows.len(), self.rows.len(), "seed {seed}");
        for (given, stored) in self.rows.iter().zip(&loaded.rows) {
            assert_eq!(given.len(), stored.len(), "seed {seed}");
            for ((cell, stored), field) in given.iter().zip(stored).zip(loaded.schema.fields()) {
                let given = cell.as_ref().map_or(NULL, |cell| &cell.text);
                let is_same = match field.kind {
                    _ if given == stored => true,
                    Type::String => false,
                    Type::Json => serde_json::from_str(stored).is_ok_and(|it: String| it == given),
                    // Only STRING has an empty value, and CSV often quotes a missing one.
                    _ if matches!(given.trim(), "" | "NA") => stored == NULL,
                    Type::Int64 | Type::Float64 | Type::Numeric | Type::BigNumeric => {
                        exact(given) == exact(stored)
                    }
                    Type::DateTime => format!("{given}T00:00:00") == *stored,
                    _ => false,
                };
                assert!(is_same, "seed {seed}: {given:?} became the {} {stored:?}", field.kind);
            }
        }
    }

    fn lines(&self, records: Vec<String>, bad: &[&str]) -> String {
        let (mut rng, mut text) = (Rng::with_seed(self.seed), String::new());
        for record in records {
            text += &record;
            if let Some(bad) = rng.choice(bad).filter(|_| rng.u8(..4) == 0) {
                text += &format!("\n{bad}");
            }
            text += rng.choice(["\n", "\r\n", "\r\n", "\r\n\r\n"]).unwrap();
        }
        if rng.bool() { text } else { text.trim_end_matches(['\r', '\n']).into() }
    }
}

impl Cell {
    fn new(rng: &mut Rng, kind: u32) -> Self {
        let date = format!("{:04}-{:02}-{:02}", rng.u32(1..10_000), rng.u8(1..13), rng.u8(1..30));
        let time = format!("{:02}:{:02}:{:02}", rng.u8(..24), rng.u8(..60), rng.u8(..60));
        let sign = if rng.bool() { "-" } else { "" };
        let parts = ["a", "é", " ", "\"", "\n", "\r\n", "\r", ",", ";", "\t", "|", "\\", "NA"];
        let text = match kind {
            0 => rng.bool().to_string(),
            1 => rng.i16(..).to_string(),
            2 => format!("{sign}{}", digits(rng, 41)),
            3 => format!("{sign}{}.{}", digits(rng, 12), digits(rng, 14)),
            4 => format!("{}.{}e{}", digits(rng, 2), digits(rng, 17), rng.i32(-330..330)),
            5 => format!("0{}", digits(rng, 4)),
            6 => date,
            7 => format!("{date}T{time}{}", if rng.u8(..4) == 0 { "" } else { "Z" }),
            8 => time,
            _ => (0..rng.usize(..6)).map(|_| rng.choice(parts).unwrap()).collect(),
        };
        Self { text, is_bare: kind <= 4 }
    }
}

fn digits(rng: &mut Rng, most: usize) -> String {
    (0..rng.usize(1..=most))
        .map(|at| rng.char(if at == 0 { '1'..='9' } else { '0'..='9' }))
        .collect()
}

/// A number's sign, its significant digits, and the power of ten of the last.
fn exact(number: &str) -> (bool, String, i32) {
    let (mantissa, exponent) = number.split_once('e').unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{}{fraction}", whole.trim_start_matches('-'));
    let zeros = all.len() - all.trim_end_matches('0').len();
    let power = exponent.parse::<i32>().unwrap() + zeros as i32 - fraction.len() as i32;
    let digits = all.trim_matches('0');
    (whole.starts_with('-'), digits.into(), if digits.is_empty() { 0 } else { power })
}
