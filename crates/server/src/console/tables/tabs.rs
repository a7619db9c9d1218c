//! What a table's tabs show.

use rowonce_rows::{Field, Mode, Type};
use rowonce_transport::{Result, Table};
use rowonce_warehouse::{RowTexts, StreamSummary, TextRow};
use rowonce_wire::TableName;

use crate::console::visit::Visit;
use crate::console::widgets::{Badge, Command, Pager, Time};
use crate::console::{PAGE, text};

pub(super) struct Rows {
    pub(super) headings: Vec<Heading>,
    pub(super) rows: Vec<Row>,
    pub(super) total: u64,
    pub(super) is_merged: bool,
    pub(super) hidden_columns: usize,
    pub(super) pager: Pager,
    pub(super) load: Command,
    pub(super) cat: Command,
}

pub(super) struct Heading {
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) is_number: bool,
}

pub(super) struct Row {
    pub(super) number: String,
    pub(super) is_delete: bool,
    /// Each with whether it is a number.
    pub(super) cells: Vec<(Option<String>, bool)>,
}

pub(super) struct Columns {
    pub(super) columns: Vec<Column>,
    pub(super) has_notes: bool,
}

pub(super) struct Column {
    /// The path of the STRUCT that holds it, with a last dot.
    pub(super) parent: String,
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) mode: &'static str,
    /// Such as `Primary key`.
    pub(super) roles: Vec<&'static str>,
    pub(super) default: String,
    pub(super) description: String,
}

pub(super) struct Streams {
    pub(super) streams: Vec<Stream>,
    pub(super) has_default: bool,
    pub(super) pager: Pager,
}

pub(super) struct Stream {
    pub(super) id: String,
    pub(super) kind: &'static str,
    pub(super) state: Badge,
    pub(super) rows: String,
    pub(super) created: Time,
    pub(super) active: Time,
}

impl Rows {
    pub(super) fn new(visit: &Visit, table: &Table, texts: RowTexts) -> Self {
        let heading = |field: &Field| Heading {
            name: field.name.clone(),
            kind: match field.mode {
                Mode::Repeated => format!("ARRAY<{}>", field.type_name()),
                _ => field.type_name(),
            },
            is_number: field.mode != Mode::Repeated
                && matches!(
                    field.kind,
                    Type::Int64 | Type::Float64 | Type::Numeric | Type::BigNumeric
                ),
        };
        let headings: Vec<_> = texts.columns.fields().iter().map(heading).collect();
        let row = |TextRow { index, is_delete, cells }| Row {
            number: text::count(index + 1),
            is_delete,
            cells: cells.into_iter().zip(headings.iter().map(|it| it.is_number)).collect(),
        };
        let name = text::shell_word(&format!("{}.{}", table.name.dataset().id(), table.name.id()));
        Self {
            rows: texts.rows.into_iter().map(row).collect(),
            total: texts.total,
            is_merged: texts.is_merged,
            hidden_columns: table.schema.fields().len().saturating_sub(headings.len()),
            headings,
            pager: Pager::by_index(visit, PAGE.into(), texts.total),
            load: Command { text: visit.command(&format!("load {name} rows.csv")) },
            cat: Command { text: visit.command(&format!("cat {name}")) },
        }
    }
}

impl Columns {
    pub(super) fn new(table: &Table) -> Self {
        let mut columns = Vec::new();
        push_columns(table.schema.fields(), "", &mut columns);
        let setting = |key, field| table.settings.get(key).map(|it| it[field].clone());
        let partitioning =
            setting("timePartitioning", "field").or(setting("rangePartitioning", "field"));
        let clustering = setting("clustering", "fields").map(serde_json::from_value);
        let roles: [(_, Vec<String>); 3] = [
            ("Primary key", table.primary_key()),
            (
                "Partitioning",
                partitioning.iter().filter_map(|it| Some(it.as_str()?.into())).collect(),
            ),
            ("Clustering", clustering.and_then(|it| it.ok()).unwrap_or_default()),
        ];
        for column in columns.iter_mut().filter(|it| it.parent.is_empty()) {
            let has =
                |names: &[String]| names.iter().any(|it| it.eq_ignore_ascii_case(&column.name));
            column.roles = roles.iter().filter(|role| has(&role.1)).map(|role| role.0).collect();
        }
        let has_notes = columns.iter().any(|it| it.default.len() + it.description.len() > 0);
        Self { columns, has_notes }
    }
}

impl Streams {
    pub(super) async fn read(visit: &Visit, table: &TableName) -> Result<Self> {
        let token = visit.query("page");
        let page = visit.app.warehouse.stream_summaries(table, token, PAGE.into()).await?;
        let stream = |it: StreamSummary| Stream {
            id: it.id,
            kind: it.kind.as_str_name(),
            state: Badge::new(match (it.is_open, it.is_committed) {
                (true, _) => "OPEN",
                (_, true) => "COMMITTED",
                _ => "FINALIZED",
            }),
            rows: text::count(it.rows),
            created: Time::relative(Some(it.created_micros / 1_000_000)),
            active: Time::relative(Some(it.active_micros / 1_000_000)),
        };
        let streams = page.items.into_iter().map(stream).collect();
        Ok(Self {
            streams,
            has_default: token.is_empty(),
            pager: Pager::by_token(visit, page.next),
        })
    }
}

fn push_columns(fields: &[Field], parent: &str, columns: &mut Vec<Column>) {
    for field in fields {
        columns.push(Column {
            parent: parent.into(),
            name: field.name.clone(),
            kind: field.type_name(),
            mode: field.mode.name(),
            roles: Vec::new(),
            default: field.default.clone().unwrap_or_default(),
            description: field.description.clone().unwrap_or_default(),
        });
        if let Type::Struct(inner) = &field.kind {
            push_columns(inner, &format!("{parent}{}.", field.name), columns);
        }
    }
}
