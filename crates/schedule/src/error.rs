//! Errors that point at a place in the text.

use std::ops::Range;

/// How much of a word a message quotes.
const QUOTED_CHARS: usize = 40;

/// Why a text is not a schedule or a template. The message quotes the word and says where it is.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    span: Range<usize>,
}

impl Error {
    /// The bytes of the text that are at fault. It is empty where the text ends too soon.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// `complaint` continues a sentence whose subject is the word.
    pub(crate) fn at(text: &str, span: Range<usize>, complaint: impl std::fmt::Display) -> Self {
        let mut chars = text[span.clone()].chars();
        let mut word = String::new();
        for char in chars.by_ref().take(QUOTED_CHARS) {
            match char.is_control() {
                true => word.extend(char.escape_default()),
                false => word.push(char),
            }
        }
        let more = if chars.next().is_some() { "…" } else { "" };
        let position = text[..span.start].chars().count() + 1;
        Self { message: format!("\"{word}{more}\" at character {position} {complaint}"), span }
    }

    pub(crate) fn at_end(text: &str, expected: &str) -> Self {
        let problem = if text.trim().is_empty() { "is empty" } else { "ends too soon" };
        let message = format!("the schedule {problem}; expected {expected}");
        Self { message, span: text.len()..text.len() }
    }
}
