//! Finds how the columns of a table are spelled in the files, once a value has made that matter.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowonce_rows::{Field, Mode, Type};

use super::evidence::{self, Holds};
use super::facts::clue;
use super::remarks::Remarks;
use super::scan::Scanner;
use crate::input::bind::Binding;
use crate::input::csv::spelling::{Convention, Doubt, usual_mark};
use crate::input::csv::{layout, names};
use crate::input::{DecimalMark, InputError};

/// How each column is read, by delimiter.
pub(in crate::input) struct Conventions {
    by_delimiter: BTreeMap<u8, Vec<Convention>>,
    pub(in crate::input) notes: Vec<String>,
}

impl Conventions {
    /// Reads all records. `is_late` says that some have been encoded under the presumed convention.
    pub(in crate::input) fn survey(binding: &Binding, is_late: bool) -> Result<Self, InputError> {
        let (fields, rules) = (binding.plan.schema().fields(), &binding.rules);
        let holds = |index: usize| match &fields[index].kind {
            _ if fields[index].mode == Mode::Repeated => Holds::Other,
            Type::Int64 => Holds::WholeNumbers,
            Type::Float64 | Type::Numeric | Type::BigNumeric => Holds::Numbers,
            _ => Holds::Other,
        };
        let is_watched = |(index, field): (usize, &Field)| {
            holds(index) != Holds::Other
                || matches!(field.kind, Type::Date | Type::DateTime | Type::Timestamp)
        };
        let files = binding.starts.iter().zip(&binding.mappings).map(|(&start, mapping)| {
            mapping.as_ref().map(|mapping| (start, Arc::clone(&mapping.placement)))
        });
        let scanner = Scanner {
            input: binding.input.clone(),
            rules: rules.clone(),
            files: files.collect(),
            watched: fields.iter().enumerate().map(is_watched).collect(),
            stops_at_text: false,
        };
        let (mut by_delimiter, mut remarks) = (BTreeMap::new(), Remarks::default());
        for (delimiter, columns) in scanner.run(|_| {})?.evidence {
            let findings = evidence::weigh(&columns, holds, delimiter, rules);
            for (index, (field, finding)) in fields.iter().zip(&findings).enumerate() {
                let Convention { mark, doubts_points, .. } = finding.convention;
                let was_misread = usual_mark(delimiter) == DecimalMark::Point
                    && finding.facts.has(clue::POINT_GROUP)
                    && mark.map_or(doubts_points, |mark| mark == DecimalMark::Comma);
                if is_late && was_misread && holds(index) == Holds::Numbers {
                    return Err(too_late(binding, delimiter, &field.name));
                }
                remarks.reading(*finding, &field.name);
            }
            by_delimiter.insert(delimiter, findings.iter().map(|it| it.convention).collect());
        }
        Ok(Self { by_delimiter, notes: remarks.into_notes() })
    }

    /// `None` if no file with this delimiter has a record.
    pub(in crate::input) fn get(&self, delimiter: u8, column: usize) -> Option<Convention> {
        self.by_delimiter.get(&delimiter).map(|columns| columns[column])
    }
}

fn too_late(binding: &Binding, delimiter: u8, column: &str) -> InputError {
    let has_it = |file| binding.input.file(file).dialect.delimiter == delimiter;
    let start = binding.starts.iter().find(|start| has_it(start.file)).copied().unwrap_or_default();
    let problem = format!(
        "column {} has numbers such as 1.234, but further down the file has decimal commas; {}",
        names::quoted(column),
        Doubt::Mark.remedy()
    );
    layout::refuse(&binding.input, start, problem)
}
