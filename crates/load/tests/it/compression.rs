//! gzip and zstd.

use std::io::Write;

use rowonce_load::input::{Chunk, InputError, Position};

use crate::support::{Files, Loaded, assert_says, csv, file};

const CSV: &str = "id,name\n1,Ada\n2,Bob\n";
const ROWS: [[&str; 2]; 2] = [["1", "Ada"], ["2", "Bob"]];

type Compress = fn(&[u8]) -> Vec<u8>;
const BOTH: [(&str, Compress); 2] = [("gzip", gzip), ("zstd", zstd)];

pub(crate) fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn zstd(content: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn compression_and_what_is_inside_are_found_whatever_the_name() {
    let json = br#"[{"id":1,"name":"Ada"},{"id":2,"name":"Bob"}]"#;
    for (kind, compress) in BOTH {
        for name in ["a.csv.gz", "a.CSV.ZST", "a.gz", "a.csv", "a"] {
            let files = file(name, compress(CSV.as_bytes()));
            files.infer().assert_rows(&ROWS);
            assert_eq!(files.open().unwrap().describe_source(0), kind);
        }
        file("a.gz", compress(json)).infer().assert_rows(&ROWS);
    }
}

#[test]
fn file_that_was_unpacked_but_kept_its_name_loads() {
    file("a.csv.gz", CSV).infer().assert_rows(&ROWS);
}

#[test]
fn all_members_are_read_wherever_they_meet() {
    for (_, compress) in BOTH {
        for cut in 0..=CSV.len() {
            let (first, second) = CSV.as_bytes().split_at(cut);
            let members = [compress(first), compress(b""), compress(second)].concat();
            csv(members).infer().assert_rows(&ROWS);
        }
    }
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0ab";
    csv([&skippable[..], &zstd(CSV.as_bytes()), skippable].concat()).infer().assert_rows(&ROWS);
}

#[test]
fn file_that_is_cut_inside_any_member_is_refused() {
    for (kind, compress) in BOTH {
        let first = compress(CSV.as_bytes());
        let whole = [first.clone(), compress(b"3,Cy\n")].concat();
        for cut in (0..whole.len()).filter(|&cut| cut != first.len()) {
            let error = file("a.csv.gz", &whole[..cut]).open().unwrap_err();
            assert!(matches!(error, InputError::Damaged { .. }), "{kind}, {cut}: {error}");
            assert_says(error, &["a.csv.gz", "ends too early"]);
        }
    }
}

#[test]
fn changed_bit_is_refused_or_harmless() {
    for (kind, compress) in BOTH {
        let whole = compress(CSV.as_bytes());
        let mut refused = 0;
        for at in 4..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            match csv(damaged).try_infer() {
                Ok(loaded) => loaded.assert_rows(&ROWS),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > CSV.len(), "{kind}");
    }
}

#[test]
fn text_behind_the_last_member_is_refused() {
    for (kind, compress) in BOTH {
        let content = [&compress(CSV.as_bytes())[..], b"3,Cy\n4,Dee\n5,Eve\n"].concat();
        assert_says(csv(content).infer_error(), &["damaged", kind]);
    }
}

#[test]
fn archives_and_double_compression_are_refused_by_name() {
    let mut tar = vec![0; 1024];
    tar[..5].copy_from_slice(b"a.csv");
    tar[257..262].copy_from_slice(b"ustar");
    assert_says(file("a.tgz", gzip(&tar)).infer_error(), &["tar archive", "unpack"]);
    assert_says(csv(gzip(&gzip(CSV.as_bytes()))).infer_error(), &["compressed twice"]);
}

#[test]
fn zstd_window_past_the_limit_is_refused() {
    // A frame with one raw block, whose header asks for a window of 2^log bytes.
    let frame =
        |log: u8| [b"\x28\xb5\x2f\xfd\0", &[(log - 10) << 3][..], b"\x21\0\0a\n1\n"].concat();
    csv(frame(27)).infer().assert_rows(&[["1"]]);
    assert_says(csv(frame(28)).infer_error(), &["128 MiB", "zstd -dc"]);
}

#[test]
fn compressing_a_file_does_not_make_it_another_load() {
    let schema = "id,name".parse().unwrap();
    let of = |files: Files| files.open().unwrap().bind(&schema).unwrap().fingerprint();
    for (_, compress) in BOTH {
        assert_eq!(of(csv(compress(CSV.as_bytes()))), of(csv(CSV)));
    }
}

#[test]
fn resuming_past_the_first_block_gives_exactly_the_rest() {
    let note = "line\r\n".repeat(100);
    let rows: String = (0..4000).map(|id| format!("{id},\"{note}\"\r\n")).collect();
    let text = format!("id,note\r\n{rows}x,y\r\n");
    let bind = |files: &Files| files.open().unwrap().bind(&"id:INT64,note".parse().unwrap());
    let (plain, packed) = (csv(&text), csv(zstd(text.as_bytes())));
    let (plain, packed) = (bind(&plain).unwrap(), bind(&packed).unwrap());
    let chunks: Vec<Chunk> = plain.encode(Position::default()).map(Result::unwrap).collect();
    let rest = Loaded::read(&packed, chunks[1].end).unwrap();
    assert!(chunks[1].end.offset > 1 << 20 && !rest.rows.is_empty());
    assert_eq!(rest.rows, Loaded::of(&plain, &chunks[2..]).rows);
    assert_eq!(rest.rejected_lines(), [2 + 101 * 4000]);
}

#[test]
fn file_that_is_replaced_between_passes_is_an_error() {
    let files = csv(gzip(CSV.as_bytes()));
    let bound = files.open().unwrap().bind(&"id,name".parse().unwrap()).unwrap();
    std::fs::write(&files.paths[0], gzip(CSV.replace("Bob", "Bea").as_bytes())).unwrap();
    assert!(matches!(Loaded::read(&bound, Position::default()), Err(InputError::Changed { .. })));
}

#[test]
fn endless_record_is_refused_before_the_rest_is_unpacked() {
    for (start, filler, line, remedy) in [
        ("id,name\n1,Ada\n", "x", 3, "line ends"),
        ("id,name\n1,\"A\nda\"\n2,\"Bob\n", "3,Cy and so on.\n", 4, "close the quote"),
        ("{\"id\":1}\n{\"id\":", "[", 2, "line ends"),
        ("[\n{\"id\":1},\n{\"id\":\"", "x", 3, "brackets"),
    ] {
        let mebibyte = zstd(filler.repeat((1 << 20) / filler.len()).as_bytes());
        // Whoever read to the end would find the file damaged instead.
        let content = [zstd(start.as_bytes()), mebibyte.repeat(36), b"damage".into()].concat();
        let error = file("a.zst", content).open().unwrap_err();
        assert_says(error, &[&format!("line {line}:"), "32 MiB", remedy]);
    }
}
