//! The course of a run: learn what became of the last intent, choose files, save a new intent, load
//! them, and remember them.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use rowonce_api::words::count;
use rowonce_client::Checkpoints;
use rowonce_load::Report;

use super::choice::Choice;
use super::history::{History, Loaded, TableMark};
use super::intent::{File, Intent, Totals, forget_load};
use super::journal::{self, Journal};
use super::options::Options;
use super::place::Place;
use super::without_decorator;
use crate::source::{Failure, Run};
use crate::sources::load_errors::failed;
use crate::sources::stored::Record;

const DELETIONS_AT_ONCE: usize = 16;

struct Attempt<'a> {
    run: &'a Run,
    place: &'a dyn Place,
    options: &'a Options,
    state: Arc<dyn Checkpoints>,
    /// Where the intent is saved.
    record: Record,
}

pub(super) async fn attempt(
    run: &Run,
    place: &dyn Place,
    table: &str,
    options: &Options,
) -> Result<(), Failure> {
    let (record, mut last) = Intent::read(run).await?;
    let mut attempt = Attempt { run, place, options, state: run.config_state(), record };
    if let Some(last) = &mut last {
        attempt.conclude(last).await?;
        if let Some(totals) = last.done.filter(|_| last.run == run.name()) {
            journal::log_totals(run, last, totals);
            return Ok(());
        }
    }
    let loaded = attempt.choose_and_load(&run.table(table), &mut last).await;
    let Some(mut intent) = last else { return loaded };
    // A commit that was saved holds even so, and the next attempt would say that.
    if intent.done.is_none() && loaded.as_ref().err().is_none_or(|it| run.ends_with(it)) {
        let ended = attempt.give_up(&mut intent).await;
        ended.or_else(|failure| if failure.is_transient { Err(failure) } else { Ok(()) })?;
    }
    match intent.done.filter(|_| intent.run == run.name()) {
        Some(totals) => journal::log_totals(run, &intent, totals),
        None => loaded?,
    }
    Ok(())
}

impl Attempt<'_> {
    /// Leaves in `last` the intent that is saved.
    async fn choose_and_load(
        &mut self,
        table: &str,
        last: &mut Option<Intent>,
    ) -> Result<(), Failure> {
        let (run, options) = (self.run, self.options);
        let choice = run.unless_stopped(Choice::make(run, self.place, table, options)).await??;
        let Some(Choice { files, input, is_table_missing }) = choice else { return Ok(()) };
        let mut intent = Intent {
            run: run.name().into(),
            table: table.into(),
            replaces: options.replaces,
            creates: is_table_missing,
            files,
            done: None,
        };
        let load = intent.load(run).input(input).max_bad_records(options.max_bad_records);
        let may_be_mirrored = options.replaces && !options.deletes && !is_table_missing;
        if may_be_mirrored && load.has_finished(self.state.clone()).await.map_err(failed)? {
            run.info("Nothing to load: neither the files nor the table have changed");
            return Ok(());
        }
        match last {
            Some(last) if intent.resumes(last) => intent.creates |= last.creates,
            Some(last) if last.done.is_none() => {
                intent.creates |= last.creates && last.table == table;
                last.load(run).abandon(self.state.clone()).await.map_err(failed)?;
                forget_load(&self.state).await?;
            }
            _ => forget_load(&self.state).await?,
        }
        intent.save(&mut self.record).await?;
        let intent = last.insert(intent);

        let journal = Journal::new(run, intent.files.len());
        let hearing = journal.clone();
        let load = load.on_event(move |event| hearing.hear(event)).run(self.state.clone());
        let report = run.unless_stopped(load).await?.map_err(failed)?;
        self.finish(intent, &report, journal.rows()).await
    }

    /// Finishes an intent whose rows are committed, or whose commit is saved.
    async fn conclude(&mut self, intent: &mut Intent) -> Result<(), Failure> {
        if intent.done.is_some() {
            return Ok(());
        }
        let load = intent.load(self.run);
        let Some(report) = load.conclude(self.state.clone()).await.map_err(failed)? else {
            return Ok(());
        };
        if intent.run != self.run.name() {
            let (earlier, rows) = (&intent.run, count(report.written, "row"));
            self.run
                .warn(format_args!("{earlier} ended early, but has loaded {rows} of these files:"));
        }
        self.finish(intent, &report, None).await
    }

    /// Takes back what an intent has left at the destination, unless it turns out to have held.
    async fn give_up(&mut self, intent: &mut Intent) -> Result<(), Failure> {
        self.conclude(intent).await?;
        if intent.done.is_some() {
            return Ok(());
        }
        intent.load(self.run).abandon(self.state.clone()).await.map_err(failed)?;
        forget_load(&self.state).await?;
        // This fails if the run was taken over, and the table is then another's.
        self.record.save(None).await?;
        let client = self.run.client();
        let table = client.find_table(without_decorator(&intent.table)).await?;
        if let Some(table) = table.filter(|_| intent.creates) {
            client.delete_table_if_empty(&table).await?;
        }
        Ok(())
    }

    /// Every step may be repeated.
    async fn finish(
        &mut self,
        intent: &mut Intent,
        report: &Report,
        rows: Option<Vec<u64>>,
    ) -> Result<(), Failure> {
        let name = without_decorator(&intent.table);
        let created = self.run.client().find_table(name).await?.and_then(|it| it.created_millis);
        let table = TableMark::new(name, created);
        let names = intent.files.iter().map(|file| &*file.name).collect();
        let mut history = History::of(&self.state, names).await?;
        for &File { ref name, version, digest } in &intent.files {
            history.set(name, Some(Loaded { version, digest, table }));
        }
        history.save().await?;
        journal::log_files(self.run, &intent.files, rows);
        if self.options.deletes {
            self.delete(&intent.files, &mut history).await?;
        }
        let (written, rejected) = (report.written, report.rejected);
        let done = Some(Totals { files: intent.files.len(), written, rejected });
        let done = Intent { files: Vec::new(), done, ..intent.clone() };
        done.save(&mut self.record).await?;
        *intent = done;
        Ok(())
    }

    /// A file that comes back after its deletion is a new one.
    async fn delete(&self, files: &[File], history: &mut History) -> Result<(), Failure> {
        let delete = |at: usize| self.place.delete(&files[at].name, files[at].version);
        let mut outcomes = stream::iter(0..files.len()).map(delete).buffered(DELETIONS_AT_ONCE);
        let mut gone = 0;
        for File { name, .. } in files {
            match outcomes.next().await.expect("each file has an outcome") {
                Ok(true) => {
                    history.set(name, None);
                    gone += 1;
                }
                Ok(false) => self.run.warn(format_args!("Kept {name}, which has changed since")),
                Err(failure) => self.run.warn(format_args!("Could not delete {name}: {failure}")),
            }
            self.run.heartbeat();
        }
        self.run.info(format_args!("Deleted {}", count(gone, "source file")));
        history.save().await
    }
}
