//! The types that a descriptor declares, found by protobuf's scoping rules.

use std::collections::HashMap;

use rowonce_wire::descriptor::DescriptorProto;

use super::DescriptorError;
use super::source::EnumValues;

/// Every message type of a descriptor. The root has index 0.
pub(super) struct Scopes<'a> {
    scopes: Vec<Scope<'a>>,
}

#[derive(Clone)]
pub(super) enum Symbol {
    Message(usize),
    Enum(EnumValues),
}

struct Scope<'a> {
    message: &'a DescriptorProto,
    parent: Option<usize>,
    symbols: HashMap<&'a str, Symbol>,
}

impl<'a> Scopes<'a> {
    pub(super) fn new(root: &'a DescriptorProto) -> Result<Self, DescriptorError> {
        let scope = |message, parent| Scope { message, parent, symbols: HashMap::new() };
        let mut scopes = vec![scope(root, None)];
        let mut index = 0;
        while let Some(&Scope { message, .. }) = scopes.get(index) {
            let messages = (message.nested_type.iter().zip(scopes.len()..))
                .map(|(nested, index)| (nested.name(), Symbol::Message(index)));
            let enums = message.enum_type.iter().map(|it| (it.name(), Symbol::Enum(it.into())));
            for (name, symbol) in messages.chain(enums) {
                if scopes[index].symbols.insert(name, symbol).is_some() {
                    return Err(DescriptorError::invalid(name, "is declared twice"));
                }
            }
            scopes.extend(message.nested_type.iter().map(|nested| scope(nested, Some(index))));
            index += 1;
        }
        Ok(Self { scopes })
    }

    pub(super) fn message(&self, index: usize) -> &'a DescriptorProto {
        self.scopes[index].message
    }

    /// Finds the type that `name` denotes in a field of the message `from`.
    pub(super) fn resolve(&self, from: usize, name: &str) -> Option<Symbol> {
        let absolute = name.strip_prefix('.');
        let mut parts = absolute.unwrap_or(name).split('.');
        let first = parts.next()?;
        let start = absolute.is_none().then_some(from);
        let outermost = std::iter::successors(start, |&index| self.scopes[index].parent)
            .find_map(|index| self.scopes[index].symbols.get(first).cloned())
            .or_else(|| (first == self.message(0).name()).then_some(Symbol::Message(0)))?;
        parts.try_fold(outermost, |symbol, part| match symbol {
            Symbol::Message(index) => self.scopes[index].symbols.get(part).cloned(),
            Symbol::Enum(_) => None,
        })
    }
}
