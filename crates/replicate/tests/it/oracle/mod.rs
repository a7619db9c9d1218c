//! The Oracle source, over scripted rows. No test here has met an Oracle server.

mod catalog;
mod connection;
mod log;
mod position;
mod redo;
mod script;
mod server;
mod snapshot;
mod stream;
mod values;

use rowonce_replicate::source::oracle::Oracle;
use rowonce_replicate::source::{
    Change, Copy, Event, Events, Feed, Piece, Position, Result, Rows, Source, Start, TableId,
};
use tokio::sync::{mpsc, watch};

/// What a source fed, up to the end of the log.
#[derive(Debug, Default)]
struct Fed {
    /// The events but `Reached`, such as `T +1,a`, `T 1,a>1,b` and `T -1,b`.
    lines: Vec<String>,
    /// Each position, with the number of lines before it.
    positions: Vec<(usize, Position)>,
    adjusted: u64,
}

impl Fed {
    /// The lines but those of `Begin`.
    fn changes(&self) -> Vec<&str> {
        self.lines.iter().map(String::as_str).filter(|it| !it.starts_with("begin")).collect()
    }

    fn end(&self) -> &Position {
        &self.positions.last().unwrap().1
    }
}

async fn first(source: &Oracle) -> Position {
    source.start(&Start::First, None).await.unwrap()
}

async fn follow(source: &Oracle, from: &Position) -> Result<Fed> {
    let until = source.current_order().await?;
    let ((events, mut batches), (_keep, durable)) =
        (mpsc::channel::<Events>(1), watch::channel(from.clone()));
    let read = async move {
        let (mut fed, mut order, mut is_open) = (Fed::default(), from.order, false);
        while fed.positions.is_empty() || is_open || order < until {
            let Some(batch) = batches.recv().await else { break };
            fed.adjusted += batch.rows.adjusted;
            let row = |index| show(&batch.rows, index);
            for event in &batch.events {
                assert!(is_open || matches!(event, Event::Begin { .. } | Event::Reached(_)));
                fed.lines.push(match event {
                    Event::Reached(position) => {
                        assert!(position.order >= order);
                        (order, is_open) = (position.order, false);
                        fed.positions.push((fed.lines.len(), position.clone()));
                        continue;
                    }
                    &Event::Begin { order: begun, time_ms } => {
                        assert!(begun > order && !is_open);
                        (order, is_open) = (begun, true);
                        format!("begin {order} at {time_ms}")
                    }
                    Event::Change(shape, change) => {
                        let change = match *change {
                            Change::Insert { new } => format!("+{}", row(new)),
                            Change::Delete { old } => format!("-{}", row(old)),
                            Change::Update { old, new } => {
                                format!("{}>{}", old.map(row).unwrap_or_default(), row(new))
                            }
                        };
                        format!("{} {change}", shape.table.name)
                    }
                    Event::Truncate(table) => format!("{} truncated", table.name),
                    Event::Rewritten(table) => format!("{} rewritten", table.name),
                    Event::Unreadable(table, why) => format!("{} unreadable: {why}", table.name),
                    Event::Altered => "altered".into(),
                });
            }
        }
        fed
    };
    let (outcome, fed) = tokio::join!(source.follow(from, Feed { events, durable }), read);
    outcome.map(|()| fed)
}

/// A table's rows, and each resume token with the number of rows before it.
async fn copy(
    source: &Oracle,
    table: &str,
    mut copy: Copy,
) -> Result<(Vec<String>, Vec<(usize, String)>)> {
    let snapshot = source.snapshot(&TableId::new("S", table)).await?;
    if copy.columns.is_empty() {
        copy.columns = snapshot.table().columns.iter().map(|it| it.name.clone()).collect();
    }
    let (out, mut pieces) = mpsc::channel(1);
    let read = async move {
        let (mut rows, mut tokens) = (Vec::new(), Vec::new());
        while let Some(piece) = pieces.recv().await {
            match piece {
                Piece::Rows(piece) => rows.extend((0..piece.len()).map(|it| show(&piece, it))),
                Piece::Resume(token) => tokens.push((rows.len(), token)),
            }
        }
        (rows, tokens)
    };
    let (outcome, copied) = tokio::join!(snapshot.copy(copy, out), read);
    outcome.map(|()| copied)
}

fn show(rows: &Rows, index: usize) -> String {
    let cells = rows.row(index).iter().map(|it| it.map_or("NULL".into(), String::from_utf8_lossy));
    cells.collect::<Vec<_>>().join(",")
}
