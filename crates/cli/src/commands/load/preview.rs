//! What a dry run shows.

use anyhow::Result;
use rowonce::Schema;
use rowonce::arrow::Printer;
use rowonce::load::Preview;
use serde_json::{Value, json};

use crate::commands::show;
use crate::grid::Grid;
use crate::output::{self, count};

const MAX_CELL_CHARS: usize = 60;

pub(super) fn print(preview: &Preview, schema: &Schema) -> Result<()> {
    for alike in preview.dialects.chunk_by(|(_, one), (_, next)| one == next) {
        let (file, dialect) = &alike[0];
        let line = match alike.len() as u64 - 1 {
            0 => format!("{file}: {dialect}"),
            more => format!("{file} and {}: {dialect}", count(more, "more file")),
        };
        output::line(output::printable(&line))?;
    }
    output::line(format_args!("\n{}", show::columns(schema)))?;
    let Some(rows) = preview.rows.as_ref().filter(|rows| rows.num_rows() > 0) else {
        return Ok(());
    };
    let cells = Printer::new(schema).cells(rows)?.into_iter();
    let cells: Vec<_> = cells.map(|row| row.into_iter().map(shorten).collect()).collect();
    output::line(Grid::new(schema.fields().iter().map(|it| (&*it.name, false))).lines(&cells))
}

pub(super) fn add_to_json(preview: &Preview, schema: &Schema, json: &mut Value) -> Result<()> {
    let mut text = Vec::new();
    if let Some(rows) = &preview.rows {
        Printer::new(schema).write_ndjson(rows, &mut text)?;
    }
    let rows = serde_json::Deserializer::from_slice(&text).into_iter::<Value>();
    let file = |(file, dialect): &(String, String)| json!({"file": file, "dialect": dialect});
    json["files"] = preview.dialects.iter().map(file).collect();
    json["already_loaded"] = preview.has_finished.into();
    json["schema"] = json!(schema);
    json["rows"] = rows.collect::<Result<_, _>>()?;
    Ok(())
}

fn shorten(cell: Option<String>) -> String {
    let cell = cell.unwrap_or("NULL".into());
    match cell.char_indices().nth(MAX_CELL_CHARS) {
        Some((end, _)) => format!("{}…", &cell[..end]),
        None => cell,
    }
}
