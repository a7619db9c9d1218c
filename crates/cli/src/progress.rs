//! Shows a load's events on standard error.

use std::sync::atomic::{AtomicU64, Ordering};

use indicatif::{ProgressBar, ProgressStyle};
use rowonce::load::{Event, Pass};

use crate::output::{self, count};

/// The bar is drawn only on a terminal.
const BAR: &str = "{msg:9} {wide_bar} {bytes}/{total_bytes}  {bytes_per_sec}  {eta} left";
const MAX_REJECTS_SHOWN: u64 = 5;

pub(crate) struct Progress {
    bar: ProgressBar,
    is_verbose: bool,
    rejects: AtomicU64,
}

impl Progress {
    pub(crate) fn new(is_verbose: bool) -> Self {
        let style = ProgressStyle::with_template(BAR).expect("the template is valid");
        Self { bar: ProgressBar::no_length().with_style(style), is_verbose, rejects: 0.into() }
    }

    pub(crate) fn show(&self, event: Event<'_>) {
        let note = match event {
            Event::Began { pass, total_bytes, .. } => return self.begin(pass, total_bytes),
            Event::Advanced { bytes, .. } => return self.bar.set_position(bytes),
            Event::Note(note) => format!("note: {note}"),
            Event::Created(schema) => {
                format!("Created the table with {}", count(schema.fields().len() as u64, "column"))
            }
            Event::Added(columns) => format!("Added to the table: {}", columns.join(", ")),
            Event::Resumed { rows, .. } => format!("Resuming after {}", count(rows, "saved row")),
            Event::Saved { rows, .. } if self.is_verbose => format!("Saved {}", count(rows, "row")),
            Event::Rejected(reject) => match self.rejects.fetch_add(1, Ordering::Relaxed) {
                ..MAX_REJECTS_SHOWN => format!("rejected: {reject}"),
                _ => return,
            },
            Event::Retrying { status, delay, .. } => format!("retrying in {delay:.0?}: {status}"),
            _ => return,
        };
        self.bar.suspend(|| output::note(note));
    }

    pub(crate) fn clear(&self) {
        self.bar.finish_and_clear();
    }

    fn begin(&self, pass: Pass, total_bytes: u64) {
        self.bar.reset();
        self.bar.set_length(total_bytes);
        self.bar.set_message(match pass {
            Pass::Fingerprint => "reading",
            Pass::Infer => "inferring",
            Pass::Check => "checking",
            _ => "loading",
        });
    }
}
