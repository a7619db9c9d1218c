//! `tabledata.list`

use rowonce_rows::Schema;
use rowonce_rows::arrow::Printer;
use rowonce_transport::Result;
use rowonce_wire::TableName;

use crate::log::Moment;
use crate::read::select_fields;
use crate::scan::Selection;
use crate::stored::damaged;
use crate::{Warehouse, invalid, workers};

/// A page ends with the row that takes it past this.
const PAGE_BYTES: usize = 10 << 20;

/// Which rows a page has, and how they are spelled.
#[derive(Clone, Debug, Default)]
pub struct RowRequest {
    /// That of the page before, whose snapshot then holds. It takes the place of `start`.
    pub page_token: String,
    /// The index of the first row.
    pub start: u64,
    /// The most rows.
    pub limit: Option<u64>,
    /// Dotted paths. None at all means every column.
    pub fields: Vec<String>,
    /// Whether a TIMESTAMP is in microseconds rather than seconds.
    pub int64_timestamps: bool,
}

/// Some rows of a table.
#[derive(Debug)]
pub struct RowPage {
    /// Their columns.
    pub schema: Schema,
    /// Each as `{"f":[…]}`, with commas between.
    pub rows: Vec<u8>,
    /// How many the whole table has.
    pub total: u64,
    /// The token for the rows that follow, if any do.
    pub next: Option<String>,
}

impl Warehouse {
    /// One page of a table's rows, in commit order.
    pub async fn list_rows(&self, name: &TableName, request: &RowRequest) -> Result<RowPage> {
        let (snapshot, start) = match &*request.page_token {
            "" => (self.snapshot(name, None).await?, request.start),
            token => {
                let (log, moment, start) = parse_token(token)
                    .ok_or_else(|| invalid("pageToken must be one that an earlier page gave"))?;
                (self.history_of(name, log).await?.at(moment)?, start)
            }
        };
        let schema = select_fields(&snapshot.shape.schema, &request.fields)?;
        let total = self.count(&snapshot).await?;
        let end = request.limit.map_or(total, |limit| total.min(start.saturating_add(limit)));
        let selection = Selection { columns: schema.clone(), predicate: None };
        let mut scan = self.scan(snapshot.clone(), selection, snapshot.positions(), start).await?;
        let (printer, in_micros) = (Printer::new(&schema), request.int64_timestamps);
        let (mut rows, mut next) = (Vec::new(), start);
        while next < end
            && rows.len() < PAGE_BYTES
            && let Some(batch) = scan.next().await?
        {
            let batch = batch.slice(0, (batch.num_rows() as u64).min(end - next) as usize);
            let printer = printer.clone();
            let print =
                move || (printer.write_rest(&batch, in_micros, PAGE_BYTES, &mut rows), rows);
            let printed;
            (printed, rows) = workers::run(print).await?;
            next += printed.map_err(damaged)? as u64;
        }
        let (log, Moment { rows: positions, revision }) = (&snapshot.log, snapshot.moment);
        let next = (next < total).then(|| format!("1-{log}-{positions}-{revision}-{next}"));
        Ok(RowPage { schema, rows, total, next })
    }
}

fn parse_token(token: &str) -> Option<(&str, Moment, u64)> {
    let ["1", log, rows, revision, start] = token.split('-').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some((
        log,
        Moment { rows: rows.parse().ok()?, revision: revision.parse().ok()? },
        start.parse().ok()?,
    ))
}
