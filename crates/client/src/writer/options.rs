//! The settings of a writer.

use std::collections::BTreeMap;
use std::time::Duration;

use rowonce_append::writer::{Config, Mode};
use rowonce_rows::{Field, Schema};
use rowonce_wire::storage::AppendRowsRequest;
use rowonce_wire::storage::append_rows_request::MissingValueInterpretation;
use rowonce_wire::{Status, TableName};

use super::BadRow;
use crate::{Checkpoints, Error, Result};

pub(super) type OnBadRow = Box<dyn Fn(BadRow) -> Result<()> + Send + Sync>;
pub(super) type OnRetry = Box<dyn Fn(&Status, Duration) + Send + Sync>;

pub(super) struct Options {
    pub(super) table: TableName,
    pub(super) mode: Mode,
    /// Empty unless the writer makes changes.
    pub(super) primary_key: Vec<String>,
    pub(super) checkpoints: Box<dyn Checkpoints>,
    pub(super) checkpoint_key: String,
    pub(super) core: Config,
    pub(super) batch_bytes: usize,
    pub(super) linger: Duration,
    pub(super) streams: usize,
    /// At least `streams`.
    pub(super) max_streams: usize,
    pub(super) timeout: Option<Duration>,
    pub(super) ignore_unknown: bool,
    pub(super) missing: MissingValues,
    pub(super) gzip: bool,
    /// The table's region, if the writer shares connections with others there.
    pub(super) shared_in: Option<String>,
    pub(super) on_bad_row: Option<OnBadRow>,
    pub(super) on_retry: Option<OnRetry>,
}

/// What is stored where a row has no value for a column, or a null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MissingValue {
    /// NULL.
    #[default]
    Null,
    /// The column's default, or NULL if it has none.
    Default,
}

#[derive(Default)]
pub(super) struct MissingValues {
    pub(super) otherwise: MissingValue,
    pub(super) by_column: BTreeMap<String, MissingValue>,
}

impl MissingValues {
    /// Spells the columns as the table does.
    pub(super) fn resolve(self, schema: &Schema) -> Result<Self> {
        let resolve = |(name, value): (String, _)| match schema.position(&name) {
            Some(index) => Ok((schema.fields()[index].name.clone(), value)),
            None => Err(Error::Config(format!("missing_value names {name:?}, which is no column"))),
        };
        Ok(Self {
            by_column: self.by_column.into_iter().map(resolve).collect::<Result<_>>()?,
            ..self
        })
    }

    pub(super) fn takes_default(&self, field: &Field) -> bool {
        let value = self.by_column.get(&field.name).unwrap_or(&self.otherwise);
        field.default.is_some() && *value == MissingValue::Default
    }

    /// A request with nothing else. Each must say it all, since others may share its connection.
    pub(super) fn request(&self) -> AppendRowsRequest {
        let wire = |value: &MissingValue| match value {
            MissingValue::Null => MissingValueInterpretation::NullValue.into(),
            MissingValue::Default => MissingValueInterpretation::DefaultValue.into(),
        };
        let by_column = self.by_column.iter().map(|(name, value)| (name.clone(), wire(value)));
        AppendRowsRequest {
            default_missing_value_interpretation: wire(&self.otherwise),
            missing_value_interpretations: by_column.collect(),
            ..AppendRowsRequest::default()
        }
    }
}
