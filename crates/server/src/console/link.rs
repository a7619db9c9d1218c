//! The console's URLs. Names go into the query, where a `/` or a `..` means nothing.

use std::fmt;

/// A URL on this server.
#[derive(Clone)]
pub(super) struct Link {
    pub(super) path: String,
    pub(super) query: Pairs,
}

/// The values of a query or of a form.
#[derive(Clone, Default)]
pub(super) struct Pairs(Vec<(String, String)>);

impl Link {
    pub(super) fn new(path: &str) -> Self {
        Self { path: path.into(), query: Pairs::default() }
    }

    /// An empty value removes the key.
    pub(super) fn with(mut self, key: &str, value: impl ToString) -> Self {
        let value = Some(value.to_string()).filter(|value| !value.is_empty());
        self.query.0.retain(|pair| pair.0 != key);
        self.query.0.extend(value.map(|value| (key.into(), value)));
        self
    }
}

impl Pairs {
    /// Ignores what lies beyond the first thousand.
    pub(super) fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().take(1000).collect())
    }

    pub(super) fn find(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|pair| pair.0 == key).map(|pair| &pair.1[..])
    }

    /// Empty if it is missing.
    pub(super) fn get(&self, key: &str) -> &str {
        self.find(key).unwrap_or_default()
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query.0).finish();
        write!(f, "{}{}{query}", self.path, if query.is_empty() { "" } else { "?" })
    }
}
