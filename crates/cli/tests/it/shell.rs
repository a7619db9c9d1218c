//! What a shell asks of the binary.

use crate::support::{Ended, Folder};

#[test]
fn bash_completes_commands_and_flags() {
    let folder = Folder::new();
    folder.write("script", folder.ok("completions bash"));
    let complete = |before: &str, begun: &str| {
        let script = format!(
            "source ./script; COMP_WORDS=({before} {begun}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _rowonce rowonce {begun} \"${{COMP_WORDS[COMP_CWORD - 1]}}\"; echo ${{COMPREPLY[@]}}"
        );
        Ended::from(folder.program("/bin/bash").args(["-c", &script]).output().unwrap()).success()
    };
    assert_eq!(complete("rowonce", "repl"), "replicate\n");
    assert_eq!(complete("rowonce load", "--max-b"), "--max-bad-records\n");
    assert!(!folder.path("data").exists());
}

#[test]
fn the_version_is_that_of_the_package() {
    assert_eq!(Folder::new().ok("--version"), format!("rowonce {}\n", env!("CARGO_PKG_VERSION")));
}
