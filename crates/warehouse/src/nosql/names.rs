//! From Oracle NoSQL's compartments, table names and OCIDs to datasets and tables.

use rowonce_transport::Result;
use rowonce_wire::nosql::TABLE_OCID_PREFIX;
use rowonce_wire::nosql::ocid::{parse_ocid, table_ocid};
use rowonce_wire::{Code, DatasetName, Status, TableName};

use crate::records::{Read, TABLES_PREFIX, TableRecord};
use crate::{Warehouse, invalid, store_status};

/// The dataset that stands for the root compartment.
const DEFAULT_DATASET: &str = "nosql";
/// Takes the place of the dot in a child's table id. No name in DDL can have it.
pub(super) const CHILD_SEPARATOR: &str = "-";

/// A table that exists, as it was read.
#[derive(Clone)]
pub(crate) struct Located {
    pub(crate) name: TableName,
    pub(crate) table: Read<TableRecord>,
}

/// The dataset that a compartment stands for: the one of that name, or of an OCID's last part.
pub(crate) fn dataset_of(project: &str, compartment: Option<&str>) -> Result<DatasetName> {
    let id = match compartment.unwrap_or_default() {
        root if root.is_empty() || root.starts_with("ocid1.tenancy.") => DEFAULT_DATASET,
        ocid if ocid.starts_with("ocid1.compartment.") => ocid.rsplit('.').next().unwrap_or(ocid),
        name => name,
    };
    let refuse = |error| invalid(format_args!("a compartment is a dataset here, and {error}"));
    DatasetName::new(project, id).map_err(refuse)
}

/// Takes off a leading `namespace:`, which overrides the compartment.
pub(super) fn split_namespace<'a>(
    home: &DatasetName,
    text: &'a str,
) -> Result<(Option<DatasetName>, &'a str)> {
    match text.split_once(':') {
        Some((namespace, path)) => Ok((Some(dataset_of(home.project(), Some(namespace))?), path)),
        None => Ok((None, text)),
    }
}

impl Located {
    pub(crate) fn ocid(&self) -> String {
        table_ocid(&self.name, &self.table.id)
    }

    /// Its name within its dataset, as it was created: `parent.child` for a child.
    pub(crate) fn created_name(&self) -> &str {
        self.table.created_name()
    }

    /// The compartment that it is in, as responses give it.
    pub(crate) fn compartment(&self) -> &str {
        self.name.dataset().id()
    }
}

impl Read<TableRecord> {
    pub(super) fn created_name(&self) -> &str {
        self.declared.as_ref().map_or(self.name(), |declared| &declared.name)
    }
}

impl Warehouse {
    /// The table that an OCID, `table`, `parent.child`, `dataset.table` or `dataset:table` names
    /// in the compartment `home`. Fails as `NOT_FOUND` if there is none.
    pub(crate) async fn locate(&self, home: &DatasetName, text: &str) -> Result<Located> {
        self.try_locate(home, text).await?.ok_or_else(|| {
            let message = format!("Table not found: {text:.300} in compartment {}", home.id());
            Status::new(Code::NotFound, message)
        })
    }

    pub(super) async fn try_locate(
        &self,
        home: &DatasetName,
        text: &str,
    ) -> Result<Option<Located>> {
        if text.starts_with(TABLE_OCID_PREFIX) {
            let Some((name, log)) = parse_ocid(text) else { return Ok(None) };
            return match self.same_table(&name, log).await {
                Err(status) if status.code() == Code::NotFound => Ok(None),
                table => Ok(Some(Located { name, table: table? })),
            };
        }
        let (namespace, path) = split_namespace(home, text)?;
        if let Some(found) = self.find_in(namespace.as_ref().unwrap_or(home), path).await? {
            return Ok(Some(found));
        }
        let Some((dataset, path)) = path.split_once('.').filter(|_| namespace.is_none()) else {
            return Ok(None);
        };
        match DatasetName::new(home.project(), dataset) {
            Ok(dataset) => self.find_in(&dataset, path).await,
            Err(_) => Ok(None),
        }
    }

    /// Finds `table` or `parent.child` as it is spelled, or else in any case.
    pub(super) async fn find_in(
        &self,
        dataset: &DatasetName,
        path: &str,
    ) -> Result<Option<Located>> {
        let name = dataset.table(&path.replace('.', CHILD_SEPARATOR)).map_err(invalid)?;
        let prefix = format!("{TABLES_PREFIX}{}/", dataset.project());
        let exact = format!("{}/{}", dataset.id(), name.id());
        if let Some(found) = self.found_at(&prefix, &exact, path).await? {
            return Ok(Some(found));
        }
        let mut found = None::<Located>;
        for spelling in self.spellings(&prefix, &exact).await? {
            let Some(other) = self.found_at(&prefix, &spelling, path).await? else { continue };
            if let Some(first) = &found {
                let (first, other) = (&first.name, &other.name);
                return Err(invalid(format!("{path} may be {first} or {other}; match its case")));
            }
            found = Some(other);
        }
        Ok(found)
    }

    async fn found_at(&self, prefix: &str, rest: &str, path: &str) -> Result<Option<Located>> {
        let table = self.read::<TableRecord>(&format!("{prefix}{rest}")).await?;
        let Some(table) = table.filter(|table| !table.has_expired()) else { return Ok(None) };
        let name = table.key[TABLES_PREFIX.len()..].replace('/', ".");
        let found = Located { name: TableName::parse(&name, "").map_err(invalid)?, table };
        // A table that merely has a hyphen in its name is nobody's child.
        let is_meant = !path.contains('.') || found.created_name().eq_ignore_ascii_case(path);
        Ok(is_meant.then_some(found))
    }

    /// What follows `prefix` in the keys that go on with `text` in any case. It leaps from one
    /// possible spelling to the next, so that it reads few records however many there are.
    pub(super) async fn spellings(&self, prefix: &str, text: &str) -> Result<Vec<String>> {
        let (mut found, mut next) = (Vec::new(), Some(text.to_ascii_uppercase()));
        while let Some(spelling) = next {
            let key = format!("{prefix}{spelling}");
            let record = match self.store.get(&key).await.map_err(store_status)? {
                None => self.store.list(prefix, &key, 1).await.map_err(store_status)?.pop(),
                record => record,
            };
            let Some(record) = record else { break };
            let seen = &record.key[prefix.len()..];
            found.extend(seen.eq_ignore_ascii_case(text).then(|| seen.to_owned()));
            next = spelling_after(text, seen);
        }
        Ok(found)
    }
}

/// The first spelling of `text`, in byte order, that sorts after `seen`.
fn spelling_after(text: &str, seen: &str) -> Option<String> {
    let (upper, seen) = (text.to_ascii_uppercase().into_bytes(), seen.as_bytes());
    let alike = upper.iter().zip(seen).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
    let rise_at = |at: usize| {
        let cases = [*upper.get(at)?, upper[at].to_ascii_lowercase()];
        let byte = cases.into_iter().find(|byte| Some(byte) > seen.get(at))?;
        String::from_utf8([&seen[..at], &[byte], &upper[at + 1..]].concat()).ok()
    };
    (0..=alike).rev().find_map(rise_at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compartments_are_datasets() {
        let id = |compartment| dataset_of("p", compartment).map(|it| it.id().to_owned()).ok();
        for root in [None, Some(""), Some("ocid1.tenancy.oc1..aaaa")] {
            assert_eq!(id(root).unwrap(), "nosql");
        }
        assert_eq!(id(Some("ocid1.compartment.oc1..shop")), id(Some("shop")));
        assert_eq!(id(Some("a.b")), None);
    }

    #[test]
    fn the_next_spelling_is_the_least_that_sorts_later() {
        let spellings = ["A_éB", "A_éb", "a_éB", "a_éb"];
        for seen in spellings.into_iter().chain(["", "A", "A_", "A_éBc", "A_ê", "B", "a_éa", "b"])
        {
            let expected = spellings.into_iter().find(|spelling| *spelling > seen);
            assert_eq!(spelling_after("a_éB", seen).as_deref(), expected, "{seen}");
        }
    }
}
