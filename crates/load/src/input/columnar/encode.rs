//! Encodes the rows of a tape.

use rowonce_rows::value::ValueError;
use rowonce_rows::{Batch, Datum, RowError, Tree, TypedEncoder};

use super::fit::{Fit, Fitted};
use super::json::Printer;
use super::scalar::{self, Value};
use super::tape::{Token, Tokens};
use crate::input::bind::Binding;
use crate::input::encode::{FULL_BYTES, FULL_REJECTS, LARGE_ROW_BYTES};
use crate::input::reject::Fault;
use crate::input::split::Piece;
use crate::input::{Chunk, MAX_ROW_BYTES, Position, Reason, Reject};

#[derive(Clone, Default)]
pub(in crate::input) struct Encoder(Option<TypedEncoder>);

/// A row, or a value inside one, on its way to its column.
struct Cell<'a> {
    fitted: &'a Fitted,
    fit: &'a Fit,
    token: Token<'a>,
    value: Result<Value<'a>, RowError>,
}

impl Encoder {
    /// Hands `emit` the chunks of a piece, until it returns false.
    pub(in crate::input) fn encode(
        &mut self,
        (binding, fitted): (&Binding, &Fitted),
        piece: Piece,
        tape: &[u8],
        emit: &mut dyn FnMut(Chunk) -> bool,
    ) {
        let encoder = self.0.get_or_insert_with(|| TypedEncoder::new(&binding.plan));
        let (mut batch, mut rejects) =
            (Batch::with_capacity(tape.len().min(FULL_BYTES)), Vec::new());
        let mut flush = |batch: &mut Batch, rejects: &mut Vec<Reject>, end| {
            let (rows, rejects) = (batch.take(), std::mem::take(rejects));
            emit(Chunk { rows, rejects, end, bytes_done: binding.input.bytes_before(end) })
        };
        let mut rejected_bytes = 0;
        for (row, line) in Tokens(tape).zip(piece.start.line..) {
            let (cell, mark, before) =
                (Cell::new(fitted, &fitted.row, row), batch.mark(), batch.byte_len());
            let mut outcome = encoder.encode_tree(&cell, &mut batch);
            let bytes = batch.byte_len() - before;
            let is_full = before + rejected_bytes >= FULL_BYTES || rejects.len() >= FULL_REJECTS;
            if is_full || bytes > LARGE_ROW_BYTES && before > 0 {
                batch.truncate(mark);
                if !flush(&mut batch, &mut rejects, Position { line, ..piece.start }) {
                    return;
                }
                (outcome, rejected_bytes) = (encoder.encode_tree(&cell, &mut batch), 0);
            }
            let reason = match outcome {
                Ok(()) if bytes <= MAX_ROW_BYTES => continue,
                Ok(()) => {
                    batch = Batch::new();
                    Reason::new(Fault::TooLarge { bytes }, None)
                }
                Err(error) => {
                    let hint = hint(&error).map(String::from);
                    Reason::new(Fault::Row(error), hint)
                }
            };
            let record = Printer::print(&fitted.shapes, fitted.shapes.row, row).json;
            let path = binding.input.file(piece.start.file).source.path.clone();
            rejected_bytes += record.len();
            rejects.push(Reject { path, line: line + 1, error: reason.in_row(), record });
        }
        flush(&mut batch, &mut rejects, piece.end);
    }
}

impl<'a> Cell<'a> {
    #[inline]
    fn new(fitted: &'a Fitted, fit: &'a Fit, token: Token<'a>) -> Self {
        let of = |datum| Ok(Value::Datum(datum));
        let value = match (fit, token) {
            (Fit::Wrapped { is_list: false, .. }, _) => of(Datum::Record),
            (_, Token::Null) => of(Datum::Null),
            (Fit::Scalar(scalar, column), _) => {
                scalar::for_column(*scalar, token, column, fitted.rules)
            }
            (Fit::Json(shape), _) => match Printer::print(&fitted.shapes, *shape, token) {
                Printer { error: Some(error), .. } => Err(error),
                // A union may be NULL by way of its branch.
                Printer { json, .. } if json == b"null" => of(Datum::Null),
                Printer { json, .. } => Ok(Value::Spelled(json)),
            },
            (Fit::Union(branches), _) => match token.branch() {
                Some((index, value)) => return Self::new(fitted, &branches[index], value),
                None => of(Datum::Null),
            },
            (Fit::List(_) | Fit::Misfit { is_list: true }, _) => of(Datum::List),
            (Fit::Record(_) | Fit::Wrapped { .. } | Fit::Misfit { .. }, _) => of(Datum::Record),
        };
        Self { fitted, fit, token, value }
    }
}

impl Tree for Cell<'_> {
    #[inline]
    fn datum(&self) -> Result<Datum<'_>, RowError> {
        self.value.as_ref().map(Value::datum).map_err(RowError::clone)
    }

    fn children(
        &self,
        visit: &mut dyn FnMut(&str, &Self) -> Result<(), RowError>,
    ) -> Result<(), RowError> {
        let mut visit = |name: &str, fit, token| visit(name, &Self::new(self.fitted, fit, token));
        match self.fit {
            Fit::Record(columns) => {
                columns.iter().zip(self.token.children()).try_for_each(|(column, token)| {
                    column.as_ref().map_or(Ok(()), |(name, fit)| visit(name, fit, token))
                })
            }
            Fit::List(element) => {
                self.token.children().try_for_each(|token| visit("", element, token))
            }
            Fit::Wrapped { name, inner, .. } => visit(name, inner, self.token),
            _ => Err(RowError::expecting("a value of the column's type")
                .found(self.datum()?.to_string())),
        }
    }
}

fn hint(error: &RowError) -> Option<&'static str> {
    if error.expected() == ValueError::Fraction.to_string() {
        Some("pass --cut-nanoseconds to drop the finer digits")
    } else if error.expected().contains("array cannot hold NULL") {
        Some("a JSON column can")
    } else {
        None
    }
}
