//! The forms in which a row can be given.

use rowonce_rows::{
    Batch, JsonEncoder, MessageType, Plan, RowError, Schema, SerdeEncoder, TypedEncoder,
};
use serde::Serialize;

/// One row in any of the forms of this module.
pub trait Row: sealed::Encode {}

impl<R: sealed::Encode> Row for R {}

/// A struct or a map.
#[derive(Debug)]
pub struct Value<'a, T: ?Sized>(pub &'a T);

/// The text of one JSON object. Numbers keep all their digits.
#[derive(Debug)]
pub struct Json<'a>(pub &'a [u8]);

/// Like [`Json`], but `null` in a JSON column is JSON's own value. For NULL, leave the column out.
#[derive(Debug)]
#[doc(hidden)]
pub struct ExactJson<'a>(pub &'a [u8]);

/// A prost message, with its type.
#[derive(Debug)]
pub struct Message<'a, M>(pub &'a MessageType, pub &'a M);

/// The row of an Arrow batch at an index, which must be in range.
#[cfg(feature = "arrow")]
#[derive(Debug)]
pub struct Arrow<'a>(pub &'a rowonce_rows::arrow::RecordBatch, pub usize);

pub(super) use sealed::Encoders;

mod sealed {
    use super::*;

    pub trait Encode {
        fn encode(&self, encoders: &mut Encoders, batch: &mut Batch) -> Result<(), RowError>;

        /// For the report of a bad row.
        fn to_json(&self, table: &Schema) -> Option<String>;
    }

    /// One encoder for each form, all for one plan.
    pub struct Encoders {
        serde: SerdeEncoder,
        json: JsonEncoder,
        typed: TypedEncoder,
        message: Vec<u8>,
    }

    impl Encoders {
        pub(crate) fn new(plan: &Plan, ignore_unknown: bool) -> Self {
            Self {
                serde: SerdeEncoder::new(plan).ignore_unknown(ignore_unknown),
                json: JsonEncoder::new(plan).ignore_unknown(ignore_unknown),
                typed: TypedEncoder::new(plan).ignore_unknown(ignore_unknown),
                message: Vec::new(),
            }
        }
    }

    impl<T: Serialize + ?Sized> Encode for Value<'_, T> {
        #[inline]
        fn encode(&self, encoders: &mut Encoders, batch: &mut Batch) -> Result<(), RowError> {
            encoders.serde.encode(self.0, batch)
        }

        fn to_json(&self, _: &Schema) -> Option<String> {
            serde_json::to_string(self.0).ok()
        }
    }

    impl Encode for Json<'_> {
        #[inline]
        fn encode(&self, encoders: &mut Encoders, batch: &mut Batch) -> Result<(), RowError> {
            encoders.json.encode(self.0, batch)
        }

        fn to_json(&self, _: &Schema) -> Option<String> {
            Some(String::from_utf8_lossy(self.0).into_owned())
        }
    }

    impl Encode for ExactJson<'_> {
        #[inline]
        fn encode(&self, encoders: &mut Encoders, batch: &mut Batch) -> Result<(), RowError> {
            encoders.json.encode_exact(self.0, batch)
        }

        fn to_json(&self, table: &Schema) -> Option<String> {
            Json(self.0).to_json(table)
        }
    }

    impl<M: prost::Message> Encode for Message<'_, M> {
        fn encode(&self, encoders: &mut Encoders, batch: &mut Batch) -> Result<(), RowError> {
            encoders.message.clear();
            self.1.encode(&mut encoders.message).expect("a vector grows as needed");
            encoders.typed.encode_message(self.0, &encoders.message, batch)
        }

        fn to_json(&self, table: &Schema) -> Option<String> {
            let message = self.1.encode_to_vec();
            // Without the table's types, a value that does not suit its column still prints.
            let as_it_is = |_| self.0.to_json(&message, &Schema::default());
            self.0.to_json(&message, table).or_else(as_it_is).ok()
        }
    }

    #[cfg(feature = "arrow")]
    impl Encode for Arrow<'_> {
        fn encode(&self, encoders: &mut Encoders, batch: &mut Batch) -> Result<(), RowError> {
            encoders.typed.encode_arrow(self.0, self.1, batch)
        }

        fn to_json(&self, table: &Schema) -> Option<String> {
            rowonce_rows::arrow::row_to_json(self.0, self.1, table).ok()
        }
    }
}
