//! A client's writer schema, compiled for a table. It turns a request's rows into a stored batch.

mod changes;
mod footprint;
mod missing;
mod registry;

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use rowonce_rows::Schema;
use rowonce_rows::arrow::{
    BadRow, DecodeError, Decoder, DescriptorError, MAX_BAD_ROWS, RecordBatch, SchemaRef,
    arrow_schema,
};
use rowonce_rows::schema::fold_name;
use rowonce_wire::ProtoRows;
use rowonce_wire::descriptor::DescriptorProto;

use self::changes::Changes;
pub(super) use self::changes::Effect;
use self::footprint::Footprint;
use self::missing::Defaults;
pub(super) use self::missing::MissingValues;
pub(crate) use self::registry::Writers;
use super::arrow;
use super::budget::Share;
use crate::records::TableRecord;
use crate::stored::BatchWriter;

/// All of a table that decides what becomes of a row.
#[derive(PartialEq, Eq)]
pub(super) struct Definition {
    pub(super) schema: Schema,
    key: Vec<String>,
}

#[derive(PartialEq)]
pub(super) enum WriterSchema {
    Proto(DescriptorProto),
    /// An IPC message.
    Arrow(Vec<u8>),
}

/// This lets an `Arc` of one compare by address first.
impl Eq for WriterSchema {}

pub(super) enum Payload {
    Proto(ProtoRows),
    Arrow(arrow::Message),
}

pub(super) struct Writer {
    pub(super) definition: Arc<Definition>,
    pub(super) schema: Arc<WriterSchema>,
    transcoder: Option<arrow::Transcoder>,
    decoder: Decoder,
    defaults: Defaults,
    /// REQUIRED columns that the decoder lets pass, since a default or a DELETE may excuse them.
    required: Vec<usize>,
    /// If the writer schema has a pseudo-column.
    changes: Option<Changes>,
    table_form: SchemaRef,
    inserts: BatchWriter,
    footprint: Footprint,
    _share: Share,
}

/// Why a request's rows are refused.
pub(super) enum Fault {
    Decode(DecodeError),
    Unreadable(String),
}

/// Why a writer schema is refused.
pub(super) enum Misfit {
    Descriptor(DescriptorError),
    Other(String),
}

impl Definition {
    pub(super) fn of(table: &TableRecord) -> Arc<Self> {
        Arc::new(Self { schema: table.schema.clone(), key: table.primary_key() })
    }
}

impl WriterSchema {
    pub(super) fn describes(&self, payload: &Payload) -> bool {
        matches!(self, Self::Proto(_)) == matches!(payload, Payload::Proto(_))
    }
}

impl Payload {
    pub(super) fn rows(&self) -> usize {
        match self {
            Self::Proto(rows) => rows.len(),
            Self::Arrow(message) => message.rows,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Proto(rows) => rows.frames().len(),
            Self::Arrow(message) => message.bytes.len(),
        }
    }
}

impl Writer {
    fn compile(
        definition: Arc<Definition>,
        schema: Arc<WriterSchema>,
        share: Share,
    ) -> Result<Self, Misfit> {
        let (table, mut transcoder) = (&definition.schema, None);
        let descriptor = match &*schema {
            WriterSchema::Proto(descriptor) => descriptor,
            WriterSchema::Arrow(message) => {
                transcoder.insert(arrow::Transcoder::new(table, message)?).descriptor()
            }
        };
        let sent: HashSet<_> =
            descriptor.field.iter().map(|field| fold_name(field.column_name())).collect();
        let defaults = Defaults::new(table, &sent)?;
        let changes = Changes::new(&definition, &sent)?;
        let decoded = match changes {
            Some(_) => table.relaxed(|_| true).with_change_columns(),
            None => table.relaxed(|column| defaults.covers(column)),
        };
        let modes = table.fields().iter().zip(decoded.fields()).map(|(a, b)| a.mode != b.mode);
        let required = modes.enumerate().filter(|(_, differ)| *differ).map(|(at, _)| at).collect();
        let decoder =
            Decoder::new(&decoded, descriptor).map_err(|error| match (error, &*schema) {
                (DescriptorError::MissingField(column), WriterSchema::Arrow(_)) => arrow::invalid(
                    format_args!("the REQUIRED column '{column}' has no field; add one"),
                ),
                (error, _) => Misfit::Descriptor(error),
            })?;
        let table_form = arrow_schema(table);
        Ok(Self {
            footprint: Footprint::new(&decoded, descriptor, defaults.row_bytes()),
            inserts: BatchWriter::new(&table_form),
            definition,
            schema,
            transcoder,
            decoder,
            defaults,
            required,
            changes,
            table_form,
            _share: share,
        })
    }

    /// The most memory that [`Self::write`] may need.
    pub(super) fn decoding_bytes(&self, payload: &Payload) -> usize {
        self.footprint.of(payload)
    }

    /// All rows must have the `effect`. If there is none yet, the first valid row sets it.
    pub(super) fn write(
        &self,
        payload: &Payload,
        missing: &MissingValues,
        is_default_stream: bool,
        effect: &mut Option<Effect>,
    ) -> Result<Bytes, Fault> {
        let batch = match (payload, &self.transcoder) {
            (Payload::Proto(rows), _) => self.decoder.decode(rows).map_err(Fault::Decode),
            (Payload::Arrow(message), Some(arrow)) => arrow.decode(message, &self.decoder),
            (Payload::Arrow(_), None) => unreachable!("the intake matches rows to their schema"),
        };
        let batch = self.defaults.fill(batch?, missing)?;
        match &self.changes {
            Some(changes) => check_rows(&batch, |row| {
                let is_delete = changes.check(&batch, row, is_default_stream, effect)?;
                if is_delete { Ok(()) } else { self.check_required(&batch, row) }
            })?,
            None if *effect.get_or_insert(Effect::Insert) == Effect::Change => {
                check_rows(&batch, |_| Err(changes::mixed(Effect::Change)))?;
            }
            None if self.required.is_empty() => {}
            None => check_rows(&batch, |row| self.check_required(&batch, row))?,
        }
        Ok(match &self.changes {
            Some(changes) if *effect == Some(Effect::Change) => changes.write(&batch),
            None if self.required.is_empty() => self.inserts.write(&batch),
            _ => {
                let columns = batch.columns()[..self.table_form.fields().len()].to_vec();
                let batch = RecordBatch::try_new(self.table_form.clone(), columns);
                self.inserts.write(&batch.expect("no REQUIRED column has a NULL"))
            }
        })
    }

    fn check_required(&self, batch: &RecordBatch, row: usize) -> Result<(), String> {
        first_null(batch, row, &self.required)
            .map_or(Ok(()), |column| Err(format!("Field value of {column} cannot be empty.")))
    }
}

/// The name of the first of these columns that is NULL in this row.
fn first_null<'a>(batch: &'a RecordBatch, row: usize, columns: &[usize]) -> Option<&'a str> {
    let column = columns.iter().find(|&&column| batch.column(column).is_null(row))?;
    Some(batch.schema_ref().field(*column).name())
}

pub(super) fn check_rows(
    batch: &RecordBatch,
    mut check: impl FnMut(usize) -> Result<(), String>,
) -> Result<(), Fault> {
    let bad_row = |index| check(index).err().map(|message| BadRow::new(index, message));
    let bad: Vec<_> = (0..batch.num_rows()).filter_map(bad_row).take(MAX_BAD_ROWS).collect();
    if bad.is_empty() { Ok(()) } else { Err(Fault::Decode(DecodeError::Rows(bad))) }
}
