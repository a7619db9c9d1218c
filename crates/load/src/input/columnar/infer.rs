//! The schema of a new table, from the types that the files declare.

use rowonce_rows::schema::{MAX_COLUMNS, MAX_DEPTH};
use rowonce_rows::{Mode, RangeOf, Schema, SchemaError, Type};

use super::evidence::{self, Evidence};
use super::flaw::Flaw;
use super::merge::{self, Column, Kind};
use super::scalar::Rules;
use super::shape::{Member, Scalar, Shape, ShapeId, Shapes, Wrapping, Zone};
use super::{Opened, decimal};
use crate::input::csv::names;
use crate::input::{Input, InputError, OnProgress, ReadOptions};

/// Chooses the columns for one file.
struct Chooser<'a> {
    shapes: &'a Shapes,
    evidence: &'a [Evidence],
    options: &'a ReadOptions,
    rules: Rules,
    /// The records around the place that is being looked at.
    around: Vec<ShapeId>,
    count: usize,
    remarks: &'a mut Vec<(Remark, Vec<String>)>,
}

/// What is said about a list of columns.
type Remark = &'static str;

const NESTED: Remark = "loaded as JSON, since BigQuery has no arrays of arrays";
const NULL_ELEMENTS: Remark = "loaded as JSON, since BigQuery's arrays cannot hold NULL";
const MIXED: Remark = "loaded as JSON, since they are unions of several types";
const NO_STRUCT: Remark = "loaded as JSON, since no STRUCT is empty, recursive or over 15 deep";
const NULL_ARRAYS: Remark = "NULL is loaded as an empty array, since BigQuery has no NULL arrays";
const NANOSECONDS: Remark =
    "loaded as STRING, to keep their nanoseconds; --cut-nanoseconds makes them times";
const UNSIGNED: Remark = "loaded as NUMERIC, since some values are beyond INT64";

/// The schema, and notes on it.
pub(in crate::input) fn infer(
    input: &Input,
    progress: &OnProgress,
) -> Result<(Schema, Vec<String>), InputError> {
    let (mut columns, mut remarks, options) = (Vec::new(), Vec::new(), input.options());
    for file in input.0.files.iter().filter(|file| file.dialect.format.is_columnar()) {
        let Opened { shapes, mut rows, .. } = super::open(file, options)?;
        let evidence =
            evidence::gather(file, (&shapes, &mut *rows), |at| progress(file.bytes_before + at))?;
        let mut chooser = Chooser {
            shapes: &shapes,
            evidence: &evidence,
            options,
            rules: Rules::new(file.dialect.format, options),
            around: vec![shapes.row],
            count: 0,
            remarks: &mut remarks,
        };
        let own = chooser.members(shapes.columns(), "").map_err(InputError::Schema)?;
        if columns.is_empty() {
            columns = own;
        } else if let Err(conflict) = merge::merge(&mut columns, own, "") {
            let problem = format!("has {conflict}; load them into two tables, or pass --schema");
            return Err(Flaw::refused(problem).explain(file, 0));
        }
    }
    let schema =
        Schema::new(columns.into_iter().map(Column::into_field)).map_err(InputError::Schema)?;
    let note =
        |(remark, paths): (Remark, Vec<String>)| format!("{}: {remark}", names::list(&paths));
    Ok((schema, remarks.into_iter().map(note).collect()))
}

impl Chooser<'_> {
    fn members(&mut self, members: &[Member], parent: &str) -> Result<Vec<Column>, SchemaError> {
        self.count += members.len();
        if self.count > MAX_COLUMNS {
            return Err(SchemaError::TooManyColumns);
        }
        let given: Vec<_> = members.iter().map(|member| member.name.clone()).collect();
        let column = |(member, name): (&Member, String)| {
            let mut column = self.column(&name, member.shape, &format!("{parent}{name}"))?;
            // A union of Arrow's has no NULL of its own, but its branches have.
            let is_union = matches!(self.shapes[member.shape], Shape::Union(_));
            if member.is_required && column.mode == Mode::Nullable && !is_union {
                column.mode =
                    if matches!(column.kind, Kind::Unknown) { column.mode } else { Mode::Required };
            }
            Ok(Column { description: member.description.clone(), ..column })
        };
        members.iter().zip(names::unique(&given)).map(column).collect()
    }

    fn column(&mut self, name: &str, shape: ShapeId, path: &str) -> Result<Column, SchemaError> {
        let (shapes, evidence) = (self.shapes, self.evidence[shape]);
        let keeps_groups = self.options.parquet_enable_list_inference == Some(false);
        let has_room = |levels| self.around.len() + levels <= MAX_DEPTH + 1;
        let kind = match &shapes[shape] {
            Shape::Scalar(scalar) => self.scalar(*scalar, evidence, path),
            Shape::Record { members, is_range } => {
                match self.range(members).filter(|_| *is_range) {
                    Some(of) => Kind::Plain(Type::Range(of)),
                    None if members.is_empty() || !has_room(1) || self.around.contains(&shape) => {
                        self.json(NO_STRUCT, path)
                    }
                    None => Kind::Record(
                        self.within(shape, |this| this.members(members, &format!("{path}.")))?,
                    ),
                }
            }
            Shape::Union(branches) => self.union(branches, path),
            Shape::List {
                element, wrapping: Wrapping { list: Some(list), element: item }, ..
            } if keeps_groups && has_room(2) => {
                let inner = self.within(shape, |this| match item {
                    Some(item) => {
                        let item = this.within(shape, |this| this.column(item, *element, path))?;
                        Ok(Column::new(list, Kind::Record(vec![item]), Mode::Repeated))
                    }
                    None => this.array(list, *element, Evidence::default(), path),
                })?;
                match inner.mode {
                    Mode::Repeated => Kind::Record(vec![inner]),
                    _ => inner.kind,
                }
            }
            Shape::List { element, .. } => return self.array(name, *element, evidence, path),
        };
        Ok(Column::new(name, kind, Mode::Nullable))
    }

    fn array(
        &mut self,
        name: &str,
        element: ShapeId,
        list: Evidence,
        path: &str,
    ) -> Result<Column, SchemaError> {
        let obstacle = match self.shapes[element] {
            Shape::List { .. } => NESTED,
            _ if list.has_null_element => NULL_ELEMENTS,
            _ => {
                if list.has_null {
                    self.remark(NULL_ARRAYS, path);
                }
                return Ok(Column { mode: Mode::Repeated, ..self.column(name, element, path)? });
            }
        };
        Ok(Column::new(name, self.json(obstacle, path), Mode::Nullable))
    }

    /// Branches that differ only in width, such as `int` and `long`, are one type.
    fn union(&mut self, branches: &[ShapeId], path: &str) -> Kind {
        let mut only = None;
        for &branch in branches {
            let evidence = self.evidence[branch];
            let kind = match self.shapes[branch] {
                Shape::Scalar(scalar) if !evidence.has_nanoseconds => {
                    self.scalar(scalar, evidence, path)
                }
                _ => return self.json(MIXED, path),
            };
            match kind {
                Kind::Plain(kind) if *only.get_or_insert_with(|| kind.clone()) != kind => {
                    return self.json(MIXED, path);
                }
                _ => {}
            }
        }
        only.map_or(Kind::Unknown, Kind::Plain)
    }

    fn range(&self, bounds: &[Member]) -> Option<RangeOf> {
        let [start, end] = bounds else { return None };
        let is_range = [&start.name, &end.name] == ["start", "end"]
            && self.shapes[start.shape] == self.shapes[end.shape];
        match self.shapes[start.shape] {
            _ if !is_range || self.rules.counts_times => None,
            Shape::Scalar(Scalar::Date(_)) => Some(RangeOf::Date),
            Shape::Scalar(Scalar::Instant(_, Zone::Local) | Scalar::DateTimeText) => {
                Some(RangeOf::DateTime)
            }
            Shape::Scalar(Scalar::Instant(..)) => Some(RangeOf::Timestamp),
            _ => None,
        }
    }

    fn scalar(&mut self, scalar: Scalar, evidence: Evidence, path: &str) -> Kind {
        Kind::Plain(match scalar {
            Scalar::Null => return Kind::Unknown,
            Scalar::Date(_) | Scalar::Time(_) | Scalar::Instant(..) if self.rules.counts_times => {
                Type::Int64
            }
            Scalar::DateTimeText if self.rules.counts_times => Type::String,
            _ if evidence.has_nanoseconds && !self.rules.cuts_nanoseconds => {
                self.remark(NANOSECONDS, path);
                Type::String
            }
            _ if evidence.is_beyond_int64 => {
                self.remark(UNSIGNED, path);
                Type::Numeric
            }
            Scalar::Bool => Type::Bool,
            Scalar::Integer | Scalar::Unsigned => Type::Int64,
            Scalar::Float => Type::Float64,
            Scalar::Decimal { precision, scale } => {
                decimal::choose(precision, scale, &self.options.decimal_target_types)
            }
            Scalar::Enum if self.options.parquet_enum_as_string == Some(false) => Type::Bytes,
            Scalar::Text | Scalar::Enum | Scalar::Uuid => Type::String,
            Scalar::Json => Type::Json,
            Scalar::Geography => Type::Geography,
            Scalar::Bytes => Type::Bytes,
            Scalar::Date(_) => Type::Date,
            Scalar::Time(_) => Type::Time,
            Scalar::DateTimeText | Scalar::Instant(_, Zone::Local) => Type::DateTime,
            Scalar::Instant(..) => Type::Timestamp,
            Scalar::Duration(_) | Scalar::Interval(_) => Type::Interval,
        })
    }

    fn within<T>(&mut self, record: ShapeId, choose: impl FnOnce(&mut Self) -> T) -> T {
        self.around.push(record);
        let chosen = choose(self);
        self.around.pop();
        chosen
    }

    fn json(&mut self, reason: Remark, path: &str) -> Kind {
        self.remark(reason, path);
        Kind::Plain(Type::Json)
    }

    fn remark(&mut self, remark: Remark, path: &str) {
        match self.remarks.iter_mut().find(|(own, _)| *own == remark) {
            Some((_, paths)) if paths.iter().any(|own| own == path) => {}
            Some((_, paths)) => paths.push(path.into()),
            None => self.remarks.push((remark, vec![path.into()])),
        }
    }
}
