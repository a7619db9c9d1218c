//! Any row restriction is refused or can be applied, and no row meets both it and its opposite.
#![no_main]

use rowonce_fuzz::WAREHOUSE;
use rowonce_transport::Intervals;

fn count(restriction: &str) -> Option<usize> {
    let batches = WAREHOUSE.read(&WAREHOUSE.filled, restriction, Intervals::Exact)?;
    Some(batches.iter().map(|batch| batch.num_rows()).sum())
}

libfuzzer_sys::fuzz_target!(|restriction: &str| {
    // The line break ends a comment.
    if let Some(met) = count(restriction)
        && let Some(unmet) = count(&format!("NOT ({restriction}\n)"))
    {
        assert!(met + unmet <= count("").expect("it reads"));
    }
});
