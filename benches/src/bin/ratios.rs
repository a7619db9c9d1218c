//! `ratios [--record FILE] [ROW…]`: measures rowonce beside its peers, and exits with 1 if a target
//! is missed. Row 2 is in `benches/bigquery`.

use std::process::ExitCode;

fn main() -> anyhow::Result<ExitCode> {
    rowonce_benches::ratios(rowonce_benches::TARGETS)
}
