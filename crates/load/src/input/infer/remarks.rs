//! Notes on columns, one for all those of which the same is to be said.

use super::evidence::Finding;
use crate::input::csv::names;
use crate::input::csv::spelling::Doubt;

#[derive(Default)]
pub(super) struct Remarks(Vec<Remark>);

struct Remark {
    /// What stands before and behind the names.
    around: (String, String),
    columns: Vec<String>,
}

impl Remarks {
    pub(super) fn reading(&mut self, finding: Finding, column: &str) {
        if let Some(reading) = finding.reading().filter(|_| finding.doubt().is_none()) {
            self.add(format!("read with {reading}"), String::new(), column);
        }
    }

    pub(super) fn doubt(&mut self, doubt: Doubt, column: &str) {
        let why = match doubt {
            Doubt::Order => "the order of day and month is ambiguous",
            Doubt::Century => "the dates have years of two digits",
            _ => "it is ambiguous whether a point or comma separates thousands",
        };
        let remedy = format!("; for another type, load into a new table and {}", doubt.remedy());
        self.add(format!("loaded as STRING, as {why}"), remedy, column);
    }

    pub(super) fn null_words(&mut self, column: &str) {
        let remedy = "; --null-marker='' keeps them, as text".into();
        self.add("words such as NA are read as NULL".into(), remedy, column);
    }

    pub(super) fn like_versions(&mut self, column: &str) {
        let remedy = "; if they are versions or codes, make them STRING with --schema".into();
        self.add("read as numbers, so that 1.10 equals 1.1".into(), remedy, column);
    }

    pub(super) fn into_notes(self) -> Vec<String> {
        let note = |Remark { around: (before, behind), columns }| {
            format!("{before}: {}{behind}", names::list(&columns))
        };
        self.0.into_iter().map(note).collect()
    }

    fn add(&mut self, before: String, behind: String, column: &str) {
        match self.0.iter_mut().find(|remark| remark.around.0 == before) {
            Some(remark) if remark.columns.iter().any(|known| known == column) => {}
            Some(remark) => remark.columns.push(column.into()),
            None => self.0.push(Remark { around: (before, behind), columns: vec![column.into()] }),
        }
    }
}
