//! Where the input is cut changes nothing, and any cut is a place to resume from.

use rowonce_load::input::{Chunk, InputError, Position};

use crate::generate::Table;
use crate::support::{Files, Loaded, csv, ndjson};

#[test]
fn quoted_line_breaks_and_crlf_survive_every_cut() {
    let content = "id,note\r\n1,\"a\r\n2,b\r\n\"\r\n\r\n3,\"\"\"\n\"\"\"\r\nbad\r\n4,5\" nail\r\n";
    for bytes in 1..=content.len() {
        let loaded = csv(content).with(|it| it.chunk_bytes = Some(bytes)).infer();
        assert_eq!(loaded.rows, [["1", "a\r\n2,b\r\n"], ["3", "\"\n\""], ["4", "5\" nail"]]);
        assert_eq!(loaded.rejected_lines(), [8], "{bytes} bytes");
    }
}

#[test]
fn result_is_the_same_for_any_chunk_size() {
    for seed in 0..80 {
        let mut files = generated(seed);
        let whole = files.infer();
        for bytes in [1, 2, 7, 30, 64, 150] {
            files = files.with(|it| it.chunk_bytes = Some(bytes));
            assert_eq!(files.infer(), whole, "seed {seed}, {bytes} bytes");
        }
    }
}

#[test]
fn resuming_from_any_chunk_gives_exactly_the_rest() {
    let mut rejects = 0;
    for seed in 0..60 {
        let files = generated(seed).with(|it| it.chunk_bytes = Some(1 + seed as usize * 3));
        let schema = files.infer().schema;
        let bound = files.open().unwrap().bind(&schema).unwrap();
        let chunks: Vec<Chunk> = bound.encode(Position::default()).map(Result::unwrap).collect();
        // Another run, which infers nothing and cuts elsewhere.
        let files = files.with(|it| it.chunk_bytes = Some(100));
        let again = files.open().unwrap().bind(&schema).unwrap();
        for (index, chunk) in chunks.iter().enumerate() {
            let saved = serde_json::to_string(&chunk.end).unwrap();
            let resumed = Loaded::read(&again, serde_json::from_str(&saved).unwrap()).unwrap();
            assert_eq!(resumed, Loaded::of(&bound, &chunks[index + 1..]), "seed {seed}, {saved}");
            rejects += resumed.rejects.len();
        }
    }
    assert!(rejects > 100);
}

#[test]
fn rows_of_a_large_file_keep_their_order_and_resume_past_the_first_block() {
    let note = "line\r\n".repeat(20);
    let rows: String = (0..20_000).map(|id| format!("{id},\"{note}\"\r\n")).collect();
    let files = csv(format!("id,note\r\n{rows}x,y\r\n"));
    let input = files.open().unwrap();
    let bound = input.bind(&"id:INT64,note".parse().unwrap()).unwrap();
    let chunks: Vec<Chunk> = bound.encode(Position::default()).map(Result::unwrap).collect();
    assert!(chunks.len() > 2 && chunks.is_sorted_by_key(|chunk| chunk.bytes_done));
    assert_eq!(chunks.last().unwrap().bytes_done, input.total_bytes());

    let (first, rest) = (Loaded::of(&bound, &chunks[..2]), Loaded::read(&bound, chunks[1].end));
    let rest = rest.unwrap();
    let expected = (0..20_000).map(|id| vec![id.to_string(), note.clone()]);
    assert!(first.rows.iter().chain(&rest.rows).cloned().eq(expected));
    assert_eq!(rest.rejected_lines(), [2 + 21 * 20_000]);
}

#[test]
fn position_outside_the_input_is_an_error() {
    let files = csv("id,name\n1,Ada\n");
    let bound = files.open().unwrap().bind(&"id,name".parse().unwrap()).unwrap();
    for (file, offset) in [(1, 0), (0, 15)] {
        let result = Loaded::read(&bound, Position { file, offset, line: 0 });
        assert!(matches!(result, Err(InputError::Position)));
    }
}

#[test]
fn chunks_can_be_dropped_early() {
    let files = ndjson("{\"id\":1}\n".repeat(1000)).with(|it| it.chunk_bytes = Some(1));
    let bound = files.open().unwrap().bind(&"id:INT64".parse().unwrap()).unwrap();
    assert_eq!(bound.encode(Position::default()).next().unwrap().unwrap().rows.len(), 1);
}

/// Two files with some bad records.
fn generated(seed: u64) -> Files {
    let (first, second) = (Table::new(seed), Table::new(seed + 1000));
    match seed % 3 {
        0 => ndjson(first.ndjson(true)).and("b.ndjson", second.ndjson(true)),
        _ => csv(first.csv(true)).and("b.csv", second.csv(true)).with(|it| it.header = Some(true)),
    }
}
