//! The OCIDs of rowonce's own tables.

use crate::TableName;

/// How they begin: with a realm of their own, and no region.
pub const OWN_PREFIX: &str = "ocid1.nosqltable.rowonce..";

/// Names one incarnation of a table: the one with this log.
pub fn table_ocid(name: &TableName, log: &str) -> String {
    // Clients compare OCIDs in any case, so the name is spelled in hexadecimal.
    format!("{OWN_PREFIX}{log}x{}", hex::encode(name.to_string()))
}

/// The table and the log that [`table_ocid`] was given.
pub fn parse_ocid(ocid: &str) -> Option<(TableName, &str)> {
    let (log, name) = ocid.strip_prefix(OWN_PREFIX)?.split_once('x')?;
    let name = hex::decode(name).ok()?;
    let name = TableName::parse(str::from_utf8(&name).ok()?, "").ok()?;
    (table_ocid(&name, log) == ocid).then_some((name, log))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ocid_gives_back_its_table_and_log() {
        let name = TableName::parse("example.com:p.d.Größe x", "").unwrap();
        let ocid = table_ocid(&name, "0af3");
        assert_eq!(parse_ocid(&ocid), Some((name, "0af3")));
        for other in [&ocid[..ocid.len() - 1], "ocid1.nosqltable.oc1.iad.aaaa", "d.t"] {
            assert_eq!(parse_ocid(other), None);
        }
    }
}
