//! Seeded workloads, and rowonce measured beside its peers. See `docs/benchmarks.md`.

mod sides;
mod structs;
mod targets;
mod workload;

pub use sides::Side;
pub use targets::{Contest, TARGETS, Target};
pub use workload::{Format, Workload};
