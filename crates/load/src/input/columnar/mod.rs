//! Files that carry their own schema: Parquet, Avro and Arrow IPC.

mod decimal;

pub use decimal::DecimalTarget;
