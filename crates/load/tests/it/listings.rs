//! Folders, patterns and pipes.

use std::fs;
use std::sync::Arc;

use rowonce_load::input::{Input, InputError, Listing, Position, ReadOptions};
use tempfile::TempDir;

use crate::support::{Loaded, assert_says};

/// Each file has one row, which holds its name.
fn tree(names: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in names {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{{\"name\":\"{name}\"}}\n")).unwrap();
    }
    folder
}

fn load(folder: &TempDir, arguments: &[&str]) -> Result<Loaded, InputError> {
    let paths: Vec<_> = arguments.iter().map(|it| folder.path().join(it)).collect();
    read(&Input::open(&paths, ReadOptions::default(), Arc::new(|_| {}))?)
}

pub(crate) fn read(input: &Input) -> Result<Loaded, InputError> {
    Loaded::read(&input.bind(&input.infer(Arc::new(|_| {}))?)?, Position::default())
}

#[test]
fn folders_and_patterns_are_read_in_the_order_of_their_names() {
    let folder = tree(&["d/b.json", "d/a.json", "d/sub/c.json", "d/x.log", "e [1]/f[2].json"]);
    for (arguments, names) in [
        (&["d"][..], "d/a.json d/b.json d/sub/c.json d/x.log"),
        (&["d/sub/", "d/b.json", "d/a.json"], "d/sub/c.json d/b.json d/a.json"),
        (&["d/*.json"], "d/a.json d/b.json"),
        (&["d/**/*.json"], "d/a.json d/b.json d/sub/c.json"),
        (&["*/s?b"], "d/sub/c.json"),
        (&["d/{x,a}.*", "d/[b-c].json"], "d/a.json d/x.log d/b.json"),
        (&["e [1]/f[2].json", "e [1]/*.json"], "e [1]/f[2].json e [1]/f[2].json"),
    ] {
        assert_eq!(load(&folder, arguments).unwrap().rows.concat().join(" "), names);
    }
}

#[test]
fn what_lies_beside_the_data_is_left_out_and_reported() {
    let folder = tree(&["year=2024/part-0", "_SUCCESS", ".git/HEAD", "README.md"]);
    let loaded = load(&folder, &[""]).unwrap();
    loaded.assert_rows(&[["year=2024/part-0"]]);
    loaded.assert_note(&["left out", "_SUCCESS", ".git/HEAD", "README.md"]);
    loaded.assert_note(&["year=2024", "do not become columns"]);
    load(&folder, &["_S*", "README.md"]).unwrap().assert_rows(&[["_SUCCESS"], ["README.md"]]);
}

#[test]
fn argument_that_finds_nothing_fails_the_load() {
    let folder = tree(&["a.json", "only/_SUCCESS", "delta/_delta_log/0.json", "delta/part"]);
    for (argument, part) in [
        ("*.csv", "check its spelling"),
        ("only", "_SUCCESS"),
        ("gone/*.json", "check its path"),
        ("a[.json", "neither a file nor a pattern"),
        ("delta", "Delta table"),
    ] {
        assert_says(load(&folder, &["a.json", argument]).unwrap_err(), &[part]);
    }
}

#[test]
fn url_with_a_secret_is_refused_without_repeating_it() {
    for url in ["s3://key:secret@bucket/a", "az://c/a?sv=1&sig=secret", "https://h/a?secret"] {
        let message = Listing::of(&[url.into()]).unwrap_err().to_string();
        assert!(message.contains("URL") && !message.contains("secret"), "{message}");
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_double_no_file() {
    let folder = tree(&["d/2024.json", "elsewhere/b.json"]);
    let link = |to, name| std::os::unix::fs::symlink(to, folder.path().join(name)).unwrap();
    link("2024.json", "d/latest.json");
    link("../elsewhere", "d/more");
    let loaded = load(&folder, &["d"]).unwrap();
    loaded.assert_rows(&[["d/2024.json"], ["elsewhere/b.json"]]);
    loaded.assert_note(&["left out", "latest.json"]);
    link(".", "d/loop");
    assert_says(load(&folder, &["d"]).unwrap_err(), &["loop"]);
}

#[cfg(unix)]
#[test]
fn pipes_that_one_program_fills_in_turn_are_all_read() {
    let folder = tree(&[]);
    let pipes = ["p", "q"].map(|name| folder.path().join(name));
    assert!(std::process::Command::new("mkfifo").args(&pipes).status().unwrap().success());
    let value = "x".repeat(1_500_000);
    let content = format!("{{\"a\":\"{value}\"}}\n");
    let writer = std::thread::spawn(move || pipes.map(|pipe| fs::write(pipe, &content).unwrap()));
    load(&folder, &["p", "q"]).unwrap().assert_rows(&[[&value], [&value]]);
    writer.join().unwrap();
}
