//! What a DDL statement does to rows. One that is not known to leave them alone has them copied.

use crate::source::{Event, TableId};

/// The first words of statements that change no row of a table that already exists.
const HARMLESS: &[&str] =
    &["ANALYZE", "AUDIT", "COMMENT", "CREATE", "DROP", "GRANT", "NOAUDIT", "PURGE", "REVOKE"];
const HARMLESS_CLAUSES: &[&str] = &[
    "ADD",
    "ALLOCATE",
    "CACHE",
    "COALESCE",
    "COMPRESS",
    "DEALLOCATE",
    "DISABLE",
    "ENABLE",
    "LOGGING",
    "MERGE",
    "MOVE",
    "NOCACHE",
    "NOCOMPRESS",
    "NOLOGGING",
    "NOPARALLEL",
    "PARALLEL",
    "READ",
    "SHRINK",
    "SPLIT",
];
/// With one of these, even ADD or MOVE changes rows.
const REWRITING_WORDS: &[&str] = &["DEFAULT", "DROP", "IDENTITY", "INCLUDING", "MODIFY", "UNUSED"];

/// The effect of a statement.
#[derive(Debug, Default)]
pub(super) struct Effect {
    /// Only `Truncate` and `Rewritten`, for tables that may or may not be selected.
    pub events: Vec<Event>,
    /// Whether it may have emptied tables that it does not name.
    pub cascades: bool,
}

/// `table` is the one that LogMiner files the statement under.
pub(super) fn effect(sql: &str, table: &TableId) -> Effect {
    let words = words(sql);
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let rewritten = || Event::Rewritten(table.clone());
    let events = match words[..] {
        ["TRUNCATE", "TABLE", ..] => vec![Event::Truncate(table.clone())],
        ["ALTER", "TABLE", _, ".", _, ref clause @ ..] | ["ALTER", "TABLE", _, ref clause @ ..] => {
            alteration(clause, table)
        }
        ["RENAME", _, "TO", name] => renaming(name, table),
        ["ALTER", "INDEX" | "TRIGGER" | "SEQUENCE" | "VIEW", ..] => Vec::new(),
        [first, ..] if HARMLESS.contains(&first) => Vec::new(),
        _ => vec![rewritten()],
    };
    Effect { events, cascades: words.contains(&"TRUNCATE") && words.contains(&"CASCADE") }
}

fn alteration(clause: &[&str], table: &TableId) -> Vec<Event> {
    let rewritten = Event::Rewritten(table.clone());
    let has_none = |words: &[&str]| !words.iter().any(|word| REWRITING_WORDS.contains(word));
    match *clause {
        ["RENAME", "TO", name] => renaming(name, table),
        ["EXCHANGE", ..] => {
            let with = clause.windows(2).position(|pair| pair == ["WITH", "TABLE"]);
            let other = match with.map(|at| &clause[at + 2..]) {
                Some(&[schema, ".", name, ..]) => TableId::new(bare(schema), bare(name)),
                Some(&[name, ..]) => TableId::new(&table.schema, bare(name)),
                _ => return vec![rewritten],
            };
            vec![rewritten, Event::Rewritten(other)]
        }
        ["DROP", "CONSTRAINT", ref rest @ ..] if has_none(rest) => Vec::new(),
        [first, ..] if HARMLESS_CLAUSES.contains(&first) && has_none(clause) => Vec::new(),
        _ => vec![rewritten],
    }
}

/// Changes made under another name may not have been selected.
fn renaming(name: &str, table: &TableId) -> Vec<Event> {
    let is_dropped = bare(name).starts_with("BIN$");
    let renamed = Event::Rewritten(TableId::new(&table.schema, bare(name)));
    if is_dropped { Vec::new() } else { vec![renamed] }
}

fn bare(word: &str) -> &str {
    word.trim_start_matches('"')
}

/// Words in capitals, points, and quoted names, which keep their first quote. The rest is left out.
fn words(mut sql: &str) -> Vec<String> {
    let is_word = |it: char| it.is_alphanumeric() || "_$#".contains(it);
    let mut words = Vec::new();
    while let Some(first) = sql.chars().next() {
        let until = |from: usize, end: &str| sql[from..].split_once(end).unwrap_or(("", ""));
        sql = match first {
            '-' if sql.starts_with("--") => until(2, "\n").1,
            '/' if sql.starts_with("/*") => until(2, "*/").1,
            '\'' => until(1, "'").1,
            '"' => {
                let (name, rest) = until(1, "\"");
                words.push(format!("\"{name}"));
                rest
            }
            '.' => {
                words.push(".".into());
                &sql[1..]
            }
            _ if is_word(first) => {
                let (word, rest) = sql.split_at(sql.find(|it| !is_word(it)).unwrap_or(sql.len()));
                words.push(word.to_uppercase());
                rest
            }
            _ => &sql[first.len_utf8()..],
        };
    }
    words
}
