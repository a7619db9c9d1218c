//! Places in the log, and where a stream starts.

use super::catalog::Facts;
use super::logs::Logs;
use super::{Database, Query, Session};
use crate::source::{Error, ErrorKind, Position, Result, Start};

/// A transaction that has written nothing yet has no SCN.
const OLDEST_OPEN: &str = "SELECT MIN(start_scn) FROM gv$transaction WHERE start_scn > 1";

/// A [`Position`], read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    /// Commits up to this SCN lie before it.
    pub order: u64,
    /// Every transaction that commits later began after this SCN.
    pub restart: u64,
}

impl Place {
    /// Fails if the position is not one in this database's history.
    pub(super) fn read(position: &Position, facts: &Facts) -> Result<Self> {
        let order = position.order;
        let parts = position.token.strip_prefix("1:").and_then(|rest| rest.split_once(':'));
        let parts = parts.and_then(|(name, restart)| Some((name, restart.parse::<u64>().ok()?)));
        let Some((incarnation, restart)) = parts.filter(|parts| parts.1 <= order) else {
            return Err(Error::unreadable_position());
        };
        if incarnation != facts.incarnation || order > facts.scn {
            let message = format!(
                "the stream is at SCN {order} of incarnation {incarnation}, but the database is at \
                 SCN {} of {}: it is another one, or was restored",
                facts.scn, facts.incarnation
            );
            return Err(Error::position_lost("ORACLE_DATABASE_CHANGED", message));
        }
        Ok(Self { order, restart })
    }

    pub(super) fn position(self, facts: &Facts) -> Position {
        Position { order: self.order, token: format!("1:{}:{}", facts.incarnation, self.restart) }
    }
}

pub(super) fn start(
    database: &Database,
    session: &mut dyn Session,
    start: &Start,
    saved: Option<Position>,
) -> Result<Position> {
    let facts = Facts::read(session)?;
    let logs = || Logs::list(&mut *database.mining_session(&facts)?, 0);
    let place = match *start {
        Start::First | Start::MostRecent => {
            // A transaction that commits after the second SCN is listed, or began after the first.
            let oldest = Query::new(OLDEST_OPEN).row(session)?.optional::<u64>(0)?;
            let restart = oldest.map_or(facts.scn, |scn| scn.saturating_sub(1).min(facts.scn));
            Place { order: Facts::read(session)?.scn, restart }
        }
        Start::NextAvailable => {
            let saved = match saved.map(|saved| Place::read(&saved, &facts)) {
                Some(Err(error)) if error.kind != ErrorKind::PositionLost => return Err(error),
                saved => saved.and_then(Result::ok),
            };
            let logs = logs()?;
            match saved {
                Some(saved) if logs.reach_back_to(saved.restart) => saved,
                _ => {
                    let restart = logs.floor()?;
                    Place { order: saved.map_or(0, |it| it.order).max(restart), restart }
                }
            }
        }
        Start::Scn(scn) => {
            // Only the log can tell what was open back then, so all of it is read.
            let (order, restart) = (scn.saturating_sub(1), logs()?.floor()?);
            if !(restart..=facts.scn).contains(&order) {
                let (first, last) = (restart + 1, facts.scn);
                let message = format!("the logs do not have SCN {scn}; give {first} to {last}");
                return Err(Error::refused("START_POSITION_INVALID", message));
            }
            Place { order, restart }
        }
        Start::Binlog { .. } | Start::Gtids(_) => {
            let message = "that is a position of MySQL's; for Oracle give an SCN";
            return Err(Error::refused("START_POSITION_INVALID", message));
        }
    };
    Ok(place.position(&facts))
}
