//! Parquet: a footer with the schema, and row groups whose columns are put together into rows.

mod column;
mod levels;
mod pages;
mod schema;
mod thrift;
mod values;

use std::collections::VecDeque;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use parquet::file::metadata::ParquetMetaDataReader;
use rowonce_rows::schema::MAX_COLUMNS;

use self::column::{Column, Leaf, Room};
use self::pages::Pages;
use self::schema::{Kind, Layout, Node};
use self::thrift::Value;
use super::flaw::{Flaw, Result, guarded};
use super::shape::MAX_NESTING;
use super::tape::Tape;
use super::{Opened, Rows, arrow, pandas};
use crate::input::source::Ranges;

const MAX_FOOTER_BYTES: usize = 64 << 20;
/// A list takes three.
const MAX_SCHEMA_NODES: usize = 5 * MAX_COLUMNS;

struct File {
    file: Ranges,
    leaves: Vec<Leaf>,
    /// `None` for one that is not wanted.
    columns: Vec<Option<Node>>,
    /// The row groups that are still to come: how many rows each has, and its part of the footer.
    groups: VecDeque<(u64, Bytes)>,
    group: Option<Group>,
    rows_done: u64,
    row_count: u64,
}

struct Group {
    columns: Vec<Option<Column>>,
    room: Room,
    rows_left: u64,
}

pub(super) fn open(file: Ranges) -> Result<Opened> {
    let footer = read_footer(&file)?;
    let [schema, row_count, listed, settings, encryption] =
        Value::parse(&mut &footer[..]).ok_or_else(bad_footer)?.fields([2, 3, 4, 5, 8]);
    if encryption.is_there() {
        return Err(encrypted());
    }
    check_size(schema)?;
    let schema = guarded("its schema", || ParquetMetaDataReader::decode_schema(&footer))?;
    let Layout { mut shapes, leaves, columns } = Layout::of(schema.root_schema())?;
    if let Some(hints) = arrow_schema(settings) {
        arrow::apply_hints(&mut shapes, &hints);
    }
    let group =
        |group: Value| Some((group.fields([3])[0].size()?, footer.slice_ref(group.bytes()?)));
    let groups: VecDeque<_> =
        listed.elements().map(group).collect::<Option<_>>().ok_or_else(bad_footer)?;
    let in_groups = groups.iter().try_fold(0, |sum: u64, (rows, _)| sum.checked_add(*rows));
    // Some writers have left the total at 0.
    let agrees = |sum: &u64| row_count.size().is_some_and(|total| total == *sum || total == 0);
    let row_count = in_groups.filter(agrees).ok_or_else(bad_footer)?;
    let columns = columns.into_iter().map(Some).collect();
    let pandas = pandas::metadata(setting(settings, b"pandas"));
    let rows = File { file, leaves, columns, groups, group: None, rows_done: 0, row_count };
    Ok(Opened { shapes, rows: Box::new(rows), note: None, pandas })
}

impl Rows for File {
    fn next(&mut self, tape: &mut Tape) -> Result<bool> {
        let group = loop {
            match &mut self.group {
                Some(group) if group.rows_left > 0 => break group,
                Some(group) if group.columns.iter().flatten().any(|it| it.next.is_some()) => {
                    return Err(disagreement());
                }
                _ => self.group = None,
            }
            match self.groups.pop_front() {
                Some((0, _)) => {}
                Some((rows, footer)) => self.group = Some(self.open_group(rows, &footer)?),
                None => return Ok(false),
            }
        };
        tape.group(|tape| {
            for column in &self.columns {
                match column {
                    Some(node) => group.copy(node, 0, tape)?,
                    None => tape.null(),
                }
            }
            Ok(())
        })?;
        group.rows_left -= 1;
        self.rows_done += 1;
        Ok(true)
    }

    fn skip(&mut self, rows: u64) -> Result<u64> {
        while let Some((count, _)) = self.groups.pop_front_if(|it| self.rows_done + it.0 <= rows) {
            self.rows_done += count;
        }
        Ok(self.rows_done)
    }

    fn offset(&self) -> u64 {
        let done = u128::from(self.file.len()) * u128::from(self.rows_done);
        (done / u128::from(self.row_count.max(1))) as u64
    }

    fn want(&mut self, wanted: &[bool]) {
        for (column, wanted) in self.columns.iter_mut().zip(wanted) {
            column.take_if(|_| !wanted);
        }
    }
}

impl File {
    fn open_group(&self, rows: u64, footer: &[u8]) -> Result<Group> {
        let [chunks] = Value::Struct(footer).fields([1]);
        let chunks: Vec<_> = chunks.elements().take(self.leaves.len() + 1).collect();
        if chunks.len() != self.leaves.len() {
            return Err(bad_footer());
        }
        let mut room = Room::new(chunks.len());
        let mut columns: Vec<_> = chunks.iter().map(|_| None).collect();
        for index in self.columns.iter().flatten().flat_map(|node| node.columns.clone()) {
            let leaf = &self.leaves[index];
            let pages = Pages::new(&self.file, chunks[index], leaf.most, room.step)?;
            columns[index] = Some(Column::new(leaf, pages, &mut room)?);
        }
        Ok(Group { columns, room, rows_left: rows })
    }
}

impl Group {
    /// `repeated` is the repetition level with which each of the node's columns must go on.
    fn copy(&mut self, node: &Node, repeated: u8, tape: &mut Tape) -> Result<()> {
        let first = self.columns[node.columns.start].as_mut().ok_or_else(disagreement)?;
        let defined = match first.next {
            Some([own, defined]) if own == repeated => defined,
            _ => return Err(disagreement()),
        };
        match &node.kind {
            _ if defined < node.defined => {
                self.pass(node, [repeated, defined]).map(|()| tape.null())
            }
            Kind::Leaf => first.copy(tape, &mut self.room),
            Kind::Record(fields) => {
                tape.group(|tape| fields.iter().try_for_each(|it| self.copy(it, repeated, tape)))
            }
            Kind::List(..) if defined == node.defined => {
                tape.group(|_| self.pass(node, [repeated, defined]))
            }
            Kind::List(again, element) => tape.group(|tape| {
                self.copy(element, repeated, tape)?;
                while self.columns[node.columns.start]
                    .as_ref()
                    .is_some_and(|first| first.next.is_some_and(|[own, _]| own == *again))
                {
                    tape.make_room(0)?;
                    self.copy(element, *again, tape)?;
                }
                Ok(())
            }),
        }
    }

    /// A NULL or an empty list is one entry in each column below it.
    fn pass(&mut self, node: &Node, levels: [u8; 2]) -> Result<()> {
        for column in self.columns[node.columns.clone()].iter_mut().flatten() {
            if column.next != Some(levels) {
                return Err(disagreement());
            }
            column.advance(&mut self.room)?;
        }
        Ok(())
    }
}

fn read_footer(file: &Ranges) -> Result<Bytes> {
    let cut_short = || Flaw::damaged("it does not end as Parquet does, so it may be cut short");
    let end = file.len().checked_sub(8).ok_or_else(cut_short)?;
    let length = match file.read(end..end + 8)?.split_first_chunk() {
        Some((length, b"PAR1")) => u64::from(u32::from_le_bytes(*length)),
        Some((_, b"PARE")) => return Err(encrypted()),
        _ => return Err(cut_short()),
    };
    let start = end.checked_sub(length).ok_or_else(bad_footer)?;
    if length > MAX_FOOTER_BYTES as u64 {
        return Err(Flaw::over_limit("a footer", MAX_FOOTER_BYTES, "write it as several files"));
    }
    Ok(file.read(start..end)?)
}

/// The crate would follow a schema to any depth, and allocate for any number of children.
fn check_size(schema: Value) -> Result<()> {
    let mut children_left: Vec<u64> = Vec::new();
    for (index, element) in schema.elements().enumerate() {
        let children = element.fields([5])[0].integer().unwrap_or(0).unsigned_abs();
        if index >= MAX_SCHEMA_NODES || children > MAX_SCHEMA_NODES as u64 {
            let problem = format!("has more columns than the limit of {MAX_COLUMNS}; write fewer");
            return Err(Flaw::refused(problem));
        }
        children_left.last_mut().into_iter().for_each(|left| *left -= 1);
        children_left.push(children);
        if children_left.len() > MAX_NESTING {
            return Err(Flaw::too_deep());
        }
        while children_left.pop_if(|left| *left == 0).is_some() {}
    }
    Ok(())
}

/// Arrow's writers keep their own schema too, with the types that Parquet has no name for.
fn arrow_schema(settings: Value) -> Option<arrow_schema::Schema> {
    arrow::schema_of_message(&STANDARD.decode(setting(settings, b"ARROW:schema")?).ok()?)
}

fn setting<'a>(settings: Value<'a>, name: &[u8]) -> Option<&'a [u8]> {
    let mut settings = settings.elements().map(|it| it.fields([1, 2]).map(Value::bytes));
    settings.find(|[key, _]| *key == Some(name))?[1]
}

fn bad_footer() -> Flaw {
    Flaw::damaged("its footer cannot be decoded")
}

fn disagreement() -> Flaw {
    Flaw::damaged("its columns do not add up to its rows")
}

fn encrypted() -> Flaw {
    Flaw::refused("is encrypted; write it again without encryption")
}
