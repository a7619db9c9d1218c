//! The pages of tables.

mod list;
mod table;
mod tabs;

pub(super) use list::list;
pub(super) use table::table;

use super::link::Link;
use super::text;
use super::visit::Visit;

pub(super) const LIST: &str = "/";
pub(super) const TABLE: &str = "/console/table";

/// `name` is `DATASET.TABLE`.
pub(super) fn link(visit: &Visit, name: &str) -> Link {
    visit.link(TABLE).with("name", name)
}

/// The tables of one dataset.
pub(super) fn dataset_link(visit: &Visit, dataset: &str) -> Link {
    visit.link(LIST).with("start", format_args!("{dataset}."))
}

fn row_count(rows: u64, is_exact: bool) -> String {
    format!("{}{}", if is_exact { "" } else { "≤ " }, text::count(rows))
}
