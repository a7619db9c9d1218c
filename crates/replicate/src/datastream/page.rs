//! Lists: filtered, ordered and cut into pages.

use std::cmp::Ordering;

use prost::Name;
use rowonce_api::page;

use super::query::{Query, Scalar};
use super::reflect::{Path, dynamic};
use super::{Result, excerpt, invalid};

const MAX_SORT_FIELDS: usize = 8;

/// What a request for a list says.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) parent: String,
    pub(super) page_size: i32,
    pub(super) page_token: String,
    pub(super) filter: String,
    pub(super) order_by: String,
}

impl Listing {
    /// One page of these resources, and the token for the next if there is one.
    pub(super) fn page<M: Name>(&self, all: Vec<M>) -> Result<(Vec<M>, String)> {
        let (query, order) = (Query::parse::<M>(&self.filter)?, self.order::<M>()?);
        let compare =
            |a: &[Scalar], b: &[Scalar]| {
                let mut orders = a.iter().zip(b).zip(&order).map(|((a, b), (_, is_descending))| {
                    if *is_descending { b.cmp(a) } else { a.cmp(b) }
                });
                orders.find(|it| it.is_ne()).unwrap_or(Ordering::Equal)
            };
        let (after, mut kept) = (self.after()?, Vec::new());
        for resource in all {
            let message = dynamic(&resource);
            let key: Vec<_> = order.iter().map(|(path, _)| Scalar::at(path, &message)).collect();
            if query.matches(&message) && after.as_ref().is_none_or(|it| compare(&key, it).is_gt())
            {
                kept.push((key, resource));
            }
        }
        kept.sort_by(|a, b| compare(&a.0, &b.0));
        self.cut(kept)
    }

    /// The same for ids that are in order.
    pub(super) fn page_of_ids(&self, ids: Vec<String>) -> Result<(Vec<String>, String)> {
        let after = self.after()?.unwrap_or_default();
        let keyed = ids.into_iter().map(|id| (vec![Scalar::Text(id.clone())], id));
        self.cut(keyed.filter(|(key, _)| *key > after).collect())
    }

    fn cut<T>(&self, entries: Vec<(Vec<Scalar>, T)>) -> Result<(Vec<T>, String)> {
        let size = page::size(self.page_size, 50)?;
        let token = entries.get(size).map(|_| page::token(&self.identity(), &entries[size - 1].0));
        Ok((entries.into_iter().take(size).map(|it| it.1).collect(), token.unwrap_or_default()))
    }

    fn after(&self) -> Result<Option<Vec<Scalar>>> {
        page::key(&self.identity(), &self.page_token)
    }

    /// Each field, and whether it descends. The name comes last, so that no two entries tie.
    fn order<M: Name>(&self) -> Result<Vec<(Path, bool)>> {
        let field = |text: &str| {
            let words: Vec<_> = text.split_whitespace().take(3).collect();
            let (name, is_descending) = match words[..] {
                [name] => (name, false),
                [name, way] if way.eq_ignore_ascii_case("asc") => (name, false),
                [name, way] if way.eq_ignore_ascii_case("desc") => (name, true),
                _ => return Err(invalid(format_args!("cannot read {:?}", excerpt(text)))),
            };
            let path = Path::parse::<M>(name)?;
            Scalar::check(&path).map(|()| (path, is_descending))
        };
        let given = self.order_by.split(',').filter(|_| !self.order_by.trim().is_empty());
        if self.order_by.matches(',').count() >= MAX_SORT_FIELDS {
            return Err(invalid(format_args!("orderBy may name {MAX_SORT_FIELDS} fields")));
        }
        given.chain(["name"]).map(field).collect::<Result<_>>().map_err(|problem| {
            invalid(format_args!("orderBy: {problem}; write it like `create_time desc, name`"))
        })
    }

    fn identity(&self) -> String {
        [&*self.parent, &self.filter, &self.order_by].join("\0")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_have_50_entries_by_default_and_1000_at_most() {
        let ids: Vec<_> = (0..1001).map(|id| format!("{id:04}")).collect();
        let page = |page_size, page_token: &str| {
            let listing = Listing { page_size, page_token: page_token.into(), ..<_>::default() };
            listing.page_of_ids(ids.clone())
        };
        assert_eq!(page(0, "").unwrap().0, ids[..50]);
        let (first, token) = page(5000, "").unwrap();
        assert_eq!(first, ids[..1000]);
        assert_eq!(page(1, &token), Ok((vec!["1000".into()], String::new())));
        assert!(page(-1, "").is_err() && page(1, "x").is_err());
    }
}
