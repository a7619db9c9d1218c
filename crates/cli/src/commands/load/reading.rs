//! The flags that say how files are written.

use rowonce::load::{Format, ReadOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the files (detected unless given)")]
pub(super) struct Reading {
    /// How the records are written
    #[arg(long, alias = "source-format", ignore_case = true)]
    format: Option<FormatFlag>,

    /// The character between CSV fields, or `tab`
    #[arg(long, alias = "field-delimiter", short = 'F', value_name = "CHAR")]
    #[arg(value_parser = parse_delimiter)]
    delimiter: Option<u8>,

    /// The first row of each CSV file names the columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,

    /// The first row of each CSV file is data
    #[arg(long)]
    no_header: bool,

    /// How many rows at the top of each file are not data, the header included
    #[arg(long, value_name = "N")]
    skip_leading_rows: Option<u64>,

    /// An unquoted CSV field that means NULL, such as NA. May be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null_marker: Vec<String>,

    /// Drop keys and fields that the table has no column for
    #[arg(long)]
    ignore_unknown_values: bool,

    /// What `bq` needs to be told, and rowonce always does.
    #[arg(long, alias = "allow-quoted-newlines", hide = true, overrides_with = "autodetect")]
    autodetect: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FormatFlag {
    Csv,
    Tsv,
    #[value(alias = "jsonl", alias = "newline_delimited_json")]
    Ndjson,
}

impl Reading {
    pub(super) fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.format = self.format.map(|format| match format {
            FormatFlag::Csv | FormatFlag::Tsv => Format::Csv,
            FormatFlag::Ndjson => Format::Ndjson,
        });
        let tab = (self.format == Some(FormatFlag::Tsv)).then_some(b'\t');
        options.delimiter = self.delimiter.or(tab);
        options.header = (self.header || self.no_header).then_some(self.header);
        options.skip_leading_rows = self.skip_leading_rows;
        options.null_markers = self.null_marker.clone();
        options.ignore_unknown_values = self.ignore_unknown_values;
        options
    }
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => Err("give one ASCII character, or `tab`"),
    }
}

