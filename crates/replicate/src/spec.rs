//! What a stream replicates, and where to.

use std::time::Duration;

use rowonce_api::wildcard::fits;
use rowonce_transport::Settings;
use serde::{Deserialize, Serialize};

use crate::source::TableId;

/// One stream.
#[derive(Clone, Debug)]
pub struct Spec {
    /// Names its state. A stream that is made anew under a name must have its state erased first.
    pub name: String,
    /// The tables and columns.
    pub selection: Selection,
    /// Which tables are copied without being asked for.
    pub backfill: Backfill,
    /// Whether a table that is created later, and every table after a gap in the log, is copied too.
    /// Datastream leaves both to the user.
    pub backfills_eagerly: bool,
    /// How changes are stored. It cannot change once the stream has run.
    pub mode: Mode,
    /// Where the tables go.
    pub datasets: Datasets,
    /// Settings for new tables.
    pub rules: Vec<TableRule>,
    /// The `maxStaleness` of new keyed tables.
    pub freshness: Option<Duration>,
    /// How many tables are copied at once.
    pub max_backfills: usize,
    /// The least time between two saves of a backfill's progress.
    pub save_backfills_every: Duration,
}

/// Tables and columns. Exclusion wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// Empty for everything.
    pub include: Vec<Pattern>,
    /// A pattern with columns excludes only those.
    pub exclude: Vec<Pattern>,
}

/// Tables by name, where `*` stands for any text and an empty name for any name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern {
    /// The schema, or MySQL's database.
    pub schema: String,
    /// The table.
    pub table: String,
    /// Empty for the whole table.
    pub columns: Vec<String>,
}

/// Which tables are copied without being asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backfill {
    /// All but these.
    AllExcept(Vec<Pattern>),
    /// None: only changes are streamed.
    None,
}

/// How changes are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The destination equals the source. A table without a key gets a row for each change.
    Merge,
    /// Every change is a row.
    AppendOnly,
}

/// Where the tables go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Datasets {
    /// Into this one (`dataset` or `project.dataset`), as `SCHEMA_TABLE`.
    Single(String),
    /// Into one for each schema, which is created.
    PerSchema {
        /// The client's own if there is none.
        project: Option<String>,
        /// Comes before the schema's name, with `_` between.
        prefix: String,
        /// Of a new dataset, such as `location`.
        settings: Settings,
    },
}

/// REST properties for one table when it is created, such as `timePartitioning` and `clustering`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableRule {
    /// The source's table.
    pub table: TableId,
    /// They take the place of the defaults.
    pub settings: Settings,
}

impl Spec {
    /// A stream of all tables, backfilled and merged.
    pub fn new(name: impl Into<String>, datasets: Datasets) -> Self {
        Self {
            name: name.into(),
            selection: Selection::default(),
            backfill: Backfill::AllExcept(Vec::new()),
            backfills_eagerly: true,
            mode: Mode::Merge,
            datasets,
            rules: Vec::new(),
            freshness: None,
            max_backfills: 16,
            save_backfills_every: Duration::from_secs(2),
        }
    }
}

impl Selection {
    /// Whether any of the table is selected.
    pub fn has_table(&self, table: &TableId) -> bool {
        let excludes = |it: &Pattern| it.is_whole() && it.matches(table);
        (self.include.is_empty() || self.include.iter().any(|it| it.matches(table)))
            && !self.exclude.iter().any(excludes)
    }

    /// Whether a column of a selected table is selected.
    pub fn has_column(&self, table: &TableId, column: &str) -> bool {
        let names = |it: &Pattern| it.matches(table) && (it.is_whole() || it.names_column(column));
        (self.include.is_empty() || self.include.iter().any(names))
            && !self.exclude.iter().any(names)
    }
}

impl Pattern {
    /// Whether it names the table, whatever its columns.
    pub fn matches(&self, table: &TableId) -> bool {
        let names = |pattern: &str, name| pattern.is_empty() || fits(pattern, name);
        names(&self.schema, &table.schema) && names(&self.table, &table.name)
    }

    /// Whether one of its columns is this one.
    pub fn names_column(&self, column: &str) -> bool {
        self.columns.iter().any(|pattern| fits(pattern, column))
    }

    fn is_whole(&self) -> bool {
        self.columns.is_empty() || self.columns.iter().any(|name| name == "*")
    }
}

impl Backfill {
    /// Whether the table is copied without being asked for.
    pub fn covers(&self, table: &TableId) -> bool {
        match self {
            Self::AllExcept(patterns) => !patterns.iter().any(|it| it.matches(table)),
            Self::None => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exclusion_wins_and_columns_exclude_only_themselves() {
        let pattern = |table: &str, columns: &[&str]| Pattern {
            schema: "s".into(),
            table: table.into(),
            columns: columns.iter().map(|&name| name.into()).collect(),
        };
        let selection = Selection {
            include: vec![pattern("a*", &[]), pattern("b", &["id"])],
            exclude: vec![pattern("audit", &[]), pattern("a", &["secret"])],
        };
        let table = |name| TableId::new("s", name);
        assert_eq!(
            ["a", "b", "audit", "c"].map(|it| selection.has_table(&table(it))),
            [true, true, false, false]
        );
        let has = |(name, column)| selection.has_column(&table(name), column);
        assert_eq!(
            [("a", "id"), ("a", "secret"), ("b", "id"), ("b", "x")].map(has),
            [true, false, true, false]
        );
    }
}
