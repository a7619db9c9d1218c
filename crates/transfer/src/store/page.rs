//! Pages of lists, which cost the same however long a list is.

use rowonce_api::{Result, page, unavailable};

use super::{FORMAT, Record, Store};

/// Below the 4 MiB that gRPC clients take by default.
const MAX_PAGE_BYTES: usize = 3 << 20;

/// Which page of which list is asked for.
pub(crate) struct Listing {
    /// Tells this list from those with another parent or filter.
    list: String,
    pub(crate) after: String,
    pub(crate) size: usize,
}

/// Entries with their sort keys.
pub(crate) struct Page<R> {
    pub(crate) entries: Vec<(String, R)>,
    /// Where the next page begins, if there is one.
    pub(crate) last: Option<String>,
}

impl Listing {
    pub(crate) fn new(list: String, size: i32, token: &str) -> Result<Self> {
        let after = page::key(&list, token)?.unwrap_or_default();
        Ok(Self { list, after, size: page::size(size, 1000)? })
    }

    /// Cuts sorted entries down to a page.
    pub(crate) fn page<R>(&self, mut entries: Vec<(String, R)>) -> Page<R> {
        let last = (entries.len() > self.size).then(|| entries[self.size - 1].0.clone());
        entries.truncate(self.size);
        Page { entries, last }
    }

    /// The entries and `next_page_token`.
    pub(crate) fn answer<R: prost::Message>(&self, mut page: Page<R>) -> (Vec<R>, String) {
        let mut bytes = 0;
        let overflows = |(_, record): &(_, R)| {
            bytes += record.encoded_len();
            bytes > MAX_PAGE_BYTES
        };
        if let Some(count @ 1..) = page.entries.iter().position(overflows) {
            page.entries.truncate(count);
            page.last = Some(page.entries[count - 1].0.clone());
        }
        let token = page.last.map(|last| page::token(&self.list, &last)).unwrap_or_default();
        (page.entries.into_iter().map(|(_, record)| record).collect(), token)
    }
}

impl Store {
    /// A page of all that is under these prefixes, sorted by what follows them.
    pub(crate) async fn merged<R: Record>(
        &self,
        prefixes: &[String],
        listing: &Listing,
    ) -> Result<Page<R>> {
        let mut entries = Vec::new();
        for prefix in prefixes {
            entries.extend(self.entries::<R>(prefix, &listing.after, listing.size + 1).await?);
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        // One that changes its state between two of the reads is found twice.
        entries.dedup_by(|a, b| a.0 == b.0);
        Ok(listing.page(entries))
    }

    /// The records that the entries of an index stand for, but for those that have just gone.
    pub(crate) async fn follow<R: Record>(&self, page: Page<String>) -> Result<Page<R>> {
        let keys: Vec<_> = page.entries.iter().map(|(_, key)| self.full(key)).collect();
        let values = self.ledger.get_each(&keys).await.map_err(unavailable)?;
        let found = page.entries.into_iter().zip(values).filter_map(|((place, key), bytes)| {
            Some(FORMAT.decode(&key, &bytes?).map(|record| (place, record)))
        });
        Ok(Page { entries: found.collect::<Result<_>>()?, last: page.last })
    }
}
