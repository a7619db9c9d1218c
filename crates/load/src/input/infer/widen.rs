//! The columns that files have and a table lacks.

use rowonce_rows::{Field, Schema};

use crate::input::{Format, Input, InputError, OnProgress, add_missing};

/// A table's schema, with room for all that the files hold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Widened {
    /// The table's columns, unchanged and in their order, and the new ones behind them.
    pub schema: Schema,
    /// The new columns, each with its path, such as `address.zip`.
    pub added: Vec<(String, Field)>,
}

impl Input {
    /// Infers the columns that `table` lacks, inside its STRUCTs too.
    pub fn widen(&self, table: &Schema, progress: OnProgress) -> Result<Widened, InputError> {
        let (mut fields, mut added) = (table.fields().to_vec(), Vec::new());
        let is_csv = self.0.files.iter().all(|file| file.dialect.format == Format::Csv);
        let mut notes = Vec::new();
        let found = if is_csv {
            let known: Vec<_> = fields.iter().map(|field| field.name.clone()).collect();
            super::csv::infer(self, &known, &progress, &mut notes)?
        } else {
            match super::infer(self, &progress) {
                Err(InputError::NoColumns { .. }) => Vec::new(),
                inferred => inferred?.0.fields().to_vec(),
            }
        };
        progress(self.total_bytes());
        add_missing(&mut fields, &found, "", &mut added);
        let schema = Schema::new(fields).map_err(InputError::Schema)?;
        self.0.inferred.get_or_init(|| (schema.clone(), notes));
        Ok(Widened { schema, added })
    }
}
