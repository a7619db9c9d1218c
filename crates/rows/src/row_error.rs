//! Why a row was refused.

use std::fmt;

const MAX_VALUE_CHARS: usize = 80;

/// A row that the table would not take: where, what was there, and what was expected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowError(Box<Details>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Details {
    path: String,
    value: Option<String>,
    expected: String,
    offset: Option<usize>,
    unknown_column: bool,
}

impl RowError {
    /// The column's path, such as `items[2].price`, unless the row as a whole is wrong.
    pub fn column(&self) -> Option<&str> {
        Some(self.0.path.strip_prefix('.').unwrap_or(&self.0.path)).filter(|path| !path.is_empty())
    }

    /// The offending text, cut to 80 characters, unless the fault is that there is none.
    pub fn value(&self) -> Option<&str> {
        self.0.value.as_deref()
    }

    /// What should have been there, worded to follow "expected".
    pub fn expected(&self) -> &str {
        &self.0.expected
    }

    /// How many bytes into the JSON or CSV input the fault lies. Rows from serde have no input.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset
    }

    /// Whether the row names a column that the schema lacks.
    #[doc(hidden)]
    pub fn is_unknown_column(&self) -> bool {
        self.0.unknown_column
    }

    #[cold]
    #[doc(hidden)]
    pub fn expecting(expected: impl fmt::Display) -> Self {
        Self(Box::new(Details { expected: expected.to_string(), ..Details::default() }))
    }

    #[cold]
    pub(crate) fn unknown_column(key: &[u8]) -> Self {
        let mut error = Self::expecting("the name of a column in the table's schema").found(key);
        error.0.unknown_column = true;
        error.within(&excerpt(key))
    }

    #[cold]
    #[doc(hidden)]
    pub fn found(mut self, value: impl AsRef<[u8]>) -> Self {
        self.0.value = Some(excerpt(value.as_ref()));
        self
    }

    #[cold]
    pub(crate) fn at(mut self, offset: usize) -> Self {
        self.0.offset = Some(offset);
        self
    }

    #[cold]
    pub(crate) fn without_offset(mut self) -> Self {
        self.0.offset = None;
        self
    }

    /// Puts a column's name in front of the path.
    #[cold]
    pub(crate) fn within(mut self, column: &str) -> Self {
        self.0.path.insert_str(0, &format!(".{column}"));
        self
    }

    /// Puts an array index in front of the path.
    #[cold]
    pub(crate) fn in_element(mut self, index: usize) -> Self {
        self.0.path.insert_str(0, &format!("[{index}]"));
        self
    }
}

impl fmt::Display for RowError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_unknown_column() {
            let column = self.column().unwrap_or_default();
            return write!(f, "column {column:?} is not in the table's schema");
        }
        if let Some(column) = self.column() {
            write!(f, "column {column:?}: ")?;
        }
        write!(f, "expected {}", self.expected())?;
        self.value().map_or(Ok(()), |value| write!(f, ", but found {value:?}"))
    }
}

impl std::error::Error for RowError {}

fn excerpt(value: &[u8]) -> String {
    let text = String::from_utf8_lossy(&value[..value.len().min(4 * MAX_VALUE_CHARS + 4)]);
    match text.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}
