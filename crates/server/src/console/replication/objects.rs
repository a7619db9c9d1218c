//! The objects of a stream, with their backfills and errors.

use rowonce_replicate::state::{JobState, Object, Problem, State};
use rowonce_transport::Result;
use rowonce_wire::TableName;

use super::service;
use super::summary::{Complaint, Summary};
use crate::console::link::Link;
use crate::console::visit::Visit;
use crate::console::widgets::{Badge, Pager, Tabs, Time};
use crate::console::{PAGE, tables, text};

/// Their ids are hashes, so all must be read to put them in order.
const MAX_OBJECTS: usize = 5000;
const FILTERS: [(&str, &str); 3] =
    [("", "All"), ("backfilling", "Backfilling"), ("errors", "With errors")];

pub(super) struct Objects {
    pub(super) entries: Vec<Entry>,
    pub(super) total: usize,
    /// How many lie beyond the limit.
    pub(super) unread: usize,
    pub(super) with_errors: usize,
    pub(super) filter: Tabs,
    pub(super) pager: Pager,
}

pub(super) struct Entry {
    pub(super) id: String,
    pub(super) table: String,
    pub(super) destination: String,
    /// If the destination is one of this server's tables.
    pub(super) link: Option<Link>,
    pub(super) state: Badge,
    pub(super) rows: String,
    pub(super) started: Time,
    pub(super) is_running: bool,
    pub(super) errors: Vec<Complaint>,
    pub(super) warnings: Vec<String>,
}

impl Objects {
    pub(super) async fn read(visit: &Visit, stream: &Summary) -> Result<Self> {
        let state = service(visit)?.state(&stream.name);
        let (ids, mut entries) = (state.object_ids().await?, Vec::new());
        for id in ids.iter().take(MAX_OBJECTS) {
            let object = state.object(id).await?;
            entries.extend(object.map(|it| Entry::new(visit, stream.writes_here, &it)));
        }
        let with_errors = entries.iter().filter(|it| !it.errors.is_empty()).count();
        entries.retain(|entry| match visit.query("show") {
            "backfilling" => entry.is_running,
            "errors" => !entry.errors.is_empty(),
            _ => true,
        });
        entries.sort_by(|a, b| a.table.cmp(&b.table));
        let pager = Pager::by_index(visit, PAGE.into(), entries.len() as u64);
        let skipped = Pager::start(visit).try_into().unwrap_or(usize::MAX);
        Ok(Self {
            entries: entries.into_iter().skip(skipped).take(PAGE.into()).collect(),
            total: ids.len(),
            unread: ids.len().saturating_sub(MAX_OBJECTS),
            with_errors,
            filter: Tabs::filter("Objects to show", visit, "show", FILTERS),
            pager,
        })
    }
}

/// How many objects a stream has, and how many of them have errors if `reads` suffice to tell.
pub(super) async fn tally(state: &State, reads: &mut usize) -> Result<(usize, Option<usize>)> {
    let (ids, mut with_errors) = (state.object_ids().await?, 0);
    let Some(left) = reads.checked_sub(ids.len()) else { return Ok((ids.len(), None)) };
    *reads = left;
    for id in &ids {
        let object = state.object(id).await?;
        with_errors += usize::from(object.is_some_and(|it| !problems(&it).is_empty()));
    }
    Ok((ids.len(), Some(with_errors)))
}

impl Entry {
    fn new(visit: &Visit, writes_here: bool, object: &Object) -> Self {
        let (job, seconds) = (&object.job, |nanos| nanos / 1_000_000_000);
        let complaint = |problem: &Problem| Complaint {
            message: text::sentence(problem),
            time: Time::relative(Some(seconds(problem.time_nanos))),
        };
        let here =
            TableName::parse(&object.destination, &visit.project).ok().filter(|_| writes_here);
        let short = here.as_ref().map(|it| format!("{}.{}", it.dataset().id(), it.id()));
        let link = here.zip(short.as_ref()).map(|(name, short)| {
            tables::link(visit, short).with("project", name.dataset().project())
        });
        Self {
            id: object.id(),
            table: object.table.id.to_string(),
            destination: short.unwrap_or_else(|| object.destination.clone()),
            link,
            state: Badge::new(job.state.name()),
            rows: match job.state {
                JobState::NotStarted | JobState::Unsupported => text::NONE.into(),
                _ => text::count(job.rows),
            },
            started: Time::relative(job.started_nanos.map(seconds)),
            is_running: job.is_running(),
            errors: problems(object).into_iter().map(complaint).collect(),
            warnings: object.table.warnings.iter().map(text::sentence).collect(),
        }
    }
}

/// Each once, though one that stops a table is also its job's.
fn problems(object: &Object) -> Vec<&Problem> {
    let mut problems: Vec<_> = object.errors().chain(&object.job.errors).collect();
    problems.sort_by_key(|&problem| &problem.message);
    problems.dedup_by(|a, b| a.message == b.message);
    problems
}
