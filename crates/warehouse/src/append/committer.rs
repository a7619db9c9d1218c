//! Applies a connection's appends in order, and answers each once it is on disk.

use std::sync::Arc;

use rowonce_store::Txn;
use rowonce_transport::Result;
use rowonce_wire::storage::AppendRowsResponse;
use rowonce_wire::storage::append_rows_response::Response;
use rowonce_wire::{Code, Status};
use tokio::sync::mpsc;

use super::lane::{Lane, Progress};
use super::prepare::Prepared;
use super::replies::{Replies, Reply};
use super::{Append, MAX_UNDER_WAY, Position, Preparation};
use crate::Warehouse;

struct Committer {
    warehouse: Warehouse,
    under_way: mpsc::Receiver<Result<Append>>,
    /// Taken from `under_way`, but not ready for the last group.
    next: Option<Result<Append>>,
}

/// The appends of one transaction, which may be to several tables.
#[derive(Default)]
struct Group {
    lanes: Vec<Arc<Lane>>,
    appends: Vec<Checked>,
}

/// An append whose rows are checked.
struct Checked {
    /// An index into the group's lanes.
    lane: usize,
    spelling: Arc<str>,
    position: Position,
    rows: Result<Prepared>,
}

pub(super) async fn run(
    warehouse: Warehouse,
    under_way: mpsc::Receiver<Result<Append>>,
    replies: Replies,
) {
    let mut committer = Committer { warehouse, under_way, next: None };
    let mut has_failed = false;
    while !has_failed {
        let first = tokio::select! {
            biased;
            () = replies.closed() => None,
            first = committer.receive() => first,
        };
        let group = match first {
            Some(Ok(first)) => committer.commit_from(first).await,
            Some(Err(status)) => vec![Err(status)],
            None => break,
        };
        has_failed = group.last().is_some_and(Result::is_err);
        group.into_iter().for_each(|reply| replies.send(reply));
    }
    drop(replies);
    committer.under_way.close();
    while let Some(unwanted) = committer.receive().await {
        if let Ok(append) = unwanted
            && let Ok(prepared) = wait_for(append.rows).await
        {
            prepared.abandon(&committer.warehouse).await;
        }
    }
}

impl Committer {
    async fn receive(&mut self) -> Option<Result<Append>> {
        match self.next.take() {
            None => self.under_way.recv().await,
            next => next,
        }
    }

    /// Commits this append with those behind it that are ready. An error is the last reply.
    async fn commit_from(&mut self, first: Append) -> Vec<Reply> {
        let mut group = Group::default();
        group.push(first).await;
        while group.appends.len() < MAX_UNDER_WAY && self.next.is_none() {
            match self.under_way.try_recv() {
                Ok(Ok(next)) if group.admits(&next) => group.push(next).await,
                Ok(later) => self.next = Some(later),
                Err(_) => break,
            }
        }
        let replies = match self.commit(&mut group).await {
            Ok(replies) => replies,
            // The outcome may be unknown, so the files must stay.
            Err(status) => return vec![Err(status)],
        };
        for (index, append) in group.appends.into_iter().enumerate() {
            let response = replies.get(index).and_then(|it| it.as_ref().ok()?.response.as_ref());
            if let (Ok(prepared), None | Some(Response::Error(_))) = (append.rows, response) {
                prepared.abandon(&self.warehouse).await;
            }
        }
        replies
    }

    async fn commit(&self, group: &mut Group) -> Result<Vec<Reply>> {
        let mut is_fresh = false;
        loop {
            if let Some(replies) = self.attempt(group, is_fresh).await? {
                return Ok(replies);
            }
            for lane in &group.lanes {
                lane.refresh(&self.warehouse).await;
            }
            is_fresh = true;
        }
    }

    /// Gives `None` if what the lanes know may be out of date.
    async fn attempt(&self, group: &mut Group, is_fresh: bool) -> Result<Option<Vec<Reply>>> {
        let mut drafts: Vec<_> = group.lanes.iter().map(|lane| lane.draft()).collect();
        let is_doubtful = |append: &Checked| {
            let draft = &drafts[append.lane];
            draft.may_have_expired(&self.warehouse.options)
                || append.rows.as_ref().is_ok_and(|rows| !rows.suits(&draft.definition, None))
        };
        if !is_fresh && group.appends.iter().any(is_doubtful) {
            return Ok(None);
        }
        let (mut txn, mut replies) = (Txn::new(), Vec::new());
        for append in &mut group.appends {
            replies.push(self.apply(append, &mut drafts[append.lane], &mut txn).await);
            if replies.last().is_some_and(Result::is_err) {
                break;
            }
        }
        let mut writes = false;
        for draft in &mut drafts {
            writes |= draft.save(&mut txn);
        }
        // A refusal holds only if the state that it rests on is current. A write's guards prove
        // that; without one, the state must have been read just now.
        if !(if writes { self.warehouse.commit(txn).await? } else { is_fresh }) {
            return Ok(None);
        }
        group.lanes.iter().zip(drafts).for_each(|(lane, draft)| lane.keep(draft));
        Ok(Some(replies))
    }

    async fn apply(&self, append: &mut Checked, draft: &mut Progress, txn: &mut Txn) -> Reply {
        draft.check_open()?;
        let rows = append.rows.as_mut().map_err(|status| status.clone())?;
        if !rows.suits(&draft.definition, draft.effect) {
            rows.redo(&self.warehouse, draft.definition.clone(), draft.effect).await?;
        }
        let reply = draft.apply(append.position, rows, txn)?;
        Ok(AppendRowsResponse { write_stream: append.spelling.to_string(), ..reply })
    }
}

impl Group {
    /// A stream that the intake forgot and met again has two lanes, whose rows would collide.
    fn admits(&self, Append { lane, rows, .. }: &Append) -> bool {
        !matches!(rows, Preparation::Running(task) if !task.is_finished())
            && self.lanes.iter().all(|it| Arc::ptr_eq(it, lane) || it.name != lane.name)
    }

    async fn push(&mut self, Append { lane, spelling, position, rows }: Append) {
        let lane = self.lanes.iter().position(|it| Arc::ptr_eq(it, &lane)).unwrap_or_else(|| {
            self.lanes.push(lane);
            self.lanes.len() - 1
        });
        self.appends.push(Checked { lane, spelling, position, rows: wait_for(rows).await });
    }
}

async fn wait_for(rows: Preparation) -> Result<Prepared> {
    let stopped = |_| Err(Status::new(Code::Unavailable, "the server is stopping"));
    match rows {
        Preparation::Done(prepared) => Ok(prepared),
        Preparation::Running(task) => task.await.unwrap_or_else(stopped),
    }
}
