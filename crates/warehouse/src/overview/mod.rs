//! What the console shows and no API gives. Each answer has a bounded cost, whatever the store has.

mod arrivals;
mod rows;
mod streams;
mod tables;

use std::path::Path;

pub use rows::{RowTexts, TextRow};
pub use streams::StreamSummary;
pub use tables::TableSummary;

use crate::Warehouse;

impl Warehouse {
    /// The store's folder, unless it is a cluster's.
    pub fn folder(&self) -> Option<&Path> {
        self.node.is_none().then(|| self.store.directory())
    }
}
