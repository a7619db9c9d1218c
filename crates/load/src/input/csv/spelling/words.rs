//! Words that stand for values.

/// They mean NULL in a column that is not text. Case does not count.
const NULL_WORDS: [&str; 13] =
    ["NA", "N/A", "#N/A", "<NA>", "NULL", "(null)", "None", "nil", "NaN", "NaT", r"\N", "-", "?"];

/// True and false, and whether the pair alone shows that a column is a BOOL. `NO` and `SI` may
/// be countries, and `F` a grade.
const BOOLEANS: [(&str, &str, bool); 9] = [
    ("yes", "no", true),
    ("wahr", "falsch", true),
    ("vrai", "faux", true),
    ("verdadero", "falso", true),
    ("on", "off", false),
    ("ja", "nein", false),
    ("oui", "non", false),
    ("sí", "no", false),
    ("si", "no", false),
];

/// The word for NULL that `text` is, in its usual case.
pub(in crate::input) fn null(text: &[u8]) -> Option<&'static str> {
    NULL_WORDS.into_iter().find(|word| is(text, word))
}

/// The value of a word that BigQuery may not know, and whether it is a telling one.
pub(in crate::input) fn boolean(text: &[u8]) -> Option<(bool, bool)> {
    let found = BOOLEANS.iter().find(|(yes, no, _)| is(text, yes) || is(text, no));
    found.map(|&(yes, _, is_telling)| (is(text, yes), is_telling))
}

/// Without the spaces around it, no-break ones included.
pub(in crate::input) fn trim(mut text: &[u8]) -> &[u8] {
    const NO_BREAK: &[u8] = "\u{a0}".as_bytes();
    while let Some(rest) = text.strip_prefix(NO_BREAK).or(text.strip_suffix(NO_BREAK)) {
        text = rest.trim_ascii();
    }
    text
}

pub(in crate::input) fn is(text: &[u8], word: &str) -> bool {
    text.eq_ignore_ascii_case(word.as_bytes())
}
