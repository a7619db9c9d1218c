//! Finds the place that a stream begins at, or goes on from.

use super::binlog::{Reader, Step};
use super::place::{Place, Token};
use super::session::Session;
use super::{Mysql, check, random_server_id};
use crate::source::{Error, ErrorKind, Position, Result, Start};

pub(super) async fn start(
    source: &Mysql,
    start: &Start,
    saved: Option<&Position>,
) -> Result<Position> {
    let mut session = Session::open(&source.connection).await?;
    let uses_gtids = source.options.uses_gtids;
    check::require_settings(&mut session, uses_gtids).await?;
    let refuse = |message| Err(Error::refused("POSITION_INVALID", message));
    let place = match start {
        Start::First | Start::MostRecent => return now(source, &mut session).await,
        Start::NextAvailable => return next_available(source, &mut session, saved).await,
        Start::Binlog { file, offset } if !uses_gtids => Place::in_file(file, *offset)?,
        Start::Gtids(set) if uses_gtids => Place::after_gtids(set, session.is_mariadb)?,
        Start::Binlog { .. } => return refuse("this stream uses GTIDs; give a GTID set"),
        Start::Gtids(_) => {
            return refuse("this stream uses file positions; give a file and offset");
        }
        Start::Scn(_) => return refuse("an SCN is Oracle's; give a place in the binary log"),
    };
    try_place(source, &place).await.map_err(|error| match error.kind {
        ErrorKind::PositionLost => {
            Error::refused("POSITION_INVALID", format!("cannot start at {place}: {error}"))
        }
        _ => error,
    })
}

async fn now(source: &Mysql, session: &mut Session) -> Result<Position> {
    let end = session.end_of_log(source.options.uses_gtids).await?;
    Ok(Reader::open(source, &end.into(), random_server_id()).await?.token().position())
}

/// Reads a little, to learn whether a place lies between two transactions.
async fn try_place(source: &Mysql, place: &Place) -> Result<Position> {
    let mut reader = Reader::open(source, &place.clone().into(), random_server_id()).await?;
    let position = reader.token().position();
    while let Step::Nothing = reader.next().await? {}
    Ok(position)
}

async fn next_available(
    source: &Mysql,
    session: &mut Session,
    saved: Option<&Position>,
) -> Result<Position> {
    let uses_gtids = source.options.uses_gtids;
    let end = session.end_of_log(uses_gtids).await?;
    let saved = saved.map(Token::parse).transpose()?;
    let mut oldest = session.start_of_log(uses_gtids).await?;
    // What the stream has read of other servers' transactions need not come again.
    if let (Place::Mysql(purged), Some(Token { at, .. })) = (&mut oldest, &saved)
        && let Place::Mysql(read) = at
        && end.has_all(at)
    {
        purged.add_all(read);
    }
    for from in saved.into_iter().chain([oldest.into()]) {
        match after_last_gap(source, &from, end.order()).await {
            Err(error) if error.kind == ErrorKind::PositionLost => {}
            outcome => return outcome,
        }
    }
    now(source, session).await
}

/// The first place from which the log can be read up to `end`.
async fn after_last_gap(source: &Mysql, from: &Token, end: u64) -> Result<Position> {
    let mut reader = Reader::open(source, from, random_server_id()).await?;
    let (mut position, mut gap_at) = (reader.token().position(), None);
    loop {
        let order = reader.order();
        let step = reader.next().await?;
        if let Step::Gap(_) = step {
            gap_at = Some(order);
        }
        if gap_at.take_if(|gap_at| reader.order() > *gap_at).is_some() {
            position = reader.token().position();
        }
        // Only an event after the end shows that the server accepts the place.
        if reader.order() > end || (reader.order() == end && matches!(step, Step::Idle)) {
            return Ok(position);
        }
    }
}
