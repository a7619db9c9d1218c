//! What the JSON values at one path have in common, and the column that holds them all.

use std::collections::HashMap;

use rowonce_rows::schema::{MAX_COLUMNS, fold_name, legal_name};
use rowonce_rows::{Field, Type};

use super::key::{Hints, Written};
use super::scalar::Seen;
use crate::input::csv::names::quoted;

/// A nested object with more keys than this is a map, whose keys are data rather than columns.
pub(super) const MAX_NESTED_KEYS: usize = 1000;
/// A longer key still works, but is decoded each time.
const MAX_LITERAL_BYTES: usize = 400;

pub(super) const STRING: u8 = 1;
pub(super) const NUMBER: u8 = 2;
pub(super) const BOOLEAN: u8 = 4;

/// Why values are kept as JSON or text, worded to follow "as".
pub(super) mod why {
    pub(crate) const MIXED: &str = "its values differ in shape";
    pub(crate) const MIXED_TYPES: &str = "its values differ in type";
    pub(crate) const LARGE_NUMBERS: &str = "no numeric type holds all its numbers exactly";
    pub(crate) const NESTED_ARRAYS: &str = "it holds arrays of arrays";
    pub(crate) const NULL_ELEMENTS: &str = "its arrays hold nulls";
    pub(crate) const EMPTY: &str = "its objects are always empty";
    pub(crate) const DEEP: &str = "it is nested more deeply than a STRUCT may be";
    pub(crate) const MANY_KEYS: &str = "it has too many different keys";
    pub(crate) const SAME_KEYS: &str = "two keys of one object would have the same name";
}

#[derive(Default)]
pub(super) enum Shape {
    /// Nothing but nulls so far.
    #[default]
    Unknown,
    Scalar(Scalar),
    Object(Box<Object>),
    Array(Box<Shape>),
    Json(&'static str),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Scalar {
    pub(super) seen: Seen,
    /// A bit each for strings, numbers and booleans.
    pub(super) kinds: u8,
}

#[derive(Default)]
pub(super) struct Object {
    pub(super) members: Vec<Member>,
    /// By folded legal name, as the encoder matches keys.
    indexes: HashMap<String, usize>,
    /// By the string literals that have been met, which spares decoding and folding them again.
    literals: HashMap<Box<[u8]>, usize>,
    /// Guesses a member more quickly still, where keys come in any order.
    pub(super) hints: Hints,
    /// Counts the objects seen here, so that a member can tell that it came twice in one.
    pub(super) visits: u64,
}

pub(super) struct Member {
    name: String,
    /// A spelling that is not a legal name, ready for a note.
    renamed: Option<String>,
    /// The first key, and one that differs from it in more than case.
    key: String,
    rival: Option<String>,
    pub(super) shape: Shape,
    /// The key as it was first written.
    pub(super) written: Option<Written>,
    /// The member that came next last time.
    pub(super) successor: usize,
    pub(super) visited_in: u64,
}

impl Shape {
    pub(super) fn join(&mut self, other: Self) {
        match (&mut *self, other) {
            (_, Self::Unknown) | (Self::Json(_), _) => {}
            (Self::Unknown, other) | (_, other @ Self::Json(_)) => *self = other,
            (Self::Scalar(own), Self::Scalar(other)) => own.join(other),
            (Self::Array(own), Self::Array(other)) => own.join(*other),
            (Self::Object(own), Self::Object(other)) => {
                own.join(*other);
                if own.members.len() > MAX_NESTED_KEYS {
                    *self = Self::Json(why::MANY_KEYS);
                }
            }
            _ => *self = Self::Json(why::MIXED),
        }
    }

    /// How many fields it has, at any depth.
    fn fields(&self) -> usize {
        match self {
            Self::Object(object) => object.columns(),
            Self::Array(element) => element.fields(),
            _ => 0,
        }
    }

    fn into_field(self, name: String, path: &str, notes: &mut Vec<String>) -> Field {
        let mut json = |why| {
            notes.push(format!("column {path:?} is JSON, as {why}"));
            Type::Json
        };
        let kind = match self {
            Self::Unknown => Type::String,
            Self::Json(why) => json(why),
            Self::Object(object) if object.members.is_empty() => json(why::EMPTY),
            Self::Object(object) if object.rival_keys().is_some() => json(why::SAME_KEYS),
            Self::Object(object) => Type::Struct(object.into_fields(&format!("{path}."), notes)),
            Self::Scalar(scalar) if scalar.seen.is_typed() || scalar.kinds == STRING => {
                scalar.seen.kind()
            }
            Self::Scalar(Scalar { kinds: NUMBER, .. }) => {
                notes.push(format!("column {path:?} is STRING, as {}", why::LARGE_NUMBERS));
                Type::String
            }
            Self::Scalar(_) => json(why::MIXED_TYPES),
            Self::Array(element) => {
                let field = element.into_field(name, path, notes);
                return if field.kind == Type::Json { field } else { field.repeated() };
            }
        };
        Field::new(name, kind)
    }
}

impl Scalar {
    #[inline]
    pub(super) fn covers(self, other: Self) -> bool {
        self.seen.covers(other.seen) && other.kinds & !self.kinds == 0
    }

    pub(super) fn join(&mut self, other: Self) {
        self.seen |= other.seen;
        self.kinds |= other.kinds;
    }
}

impl Object {
    pub(super) fn find(&self, key: &str) -> Option<usize> {
        self.indexes.get(&fold_name(&legal_name(key))).copied()
    }

    #[inline]
    pub(super) fn recall(&self, literal: &[u8]) -> Option<usize> {
        self.literals.get(literal).copied()
    }

    /// Notes one way in which a member's key is written.
    pub(super) fn remember(&mut self, literal: &[u8], key: &str, index: usize) {
        if self.literals.len() < 4 * self.members.len() && literal.len() <= MAX_LITERAL_BYTES {
            self.literals.insert(literal.into(), index);
        }
        let member = &mut self.members[index];
        member.meet(key);
        if member.renamed.is_none() && legal_name(key) != key {
            member.renamed = Some(quoted(key));
        }
    }

    /// Adds a member that [`Self::find`] did not find.
    pub(super) fn add(&mut self, key: &str, written: &[u8]) -> usize {
        let written = (written.len() <= MAX_LITERAL_BYTES).then(|| Written::new(written));
        let name = legal_name(key).into_owned();
        let index = self.members.len();
        self.indexes.insert(fold_name(&name), index);
        self.members.push(Member {
            name,
            renamed: None,
            key: cut(key).into(),
            rival: None,
            shape: Shape::Unknown,
            written,
            successor: index + 1,
            visited_in: 0,
        });
        index
    }

    pub(super) fn join(&mut self, other: Self) {
        for member in other.members {
            let next = self.members.len();
            let index = *self.indexes.entry(fold_name(&member.name)).or_insert(next);
            match self.members.get_mut(index) {
                Some(own) => {
                    member.rival.iter().chain([&member.key]).for_each(|key| own.meet(key));
                    own.renamed = own.renamed.take().or(member.renamed);
                    own.shape.join(member.shape);
                }
                None => self.members.push(member),
            }
        }
    }

    /// Two different keys that have the same legal name.
    pub(super) fn rival_keys(&self) -> Option<[&str; 2]> {
        self.members.iter().find_map(|member| Some([&*member.key, member.rival.as_ref()?]))
    }

    /// Keeps the largest members as JSON until a table can hold the rest. False if none can.
    pub(super) fn shrink_to_a_table(&mut self) -> bool {
        let mut columns = self.columns();
        if columns > MAX_COLUMNS {
            let mut members: Vec<_> = self.members.iter_mut().collect();
            members.sort_by_cached_key(|member| member.shape.fields());
            while columns > MAX_COLUMNS
                && let Some(largest) = members.pop()
            {
                columns -= largest.shape.fields();
                largest.shape = Shape::Json(why::MANY_KEYS);
            }
        }
        columns <= MAX_COLUMNS
    }

    pub(super) fn into_fields(self, prefix: &str, notes: &mut Vec<String>) -> Vec<Field> {
        let field = |member: Member| {
            let path = format!("{prefix}{}", member.name);
            notes.extend(member.renamed.map(|key| format!("key {key} is loaded as {path:?}")));
            member.shape.into_field(member.name, &path, notes)
        };
        self.members.into_iter().map(field).collect()
    }

    fn columns(&self) -> usize {
        self.members.iter().map(|member| 1 + member.shape.fields()).sum()
    }
}

impl Member {
    fn meet(&mut self, key: &str) {
        let key = cut(key);
        if self.rival.is_none() && key != self.key && fold_name(key) != fold_name(&self.key) {
            self.rival = Some(key.into());
        }
    }
}

fn cut(key: &str) -> &str {
    &key[..key.floor_char_boundary(MAX_LITERAL_BYTES)]
}
