//! A schema that parses has a plan, and survives being written out.
#![no_main]

use rowonce_fuzz::Table;
use rowonce_rows::{Plan, Schema};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(schema) = text.parse::<Schema>() else { return };
    Table::new(&Plan::new(&schema));
    let json = serde_json::to_string(&schema).expect("a schema serializes");
    assert_eq!(serde_json::from_str::<Schema>(&json).expect("its JSON parses"), schema);
});
