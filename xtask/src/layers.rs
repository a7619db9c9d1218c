//! `cargo xtask layers`

use anyhow::{Result, ensure};

use crate::shell::{self, cargo};

/// Whatever does I/O or runs tasks.
const IMPURE: &[&str] = &["tokio", "tonic", "hyper", "mio", "socket2", "rusqlite", "object_store"];
const ENGINE_ROOM: &[&str] = &["rowonce-warehouse", "rowonce-store"];

/// Each crate may depend only on those before it, and never on those beside its name.
const LAYERS: &[(&str, &[&str])] = &[
    ("rowonce-wire", IMPURE),
    ("rowonce-rows", IMPURE),
    ("rowonce-append", IMPURE),
    ("rowonce-group", IMPURE),
    ("rowonce-schedule", IMPURE),
    ("rowonce-transport", &["rowonce-append", "rowonce-group"]),
    ("rowonce-store", &["rowonce-wire", "prost", "tonic"]),
    ("rowonce-client", &["rowonce-store", "tonic", "hyper"]),
    ("rowonce-warehouse", &["tonic", "hyper", "socket2"]),
    ("rowonce-api", ENGINE_ROOM),
    ("rowonce-load", ENGINE_ROOM),
    ("rowonce-replicate", ENGINE_ROOM),
    ("rowonce-transfer", ENGINE_ROOM),
    ("rowonce", &[]),
    ("rowonce-server", &[]),
    ("rowonce-cli", &[]),
];

/// What the facade must not pull in with its default features.
const HEAVY: &[&str] = &["arrow-array", "rusqlite", "object_store"];

/// How a pure crate would reach a clock, a file or a socket with the standard library alone.
const IMPURE_CALLS: &[&str] =
    &["Instant::now", "SystemTime::now", "std::fs", "std::net", "std::thread"];

pub(crate) fn run() -> Result<()> {
    let mut problems = Vec::new();
    for entry in std::fs::read_dir("crates")? {
        let folder = entry?.file_name().to_string_lossy().into_owned();
        let name = if folder == "rowonce" { folder.clone() } else { format!("rowonce-{folder}") };
        problems.extend(crossings(&name, &dependencies(&name, "--all-features")?));
        if LAYERS.contains(&(&name, IMPURE)) {
            find_impure_calls(format!("crates/{folder}/src").as_ref(), &mut problems)?;
        }
    }
    let by_default = dependencies("rowonce", "")?;
    let heavy = by_default.iter().filter(|name| HEAVY.contains(&name.as_str()));
    problems.extend(heavy.map(|name| format!("rowonce's default features pull in {name}")));
    ensure!(problems.is_empty(), "layers are crossed:\n{}", problems.join("\n"));
    Ok(())
}

/// All that a crate links when it is built alone, however indirectly.
fn dependencies(name: &str, features: &str) -> Result<Vec<String>> {
    let words = format!("tree --locked --edges normal --prefix none --package {name} {features}");
    let tree = shell::read(&mut cargo(&words))?;
    let mut names: Vec<_> =
        tree.lines().skip(1).filter_map(|line| line.split(' ').next()).map(String::from).collect();
    names.sort();
    names.dedup();
    Ok(names)
}

fn crossings(name: &str, dependencies: &[String]) -> Vec<String> {
    let rank = |name: &str| LAYERS.iter().position(|layer| layer.0 == name);
    let Some(own) = rank(name) else {
        return vec![format!("{name} has no layer; give it one in xtask/src/layers.rs")];
    };
    let is_forbidden =
        |other: &&String| rank(other) > Some(own) || LAYERS[own].1.contains(&&***other);
    dependencies.iter().filter(is_forbidden).map(|other| format!("{name} uses {other}")).collect()
}

fn find_impure_calls(path: &std::path::Path, problems: &mut Vec<String>) -> Result<()> {
    if path.is_dir() {
        return path.read_dir()?.try_for_each(|entry| find_impure_calls(&entry?.path(), problems));
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return Ok(());
    }
    let source = std::fs::read_to_string(path)?;
    let product = source.split("#[cfg(test)]").next().unwrap_or_default();
    let code = product.lines().filter(|line| !line.trim_start().starts_with("//"));
    let calls = code.flat_map(|line| IMPURE_CALLS.iter().filter(move |call| line.contains(**call)));
    problems.extend(calls.map(|call| format!("{} uses {call}", path.display())));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::crossings;

    #[test]
    fn later_layers_and_forbidden_crates_are_found() {
        let used = ["bytes", "rowonce-append", "rowonce-wire", "tokio"].map(String::from);
        assert_eq!(
            crossings("rowonce-rows", &used),
            ["rowonce-rows uses rowonce-append", "rowonce-rows uses tokio"]
        );
        assert!(crossings("rowonce-client", &used).is_empty());
    }

    #[test]
    fn a_new_crate_needs_a_layer() {
        assert!(crossings("rowonce-new", &[])[0].contains("no layer"));
    }
}
