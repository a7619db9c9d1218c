//! Writes rows exactly once with nothing but threads and channels.
//!
//! The main thread drives a [`Writer`]. Another plays the destination with a [`Stream`], and cuts
//! the connection once, after it has stored a request but before it answers.

use std::error::Error;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Instant, SystemTime};

use bytes::Bytes;
use rowonce_append::stream::{Stream, StreamKind};
use rowonce_append::writer::{Action, Call, Config, Event, Mode, Payload, Reply, Start, Writer};
use rowonce_wire::storage::AppendRowsResponse;
use rowonce_wire::storage::append_rows_response::{AppendResult, Response};
use rowonce_wire::{Code, Status, StreamName, TableName};

const ROWS: u32 = 1000;
const ROWS_PER_REQUEST: u32 = 50;
const ROWS_PER_CHECKPOINT: u32 = 250;
const CUT_AT_OFFSET: u64 = 300;

#[derive(Clone, Debug)]
struct Numbers(Vec<u32>);

enum Answer {
    Reply(Result<Reply, Status>),
    Response(AppendRowsResponse),
    Disconnect(Status),
}

/// One table with one BUFFERED stream, and a place for the writer's state.
struct Destination {
    name: StreamName,
    stream: Stream,
    buffered: Vec<u32>,
    table: Vec<u32>,
    saved: Option<Bytes>,
    connected: bool,
}

fn main() -> Result<(), Box<dyn Error>> {
    let table = TableName::from_path("projects/p/datasets/d/tables/numbers")?;
    let destination = Destination::new(table.stream("only")?);
    let (actions, incoming) = mpsc::channel();
    let (outgoing, answers) = mpsc::channel();
    let server = thread::spawn(move || destination.serve(incoming, outgoing));

    let retries = write(table, actions, answers)?;
    let stored = server.join().expect("the destination does not panic");
    assert_eq!(stored, Vec::from_iter(0..ROWS));
    assert_eq!(retries, 1);
    println!("{ROWS} rows stored once and in order, through {retries} cut connection");
    Ok(())
}

/// Returns how often the writer had to retry.
fn write(
    table: TableName,
    actions: Sender<Action<Numbers>>,
    answers: Receiver<Answer>,
) -> Result<u32, Box<dyn Error>> {
    let unix_seconds = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
    let start = Start { saved: None, unix_seconds, seed: fastrand::u64(..) };
    let mut writer = Writer::new(Mode::ExactlyOnce, vec![table], Config::default(), start)?;
    let (mut next, mut retries) = (0, 0);
    loop {
        if let Some(action) = writer.poll_action(Instant::now()) {
            actions.send(action)?;
        } else if let Some(event) = writer.poll_event() {
            match event {
                Event::Retrying(..) => retries += 1,
                Event::Finished => return Ok(retries),
                Event::Failed(error) => return Err(error.into()),
                _ => {}
            }
        } else if writer.is_ready() && writer.has_room(0) {
            writer.handle_rows(0, Numbers((next..next + ROWS_PER_REQUEST).collect()));
            next += ROWS_PER_REQUEST;
            if next == ROWS {
                writer.handle_finish(next.to_string().into());
            } else if next % ROWS_PER_CHECKPOINT == 0 {
                writer.handle_checkpoint(next.to_string().into());
            }
        } else {
            let answer = match writer.poll_timeout() {
                Some(due) => answers.recv_timeout(due.saturating_duration_since(Instant::now())),
                None => answers.recv().map_err(Into::into),
            };
            let now = Instant::now();
            match answer {
                Ok(Answer::Reply(reply)) => writer.handle_reply(reply, now),
                Ok(Answer::Response(response)) => writer.handle_response(0, response, now),
                Ok(Answer::Disconnect(status)) => writer.handle_disconnect(0, status, now),
                Err(RecvTimeoutError::Timeout) => writer.handle_timeout(now),
                Err(gone) => return Err(gone.into()),
            }
        }
    }
}

impl Payload for Numbers {
    fn rows(&self) -> u64 {
        self.0.len() as u64
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }

    fn without(&self, indexes: &[u64]) -> Self {
        let kept = (0..).zip(&self.0).filter(|(index, _)| !indexes.contains(index));
        Self(kept.map(|(_, &number)| number).collect())
    }
}

impl Destination {
    fn new(name: StreamName) -> Self {
        Self {
            name,
            stream: Stream::new(StreamKind::Buffered),
            buffered: Vec::new(),
            table: Vec::new(),
            saved: None,
            connected: false,
        }
    }

    /// Returns the table's rows once the writer has gone.
    fn serve(mut self, actions: Receiver<Action<Numbers>>, answers: Sender<Answer>) -> Vec<u32> {
        for action in actions {
            let answer = match action {
                Action::Call(call) => Answer::Reply(self.call(call)),
                Action::Send { offset, payload, .. } if self.connected => {
                    self.append(offset, payload)
                }
                Action::Send { .. } => continue,
                Action::Connect { .. } | Action::Disconnect { .. } => {
                    self.connected = matches!(action, Action::Connect { .. });
                    continue;
                }
            };
            if let Some(rows) = self.stream.poll_publish() {
                self.table.extend(&self.buffered[rows.start as usize..rows.end as usize]);
            }
            if answers.send(answer).is_err() {
                break;
            }
        }
        self.table
    }

    fn append(&mut self, offset: Option<u64>, numbers: Numbers) -> Answer {
        let response = match self.stream.handle_append(offset, numbers.rows()) {
            Ok(rows) => {
                self.buffered.extend(numbers.0);
                if rows.start == CUT_AT_OFFSET {
                    self.connected = false;
                    return Answer::Disconnect(Status::new(Code::Unavailable, "connection reset"));
                }
                Response::AppendResult(AppendResult { offset: Some(rows.start.cast_signed()) })
            }
            Err(error) => Response::Error(error.to_status(&self.name)),
        };
        Answer::Response(AppendRowsResponse { response: Some(response), ..Default::default() })
    }

    fn call(&mut self, call: Call) -> Result<Reply, Status> {
        let reply = match call {
            Call::Create(..) => Ok(Reply::Created(self.name.clone())),
            Call::Flush(_, offset) => self.stream.handle_flush(offset).map(|()| Reply::Flushed),
            Call::Finalize(_) => self.stream.handle_finalize().map(Reply::Finalized),
            Call::Save { expected, new } => {
                let swapped = self.saved == expected;
                if swapped {
                    self.saved = Some(new);
                }
                Ok(Reply::Saved { swapped })
            }
            Call::Get(_) | Call::Commit(..) => unreachable!("only an atomic write makes these"),
        };
        reply.map_err(|error| error.to_status(&self.name))
    }
}
