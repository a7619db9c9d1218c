//! Reads the TOML file of sources, and says where it is wrong.

use std::path::Path;
use std::sync::Arc;

use rowonce_load::read_text;
use rowonce_wire::Status;

use super::Http;
use super::declaration::File;
use crate::source::{Source, invalid};

const VERSION: u32 = 1;

/// Adds the file's sources to the others. An error names the line and the key.
pub(in crate::sources) fn add_declared(
    path: &Path,
    sources: &mut Vec<Arc<dyn Source>>,
) -> Result<(), Status> {
    let text = read(path).map_err(invalid)?;
    // No error quotes a line, which may hold the client's secret.
    let at = |offset: usize, problem: &str| {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        invalid(format!("{}, line {line}: {problem}", path.display()))
    };
    let file: File = toml::from_str(&text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        at(span.start, &format!("{}{}", error.message(), hint(&text, span.start, error.message())))
    })?;
    if file.version.is_some_and(|version| version != VERSION) {
        return Err(at(0, &format!("this rowonce reads only version = {VERSION}; upgrade it")));
    }
    if file.source.is_empty() {
        return Err(at(0, "it declares no source; begin one with [[source]]"));
    }
    let mut ids: Vec<_> = sources.iter().map(|it| it.metadata().data_source_id).collect();
    for declared in &file.source {
        let (start, declared) = (declared.span().start, declared.get_ref());
        let refuse = |problem: String| at(start, &format!("source {:?}: {problem}", declared.id));
        if ids.contains(&declared.id) {
            return Err(refuse("another source has that id".into()));
        }
        ids.push(declared.id.clone());
        sources.push(Arc::new(Http::new(declared, path.parent().unwrap_or(path)).map_err(refuse)?));
    }
    Ok(())
}

/// For the slips that the parser's own words do not explain.
fn hint(text: &str, offset: usize, message: &str) -> &'static str {
    let (before, after) = text.split_at_checked(offset).unwrap_or_default();
    let line = [before.rsplit('\n').next(), after.split('\n').next()];
    let has = |is_odd: fn(char) -> bool| line.iter().flatten().any(|part| part.contains(is_odd));
    if message.starts_with("invalid type: string") {
        "; write numbers, true and false without quotes, and lists in brackets"
    } else if has(is_odd_space) {
        "; the line has a no-break or invisible space, so type it anew"
    } else if has(|char| matches!(char, '“' | '”' | '„' | '‘' | '’')) {
        "; the line has curly quotes, where TOML needs straight ones"
    } else {
        ""
    }
}

/// Such as text from a web page has.
pub(super) fn is_odd_space(char: char) -> bool {
    !char.is_ascii() && char.is_whitespace() || matches!(char, '\u{200b}' | '\u{feff}')
}

pub(super) fn read(path: &Path) -> Result<String, String> {
    read_text(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}
