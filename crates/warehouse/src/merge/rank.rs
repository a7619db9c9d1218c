//! Finds each key's winning change, and what that means for the key's other rows.
//!
//! The last change to take effect is the one with the highest number, the latest among equals. So
//! one pass finds the winners and a second judges every row, and only winners are held in memory.

use std::collections::HashMap;
use std::path::Path;

use rowonce_rows::change::SequenceNumber;
use rowonce_transport::Result;

use super::Verdict;
use super::spool::{Entry, Kind, Spool};

const SPLIT_BITS: u32 = 5;

struct Winners {
    by_key: HashMap<u128, (SequenceNumber, u64)>,
    max_keys: usize,
}

/// Adds the spool's rows to the verdict, splitting it by hash while it has over `max_keys` keys.
pub(super) async fn rank(
    spool: Spool,
    mut verdict: Verdict,
    max_keys: usize,
    directory: &Path,
) -> Result<Verdict> {
    let mut left = vec![(spool, 0)];
    while let Some((spool, shift)) = left.pop() {
        let winners = Winners { by_key: HashMap::new(), max_keys };
        let (spool, winners) = spool.visit(winners, compete).await?;
        if winners.by_key.len() <= max_keys {
            (_, (_, verdict)) = spool.visit((winners, verdict), judge).await?;
            continue;
        }
        drop(winners);
        let parts = (0..1 << SPLIT_BITS).map(|_| Spool::new(directory, 0)).collect();
        let (_, (parts, _)) = spool.visit((parts, shift), split).await?;
        left.extend(parts.into_iter().map(|part| (part, shift + SPLIT_BITS)));
    }
    Ok(verdict)
}

fn compete(winners: &mut Winners, entry: Entry) -> Result<bool> {
    if entry.kind != Kind::Insert {
        let rank = (entry.number, entry.position);
        let best = winners.by_key.entry(entry.key).or_insert(rank);
        *best = rank.max(*best);
    }
    Ok(winners.by_key.len() <= winners.max_keys)
}

fn split((parts, shift): &mut (Vec<Spool>, u32), entry: Entry) -> Result<bool> {
    parts[(entry.key >> *shift) as usize % (1 << SPLIT_BITS)].push(entry)?;
    Ok(true)
}

fn judge((winners, verdict): &mut (Winners, Verdict), entry: Entry) -> Result<bool> {
    let Some(&(_, winner)) = winners.by_key.get(&entry.key) else { return Ok(true) };
    let set = match entry.kind {
        Kind::Insert if entry.position > winner => return Ok(true),
        _ if entry.position != winner => &mut verdict.dead,
        Kind::Delete => &mut verdict.tombstones,
        Kind::Cleared => &mut verdict.cleared_winners,
        Kind::Insert | Kind::Upsert => return Ok(true),
    };
    set.insert(entry.position);
    Ok(true)
}
