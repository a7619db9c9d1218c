//! The forms in which a row can be given, and their encoders.

use rowonce_rows::{Batch, JsonEncoder, Plan, RowError, SerdeEncoder};
use serde::Serialize;

/// One encoder for each form, all for one plan.
pub(super) struct Encoders {
    serde: SerdeEncoder,
    json: JsonEncoder,
}

pub(super) trait Input {
    fn encode(&self, encoders: &mut Encoders, batch: &mut Batch) -> Result<(), RowError>;

    /// For the report of a bad row.
    fn to_json(&self) -> Option<String>;
}

pub(super) struct Serde<'a, T: ?Sized>(pub(super) &'a T);

pub(super) struct Json<'a>(pub(super) &'a [u8]);

impl Encoders {
    pub(super) fn new(plan: &Plan, ignore_unknown: bool) -> Self {
        Self {
            serde: SerdeEncoder::new(plan).ignore_unknown(ignore_unknown),
            json: JsonEncoder::new(plan).ignore_unknown(ignore_unknown),
        }
    }
}

impl<T: Serialize + ?Sized> Input for Serde<'_, T> {
    #[inline]
    fn encode(&self, encoders: &mut Encoders, batch: &mut Batch) -> Result<(), RowError> {
        encoders.serde.encode(self.0, batch)
    }

    fn to_json(&self) -> Option<String> {
        serde_json::to_string(self.0).ok()
    }
}

impl Input for Json<'_> {
    #[inline]
    fn encode(&self, encoders: &mut Encoders, batch: &mut Batch) -> Result<(), RowError> {
        encoders.json.encode(self.0, batch)
    }

    fn to_json(&self) -> Option<String> {
        Some(String::from_utf8_lossy(self.0).into_owned())
    }
}
