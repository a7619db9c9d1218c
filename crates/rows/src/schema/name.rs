//! BigQuery's rules for column names.

use std::borrow::Cow;

use unicode_general_category::{GeneralCategory as Category, get_general_category};

const MAX_NAME_CHARS: usize = 300;
const RESERVED_PREFIXES: [&str; 9] = [
    "_TABLE_",
    "_FILE_",
    "_PARTITION",
    "_ROW_TIMESTAMP",
    "__ROOT__",
    "_COLIDENTIFIER",
    "_CHANGE_TYPE",
    "_CHANGE_SEQUENCE_NUMBER",
    "_CHANGE_TIMESTAMP",
];

/// The form in which two names of one column are equal.
pub fn fold_name(name: &str) -> String {
    name.to_lowercase()
}

/// Whether a name is also a protobuf identifier. Any other legal name is a *flexible* one.
pub fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The nearest name that BigQuery allows. A legal name comes back borrowed.
///
/// Each forbidden character becomes `_`, as does the empty name. A reserved prefix gets `column` in
/// front, and the result is cut to 300 characters.
pub fn legal_name(name: &str) -> Cow<'_, str> {
    if check(name).is_ok() {
        return name.into();
    }
    let mut legal: String = name.chars().map(|c| if is_allowed(c) { c } else { '_' }).collect();
    if legal.is_empty() {
        legal.push('_');
    } else if reserved_prefix(&legal).is_some() {
        legal.insert_str(0, "column");
    }
    legal.chars().take(MAX_NAME_CHARS).collect()
}

pub(super) fn check(name: &str) -> Result<(), String> {
    if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
        return Err(format!("needs a name of 1 to {MAX_NAME_CHARS} characters"));
    }
    if let Some(forbidden) = name.chars().find(|&c| !is_allowed(c)) {
        return Err(format!("contains {forbidden:?}, which BigQuery forbids in names; use `_`"));
    }
    match reserved_prefix(name) {
        Some(prefix) => Err(format!("starts with {prefix}, which BigQuery reserves; rename it")),
        None => Ok(()),
    }
}

fn reserved_prefix(name: &str) -> Option<&'static str> {
    let starts_with = |prefix: &&str| {
        name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    RESERVED_PREFIXES.into_iter().find(starts_with)
}

fn is_allowed(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_alphanumeric() || "_- &%=+:'<>#|".contains(c);
    }
    matches!(
        get_general_category(c),
        Category::UppercaseLetter
            | Category::LowercaseLetter
            | Category::TitlecaseLetter
            | Category::ModifierLetter
            | Category::OtherLetter
            | Category::DecimalNumber
            | Category::LetterNumber
            | Category::OtherNumber
            | Category::ConnectorPunctuation
            | Category::DashPunctuation
            | Category::NonspacingMark
            | Category::SpacingMark
            | Category::EnclosingMark
            | Category::SpaceSeparator
    )
}
