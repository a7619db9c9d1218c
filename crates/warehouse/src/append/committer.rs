//! Applies a connection's appends in order, and answers each once it is on disk.

use std::sync::Arc;

use rowonce_append::stream::StreamError;
use rowonce_store::Txn;
use rowonce_transport::Result;
use rowonce_wire::storage::AppendRowsResponse;
use rowonce_wire::storage::append_rows_response::{AppendResult, Response};
use rowonce_wire::{Code, Status};
use tokio::sync::mpsc;

use super::{Append, MAX_UNDER_WAY, Rows};
use crate::Warehouse;
use crate::catalog::not_found;
use crate::streams::OpenStream;

type Reply = Result<AppendRowsResponse>;

struct Committer {
    warehouse: Warehouse,
    under_way: mpsc::Receiver<Result<Append>>,
    /// Taken from `under_way`, but not ready for the last group.
    next: Option<Result<Append>>,
    /// The stream as the intake found it, and as this connection last left it.
    known: Option<(Arc<OpenStream>, OpenStream)>,
}

/// An append whose rows are checked.
struct Checked {
    offset: Option<u64>,
    rows: Result<Rows>,
}

pub(super) async fn run(
    warehouse: Warehouse,
    under_way: mpsc::Receiver<Result<Append>>,
    replies: mpsc::Sender<Reply>,
) {
    let mut committer = Committer { warehouse, under_way, next: None, known: None };
    'connection: loop {
        let first = tokio::select! {
            biased;
            () = replies.closed() => None,
            first = committer.receive() => first,
        };
        let Some(first) = first else { break };
        let group = match first {
            Ok(first) => committer.commit_from(first).await,
            Err(status) => vec![Err(status)],
        };
        for reply in group {
            let is_last = reply.is_err();
            if replies.send(reply).await.is_err() || is_last {
                break 'connection;
            }
        }
    }
    drop(replies);
    committer.under_way.close();
    while let Some(unwanted) = committer.receive().await {
        if let Ok(append) = unwanted {
            committer.abandon(Checked::wait_for(append).await).await;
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
        let origin = first.stream.clone();
        let mut group = vec![Checked::wait_for(first).await];
        while group.len() < MAX_UNDER_WAY && self.next.is_none() {
            match self.under_way.try_recv() {
                Ok(Ok(next)) if next.rows.is_finished() && Arc::ptr_eq(&next.stream, &origin) => {
                    group.push(Checked::wait_for(next).await);
                }
                Ok(later) => self.next = Some(later),
                Err(_) => break,
            }
        }
        let replies = match self.commit(origin, &group).await {
            Ok(replies) => replies,
            // The outcome may be unknown, so the files must stay.
            Err(status) => return vec![Err(status)],
        };
        for (index, append) in group.into_iter().enumerate() {
            let response = replies.get(index).and_then(|reply| reply.as_ref().ok());
            if !response.is_some_and(|r| matches!(r.response, Some(Response::AppendResult(_)))) {
                self.abandon(append).await;
            }
        }
        replies
    }

    async fn commit(&mut self, origin: Arc<OpenStream>, group: &[Checked]) -> Result<Vec<Reply>> {
        let known = self.known.take().filter(|(of, _)| Arc::ptr_eq(of, &origin));
        let mut stream = known.map_or_else(|| OpenStream::clone(&origin), |(_, stream)| stream);
        let mut is_fresh = false;
        loop {
            let (mut txn, before) = (Txn::new(), stream.record.state.clone());
            let mut replies = Vec::new();
            for append in group {
                replies.push(append.apply(&mut stream, &mut txn));
                if replies.last().is_some_and(Result::is_err) {
                    break;
                }
            }
            // A refusal holds only if the state that it rests on is current. A write's guards
            // prove that; without one, the state must have been read just now.
            let holds = match stream.record.state == before {
                true => is_fresh,
                false => {
                    stream.save(&mut txn);
                    self.warehouse.commit(txn).await?
                }
            };
            if holds {
                self.known = Some((origin, stream));
                return Ok(replies);
            }
            (stream, is_fresh) = match self.warehouse.open_stream(&origin.name).await {
                Ok(current) if current.table.id == origin.table.id => (current, true),
                Ok(_) => return Ok(vec![Err(not_found("Table", origin.name.table()))]),
                Err(status) => return Ok(vec![Err(status)]),
            };
        }
    }

    async fn abandon(&self, append: Checked) {
        if let Ok(Rows::Ready { body, .. }) = append.rows {
            self.warehouse.store.abandon(body).await;
        }
    }
}

impl Checked {
    async fn wait_for(Append { offset, rows, .. }: Append) -> Self {
        let stopped = |_| Err(Status::new(Code::Unavailable, "the server is stopping"));
        Self { offset, rows: rows.await.unwrap_or_else(stopped) }
    }

    fn apply(&self, stream: &mut OpenStream, txn: &mut Txn) -> Reply {
        let state = &mut stream.record.state;
        let mut row_errors = Vec::new();
        let outcome = match self.rows.as_ref().map_err(Status::clone)? {
            Rows::Ready { count, body } => state.handle_append(self.offset, *count).map(|rows| {
                let offset = (!stream.name.is_default()).then_some(rows.start.cast_signed());
                let segment = stream.segment(txn);
                txn.stage(&stream.table.id, &segment, rows, body.clone());
                Response::AppendResult(AppendResult { offset })
            }),
            Rows::Refused(status, bad_rows) => state.check_append(self.offset).map(|()| {
                row_errors.clone_from(bad_rows);
                Response::Error(status.clone())
            }),
        };
        let response = match outcome {
            Ok(response) => response,
            Err(error @ StreamError::Finalized) => return Err(error.to_status(&stream.name)),
            Err(error) => Response::Error(error.to_status(&stream.name)),
        };
        Ok(AppendRowsResponse {
            response: Some(response),
            row_errors,
            write_stream: stream.name.to_string(),
            updated_schema: None,
        })
    }
}
