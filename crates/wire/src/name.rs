//! Resource names, checked once when they are parsed.

use std::fmt;
use std::str::FromStr;

/// A dataset. Displays as `project.dataset`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DatasetName {
    project: String,
    dataset: String,
}

/// A table. Displays as `project.dataset.table`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableName {
    dataset: DatasetName,
    table: String,
}

/// A write stream. Displays as its resource path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StreamName {
    table: TableName,
    id: String,
}

/// Text that is not the name it was taken for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a valid {what}; expected {expected}")]
pub struct NameError {
    text: String,
    what: &'static str,
    expected: &'static str,
}

const DEFAULT_STREAM: &str = "_default";
const MAX_ID_BYTES: usize = 1024;

impl DatasetName {
    /// Checks both ids.
    pub fn new(project: &str, dataset: &str) -> Result<Self, NameError> {
        let in_project = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        // A leading letter or digit rules out `..`, which a URL would resolve.
        if !is_id(project, in_project) || !project.starts_with(char::is_alphanumeric) {
            return Err(NameError::new(project, "project id", "letters, digits and hyphens"));
        }
        if !is_id(dataset, |c| c.is_ascii_alphanumeric() || c == '_') {
            let expected = "1 to 1,024 ASCII letters, digits and underscores";
            return Err(NameError::new(dataset, "dataset id", expected));
        }
        Ok(Self { project: project.into(), dataset: dataset.into() })
    }

    /// Reads `d`, `p.d`, `p:d` or `projects/p/datasets/d`.
    pub fn parse(text: &str, default_project: &str) -> Result<Self, NameError> {
        if let ["projects", project, "datasets", dataset] = segments(text)[..] {
            return Self::new(project, dataset);
        }
        // From the right, since a domain-scoped project has both separators: `example.com:p`.
        let (project, dataset) = text.rsplit_once(['.', ':']).unwrap_or((default_project, text));
        Self::new(project, dataset)
    }

    /// The project's id.
    pub fn project(&self) -> &str {
        &self.project
    }

    /// The dataset's own id.
    pub fn id(&self) -> &str {
        &self.dataset
    }

    /// `projects/p/datasets/d`
    pub fn path(&self) -> String {
        format!("projects/{}/datasets/{}", self.project, self.dataset)
    }

    /// The table of this dataset with the given id.
    pub fn table(&self, id: &str) -> Result<TableName, NameError> {
        let allowed = |c: char| match c.is_ascii() {
            true => c.is_ascii_alphanumeric() || "_- ".contains(c),
            false => !c.is_control(),
        };
        if !is_id(id, allowed) {
            let expected = "1 to 1,024 bytes of letters, digits, underscores, hyphens and spaces";
            return Err(NameError::new(id, "table id", expected));
        }
        Ok(TableName { dataset: self.clone(), table: id.into() })
    }
}

impl TableName {
    /// Reads `d.t`, `p.d.t`, `p:d.t` or `projects/p/datasets/d/tables/t`.
    pub fn parse(text: &str, default_project: &str) -> Result<Self, NameError> {
        match text.rsplit_once('.') {
            _ if text.starts_with("projects/") => Self::from_path(text),
            Some((dataset, table)) => DatasetName::parse(dataset, default_project)?.table(table),
            None => {
                Err(NameError::new(text, "table name", "DATASET.TABLE or PROJECT.DATASET.TABLE"))
            }
        }
    }

    /// Reads `projects/p/datasets/d/tables/t` only.
    pub fn from_path(path: &str) -> Result<Self, NameError> {
        match segments(path)[..] {
            ["projects", project, "datasets", dataset, "tables", table] => {
                DatasetName::new(project, dataset)?.table(table)
            }
            _ => Err(NameError::new(path, "table path", "projects/P/datasets/D/tables/T")),
        }
    }

    /// The dataset that holds the table.
    pub fn dataset(&self) -> &DatasetName {
        &self.dataset
    }

    /// The table's own id.
    pub fn id(&self) -> &str {
        &self.table
    }

    /// `projects/p/datasets/d/tables/t`
    pub fn path(&self) -> String {
        format!("{}/tables/{}", self.dataset.path(), self.table)
    }

    /// The stream that every table has.
    pub fn default_stream(&self) -> StreamName {
        StreamName { table: self.clone(), id: DEFAULT_STREAM.into() }
    }

    /// The stream of this table with the given id.
    pub fn stream(&self, id: &str) -> Result<StreamName, NameError> {
        if !is_id(id, |c| c.is_ascii_graphic() && c != '/') {
            return Err(NameError::new(id, "stream id", "an id that CreateWriteStream returned"));
        }
        Ok(StreamName { table: self.clone(), id: id.into() })
    }
}

impl StreamName {
    /// The table that the stream writes to.
    pub fn table(&self) -> &TableName {
        &self.table
    }

    /// The stream's own id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether this is the table's default stream.
    pub fn is_default(&self) -> bool {
        self.id == DEFAULT_STREAM
    }
}

impl FromStr for StreamName {
    type Err = NameError;

    /// Reads `TABLE_PATH/streams/ID`, and `TABLE_PATH/_default` as Java spells the default stream.
    fn from_str(path: &str) -> Result<Self, NameError> {
        match segments(path)[..] {
            ["projects", project, "datasets", dataset, "tables", table, "streams", id]
            | ["projects", project, "datasets", dataset, "tables", table, id @ DEFAULT_STREAM] => {
                DatasetName::new(project, dataset)?.table(table)?.stream(id)
            }
            _ => {
                Err(NameError::new(path, "stream name", "projects/P/datasets/D/tables/T/streams/S"))
            }
        }
    }
}

impl fmt::Display for DatasetName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.project, self.dataset)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.dataset, self.table)
    }
}

impl fmt::Display for StreamName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/streams/{}", self.table.path(), self.id)
    }
}

impl NameError {
    fn new(text: &str, what: &'static str, expected: &'static str) -> Self {
        Self { text: text.chars().take(200).collect(), what, expected }
    }
}

fn is_id(text: &str, allowed: impl Fn(char) -> bool) -> bool {
    (1..=MAX_ID_BYTES).contains(&text.len()) && text.chars().all(allowed)
}

fn segments(path: &str) -> Vec<&str> {
    path.splitn(9, '/').collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_names_the_same_table() {
        for text in ["d.t", "p.d.t", "p:d.t", "projects/p/datasets/d/tables/t"] {
            assert_eq!(TableName::parse(text, "p").unwrap().to_string(), "p.d.t");
        }
    }

    #[test]
    fn a_project_may_be_scoped_by_a_domain() {
        let table = TableName::parse("example.com:p.d.t", "other").unwrap();
        assert_eq!(table.dataset().project(), "example.com:p");
    }

    #[test]
    fn ids_that_could_change_a_path_are_refused() {
        for text in ["t", "d.", ".t", "d.a/b", "d/e.t", "d.t?x", "...d.t", "d.t\n", "d-1.t"] {
            assert!(TableName::parse(text, "p").is_err(), "{text}");
        }
    }

    #[test]
    fn the_default_stream_has_two_spellings() {
        let table = TableName::parse("d.t", "p").unwrap();
        for tail in ["_default", "streams/_default"] {
            assert_eq!(format!("{}/{tail}", table.path()).parse(), Ok(table.default_stream()));
        }
        assert!(format!("{}/other", table.path()).parse::<StreamName>().is_err());
    }
}
