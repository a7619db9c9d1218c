//! What a run's log says about its load.

use std::sync::Arc;

use parking_lot::Mutex;
use rowonce_api::words::count;
use rowonce_load::Event;

use super::intent::{File, Intent, Totals};
use crate::source::Run;
use crate::sources::load_errors::in_parameters;

const MAX_REJECTS_LOGGED: u64 = 1000;
const MAX_FILES_LOGGED: usize = 10_000;
const MAX_NAMES_LISTED: usize = 10;

/// Hears the events of one load.
#[derive(Clone)]
pub(in crate::sources) struct Journal {
    run: Run,
    counts: Arc<Mutex<Counts>>,
}

struct Counts {
    /// Of each file, unless an earlier attempt has read some.
    rows: Option<Vec<u64>>,
    rejects: u64,
}

impl Journal {
    pub(in crate::sources) fn new(run: &Run, files: usize) -> Self {
        let counts = Counts { rows: Some(vec![0; files]), rejects: 0 };
        Self { run: run.clone(), counts: Arc::new(counts.into()) }
    }

    pub(in crate::sources) fn hear(&self, event: Event<'_>) {
        let (run, mut counts) = (&self.run, self.counts.lock());
        run.heartbeat();
        match event {
            Event::Read { file, rows, .. } => {
                counts.rows.iter_mut().for_each(|all| all[file] += rows)
            }
            Event::Note(note) => run.info(in_parameters(note)),
            Event::Created(schema) => {
                let columns = schema.fields().iter().map(|it| format!("{} {}", it.name, it.kind));
                run.info(format_args!("Created the table: {}", some_of(columns)));
            }
            Event::Resumed { rows, .. } => {
                counts.rows = None;
                run.info(format_args!("Resuming after {}", count(rows, "saved row")));
            }
            Event::Rejected(reject) if counts.rejects < MAX_REJECTS_LOGGED => {
                counts.rejects += 1;
                run.warn(format_args!("Left out {}", in_parameters(reject)));
            }
            _ => {}
        }
    }

    pub(super) fn rows(&self) -> Option<Vec<u64>> {
        self.counts.lock().rows.take()
    }
}

pub(super) fn log_files(run: &Run, files: &[File], rows: Option<Vec<u64>>) {
    for (index, File { name, .. }) in files.iter().enumerate().take(MAX_FILES_LOGGED) {
        match &rows {
            Some(rows) => run.info(format_args!("Loaded {name}: {}", count(rows[index], "row"))),
            None => run.info(format_args!("Loaded {name}")),
        }
    }
}

pub(super) fn log_totals(run: &Run, intent: &Intent, Totals { files, written, rejected }: Totals) {
    let table = intent.table.rsplit('/').next().unwrap_or_default();
    run.info(format_args!(
        "Loaded {} from {} into {table}{}{}",
        count(written, "row"),
        count(files as u64, "file"),
        if intent.replaces { ", in place of its own" } else { "" },
        match rejected {
            0 => String::new(),
            _ => format!("; {} left out", count(rejected, "bad record")),
        },
    ));
}

/// Up to a few of them.
pub(super) fn some_of(mut names: impl Iterator<Item = String>) -> String {
    let shown = names.by_ref().take(MAX_NAMES_LISTED).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
