//! Sets of global transaction ids, in MySQL's form and in MariaDB's.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// One transaction's id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Gtid {
    Mysql(Origin, u64),
    Mariadb { domain: u32, server: u32, sequence: u64 },
}

/// A server's UUID, and a tag, which is mostly empty.
pub(super) type Origin = ([u8; 16], String);

/// Such as `3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5:8:tag:1`. Ranges are sorted and never touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct MysqlGtids(BTreeMap<Origin, Vec<Range<u64>>>);

/// Such as `0-1-42,7-2-5`: the server and number of each domain's last transaction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct MariadbGtids(BTreeMap<u32, (u32, u64)>);

impl MysqlGtids {
    pub(super) fn count(&self) -> u64 {
        self.0.values().flatten().fold(0, |sum, range| sum.saturating_add(range.end - range.start))
    }

    pub(super) fn has(&self, origin: &Origin, numbers: Range<u64>) -> bool {
        let covers = |range: &Range<u64>| range.start <= numbers.start && numbers.end <= range.end;
        self.0.get(origin).is_some_and(|ranges| ranges.iter().any(covers))
    }

    pub(super) fn has_all(&self, other: &Self) -> bool {
        other.ranges().all(|(origin, range)| self.has(origin, range))
    }

    pub(super) fn add(&mut self, origin: &Origin, mut new: Range<u64>) {
        let ranges = self.0.entry(origin.clone()).or_default();
        let first = ranges.partition_point(|range| range.end < new.start);
        let after = ranges.partition_point(|range| range.start <= new.end);
        for range in ranges.drain(first..after) {
            new = new.start.min(range.start)..new.end.max(range.end);
        }
        ranges.insert(first, new);
    }

    pub(super) fn add_all(&mut self, other: &Self) {
        other.ranges().for_each(|(origin, range)| self.add(origin, range));
    }

    /// As COM_BINLOG_DUMP_GTID takes it. Only a server that has tags knows the form with them.
    pub(super) fn encode(&self) -> Vec<u8> {
        let has_tags = self.0.keys().any(|(_, tag)| !tag.is_empty());
        let count = self.0.len() as u64;
        let mut bytes =
            if has_tags { 1 << 56 | count << 8 | 1 } else { count }.to_le_bytes().to_vec();
        for ((uuid, tag), ranges) in &self.0 {
            bytes.extend(uuid);
            if has_tags {
                bytes.push((tag.len() as u8) << 1);
                bytes.extend(tag.as_bytes());
            }
            bytes.extend((ranges.len() as u64).to_le_bytes());
            bytes
                .extend(ranges.iter().flat_map(|it| [it.start, it.end]).flat_map(u64::to_le_bytes));
        }
        bytes
    }

    fn ranges(&self) -> impl Iterator<Item = (&Origin, Range<u64>)> {
        self.0.iter().flat_map(|(origin, ranges)| ranges.iter().map(move |it| (origin, it.clone())))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut set = Self::default();
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (uuid, parts) = item.split_once(':')?;
            let mut origin = (Uuid::try_parse(uuid).ok()?.into_bytes(), String::new());
            for part in parts.split(':').map(str::trim) {
                if part.starts_with(|first: char| first.is_ascii_digit()) {
                    let (first, last) = part.split_once('-').unwrap_or((part, part));
                    let (first, last) = (first.parse::<i64>().ok()?, last.parse::<i64>().ok()?);
                    (0 < first && first <= last).then_some(())?;
                    set.add(&origin, first as u64..last as u64 + 1);
                } else {
                    let is_word = part.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
                    (is_word && (1..=32).contains(&part.len())).then_some(())?;
                    origin.1 = part.to_ascii_lowercase();
                }
            }
        }
        Some(set)
    }
}

impl MariadbGtids {
    /// The sum of the domains' numbers, which rises with every transaction.
    pub(super) fn count(&self) -> u64 {
        self.0.values().fold(0, |sum, &(_, sequence)| sum.saturating_add(sequence))
    }

    pub(super) fn has(&self, domain: u32, sequence: u64) -> bool {
        self.0.get(&domain).is_some_and(|&(_, last)| sequence <= last)
    }

    pub(super) fn has_all(&self, other: &Self) -> bool {
        other.0.iter().all(|(&domain, &(_, sequence))| self.has(domain, sequence))
    }

    pub(super) fn add(&mut self, domain: u32, server: u32, sequence: u64) {
        self.0.insert(domain, (server, sequence));
    }

    fn parse(text: &str) -> Option<Self> {
        let mut set = Self::default();
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (domain, rest) = item.split_once('-')?;
            let (server, sequence) = rest.split_once('-')?;
            let last = (server.parse().ok()?, sequence.parse().ok()?);
            set.0.insert(domain.parse().ok()?, last).is_none().then_some(())?;
        }
        Some(set)
    }
}

impl TryFrom<String> for MysqlGtids {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let form = "UUID[:TAG]:FIRST-LAST, as in @@gtid_executed";
        Self::parse(&text).ok_or_else(|| format!("{text:?} is not a GTID set; write {form}"))
    }
}

impl TryFrom<String> for MariadbGtids {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let form = "DOMAIN-SERVER-NUMBER for each domain, as in @@gtid_binlog_pos";
        Self::parse(&text).ok_or_else(|| format!("{text:?} is not a GTID position; write {form}"))
    }
}

impl fmt::Display for MysqlGtids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, ((uuid, tag), ranges)) in self.0.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "," }, Uuid::from_bytes(*uuid))?;
            if !tag.is_empty() {
                write!(f, ":{tag}")?;
            }
            for range in ranges {
                write!(f, ":{}-{}", range.start, range.end - 1)?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for MariadbGtids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (domain, (server, sequence))) in self.0.iter().enumerate() {
            write!(f, "{}{domain}-{server}-{sequence}", if index == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}

impl From<MysqlGtids> for String {
    fn from(set: MysqlGtids) -> Self {
        set.to_string()
    }
}

impl From<MariadbGtids> for String {
    fn from(set: MariadbGtids) -> Self {
        set.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UUID: &str = "3e11fa47-71ca-11e1-9e33-c80aa9429562";

    #[test]
    fn ranges_are_joined_and_tags_kept_apart() {
        let set = MysqlGtids::parse(&format!("{UUID}:9:1-3:5,\n{UUID}:4:Tag:2-3")).unwrap();
        assert_eq!(set.to_string(), format!("{UUID}:1-5:9-9,{UUID}:tag:2-3"));
        assert_eq!(set.count(), 8);
        let has = |part: &str| set.has_all(&MysqlGtids::parse(&format!("{UUID}:{part}")).unwrap());
        assert_eq!(["2-5", "5-9", "tag:3", "tag:1"].map(has), [true, false, true, false]);
    }

    #[test]
    fn malformed_sets_are_refused() {
        for part in ["", ":", ":0", ":5-2", ":1-", ":a b:1", ":1-99999999999999999999"] {
            assert_eq!(MysqlGtids::parse(&format!("{UUID}{part}")), None, "{part}");
        }
        for text in ["1", "0-1", "0-1-2-3", "0-1-2,0-2-3", "0-1-2'"] {
            assert_eq!(MariadbGtids::parse(text), None, "{text}");
        }
    }
}
