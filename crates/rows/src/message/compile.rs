//! Resolves the types that a message uses.

use std::collections::HashMap;

use prost::Message;
use rowonce_wire::descriptor::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorSet, Label,
    Type as Proto,
};

use super::MessageTypeError;

pub(super) struct Declared {
    pub(super) name: String,
    /// Sorted by number.
    pub(super) fields: Vec<Member>,
}

pub(super) struct Member {
    pub(super) name: String,
    pub(super) number: u32,
    pub(super) shape: Shape,
    pub(super) is_repeated: bool,
    /// prost writes all members of a oneof where the first one belongs.
    pub(super) is_in_oneof: bool,
    pub(super) when_unset: Unset,
}

pub(super) enum Shape {
    Plain(Proto),
    Enum(Vec<(i32, String)>),
    /// An index into the declared types.
    Message(usize),
    Wrapper(Proto),
    Timestamp,
    Duration,
}

pub(super) enum Unset {
    Null,
    Zero,
    Default(String),
}

#[derive(Clone, Copy)]
enum Symbol<'a> {
    Message { descriptor: &'a DescriptorProto, is_proto3: bool },
    Enum(&'a EnumDescriptorProto),
}

/// All types by their absolute names, and the messages that are in use, in the order found.
#[derive(Default)]
struct Compiler<'a> {
    symbols: HashMap<String, Symbol<'a>>,
    in_use: Vec<String>,
}

pub(super) fn from_files(bytes: &[u8], name: &str) -> Result<Vec<Declared>, MessageTypeError> {
    let files = FileDescriptorSet::decode(bytes).map_err(|error| {
        MessageTypeError(format!("the descriptors are not a FileDescriptorSet: {error}"))
    })?;
    let mut compiler = Compiler::default();
    // Editions say by other means which fields have presence, and prost does not compile them.
    for file in files.file.iter().filter(|file| file.syntax() != "editions") {
        let package = format!(".{}", file.package());
        let scope = package.trim_end_matches('.');
        compiler.declare(scope, &file.message_type, &file.enum_type, file.syntax() == "proto3");
    }
    compiler.compile(name)
}

pub(super) fn from_descriptor(row: &DescriptorProto) -> Result<Vec<Declared>, MessageTypeError> {
    let mut compiler = Compiler::default();
    compiler.declare("", std::slice::from_ref(row), &[], false);
    compiler.compile(row.name())
}

impl<'a> Compiler<'a> {
    fn declare(
        &mut self,
        scope: &str,
        messages: &'a [DescriptorProto],
        enums: &'a [EnumDescriptorProto],
        is_proto3: bool,
    ) {
        for descriptor in messages {
            let name = format!("{scope}.{}", descriptor.name());
            self.declare(&name, &descriptor.nested_type, &descriptor.enum_type, is_proto3);
            self.symbols.insert(name, Symbol::Message { descriptor, is_proto3 });
        }
        self.symbols
            .extend(enums.iter().map(|it| (format!("{scope}.{}", it.name()), Symbol::Enum(it))));
    }

    fn compile(mut self, root: &str) -> Result<Vec<Declared>, MessageTypeError> {
        self.in_use.push(format!(".{}", root.trim_start_matches('.')));
        let mut declared = Vec::new();
        while let Some(name) = self.in_use.get(declared.len()).cloned() {
            let Some(&Symbol::Message { descriptor, is_proto3 }) = self.symbols.get(&name) else {
                return Err(undefined(root));
            };
            let member = |field| self.member(&name, field, is_proto3);
            let mut fields = descriptor.field.iter().map(member).collect::<Result<Vec<_>, _>>()?;
            fields.sort_by_key(|member| member.number);
            declared.push(Declared { name, fields });
        }
        Ok(declared)
    }

    fn member(
        &mut self,
        scope: &str,
        field: &FieldDescriptorProto,
        is_proto3: bool,
    ) -> Result<Member, MessageTypeError> {
        let shape = match (field.r#type(), field.type_name()) {
            (Proto::Group, _) => {
                let problem = format!("{} is a group; declare it as a message", field.name());
                return Err(MessageTypeError(problem));
            }
            (proto, "") => Shape::Plain(proto),
            (_, name) => self.resolve(scope, name).ok_or_else(|| undefined(name))?,
        };
        let is_repeated = field.label() == Label::Repeated;
        let is_in_oneof = field.oneof_index.is_some() && !field.proto3_optional();
        let has_presence = !is_proto3 || is_in_oneof || field.proto3_optional();
        let when_unset = match (&shape, &field.default_value) {
            _ if is_repeated || is_in_oneof => Unset::Null,
            (Shape::Plain(Proto::Bytes), Some(text)) if text.contains('\\') => {
                let problem = format!("the default of {} has escapes; set the field", field.name());
                return Err(MessageTypeError(problem));
            }
            (_, Some(text)) => Unset::Default(text.clone()),
            (Shape::Plain(_) | Shape::Enum(_), None) if !has_presence => Unset::Zero,
            _ => Unset::Null,
        };
        let (name, number) = (field.column_name().into(), field.number().cast_unsigned());
        Ok(Member { name, number, shape, is_repeated, is_in_oneof, when_unset })
    }

    /// Looks for a relative name in its own scope first, and then further out.
    fn resolve(&mut self, scope: &str, name: &str) -> Option<Shape> {
        if let Some(shape) = name.strip_prefix(".google.protobuf.").and_then(well_known) {
            return Some(shape);
        }
        let scopes = std::iter::successors(Some(scope), |scope| Some(scope.rsplit_once('.')?.0));
        let mut candidates = scopes.map(|scope| format!("{scope}.{name}")).chain([name.into()]);
        let absolute = candidates.find(|candidate| self.symbols.contains_key(candidate))?;
        if let Symbol::Enum(descriptor) = self.symbols[&absolute] {
            let values = descriptor.value.iter().map(|value| (value.number(), value.name().into()));
            return Some(Shape::Enum(values.collect()));
        }
        let known = self.in_use.iter().position(|used| *used == absolute);
        Some(Shape::Message(known.unwrap_or_else(|| {
            self.in_use.push(absolute);
            self.in_use.len() - 1
        })))
    }
}

fn well_known(name: &str) -> Option<Shape> {
    Some(Shape::Wrapper(match name {
        "Timestamp" => return Some(Shape::Timestamp),
        "Duration" => return Some(Shape::Duration),
        "BoolValue" => Proto::Bool,
        "Int32Value" => Proto::Int32,
        "Int64Value" => Proto::Int64,
        "UInt32Value" => Proto::Uint32,
        "UInt64Value" => Proto::Uint64,
        "FloatValue" => Proto::Float,
        "DoubleValue" => Proto::Double,
        "StringValue" => Proto::String,
        "BytesValue" => Proto::Bytes,
        _ => return None,
    }))
}

fn undefined(name: &str) -> MessageTypeError {
    MessageTypeError(format!(
        "no proto2 or proto3 file in the descriptors defines {name:?}; give the name with its \
         package, and include the imports"
    ))
}
