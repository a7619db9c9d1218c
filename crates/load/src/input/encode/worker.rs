//! Encodes one piece at a time.

use std::cmp::Ordering::Equal;
use std::sync::Arc;

use rowonce_rows::{Batch, CsvEncoder, JsonEncoder, RowError};

use super::{Chunk, FULL_BYTES, FULL_REJECTS, LARGE_ROW_BYTES, MAX_ROW_BYTES, hint};
use crate::input::bind::Binding;
use crate::input::csv::binder::Mapping;
use crate::input::csv::spelling::Doubt;
use crate::input::csv::{self, quotes};
use crate::input::infer::conventions::Conventions;
use crate::input::pipeline::Worker;
use crate::input::reject::Fault;
use crate::input::split::Piece;
use crate::input::{Bound, InputError, Position, Reason, Reject, columnar};

#[derive(Clone)]
pub(super) struct Encoder {
    binding: Arc<Binding>,
    json: Option<JsonEncoder>,
    csv: Option<Csv>,
    columnar: columnar::Encoder,
    /// The size of the last piece's rows, as a guess at the next.
    expected_bytes: usize,
}

#[derive(Clone)]
struct Csv {
    mapping: Arc<Mapping>,
    encoder: CsvEncoder,
    has_conventions: bool,
}

/// The chunks of one piece, as they are being filled.
struct Assembly<'a> {
    binding: &'a Binding,
    piece: Piece,
    text: &'a [u8],
    batch: Batch,
    rejects: Vec<Reject>,
    /// The last place whose line was counted.
    counted: Position,
    emit: &'a mut dyn FnMut(Chunk) -> bool,
}

impl Encoder {
    pub(super) fn new(bound: &Bound) -> Self {
        Self {
            binding: bound.0.clone(),
            json: None,
            csv: None,
            columnar: <_>::default(),
            expected_bytes: 0,
        }
    }
}

impl Csv {
    fn new(binding: &Binding, mapping: &Arc<Mapping>, conventions: Option<&Conventions>) -> Self {
        let encoder = mapping.encoder(&binding.plan, &binding.rules, conventions);
        let encoder = encoder.expect("binding has made the same encoder");
        Self { mapping: mapping.clone(), encoder, has_conventions: conventions.is_some() }
    }
}

impl Worker for Encoder {
    type Output = Chunk;

    fn work(
        &mut self,
        piece: Piece,
        text: &[u8],
        emit: &mut dyn FnMut(Chunk) -> bool,
    ) -> Result<(), InputError> {
        let binding = &*self.binding;
        if let Some(Some(fitted)) = binding.fits.get(piece.start.file) {
            self.columnar.encode((binding, fitted), piece, text, emit);
            return Ok(());
        }
        let batch = Batch::with_capacity(self.expected_bytes + self.expected_bytes / 16);
        let mut assembly = Assembly {
            binding,
            piece,
            text,
            batch,
            rejects: Vec::new(),
            counted: piece.start,
            emit,
        };
        let is_wanted = match &binding.mappings[piece.start.file] {
            Some(mapping) => {
                self.csv.take_if(|own| !Arc::ptr_eq(&own.mapping, mapping));
                let fresh = || Csv::new(binding, mapping, binding.known_conventions().as_deref());
                assembly.csv(self.csv.get_or_insert_with(fresh))?
            }
            None => assembly.ndjson(self.json.get_or_insert_with(|| {
                let ignore_unknown = binding.input.options().ignore_unknown_values;
                JsonEncoder::new(&binding.plan).ignore_unknown(ignore_unknown)
            }))?,
        };
        if is_wanted {
            self.expected_bytes = assembly.batch.byte_len().min(FULL_BYTES);
            assembly.flush(text.len());
        }
        Ok(())
    }
}

impl Assembly<'_> {
    fn ndjson(&mut self, encoder: &mut JsonEncoder) -> Result<bool, InputError> {
        self.records(|this, at| {
            let rest = &this.text[at..];
            encoder.encode_line(rest, &mut this.batch).or_else(|error| {
                let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
                let hint = hint::for_json(&error, &rest[..length]);
                this.reject(at, length, Reason::new(Fault::Row(error), hint));
                Ok(length)
            })
        })
    }

    fn csv(&mut self, csv: &mut Csv) -> Result<bool, InputError> {
        let (options, placement) = (self.binding.input.options(), csv.mapping.placement.clone());
        let delimiter = csv.mapping.dialect.delimiter as u8;
        let refuses_breaks = options.allow_quoted_newlines == Some(false);
        let refuses_nul = options.strict
            && !options.preserve_ascii_control_characters
            && memchr::memchr(0, self.text).is_some();
        let syntax = self.binding.input.file(self.piece.start.file).dialect.syntax();
        // Databases write TSV without quoting, so a quote in it may be an inch or a ditto mark.
        // Elsewhere it is doubted only where it stands alone, as quoted lines often have commas.
        let is_tabbed = delimiter == b'\t';
        let doubts_quotes = !options.strict
            && options.allow_quoted_newlines.is_none()
            && memchr::memchr(syntax.quote, self.text).is_some();
        self.records(|this, at| {
            let rest = &this.text[at..];
            if let Some(length) = placement.empty_row(rest, delimiter) {
                return Ok(length);
            }
            if let Some(length) = csv::repeated_header(rest, placement.header.as_deref()) {
                this.reject(at, length, Reason::new(Fault::RepeatedHeader, None));
                return Ok(length);
            }
            if refuses_breaks || refuses_nul {
                let length = this.csv_length(at)?;
                if let Some(reason) = forbidden(&rest[..length], refuses_breaks, refuses_nul) {
                    this.reject(at, length, reason);
                    return Ok(length);
                }
            }
            let before = doubts_quotes.then(|| (this.batch.mark(), this.rejects.len()));
            let encoded = csv.encoder.encode_record(rest, &mut this.batch);
            let length = encoded.or_else(|error| this.bad_csv(csv, at, error))?;
            if let Some((mark, rejects)) = before
                && rejects == this.rejects.len()
                && let Some(lines) =
                    quotes::joined_rows(&rest[..length], syntax, placement.columns.len())
                && (is_tabbed || quotes::has_only_ditto_marks(&rest[..length], syntax))
            {
                this.batch.truncate(mark);
                this.reject(at, length, joined(&rest[..length], lines));
            }
            Ok(length)
        })
    }

    /// Calls `encode` at the start of each record; it returns the record's length. False means that
    /// nobody takes the chunks any more.
    #[inline(always)]
    fn records(
        &mut self,
        mut encode: impl FnMut(&mut Self, usize) -> Result<usize, InputError>,
    ) -> Result<bool, InputError> {
        let mut at = 0;
        while at < self.text.len() {
            let is_full = self.batch.byte_len() >= FULL_BYTES || self.rejects.len() >= FULL_REJECTS;
            if is_full && !self.flush(at) {
                return Ok(false);
            }
            let (mark, before) = (self.batch.mark(), self.batch.byte_len());
            // What came before a fatal record is still handed over, so no result depends on where
            // the pieces were cut.
            let length = encode(self, at).inspect_err(|_| _ = at > 0 && self.flush(at))?;
            let bytes = self.batch.byte_len() - before;
            if bytes > LARGE_ROW_BYTES && before > 0 {
                self.batch.truncate(mark);
                if !self.flush(at) {
                    return Ok(false);
                }
                continue;
            } else if bytes > MAX_ROW_BYTES {
                self.batch = Batch::new();
                self.reject(at, length, Reason::new(Fault::TooLarge { bytes }, None));
            }
            at += length;
        }
        Ok(true)
    }

    #[cold]
    fn bad_csv(&mut self, csv: &mut Csv, at: usize, error: RowError) -> Result<usize, InputError> {
        let (binding, length) = (self.binding, self.csv_length(at)?);
        let syntax = binding.input.file(self.piece.start.file).dialect.syntax();
        let (record, placement) = (&self.text[at..at + length], &csv.mapping.placement);
        let whole = syntax.fields(record).finish();
        let allowed = whole.fields.clamp(placement.fewest_fields, placement.columns.len());
        let mut width =
            whole.fields.cmp(if whole.error.is_none() { &allowed } else { &whole.fields });
        let (mut wanted, mut outcome) = (record, Err(error));
        if width.is_gt() && binding.input.options().ignore_unknown_values {
            (wanted, width) = (&record[..quotes::leading_fields(record, syntax, allowed)], Equal);
            outcome = csv.encoder.encode_record(wanted, &mut self.batch);
        }
        let doubt = outcome.as_ref().err().and_then(Doubt::of);
        if doubt.is_some_and(Doubt::needs_evidence) && !csv.has_conventions {
            *csv = Csv::new(binding, &csv.mapping, Some(&*binding.conventions()?));
            outcome = csv.encoder.encode_record(wanted, &mut self.batch);
        }
        if let Err(error) = outcome {
            // A line with no delimiter at all is a footer rather than a short row.
            let width = if whole.fields == 1 { Equal } else { width };
            let hint = hint::for_csv(&error, record, width);
            self.reject(at, length, Reason::new(Fault::Row(error), hint));
        }
        Ok(length)
    }

    fn csv_length(&self, at: usize) -> Result<usize, InputError> {
        let dialect = self.binding.input.file(self.piece.start.file).dialect;
        let place = |quote| self.piece.start.after(&self.text[..at + quote], dialect.line_end);
        csv::record_length(&self.binding.input, &self.text[at..], dialect.syntax(), place)
    }

    #[cold]
    fn reject(&mut self, at: usize, length: usize, error: Reason) {
        if length > LARGE_ROW_BYTES && self.batch.is_empty() {
            // Frees what the failed row wrote before its record is copied.
            self.batch = Batch::new();
        }
        let Position { file, line, .. } = self.position(at);
        self.rejects.push(Reject {
            path: self.binding.input.file(file).source.path.clone(),
            line: line + 1,
            error,
            record: csv::without_line_end(&self.text[at..at + length]).into(),
        });
    }

    /// Ends a chunk at `at`.
    fn flush(&mut self, at: usize) -> bool {
        let end = if at == self.text.len() { self.piece.end } else { self.position(at) };
        (self.emit)(Chunk {
            rows: self.batch.take(),
            rejects: std::mem::take(&mut self.rejects),
            end,
            bytes_done: self.binding.input.bytes_before(end),
        })
    }

    /// `at` never falls from one call to the next.
    fn position(&mut self, at: usize) -> Position {
        let line_end = self.binding.input.file(self.counted.file).dialect.line_end;
        let from = (self.counted.offset - self.piece.start.offset) as usize;
        self.counted = self.counted.after(&self.text[from..at], line_end);
        self.counted
    }
}

/// Why a CSV record is refused before it is parsed, if it is.
fn forbidden(record: &[u8], refuses_breaks: bool, refuses_nul: bool) -> Option<Reason> {
    let record = csv::without_line_end(record);
    let (expected, hint) = if refuses_breaks && memchr::memchr2(b'\n', b'\r', record).is_some() {
        ("no line break in a quoted field", "allow_quoted_newlines is off")
    } else if refuses_nul && record.contains(&0) {
        ("no NUL character", "preserve_ascii_control_characters would keep it")
    } else {
        return None;
    };
    Some(Reason::new(Fault::Row(RowError::expecting(expected).found(record)), Some(hint.into())))
}

#[cold]
fn joined(record: &[u8], lines: usize) -> Reason {
    let error = RowError::expecting("one row").found(csv::without_line_end(record));
    let hint = format!(
        "quotes join {lines} lines that each look like a row; pass --quote '' if they are rows, or \
         --allow-quoted-newlines if they are one"
    );
    Reason::new(Fault::Row(error), Some(hint))
}
