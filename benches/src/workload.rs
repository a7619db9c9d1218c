//! The data: a schema and a seeded stream of rows for each workload.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::str::FromStr;

use fastrand::Rng;
use rowonce_rows::{Field, Schema, Type};

/// A table and its rows, which are the same in every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    /// Twelve scalar columns.
    Events,
    /// A STRUCT, and an array of STRUCTs.
    Orders,
    /// A hundred scalar columns.
    Wide,
    /// The rows of `Events` with shuffled keys, spaces and `\u` escapes.
    Messy,
}

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One JSON object on each line.
    Ndjson,
    /// One record for each row, with nested columns as JSON text.
    Csv,
}

impl Workload {
    /// Writes a file of the first rows, with a header if it is CSV.
    pub fn write(self, format: Format, rows: usize, out: &mut impl Write) -> io::Result<()> {
        if format == Format::Csv {
            let schema = self.schema();
            let names: Vec<_> = schema.fields().iter().map(|field| field.name.as_str()).collect();
            writeln!(out, "{}", names.join(","))?;
        }
        self.rows(format).take(rows).try_for_each(|row| out.write_all(row.as_bytes()))
    }

    /// The name that the command line takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Orders => "orders",
            Self::Wide => "wide",
            Self::Messy => "messy",
        }
    }

    /// The table's schema. A column is REQUIRED unless the workload has NULLs in it.
    pub fn schema(self) -> Schema {
        Schema::new(fields(&self.columns())).expect("the workloads' names are legal")
    }

    /// The rows, without end. Each has its line feed.
    pub fn rows(self, format: Format) -> impl Iterator<Item = String> {
        let (columns, mut values) = (self.columns(), Rng::with_seed(1));
        let mut shuffle = (self == Self::Messy).then(|| Rng::with_seed(2));
        std::iter::repeat_with(move || {
            let mut row = record(&columns, &mut values);
            let mut line = String::new();
            match (format, &mut shuffle) {
                (Format::Csv, _) => write_csv(&row, &mut line),
                (Format::Ndjson, None) => write_object(&row, false, &mut line),
                (Format::Ndjson, Some(rng)) => {
                    rng.shuffle(&mut row);
                    write_object(&row, true, &mut line);
                }
            }
            line + "\n"
        })
    }

    fn columns(self) -> Vec<Column> {
        use Source::*;
        let named = |columns: Vec<(&str, Source)>| -> Vec<Column> {
            columns.into_iter().map(|(name, source)| (name.to_owned(), source)).collect()
        };
        match self {
            Self::Events | Self::Messy => named(vec![
                ("id", Below(1_000_000_000_000)),
                ("user_id", Below(10_000_000)),
                ("ts", Instant),
                ("kind", OneOf(&["click", "view", "purchase", "scroll", "login"])),
                ("country", OneOf(COUNTRIES)),
                ("session", Hex),
                ("latency", Thousandths),
                ("score", Fraction),
                ("mobile", Coin),
                ("ok", Coin),
                ("amount", Money),
                ("note", Maybe(Words.into())),
            ]),
            Self::Orders => {
                let address = named(vec![
                    ("street", Words),
                    ("city", OneOf(&["Lisbon", "Osaka", "Denver", "Nairobi", "Hamburg"])),
                    ("zip", OneOf(&["1100-148", "530-0001", "80202", "00100", "20095"])),
                    ("country", OneOf(COUNTRIES)),
                ]);
                let item = named(vec![
                    ("sku", Hex),
                    ("name", OneOf(WORDS)),
                    ("qty", Below(10)),
                    ("price", Money),
                    ("weight", Thousandths),
                ]);
                named(vec![
                    ("id", Below(1_000_000_000_000)),
                    ("customer_id", Below(10_000_000)),
                    ("ts", Instant),
                    ("status", OneOf(&["new", "paid", "packed", "shipped", "returned"])),
                    ("total", Money),
                    ("address", Record(address)),
                    ("items", OneToEight(item)),
                ])
            }
            Self::Wide => {
                let group = |number| {
                    let columns = [
                        ("id", Below(1_000_000_000_000)),
                        ("count", Below(10_000)),
                        ("parent", Maybe(Below(10_000_000).into())),
                        ("rate", Thousandths),
                        ("score", Fraction),
                        ("tag", OneOf(WORDS)),
                        ("note", Maybe(Words.into())),
                        ("ok", Coin),
                        ("ts", Instant),
                        ("amount", Money),
                    ];
                    columns.map(|(name, source)| (format!("{name}{number}"), source))
                };
                (0..10).flat_map(group).collect()
            }
        }
    }
}

impl FromStr for Workload {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> anyhow::Result<Self> {
        let all = [Self::Events, Self::Orders, Self::Wide, Self::Messy];
        let found = all.into_iter().find(|workload| workload.name() == name);
        found.ok_or_else(|| anyhow::anyhow!("{name:?} is not events, orders, wide or messy"))
    }
}

const COUNTRIES: &[&str] = &["US", "DE", "JP", "BR", "IN"];
const WORDS: &[&str] = &[
    "alpha", "harbour", "quick", "lantern", "ox", "meadow", "copper", "signal", "tea", "notebook",
    "river", "blue",
];

type Column = (String, Source);

/// Where a column's values come from.
enum Source {
    Below(u64),
    Thousandths,
    Fraction,
    Money,
    Coin,
    Instant,
    Hex,
    OneOf(&'static [&'static str]),
    Words,
    /// NULL in 30% of the rows.
    Maybe(Box<Source>),
    Record(Vec<Column>),
    OneToEight(Vec<Column>),
}

enum Value<'a> {
    Null,
    /// A number or a boolean.
    Bare(String),
    Text(String),
    Object(Members<'a>),
    Array(Vec<Members<'a>>),
}

type Members<'a> = Vec<(&'a str, Value<'a>)>;

impl Source {
    fn field(&self, name: &str) -> Field {
        let kind = match self {
            Self::Below(_) => Type::Int64,
            Self::Thousandths | Self::Fraction => Type::Float64,
            Self::Money => Type::Numeric,
            Self::Coin => Type::Bool,
            Self::Instant => Type::Timestamp,
            Self::Hex | Self::OneOf(_) | Self::Words => Type::String,
            Self::Record(columns) => Type::Struct(fields(columns)),
            Self::Maybe(source) => return Field::new(name, source.field(name).kind),
            Self::OneToEight(columns) => {
                return Field::new(name, Type::Struct(fields(columns))).repeated();
            }
        };
        Field::new(name, kind).required()
    }

    fn draw(&self, rng: &mut Rng) -> Value<'_> {
        const YEAR_2024: std::ops::Range<i64> = 1_704_067_200_000_000..1_735_689_600_000_000;
        match self {
            Self::Below(limit) => Value::Bare(rng.u64(..limit).to_string()),
            Self::Thousandths => Value::Bare(format!("{}.{:03}", rng.u32(..500), rng.u32(..1000))),
            Self::Fraction => Value::Bare(rng.f64().to_string()),
            Self::Money => Value::Text(format!("{}.{:02}", rng.u32(..10_000), rng.u32(..100))),
            Self::Coin => Value::Bare(rng.bool().to_string()),
            Self::Instant => {
                let instant = chrono::DateTime::from_timestamp_micros(rng.i64(YEAR_2024));
                let instant = instant.expect("2024 is within chrono's range");
                Value::Text(instant.to_rfc3339_opts(chrono::SecondsFormat::Micros, true))
            }
            Self::Hex => Value::Text(format!("{:016x}", rng.u64(..))),
            Self::OneOf(texts) => Value::Text(texts[rng.usize(..texts.len())].into()),
            Self::Words => {
                let words = (0..rng.u8(1..=4)).map(|_| WORDS[rng.usize(..WORDS.len())]);
                let words = words.collect::<Vec<_>>().join(" ");
                Value::Text(match rng.u8(..100) {
                    0..2 => format!("\"{words}\"\nagain"),
                    2..5 => format!("{words} café 東京"),
                    _ => words,
                })
            }
            Self::Maybe(_) if rng.u8(..10) < 3 => Value::Null,
            Self::Maybe(source) => source.draw(rng),
            Self::Record(columns) => Value::Object(record(columns, rng)),
            Self::OneToEight(columns) => {
                Value::Array((0..rng.u8(1..=8)).map(|_| record(columns, rng)).collect())
            }
        }
    }
}

fn fields(columns: &[Column]) -> Vec<Field> {
    columns.iter().map(|(name, source)| source.field(name)).collect()
}

fn record<'a>(columns: &'a [Column], rng: &mut Rng) -> Members<'a> {
    columns.iter().map(|(name, source)| (name.as_str(), source.draw(rng))).collect()
}

fn write_object(members: &Members, messy: bool, out: &mut String) {
    let (comma, colon) = if messy { (", ", ": ") } else { (",", ":") };
    for (index, (name, value)) in members.iter().enumerate() {
        out.extend([if index == 0 { "{" } else { comma }, "\"", name, "\"", colon]);
        write_json(value, messy, out);
    }
    out.push('}');
}

fn write_json(value: &Value, messy: bool, out: &mut String) {
    match value {
        Value::Null => out.push_str("null"),
        Value::Bare(text) => out.push_str(text),
        Value::Text(text) => {
            out.push('"');
            for character in text.chars() {
                match character {
                    '"' => out.push_str("\\\""),
                    '\n' => out.push_str("\\n"),
                    '\u{80}'.. if messy => _ = write!(out, "\\u{:04x}", u32::from(character)),
                    _ => out.push(character),
                }
            }
            out.push('"');
        }
        Value::Object(members) => write_object(members, messy, out),
        Value::Array(elements) => {
            for (index, members) in elements.iter().enumerate() {
                out.push(if index == 0 { '[' } else { ',' });
                write_object(members, messy, out);
            }
            out.push(']');
        }
    }
}

fn write_csv(row: &Members, out: &mut String) {
    for (index, (_, value)) in row.iter().enumerate() {
        let mut json = String::new();
        let text = match value {
            Value::Null => "",
            Value::Bare(text) | Value::Text(text) => text,
            nested => {
                write_json(nested, false, &mut json);
                &json
            }
        };
        out.extend((index > 0).then_some(','));
        if text.contains([',', '"', '\n']) {
            out.extend(["\"", &text.replace('"', "\"\""), "\""]);
        } else {
            out.push_str(text);
        }
    }
}
