//! Which of the matching files a run loads.

use std::sync::Arc;

use rowonce_api::words::count;
use rowonce_load::input::{Format, Input};
use rowonce_wire::Code;

use super::folder::blocking;
use super::history::{History, Loaded, TableMark};
use super::intent::File;
use super::journal::some_of;
use super::options::Options;
use super::place::{Found, Place};
use super::without_decorator;
use crate::source::{Failure, Run};
use crate::sources::load_errors::unreadable;

/// As many as one load takes.
const MAX_FILES: usize = 100_000;

/// At least one file, open and in the order of the names.
pub(super) struct Choice {
    pub(super) files: Vec<File>,
    pub(super) input: Input,
    pub(super) is_table_missing: bool,
}

impl Choice {
    /// If there is nothing to load, the log says why.
    pub(super) async fn make(
        run: &Run,
        place: &dyn Place,
        table: &str,
        options: &Options,
    ) -> Result<Option<Self>, Failure> {
        let found = matches(run, place, options).await?;
        if found.is_empty() {
            run.warn(format_args!(
                "Nothing to load: no file with data matches {}",
                place.pattern()
            ));
            return Ok(None);
        }
        let name = without_decorator(table);
        let existing = run.client().find_table(name).await?;
        let mark = TableMark::new(name, existing.as_ref().and_then(|it| it.created_millis));
        let matched = count(found.len() as u64, "file");
        let chosen = match options.replaces {
            true => Some(open_all(run, place, found, options).await?),
            false => open_new(run, place, found, options, mark).await?,
        };
        let Some((files, input)) = chosen else {
            run.info(format_args!("Nothing to load: no new files; {matched} loaded before"));
            return Ok(None);
        };
        if let Some((path, _)) = input.formats().find(|(_, format)| *format != Format::Csv) {
            options.check_without_csv(&format!("{} is none", path.display()))?;
        }
        let is_unnamed = options.read.skip_leading_rows == Some(0)
            && input.formats().any(|(_, format)| format == Format::Csv);
        if existing.is_none() && is_unnamed {
            run.warn(
                "The first line is loaded as a row, since skip_leading_rows is 0; if it is a \
                 header, set that to 1 and delete the table",
            );
        }
        Ok(Some(Self { files, input, is_table_missing: existing.is_none() }))
    }
}

/// An empty file is a marker, or one that is about to be written. It counts only as an export of no
/// rows, which a path that ends in `*` cannot tell from those.
async fn matches(run: &Run, place: &dyn Place, options: &Options) -> Result<Vec<Found>, Failure> {
    let mut found = place.list(run).await?;
    found.sort_unstable_by(|one, other| one.name.cmp(&other.name));
    let (empty, filled): (Vec<_>, Vec<_>) = found.into_iter().partition(|file| file.is_empty);
    if filled.is_empty() && options.replaces && !place.pattern().ends_with('*') {
        return Ok(empty);
    }
    if !empty.is_empty() {
        run.info(format_args!(
            "Skipped as empty: {}",
            some_of(empty.into_iter().map(|it| it.name))
        ));
    }
    Ok(filled)
}

async fn open_new(
    run: &Run,
    place: &dyn Place,
    mut found: Vec<Found>,
    options: &Options,
    table: TableMark,
) -> Result<Option<(Vec<File>, Input)>, Failure> {
    let names = found.iter().map(|file| &*file.name).collect();
    let other_names = |name: &str| place.other_names(name);
    let mut history = History::following(&run.config_state(), names, other_names).await?;
    let earlier = |history: &History, name: &str| {
        history.get(name).filter(|loaded| !loaded.table.is_forerunner_of(table))
    };
    found.retain(|file| earlier(&history, &file.name).is_none_or(|it| it.version != file.version));
    if found.is_empty() {
        return Ok(None);
    } else if found.len() > MAX_FILES {
        let more = count((found.len() - MAX_FILES) as u64, "more file");
        run.warn(format_args!("A run loads {MAX_FILES} files, so the next one takes {more}"));
        found.truncate(MAX_FILES);
    }
    let (files, input) = open_all(run, place, found, options).await?;
    let (mut new, mut touched, mut changed) = (Vec::new(), Vec::new(), Vec::new());
    for (index, file) in files.into_iter().enumerate() {
        match earlier(&history, &file.name) {
            Some(loaded) if loaded.digest == file.digest => {
                // So that the next run need not read it.
                history.set(&file.name, Some(Loaded { version: file.version, ..loaded }));
                touched.push(file.name);
            }
            other => {
                changed.extend(other.map(|_| file.name.clone()));
                new.push((index, file));
            }
        }
    }
    history.save().await?;
    if !touched.is_empty() {
        run.info(format_args!("Skipped as unchanged: {}", some_of(touched.into_iter())));
    }
    if !changed.is_empty() {
        let changed = some_of(changed.into_iter());
        run.warn(format_args!("Changed, so loaded whole beside their earlier rows: {changed}"));
    }
    let (indexes, files): (Vec<_>, Vec<_>) = new.into_iter().unzip();
    Ok((!files.is_empty()).then(|| (files, input.only(indexes))))
}

async fn open_all(
    run: &Run,
    place: &dyn Place,
    found: Vec<Found>,
    options: &Options,
) -> Result<(Vec<File>, Input), Failure> {
    if found.len() > MAX_FILES {
        let problem =
            format!("a run replaces rows with at most {MAX_FILES} files; narrow the path");
        return Err(Failure::permanent(Code::ResourceExhausted, problem));
    }
    let listing = found.iter().map(|file| file.location.clone()).collect();
    let (read, alive) = (options.read.clone(), run.clone());
    let open = move || Input::open_listed(listing, read, Arc::new(move |_| alive.heartbeat()));
    let input = blocking(move || open().map_err(unreadable)).await?;
    place.confirm(&found).await?;
    let file = |(Found { name, version, .. }, digest)| File { name, version, digest };
    Ok((found.into_iter().zip(input.digests()).map(file).collect(), input))
}
