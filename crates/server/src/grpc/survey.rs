//! Looks a message over before it is decoded.
//!
//! Two bytes on the wire can be an entry of some hundred bytes in memory, so a message's length
//! says little about what decoding it takes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use prost::encoding::{self, DecodeContext, WireType};
use prost::{DecodeError, Message, Name};
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FileDescriptorSet};
use rowonce_transport::Result;
use rowonce_wire::{DESCRIPTOR_SET, Status, invalid};

/// Several for each of the 10,000 columns that a table may have.
const MAX_ENTRIES: usize = 50_000;
/// The largest struct, in a vector that has room for more.
const BYTES_PER_ENTRY: usize = 512;
const ROWS: &str = ".google.cloud.bigquery.storage.v1.ProtoRows";

/// For each message type, the fields that take an entry, with their types' names.
type Shapes = HashMap<String, Vec<(u32, String)>>;

static SHAPES: LazyLock<Shapes> = LazyLock::new(|| {
    let mut shapes = Shapes::new();
    for file in FileDescriptorSet::decode(DESCRIPTOR_SET).expect("codegen wrote it").file {
        add_shapes(&format!(".{}", file.package()), &file.message_type, &mut shapes);
    }
    shapes
});

pub(crate) struct Survey {
    /// About the most that the decoded message takes, but for its rows.
    pub(crate) decoded_bytes: usize,
    /// Each `ProtoRows` in it. A client sends one at most, but protobuf would merge more.
    pub(super) rows: Vec<Field>,
}

/// A length-delimited field, by its place in the whole message.
pub(super) struct Field {
    pub(super) key_at: usize,
    pub(super) content: Range<usize>,
}

impl Survey {
    pub(super) fn of<M: Name>(message: &[u8]) -> Result<Self> {
        Self::of_type(&M::full_name(), message)
    }

    pub(crate) fn of_type(full_name: &str, message: &[u8]) -> Result<Self> {
        let (root, mut rows, mut entries) = (format!(".{full_name}"), Vec::new(), 0);
        let mut unvisited = vec![(&SHAPES[&root], 0..message.len())];
        while let Some((shape, mut rest)) = unvisited.pop() {
            while !rest.is_empty() {
                let Some((number, field)) = next_field(message, &mut rest)? else { continue };
                let Some((_, kind)) = shape.iter().find(|it| it.0 == number) else { continue };
                entries += 1;
                if entries > MAX_ENTRIES {
                    return Err(invalid(format_args!(
                        "the request has more than {MAX_ENTRIES} entries besides its rows; \
                         leave out the types, fields and names that it does not use"
                    )));
                }
                match SHAPES.get(kind) {
                    _ if kind == ROWS => rows.push(field),
                    shape => unvisited.extend(shape.map(|shape| (shape, field.content))),
                }
            }
        }
        Ok(Self { decoded_bytes: message.len() + entries * BYTES_PER_ENTRY, rows })
    }
}

/// Kept short, since it travels in a trailer. The cause is at the end, after the path to it.
pub(super) fn malformed(error: DecodeError) -> Status {
    let problem = error.to_string();
    let tail = &problem[problem.ceil_char_boundary(problem.len().saturating_sub(300))..];
    invalid(format_args!("the request is not valid protobuf: {tail}"))
}

/// Moves `rest` past one field, and returns that with its number if it is length-delimited.
fn next_field(message: &[u8], rest: &mut Range<usize>) -> Result<Option<(u32, Field)>> {
    let (key_at, mut input) = (rest.start, &message[rest.clone()]);
    let mut skip = || -> std::result::Result<_, DecodeError> {
        let (number, wire_type) = encoding::decode_key(&mut input)?;
        let mut value = input;
        encoding::skip_field(wire_type, number, &mut input, DecodeContext::default())?;
        rest.start = rest.end - input.len();
        if wire_type != WireType::LengthDelimited {
            return Ok(None);
        }
        encoding::decode_varint(&mut value)?;
        Ok(Some((number, Field { key_at, content: rest.end - value.len()..rest.start })))
    };
    skip().map_err(malformed)
}

fn add_shapes(scope: &str, messages: &[DescriptorProto], shapes: &mut Shapes) {
    for message in messages {
        let name = format!("{scope}.{}", message.name());
        add_shapes(&name, &message.nested_type, shapes);
        let fields = (message.field.iter())
            .filter(|field| field.r#type() == Type::Message || field.label() == Label::Repeated)
            .map(|field| (field.number().cast_unsigned(), field.type_name().to_owned()));
        shapes.insert(name, fields.collect());
    }
}
