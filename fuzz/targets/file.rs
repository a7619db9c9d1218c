//! Any file is refused or loads, and gives the same rows and rejects however it is split.
#![no_main]

use std::sync::Arc;

use rowonce_fuzz::Table;
use rowonce_load::input::{Input, Position, ReadOptions, Reject};
use tempfile::NamedTempFile;

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    let file = NamedTempFile::new().expect("there is a temporary folder");
    std::fs::write(&file, content).expect("it has room");
    assert_eq!(load(&file, Some(16)), load(&file, None));
});

fn load(file: &NamedTempFile, chunk_bytes: Option<usize>) -> Option<(Vec<u8>, Vec<Reject>)> {
    let mut options = ReadOptions::default();
    options.chunk_bytes = chunk_bytes;
    let input = Input::open(&[file.path().into()], options, Arc::new(|_| {})).ok()?;
    let bound = input.bind(&input.infer(Arc::new(|_| {})).ok()?).ok()?;
    let (table, mut rows, mut rejects) = (Table::new(bound.plan()), Vec::new(), Vec::new());
    for chunk in bound.encode(Position::default()) {
        let chunk = chunk.ok()?;
        rows.extend(table.check_encoded(&chunk.rows));
        rejects.extend(chunk.rejects);
    }
    Some((rows, rejects))
}
