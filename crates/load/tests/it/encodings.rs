//! Text that is not plain UTF-8.

use crate::compression::gzip;
use crate::support::{Files, assert_says, csv, file, ndjson};

const CSV: &str = "id,név\r\n1,\"Zoë\r\n😀\"\r\n2,東京\r\n";
const ROWS: [[&str; 2]; 2] = [["1", "Zoë\r\n😀"], ["2", "東京"]];

fn utf16le(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn wide(text: &str) -> [(&'static str, Vec<u8>); 4] {
    let codes = || text.chars().map(u32::from);
    [
        ("UTF-16LE", utf16le(text)),
        ("UTF-16BE", text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("UTF-32LE", codes().flat_map(u32::to_le_bytes).collect()),
        ("UTF-32BE", codes().flat_map(u32::to_be_bytes).collect()),
    ]
}

fn given(files: Files, encoding: &str) -> Files {
    files.with(|it| it.encoding = Some(encoding.parse().unwrap()))
}

/// A file of exactly this many bytes, whose last field is not finished.
fn ascii_rows(bytes: usize) -> Vec<u8> {
    let row = format!("1,{}\n", "x".repeat(997));
    let mut text = format!("id,name\n{}2,", row.repeat(bytes / 1000 - 1)).into_bytes();
    text.resize(bytes, b' ');
    text
}

#[test]
fn utf16_and_utf32_are_found_with_or_without_a_mark() {
    for mark in ["\u{feff}", ""] {
        for (name, content) in wide(&format!("{mark}{CSV}")) {
            let files = file("a.txt", content);
            assert_eq!(files.open().unwrap().describe_source(0), name);
            assert_eq!(files.infer().columns(), "id:INT64,név:STRING");
            files.infer().assert_rows(&ROWS);
        }
    }
}

#[test]
fn layers_combine() {
    let json = "\u{feff}[\r\n {\"id\": 1,\r\n  \"name\": \"Zoë\"}\r\n]\r\n";
    let files = file("a", gzip(&utf16le(json)));
    files.infer().assert_rows(&[["1", "Zoë"]]);
    assert_says(files.open().unwrap().describe_source(0), &["gzip, UTF-16LE, a JSON array"]);
}

#[test]
fn surrogate_pairs_survive_the_reader_s_buffers() {
    for name in ["name", "names"] {
        let value = "😀".repeat(40_000);
        csv(utf16le(&format!("\u{feff}id,{name}\n1,{value}\n")))
            .infer()
            .assert_rows(&[["1", &value]]);
    }
}

#[test]
fn broken_utf16_is_a_bad_record_and_cut_utf16_is_refused() {
    let whole = utf16le("\u{feff}id,name\n1,Ada\n2,");
    let loaded = csv([&whole[..], b"\x00\xd8", &utf16le("\n3,Cy\n")].concat()).infer();
    assert_eq!((loaded.rows.len(), loaded.rejected_lines()), (2, vec![3]));
    assert_says(csv(&whole[..whole.len() - 1]).infer_error(), &["middle of a UTF-16LE character"]);
}

#[test]
fn windows_1252_is_found_and_reported() {
    let loaded = csv(b"id;caf\xe9\n1;Ren\xe9\x92s \x805\n2;\x84gro\xdf\x93 M\xfcller\n").infer();
    assert_eq!(loaded.columns(), "id:INT64,café:STRING");
    loaded.assert_rows(&[["1", "René’s €5"], ["2", "„groß“ Müller"]]);
    loaded.assert_note(&["a.csv", "Windows-1252", "café", "--encoding"]);
}

#[test]
fn last_line_can_decide_the_encoding() {
    let content = [&ascii_rows(1_100_000)[..], b"\n3,Ren\xe9"].concat();
    for files in [csv(&content), csv(gzip(&content))] {
        let loaded = files.infer();
        assert_eq!(loaded.rejects, []);
        assert_eq!(loaded.rows.last().unwrap(), &["3", "René"]);
    }
}

#[test]
fn character_that_two_blocks_share_is_utf8() {
    for before in 1..4 {
        let loaded = csv([&ascii_rows((1 << 20) - before)[..], "😀".as_bytes()].concat()).infer();
        assert!(loaded.rows.last().unwrap()[1].ends_with(" 😀"), "{before}");
    }
}

#[test]
fn utf8_anywhere_makes_other_bytes_bad_records() {
    let late = [&ascii_rows(1_100_000)[..], "\n3,Zoë".as_bytes()].concat();
    for (files, line) in [
        (csv(b"id,name\n1,Zo\xc3\xab\n2,Ren\xe9\n"), 3),
        (csv([b"id,name\n0,Ren\xe9\n", &late[8..]].concat()), 2),
        (csv(b"\xef\xbb\xbfid,name\n1,Ada\n2,Ren\xe9\n"), 3),
        (given(csv(b"id,name\n1,Ada\n2,Ren\xe9\n"), "utf-8"), 3),
        (csv(b"1,Ada\n2,Ren\xe9\n").with(|it| it.strict = true), 2),
        (ndjson(b"\n{\"a\":\"x\"}\n{\"a\":\"\xe9\"}"), 3),
    ] {
        let loaded = files.infer();
        assert_eq!(loaded.rejected_lines(), [line]);
        assert_says(&loaded.rejects[0], &["UTF-8", "--encoding"]);
    }
    let header = csv(b"id,caf\xe9\n1,Zo\xc3\xab\n");
    assert_says(header.infer_error(), &["line 1", "UTF-8", "--encoding"]);
}

#[test]
fn other_encodings_have_to_be_named() {
    for (encoding, bytes, text) in [
        ("windows-1251", &b"\xcc\xee\xf1\xea\xe2\xe0"[..], "Москва"),
        ("windows-1250", b"Wroc\xb3aw", "Wrocław"),
        ("macintosh", b"Ren\x8e", "René"),
        ("shift_jis", b"\x93\x8c\x8b\x9e", "東京"),
    ] {
        let files = csv([b"id,name\n1,", bytes, b"\n"].concat());
        assert_says(files.infer_error(), &["not UTF-8", "--encoding"]);
        given(files, encoding).infer().assert_rows(&[["1", text]]);
    }
    let latin1 = given(ndjson(b"{\"a\":\"\xe9\x80\"}"), "ISO-8859-1");
    latin1.infer().assert_rows(&[["é\u{80}"]]);
    let unknown = "klingon".parse::<rowonce_load::input::Encoding>().unwrap_err();
    assert_says(unknown, &["klingon", "windows-1252"]);
}

#[test]
fn each_file_has_its_own_encoding_and_a_mark_outranks_the_flag() {
    let marked = utf16le("\u{feff}id,name\n2,é\n");
    let files = csv(b"id,name\n1,\xe9\n").and("b.csv", marked).and("c.csv", "\u{feff}id,name\n3,é");
    let rows = [["1", "é"], ["2", "é"], ["3", "é"]];
    files.infer().assert_rows(&rows);
    given(files, "windows-1252").infer().assert_rows(&rows);
}
