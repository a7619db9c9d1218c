//! Shows a stream's progress, its lag and its objects' errors on standard error.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use rowonce_replicate::state::{JobState, Object};
use rowonce_replicate::{Phase, Replicator, Status};

use crate::output::{self, count};

const REDRAW: Duration = Duration::from_millis(200);
const LOOK_AT_OBJECTS: Duration = Duration::from_secs(2);
/// Where there is no terminal, the counts are noted this often if they have changed.
const NOTE_COUNTS: Duration = Duration::from_secs(10);

pub(super) struct Progress {
    replicator: Replicator,
    bar: ProgressBar,
    /// What has been said of the objects, so that it is said once.
    said: HashSet<String>,
    phase: Phase,
}

impl Progress {
    pub(super) async fn new(replicator: &Replicator) -> Result<Self> {
        let style =
            ProgressStyle::with_template("{spinner} {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style);
        let said = replicator.state().objects().await?.iter().filter_map(completion).collect();
        Ok(Self { replicator: replicator.clone(), bar, said, phase: Phase::Starting })
    }

    pub(super) async fn follow<T>(&mut self) -> T {
        let (status, mut noted) = (self.replicator.status(), (Instant::now(), String::new()));
        let mut looks_at = Instant::now() + LOOK_AT_OBJECTS;
        loop {
            tokio::time::sleep(REDRAW).await;
            let status = status.borrow().clone();
            self.show_phase(&status.phase);
            let counts = counts(&status);
            if self.bar.is_hidden() && noted.0.elapsed() >= NOTE_COUNTS && noted.1 != counts {
                output::note(&counts);
                noted = (Instant::now(), counts.clone());
            }
            self.bar.set_message(counts);
            self.bar.tick();
            if Instant::now() >= looks_at {
                // The stream reports a store that fails.
                self.show_objects().await.ok();
                looks_at = Instant::now() + LOOK_AT_OBJECTS.max(20 * looks_at.elapsed());
            }
        }
    }

    pub(super) async fn finish(mut self) -> Result<Vec<Object>> {
        self.bar.finish_and_clear();
        let adjusted = self.replicator.status().borrow().adjusted_values;
        if adjusted > 0 {
            let values = count(adjusted, "value");
            output::note(format_args!(
                "note: {values} beyond BigQuery's range became its limit or NULL"
            ));
        }
        self.show_objects().await
    }

    fn show_phase(&mut self, phase: &Phase) {
        match (std::mem::replace(&mut self.phase, phase.clone()), phase) {
            (old, new) if old == *new => {}
            (_, Phase::Retrying(problem)) => self.note(&format!("retrying: {problem}")),
            (_, Phase::Running) => self.note("Following the log"),
            (_, Phase::Starting) => {}
        }
    }

    async fn show_objects(&mut self) -> Result<Vec<Object>> {
        let objects = self.replicator.state().objects().await?;
        for object in &objects {
            let (table, job) = (&object.table, &object.job);
            let warnings = table
                .warnings
                .iter()
                .map(|it| format!("warning: {}", output::about(&table.id, it)));
            let errors = object.errors().chain(&job.errors).map(|it| output::about(&table.id, it));
            for line in warnings.chain(errors).chain(completion(object)) {
                if self.said.insert(line.clone()) {
                    self.note(line.split('\0').next().unwrap_or_default());
                }
            }
        }
        Ok(objects)
    }

    fn note(&self, line: &str) {
        self.bar.suspend(|| output::note(line));
    }
}

/// The time after the zero tells it from an earlier backfill's.
fn completion(Object { table, job, .. }: &Object) -> Option<String> {
    let rows = count(job.rows, "row");
    (job.state == JobState::Completed)
        .then(|| format!("Backfilled {}: {rows}\0{:?}", table.id, job.ended_nanos))
}

fn counts(status: &Status) -> String {
    if status.phase == Phase::Starting {
        return "Starting, which may have to wait for the source's open transactions".into();
    }
    let (rows, changes) = (count(status.backfilled_rows, "row"), count(status.changes, "change"));
    let backfills = match status.running_backfills {
        0 => String::new(),
        left => format!(" ({} to go)", count(left as u64, "table")),
    };
    format!("{rows} backfilled{backfills}, {changes}, lag {:.1} s", status.lag_ms as f64 / 1000.0)
}
