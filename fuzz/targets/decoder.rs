//! Whatever bytes the decoder accepts are values that the table can hold.
#![no_main]

use rowonce_fuzz::TABLE;
use rowonce_wire::ProtoRows;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut rows = ProtoRows::default();
    data.chunks(200).for_each(|row| rows.push(row));
    if let Ok(batch) = TABLE.decoder.decode(&rows) {
        assert_eq!(batch.num_rows(), rows.len());
        TABLE.check_decoded(&batch);
    }
});
