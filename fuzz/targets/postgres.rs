//! No bytes make PostgreSQL's decoders panic, and COPY and the log agree on every value.
#![no_main]

use rowonce_replicate::source::postgres::exercise_decoders;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| exercise_decoders(bytes));
