//! Which paths can be read, and how their content is identified.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rowonce_load::input::{Input, InputError, Position, ReadOptions};

use crate::support::{Files, Loaded, assert_says, csv, file};

const CONTENT: &str = "id,name\n1,Ada\n";

#[test]
fn what_names_no_file_is_refused_with_a_way_out() {
    let folder = tempfile::tempdir().unwrap();
    for (path, parts) in [
        (folder.path(), ["has no files", "check its spelling"]),
        (&folder.path().join("gone.csv"), ["gone.csv", "check its path"]),
        (Path::new("/dev/null"), ["neither a file nor a pipe", "name a file"]),
        (Path::new("ftp://127.0.0.1/a.csv"), ["a URL", "download"]),
    ] {
        let opened = Input::open(&[path.into()], ReadOptions::default(), Arc::new(|_| {}));
        assert_says(opened.unwrap_err(), &parts);
    }
}

#[test]
fn file_that_changes_between_passes_is_an_error() {
    for changed in ["id,name\n2,Ada\n", "id,name\n", "id,name\n1,Ada\n2,Bob\n"] {
        let files = csv(CONTENT);
        let bound = files.open().unwrap().bind(&"id,name".parse().unwrap()).unwrap();
        fs::write(&files.paths[0], changed).unwrap();
        let result = Loaded::read(&bound, Position::default());
        assert!(matches!(result, Err(InputError::Changed { .. })), "{changed:?}");
    }
}

#[test]
fn fingerprint_follows_content_and_reading_but_not_names() {
    let schema = "id,name".parse().unwrap();
    let of = |files: Files| files.open().unwrap().bind(&schema).unwrap().fingerprint();
    let plain = of(csv(CONTENT));
    assert_eq!(of(file("other.txt", CONTENT)), plain);
    assert_eq!(of(csv(CONTENT).with(|it| it.delimiter = Some(b','))), plain);
    assert_eq!(of(csv(CONTENT).with(|it| it.header = Some(true))), plain);
    for other in [
        csv("id,name\n1,Bob\n"),
        csv(CONTENT).and("b.csv", CONTENT),
        csv(CONTENT).with(|it| it.delimiter = Some(b';')),
        csv(CONTENT).with(|it| it.header = Some(false)),
        csv(CONTENT).with(|it| it.skip_leading_rows = Some(2)),
        csv(CONTENT).with(|it| it.null_markers = vec!["Ada".into()]),
        csv(CONTENT).with(|it| it.ignore_unknown_values = true),
    ] {
        assert_ne!(of(other), plain);
    }
}
