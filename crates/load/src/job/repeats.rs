//! Notices files that another load has put into the table already.
//!
//! Other options or one more file make another load, which adds all its rows. That is seldom meant.

use futures_util::future::join_all;
use rowonce_client::Checkpoints;
use rowonce_transport::Table;

use super::target::Target;
use super::{Event, Load, run};

/// Of a load's files, only those with the lowest digests are remembered, which bounds the cost.
const REMEMBERED_FILES: usize = 8;
const LOOKED_UP_FILES: usize = 256;
/// The value of each key, which is only the number of its format.
const MARK: &[u8] = &[1];

/// It is only a hint, so a failure of the checkpoints is left to the load itself to meet.
pub(super) async fn warn(
    load: &Load,
    target: &Target,
    table: &Table,
    checkpoints: &dyn Checkpoints,
) {
    if load.again || load.replace {
        return;
    }
    for (key, file) in marks(load, target, table, LOOKED_UP_FILES) {
        if let Ok(Some(_)) = checkpoints.get(&key).await {
            let (path, _) = target.input.formats().nth(file).expect("it has a digest");
            return load.tell(Event::Note(&format!(
                "{} was loaded into this table before, with other files or options, and this load \
                 adds its rows again; a load with --replace or --key does not",
                path.display()
            )));
        }
    }
}

pub(super) async fn remember(
    load: &Load,
    target: &Target,
    table: &Table,
    checkpoints: &dyn Checkpoints,
) {
    if load.replace && is_watched(load) {
        let earlier = checkpoints.list(&prefix(table)).await.unwrap_or_default();
        join_all(earlier.iter().map(|key| checkpoints.compare_and_swap(key, Some(MARK), None)))
            .await;
    }
    let marks = marks(load, target, table, REMEMBERED_FILES);
    join_all(marks.iter().map(|(key, _)| checkpoints.compare_and_swap(key, None, Some(MARK))))
        .await;
}

/// The keys, each with the index of its file.
fn marks(load: &Load, target: &Target, table: &Table, most: usize) -> Vec<(String, usize)> {
    if !is_watched(load) {
        return Vec::new();
    }
    let mut digests: Vec<_> = target.input.digests().into_iter().zip(0..).collect();
    digests.retain(|&(_, file)| target.bound.has_records(file));
    digests.sort_unstable();
    digests.dedup_by_key(|it| it.0);
    let prefix = prefix(table);
    let mark = |(digest, file)| (format!("{prefix}{digest:032x}"), file);
    digests.into_iter().take(most).map(mark).collect()
}

/// Whoever brings open input keeps a history of its own.
fn is_watched(load: &Load) -> bool {
    load.opened.is_none() && load.partition.is_none() && load.key.is_empty()
}

fn prefix(table: &Table) -> String {
    format!("loaded-files/{}", run::identity_prefix(table))
}
