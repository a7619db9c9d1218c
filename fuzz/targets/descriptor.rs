//! Any descriptor is refused or gives a decoder whose rows the table can hold.
#![no_main]

use prost::Message;
use rowonce_fuzz::TABLE;
use rowonce_rows::arrow::Decoder;
use rowonce_wire::ProtoRows;
use rowonce_wire::descriptor::DescriptorProto;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut row = data;
    let Ok(descriptor) = DescriptorProto::decode_length_delimited(&mut row) else { return };
    let Ok(decoder) = Decoder::new(TABLE.plan.schema(), &descriptor) else { return };
    let mut rows = ProtoRows::default();
    rows.push(row);
    if let Ok(batch) = decoder.decode(&rows) {
        TABLE.check_decoded(&batch);
    }
});
