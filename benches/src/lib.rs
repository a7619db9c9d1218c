//! Seeded workloads, and rowonce measured beside its peers. See `docs/performance.md`.

mod paths;
mod ratios;
mod sides;
mod structs;
mod targets;
mod workload;

pub use paths::{Path, paths};
pub use ratios::ratios;
pub use sides::Side;
pub use sides::peers::StructEncoder;
pub use targets::{Contest, TARGETS, Target};
pub use workload::{Format, Workload};

/// The lower quartile, the median and the upper quartile.
pub fn quartiles(mut samples: Vec<f64>) -> [f64; 3] {
    samples.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| samples[quarter * (samples.len() - 1) / 4])
}
