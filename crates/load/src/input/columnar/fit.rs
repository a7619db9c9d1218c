//! Matches the fields of a file to the columns of a table, by name and at every level.

use std::collections::HashSet;
use std::sync::Arc;

use rowonce_rows::schema::{MAX_COLUMNS, fold_name};
use rowonce_rows::{Field, Mode, Schema, Type};

use super::Opened;
use super::flaw::{Flaw, Result};
use super::scalar::Rules;
use super::shape::{Member, Scalar, Shape, ShapeId, Shapes};
use crate::input::csv::names;
use crate::input::{Input, InputError};

/// Each branch of a union is matched anew, so nested unions multiply.
const MAX_FITS: usize = 20 * MAX_COLUMNS;

/// Binds the files of one input.
#[derive(Default)]
pub(in crate::input) struct Binder {
    /// For each file up to the last that was bound, unless it is text.
    pub(in crate::input) files: Vec<Option<Arc<Fitted>>>,
    said: HashSet<String>,
}

/// How the rows of a file become those of a table.
pub(in crate::input) struct Fitted {
    pub(super) shapes: Shapes,
    pub(super) row: Fit,
    pub(super) rules: Rules,
}

/// How a value goes into its place.
pub(super) enum Fit {
    Scalar(Scalar, Type),
    Json(ShapeId),
    /// The column of each member, unless it is left out.
    Record(Vec<Option<(String, Fit)>>),
    List(Box<Fit>),
    Union(Vec<Fit>),
    /// As the only field of a record, which is NULL if the value is a NULL list.
    Wrapped {
        name: String,
        is_list: bool,
        inner: Box<Fit>,
    },
    /// Only NULL will do.
    Misfit {
        is_list: bool,
    },
}

struct Matcher<'a> {
    shapes: &'a Shapes,
    count: usize,
    renamed: Vec<String>,
    unknown: Vec<String>,
    absent: Vec<String>,
    required: Vec<String>,
}

impl Binder {
    /// Returns notes that have not been given yet.
    pub(in crate::input) fn bind(
        &mut self,
        input: &Input,
        index: usize,
        table: &Schema,
    ) -> Result<Vec<String>, InputError> {
        let (file, options) = (input.file(index), input.options());
        let Opened { shapes, note, pandas, .. } = super::open(file, options)?;
        let rules = Rules::new(file.dialect.format, options);
        let mut notes = Vec::new();
        // Many files are usually alike.
        let earlier = self.files.last().cloned().flatten();
        let is_alike = |it: &Arc<Fitted>| it.shapes == shapes && it.rules == rules;
        let fitted = match earlier.filter(is_alike) {
            Some(earlier) => earlier,
            None => {
                let row = Matcher::run(&shapes, table, options.ignore_unknown_values, &mut notes);
                Fitted { row: row.map_err(|flaw| flaw.explain(file, 0))?, shapes, rules }.into()
            }
        };
        self.files.resize(index, None);
        self.files.push(Some(fitted));
        notes.extend(super::pandas::note_on_periods(&pandas));
        notes.retain(|note| self.said.insert(note.clone()));
        notes.extend(note.map(String::from));
        Ok(notes.iter().map(|note| format!("{}: {note}", file.source.path.display())).collect())
    }
}

impl<'a> Matcher<'a> {
    fn run(
        shapes: &'a Shapes,
        table: &Schema,
        drops_unknown: bool,
        notes: &mut Vec<String>,
    ) -> Result<Fit> {
        let [renamed, unknown, absent, required] = <_>::default();
        let mut matcher = Self { shapes, count: 0, renamed, unknown, absent, required };
        let row = matcher.record(shapes.columns(), table.fields(), "")?;
        let Self { renamed, unknown, absent, required, .. } = matcher;
        let matches_none = row.iter().all(Option::is_none);
        if !unknown.is_empty() && (matches_none || !drops_unknown) {
            let drop = if matches_none {
                ""
            } else {
                ", or --ignore-unknown-values to leave such columns out"
            };
            return Err(Flaw::refused(format!(
                "has {}, which the table lacks; pass --add-columns{drop}",
                names::list(&unknown)
            )));
        }
        if !required.is_empty() {
            return Err(Flaw::refused(format!(
                "lacks the REQUIRED {}; add that to the file, or load into a table where it is \
                 NULLABLE",
                names::list(&required)
            )));
        }
        notes.extend(renamed);
        let lists = [
            ("left out, as not in the table", unknown),
            ("left empty, as not in the file", absent),
        ];
        let lists = lists.iter().filter(|(_, list)| !list.is_empty());
        notes.extend(lists.map(|(what, list)| format!("{what}: {}", names::list(list))));
        Ok(Fit::Record(row))
    }

    fn record(
        &mut self,
        members: &[Member],
        fields: &[Field],
        parent: &str,
    ) -> Result<Vec<Option<(String, Fit)>>> {
        let given: Vec<_> = members.iter().map(|member| member.name.clone()).collect();
        let columns: Vec<_> = fields.iter().map(|field| field.name.clone()).collect();
        let (mut fits, mut is_filled) = (Vec::new(), vec![false; fields.len()]);
        self.count += members.len() + fields.len();
        if self.count > MAX_FITS {
            return Err(Flaw::refused("has too many fields in nested unions; load them as JSON"));
        }
        for (member, found) in members.iter().zip(names::resolve(&given, &columns)) {
            let own = format!("{parent}{}", member.name);
            let Some(index) = found else {
                self.unknown.push(own);
                fits.push(None);
                continue;
            };
            let (field, path) = (&fields[index], format!("{parent}{}", columns[index]));
            if fold_name(&member.name) != fold_name(&field.name) {
                self.renamed.push(format!("column {} is loaded as {path:?}", names::quoted(&own)));
            }
            is_filled[index] = true;
            let fit = self.fit(member.shape, field, field.mode == Mode::Repeated, &path)?;
            fits.push(Some((field.name.clone(), fit)));
        }
        for (field, _) in fields.iter().zip(is_filled).filter(|(_, is_filled)| !is_filled) {
            let list =
                if field.mode == Mode::Required { &mut self.required } else { &mut self.absent };
            list.push(format!("{parent}{}", field.name));
        }
        Ok(fits)
    }

    /// `is_array` is false for the elements of a REPEATED field.
    fn fit(&mut self, shape: ShapeId, field: &Field, is_array: bool, path: &str) -> Result<Fit> {
        let shapes = self.shapes;
        self.count += 1;
        Ok(match (&shapes[shape], &field.kind) {
            (Shape::Scalar(scalar), kind) if is_array || *kind != Type::Json => {
                Fit::Scalar(*scalar, kind.clone())
            }
            // Here text is JSON, and anywhere deeper it is a string.
            (Shape::Scalar(text @ (Scalar::Text | Scalar::Json)), _) => {
                Fit::Scalar(*text, Type::Json)
            }
            (_, Type::Json) if !is_array => Fit::Json(shape),
            (Shape::Scalar(_), _) => Fit::Json(shape),
            (Shape::Union(branches), _) => {
                let fits = branches.iter().map(|&branch| self.fit(branch, field, is_array, path));
                Fit::Union(fits.collect::<Result<_>>()?)
            }
            (Shape::List { element, .. }, _) if is_array => {
                Fit::List(self.fit(*element, field, false, path)?.into())
            }
            (Shape::List { element, wrapping, .. }, _) => match only_field(field, &wrapping.list) {
                Some(list) if list.mode == Mode::Repeated => {
                    let inner = match only_field(list, &wrapping.element) {
                        Some(item) => Fit::Wrapped {
                            name: item.name.clone(),
                            is_list: false,
                            inner: self
                                .fit(*element, item, item.mode == Mode::Repeated, path)?
                                .into(),
                        },
                        None => self.fit(*element, list, false, path)?,
                    };
                    let inner = Fit::List(inner.into()).into();
                    Fit::Wrapped { name: list.name.clone(), is_list: true, inner }
                }
                _ => Fit::Misfit { is_list: true },
            },
            (Shape::Record { members, .. }, Type::Struct(fields)) if !is_array => {
                Fit::Record(self.record(members, fields, &format!("{path}."))?)
            }
            (Shape::Record { members, .. }, Type::Range(of)) if !is_array => {
                Fit::Record(self.record(members, &of.bounds(), &format!("{path}."))?)
            }
            (Shape::Record { .. }, _) => Fit::Misfit { is_list: false },
        })
    }
}

/// The field of a STRUCT that stands for one of the groups around Parquet's lists.
fn only_field<'a>(record: &'a Field, name: &Option<String>) -> Option<&'a Field> {
    // The usual writers differ in these names alone.
    let plain = |name: &str| match &*fold_name(name) {
        "item" | "array_element" => "element".to_owned(),
        "bag" => "list".to_owned(),
        other => other.to_owned(),
    };
    let Type::Struct(fields) = &record.kind else { return None };
    let name = plain(name.as_ref()?);
    fields.first().filter(|only| fields.len() == 1 && plain(&only.name) == name)
}
