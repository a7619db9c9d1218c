//! Columns as files have them, and the one column that holds those of several files.

use std::collections::HashMap;

use rowonce_rows::schema::fold_name;
use rowonce_rows::{Field, Mode, Type};

/// A column of a table that is still taking shape.
pub(super) struct Column {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) mode: Mode,
    pub(super) description: Option<String>,
}

pub(super) enum Kind {
    /// Nothing but NULL.
    Unknown,
    /// Anything but a STRUCT.
    Plain(Type),
    Record(Vec<Column>),
}

/// Adds the columns of another file. The error says where the two cannot be joined.
pub(super) fn merge(
    own: &mut Vec<Column>,
    others: Vec<Column>,
    parent: &str,
) -> Result<(), String> {
    let mut places: HashMap<_, _> = own.iter().map(|it| fold_name(&it.name)).zip(0..).collect();
    for mut other in others {
        match places.remove(&fold_name(&other.name)) {
            Some(index) => Column::merge(&mut own[index], other, parent)?,
            None => {
                other.relax();
                own.push(other);
            }
        }
    }
    places.into_values().for_each(|index: usize| own[index].relax());
    Ok(())
}

impl Column {
    pub(super) fn new(name: &str, kind: Kind, mode: Mode) -> Self {
        Self { name: name.into(), kind, mode, description: None }
    }

    pub(super) fn into_field(self) -> Field {
        let kind = match self.kind {
            Kind::Unknown => Type::String,
            Kind::Plain(kind) => kind,
            Kind::Record(fields) => {
                Type::Struct(fields.into_iter().map(Self::into_field).collect())
            }
        };
        let mut field = Field::new(self.name, kind);
        (field.mode, field.description) = (self.mode, self.description);
        field
    }

    fn relax(&mut self) {
        if self.mode == Mode::Required {
            self.mode = Mode::Nullable;
        }
    }

    fn merge(&mut self, mut other: Self, parent: &str) -> Result<(), String> {
        let path = format!("{parent}{}", self.name);
        let conflict = format!(
            "{path:?} as {}, where those before it have {}",
            other.describe(),
            self.describe()
        );
        if self.is_taken_by(&other) {
            std::mem::swap(self, &mut other);
            std::mem::swap(&mut self.name, &mut other.name);
        }
        if other.mode != Mode::Required {
            self.relax();
        }
        if other.is_taken_by(self) {
            return Ok(());
        }
        match (&mut self.kind, other.kind) {
            _ if (self.mode == Mode::Repeated) != (other.mode == Mode::Repeated) => {
                return Err(conflict);
            }
            (Kind::Record(own), Kind::Record(others)) => merge(own, others, &format!("{path}."))?,
            (Kind::Plain(own), Kind::Plain(other)) => *own = common(own, &other).ok_or(conflict)?,
            (_, Kind::Unknown) => {}
            (own @ Kind::Unknown, other) => *own = other,
            _ => return Err(conflict),
        }
        Ok(())
    }

    /// Whether the other takes all its values, whatever their modes.
    fn is_taken_by(&self, other: &Self) -> bool {
        let is_single = |it: &Self| it.mode != Mode::Repeated;
        match (&self.kind, &other.kind) {
            (Kind::Unknown, _) if is_single(self) => true,
            // Text would be read as JSON.
            (Kind::Plain(Type::String), _) if is_single(self) => false,
            (_, Kind::Plain(Type::Json)) => is_single(other),
            _ => false,
        }
    }

    fn describe(&self) -> String {
        let kind = match &self.kind {
            Kind::Unknown => "NULL",
            Kind::Plain(kind) => kind.name(),
            Kind::Record(_) => "STRUCT",
        };
        if self.mode == Mode::Repeated { format!("ARRAY<{kind}>") } else { kind.into() }
    }
}

/// A type for the values of both. An integer that a FLOAT64 would round is a bad record there.
fn common(one: &Type, other: &Type) -> Option<Type> {
    use Type::{BigNumeric, Bytes, Float64, Int64, Json, Numeric, Range, String};
    match (one, other) {
        _ if one == other => Some(one.clone()),
        (Int64, wider @ (Numeric | BigNumeric | Float64))
        | (wider @ (Numeric | BigNumeric | Float64), Int64) => Some(wider.clone()),
        (Numeric, BigNumeric) | (BigNumeric, Numeric) => Some(BigNumeric),
        (Bytes, String) | (String, Bytes) => Some(Bytes),
        (Range(_), _) | (_, Range(_)) | (Json, _) | (_, Json) => None,
        (String, _) | (_, String) => Some(String),
        _ => None,
    }
}
