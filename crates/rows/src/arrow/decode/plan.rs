//! Matches a descriptor's fields to a table's columns.

use std::collections::{HashMap, HashSet};

use rowonce_wire::descriptor::{DescriptorProto, FieldDescriptorProto, Label, Type as Proto};

use super::DescriptorError;
use super::layout::Layout;
use super::reader::DELIMITED;
use super::scope::{Scopes, Symbol};
use super::source::{Fallback, Source};
use crate::schema::fold_name;
use crate::{Field, Mode, Type};

/// How to read one message into one STRUCT, or a row into the table.
#[derive(Default)]
pub(super) struct Message {
    /// By field number, for the usual small ones.
    dense: Vec<Option<Step>>,
    /// The others, sorted by number.
    sparse: Vec<(u64, Step)>,
    /// What must be settled once a row or an element is complete. A nested STRUCT hands its own
    /// up, since protobuf lets a later occurrence add to it.
    pub(super) duties: Vec<Duty>,
}

/// How to read one field.
pub(super) struct Step {
    pub(super) action: Action,
    /// The wire type of one value.
    pub(super) wire_type: u8,
    /// The same for a single field; for a repeated one, a number that is no wire type.
    pub(super) single_wire_type: u8,
    /// The node that takes the values. A repeated field has its offsets in the node before.
    pub(super) node: usize,
}

/// The preferred form of each common type has its own action; all others share one.
#[repr(u8)]
pub(super) enum Action {
    Bool,
    Int64,
    Double,
    Bytes,
    String,
    Numeric,
    Timestamp,
    Date,
    Message(Box<Message>),
    Convert(Source),
}

/// A check on one node, if its parent is set.
pub(super) struct Duty {
    pub(super) node: usize,
    /// The STRUCT that it is in, unless that is the row or the element itself.
    pub(super) parent: Option<usize>,
    pub(super) rule: Rule,
}

pub(super) enum Rule {
    Required,
    /// If unset, it takes this value.
    Default(Source, Fallback),
    /// It is a RANGE, whose start must be before its end.
    Ordered,
}

impl Message {
    pub(super) fn compile(
        layout: &Layout,
        descriptor: &DescriptorProto,
    ) -> Result<Self, DescriptorError> {
        let mut compiler = Compiler {
            layout,
            scopes: Scopes::new(descriptor)?,
            open: Vec::new(),
            extra: Vec::new(),
            missing: None,
            expanded_bytes: 0,
        };
        let message = compiler.message(0, 0)?;
        if !compiler.extra.is_empty() {
            return Err(DescriptorError::ExtraFields(compiler.extra));
        }
        compiler.missing.map_or(Ok(message), |column| Err(DescriptorError::MissingField(column)))
    }

    #[inline(always)]
    pub(super) fn step(&self, number: u64) -> Option<&Step> {
        if number < self.dense.len() as u64 {
            return self.dense[number as usize].as_ref();
        }
        let index = self.sparse.binary_search_by_key(&number, |(number, _)| *number).ok()?;
        Some(&self.sparse[index].1)
    }

    /// The fields with small numbers, in the order of those.
    pub(super) fn dense_steps(&self) -> impl Iterator<Item = (usize, &Step)> {
        self.dense.iter().enumerate().filter_map(|(number, step)| Some((number, step.as_ref()?)))
    }
}

impl Step {
    pub(super) fn is_repeated(&self) -> bool {
        self.single_wire_type != self.wire_type
    }
}

/// A type that is used in many places is compiled for each. This bounds the total.
const MAX_EXPANDED_BYTES: usize = 16 << 20;
const BYTES_PER_FIELD: usize = 128;
const MAX_FIELD_NUMBER: i32 = (1 << 29) - 1;

struct Compiler<'a> {
    layout: &'a Layout,
    scopes: Scopes<'a>,
    /// The message types being compiled, outermost first.
    open: Vec<usize>,
    extra: Vec<String>,
    missing: Option<String>,
    expanded_bytes: usize,
}

impl Compiler<'_> {
    fn message(&mut self, scope: usize, parent: usize) -> Result<Message, DescriptorError> {
        let (descriptor, nodes) = (self.scopes.message(scope), &self.layout.nodes);
        let children = nodes[parent].children.iter();
        let columns: HashMap<_, _> =
            children.clone().map(|&node| (fold_name(&nodes[node].field.name), node)).collect();
        let (mut numbers, mut filled) = (HashSet::new(), HashSet::new());
        let mut message = Message::default();
        self.open.push(scope);
        for field in &descriptor.field {
            let path = match nodes[parent].path.as_str() {
                "" => field.column_name().to_owned(),
                parent => format!("{parent}.{}", field.column_name()),
            };
            self.check(field, &path)?;
            if !numbers.insert(field.number()) {
                return Err(DescriptorError::invalid(&path, "has the number of another field"));
            }
            let Some(&node) = columns.get(&fold_name(field.column_name())) else {
                self.extra.push(path);
                continue;
            };
            if !filled.insert(node) {
                return Err(DescriptorError::invalid(&path, "names the column of another field"));
            }
            let step = self.field(field, scope, node, &mut message.duties)?;
            let number = field.number() as usize;
            if number <= 2 * nodes[parent].children.len() + 16 {
                message.dense.resize_with(message.dense.len().max(number + 1), || None);
                message.dense[number] = Some(step);
            } else {
                message.sparse.push((number as u64, step));
            }
        }
        self.open.pop();
        message.sparse.sort_by_key(|(number, _)| *number);
        let mut unfilled = children.filter(|node| !filled.contains(node)).map(|&node| &nodes[node]);
        if let Some(required) = unfilled.find(|node| node.field.mode == Mode::Required) {
            self.missing.get_or_insert_with(|| required.path.clone());
        }
        Ok(message)
    }

    fn check(&mut self, field: &FieldDescriptorProto, path: &str) -> Result<(), DescriptorError> {
        self.expanded_bytes +=
            BYTES_PER_FIELD + path.len() + field.type_name().len() + field.default_value().len();
        let problem = if self.expanded_bytes > MAX_EXPANDED_BYTES {
            "takes the descriptor past 16 MiB, with each type written out wherever it is used"
        } else if field.column_name().is_empty() {
            "has no name"
        } else if !(1..=MAX_FIELD_NUMBER).contains(&field.number()) {
            "needs a number from 1 to 536870911"
        } else if field.proto3_optional() {
            "sets proto3_optional; clear that, since the descriptor is read as proto2"
        } else {
            return Ok(());
        };
        Err(DescriptorError::invalid(path, problem))
    }

    fn field(
        &mut self,
        field: &FieldDescriptorProto,
        scope: usize,
        node: usize,
        duties: &mut Vec<Duty>,
    ) -> Result<Step, DescriptorError> {
        let (column, path) = (&self.layout.nodes[node].field, &self.layout.nodes[node].path);
        let repeated = field.label() == Label::Repeated;
        if repeated != (column.mode == Mode::Repeated) {
            return Err(self.mismatch(field, node));
        }
        let node = node + usize::from(repeated);
        let required = column.mode == Mode::Required || field.label() == Label::Required;
        let mut rule = required.then_some(Rule::Required);
        let (action, wire_type) = match self.resolve(field, scope, node)? {
            Resolved::Message(scope) => {
                let mut message = self.message(scope, node)?;
                if matches!(column.kind, Type::Range(_)) {
                    message.duties.push(Duty { node, parent: None, rule: Rule::Ordered });
                }
                if !repeated {
                    let nested = message.duties.drain(..);
                    duties.extend(nested.map(|it| Duty { parent: it.parent.or(Some(node)), ..it }));
                }
                (Action::Message(message.into()), DELIMITED)
            }
            Resolved::Scalar(source) => {
                if let Some(text) = &field.default_value {
                    let value = source.fallback(text).filter(|_| !repeated).ok_or_else(|| {
                        DescriptorError::invalid(
                            path,
                            "has a default_value that is not of its type",
                        )
                    })?;
                    rule = Some(Rule::Default(source.clone(), value));
                }
                (action(&source, column), source.wire_type())
            }
        };
        duties.extend(rule.map(|rule| Duty { node, parent: None, rule }));
        let single_wire_type = if repeated { u8::MAX } else { wire_type };
        Ok(Step { action, wire_type, single_wire_type, node })
    }

    /// Finds a field's type, and checks that it suits the column.
    fn resolve(
        &self,
        field: &FieldDescriptorProto,
        scope: usize,
        node: usize,
    ) -> Result<Resolved, DescriptorError> {
        let (kind, path) = (&self.layout.nodes[node].field.kind, &self.layout.nodes[node].path);
        let invalid = |problem: &str| DescriptorError::invalid(path, problem);
        let proto = field.r#type.map(Proto::try_from).transpose();
        let proto = proto.map_err(|_| invalid("has an unknown type"))?;
        let name = field.type_name();
        let source = match (proto, self.scopes.resolve(scope, name)) {
            (None | Some(Proto::Message), Some(Symbol::Message(scope))) => {
                if self.open.contains(&scope) {
                    return Err(invalid("has a recursive type, which no table can hold"));
                }
                if matches!(kind, Type::Struct(_) | Type::Range(_)) {
                    return Ok(Resolved::Message(scope));
                }
                Source::well_known(name, Some(self.scopes.message(scope)))
            }
            (None | Some(Proto::Enum), Some(Symbol::Enum(values))) => Some(Source::Enum(values)),
            (None | Some(Proto::Message | Proto::Enum), _) => {
                Some(Source::well_known(name, None).ok_or_else(|| {
                    invalid(&format!(
                        "has the type {name:.300}, which is not defined; nest it in the descriptor"
                    ))
                })?)
            }
            (Some(proto), _) => Some(Source::Plain(proto)),
        };
        let source = source.filter(|source| source.fills(kind));
        source.map(Resolved::Scalar).ok_or_else(|| self.mismatch(field, node))
    }

    fn mismatch(&self, field: &FieldDescriptorProto, node: usize) -> DescriptorError {
        let (column, path) = (&self.layout.nodes[node].field, &self.layout.nodes[node].path);
        let prefix = |repeated: bool| if repeated { "repeated " } else { "" };
        let proto = match field.type_name() {
            "" => field.r#type().as_str_name().trim_start_matches("TYPE_").to_lowercase(),
            name => format!("{name:.300}"),
        };
        DescriptorError::Mismatch {
            field: format!("{:.300}.{path}", self.scopes.message(0).name()),
            proto: format!("{}{proto}", prefix(field.label() == Label::Repeated)),
            column: format!("{}{}", prefix(column.mode == Mode::Repeated), column.kind),
        }
    }
}

enum Resolved {
    Message(usize),
    Scalar(Source),
}

fn action(source: &Source, column: &Field) -> Action {
    let unconstrained = column.max_length.is_none() && column.digits.is_none();
    match (source, &column.kind) {
        (Source::Plain(Proto::Bool), Type::Bool) => Action::Bool,
        (Source::Plain(Proto::Int64), Type::Int64) => Action::Int64,
        (Source::Plain(Proto::Double), Type::Float64) => Action::Double,
        (Source::Plain(Proto::Int64), Type::Timestamp) => Action::Timestamp,
        (Source::Plain(Proto::Int32), Type::Date) => Action::Date,
        (Source::Plain(Proto::Bytes), Type::Bytes) if unconstrained => Action::Bytes,
        (Source::Plain(Proto::String), Type::String) if unconstrained => Action::String,
        (Source::Plain(Proto::Bytes), Type::Numeric) if unconstrained => Action::Numeric,
        _ => Action::Convert(source.clone()),
    }
}
