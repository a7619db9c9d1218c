//! `load` of standard input, folders and compressed files.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::process::{Child, Command, Stdio};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::support::{Ended, Folder, Running, bulky_csv, counts, lines};

/// At a kilobyte each, enough for several checkpoints.
pub(crate) const ROWS: u64 = 5000;

pub(crate) fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn zstd(content: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(content.as_ref(), 1).unwrap()
}

fn spawn(mut command: Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn piped(command: Command, content: impl AsRef<[u8]>) -> Ended {
    let mut child = spawn(command);
    child.stdin.take().unwrap().write_all(content.as_ref()).unwrap();
    child.wait_with_output().unwrap().into()
}

/// Kills a load of [`ROWS`] rows at its first checkpoint, and runs it again.
pub(crate) fn assert_resumes(folder: &Folder, file: &str, command: impl Fn(&str) -> Command) {
    // On a busy machine a load may finish before the signal is sent.
    let has_resumed = (0..10).any(|attempt| {
        let table = format!("resumed.t{attempt}");
        let words = format!("load {table} {file} --checkpoint-interval 0 --verbose --json");
        let mut first = Running(spawn(command(&words)));
        let mut notes = BufReader::new(first.0.stderr.take().unwrap()).lines();
        assert!(notes.any(|note| note.unwrap().starts_with("Saved ")));
        drop(first);
        let visible = folder.column(&table, "id").len() as u64;
        assert!(visible == 0 || visible == ROWS, "{visible} rows are visible");

        let second = Ended::from(command(&words).output().unwrap());
        let has_resumed = second.stderr.contains("Resuming after") && visible == 0;
        let report = counts(&lines(&second.success())[0]);
        assert!(report == [ROWS, ROWS, 0] || visible == ROWS, "{report:?}");
        assert!(folder.column(&table, "id").into_iter().eq(0..ROWS), "rows are lost or doubled");
        has_resumed
    });
    assert!(has_resumed);
}

#[test]
fn standard_input_takes_what_a_file_may_hold() {
    let folder = Folder::with("first.csv", "id,name\n0,Ada\n");
    for (table, words, content, names) in [
        ("a", "-", b"id;name\r\n1;Ren\xe9\r\n".to_vec(), json!(["René"])),
        ("b", "/dev/stdin", gzip("[{\"id\":1,\n\"name\":\"Bob\"}]"), json!(["Bob"])),
        ("c", "- first.csv", zstd("name,id\nCy,1"), json!(["Cy", "Ada"])),
    ] {
        piped(folder.command(&format!("load d.{table} {words}")), content).success();
        assert_eq!(json!(folder.column(&format!("d.{table}"), "name")), names);
    }
    piped(folder.command("load d.mac - --encoding macintosh"), b"id,name\r1,Ren\x8e\r").success();
    assert_eq!(folder.column("d.mac", "name"), ["René"]);
    piped(folder.command("load d.t -"), "{\"a\":1,}").fails(1, &["standard input, line 1"]);
    folder.run("load d.t - -").fails(2, &["only once"]);
    folder.run("load d.t -").fails(1, &["standard input", "no record"]);
}

#[test]
fn standard_input_loads_whole_or_not_at_all() {
    let folder = Folder::with("first.csv", "id,text\n-1,x\n");
    folder.ok("load d.t first.csv");
    let load = || folder.command("load d.t - --checkpoint-interval 0");
    let (text, packed) = (bulky_csv(3000), zstd(bulky_csv(3000)));

    let mut killed = Running(spawn(load()));
    killed.0.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    drop(killed);
    piped(load(), text.clone() + "last,x\n").fails(1, &["standard input, line 3002"]);
    piped(load(), &packed[..packed.len() - 1]).fails(1, &["standard input", "ends too early"]);
    assert_eq!(folder.column("d.t", "id"), [-1]);

    piped(load(), &text).success();
    assert!(piped(load(), &text).success().contains("already loaded"));
    assert!(folder.column("d.t", "id").into_iter().eq(-1..3000));
}

#[test]
fn standard_input_needs_room_for_its_copy() {
    let folder = Folder::new();
    let mut load = folder.command("load d.t -");
    load.env("TMPDIR", folder.path("gone"));
    piped(load, "id\n1\n").fails(1, &["gone", "TMPDIR"]);
}

#[test]
fn endless_line_is_refused_while_it_comes_and_within_the_memory_bound() {
    let (folder, block) = (Folder::new(), vec![b'x'; 1 << 20]);
    let mut load = spawn(folder.command("load d.t -"));
    let mut input = load.stdin.take().unwrap();
    input.write_all(b"id,text\n1,a\n2,").unwrap();
    let status = format!("/proc/{}/status", load.id());
    let refused = (0..40).find_map(|_| {
        let status = std::fs::read_to_string(&status).unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        assert!(peak.is_none_or(|peak| peak.trim().parse::<u64>().unwrap() < 256 << 10));
        input.write_all(&block).err()
    });
    assert_eq!(refused.map(|error| error.kind()), Some(ErrorKind::BrokenPipe));
    Ended::from(load.wait_with_output().unwrap()).fails(1, &["line 3", "32 MiB"]);
}

#[test]
fn folder_is_the_same_load_as_its_files() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("in")).unwrap();
    folder.write("in/a.csv", "id,name\n1,Ada\n");
    folder.write("in/b.csv.gz", gzip("id,name\n2,Bob\n"));
    folder.write("in/_SUCCESS", "");
    let load = folder.run("load d.t in");
    assert!(load.stderr.contains("_SUCCESS"), "{}", load.stderr);
    assert_eq!(folder.column("d.t", "id"), [1, 2]);
    for same in ["in/*.csv*", "in/a.csv in/b.csv.gz"] {
        assert_eq!(folder.counts(&format!("load d.t {same}")), [0; 3]);
    }
    folder.run("load d.t in --rejects in/a.csv").fails(2, &["in/a.csv", "overwrite"]);
}

#[test]
fn compressed_file_resumes_after_a_kill() {
    let folder = Folder::with("a.csv.gz", gzip(bulky_csv(ROWS)));
    assert_resumes(&folder, "a.csv.gz", |words| folder.command(words));
}

#[test]
fn json_array_resumes_after_a_kill() {
    let rows: Vec<_> = (0..ROWS).map(|id| json!({"id": id, "text": "x".repeat(1000)})).collect();
    let folder = Folder::with("a.zst", zstd(format!("{:#}", json!(rows))));
    assert_resumes(&folder, "a.zst", |words| folder.command(words));
}
