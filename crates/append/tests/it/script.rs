//! A writer whose destination is played by the test, one answer at a time.

use std::iter;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rowonce_append::stream::StreamError;
use rowonce_append::writer::{
    Action, Call, Config, Error, Event, Mode, Opened, Payload, Reply, Start, Writer,
};
use rowonce_wire::storage::append_rows_response::{AppendResult, Response};
use rowonce_wire::storage::{AppendRowsResponse, RowError};
use rowonce_wire::{Code, Status, StreamName, TableName};

pub(crate) const UNIX_SECONDS: u64 = 1_700_000_000;

/// Each letter is a row of one byte. Capitals stand for another schema.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Letters(pub(crate) String);

pub(crate) struct Script {
    pub(crate) writer: Writer<Letters>,
    pub(crate) now: Instant,
    /// What the checkpoints hold.
    pub(crate) saved: Option<Bytes>,
}

impl Payload for Letters {
    fn rows(&self) -> u64 {
        self.0.len() as u64
    }

    fn bytes(&self) -> usize {
        self.0.len()
    }

    fn schema_id(&self) -> u64 {
        self.0.starts_with(char::is_uppercase).into()
    }

    fn without(&self, indexes: &[u64]) -> Self {
        let kept = (0..).zip(self.0.chars()).filter(|(index, _)| !indexes.contains(index));
        Self(kept.map(|(_, letter)| letter).collect())
    }
}

impl Script {
    pub(crate) fn start(
        mode: Mode,
        lanes: usize,
        config: Config,
        saved: Option<Bytes>,
    ) -> Result<Self, Error> {
        let start = Start { saved: saved.clone(), unix_seconds: UNIX_SECONDS, seed: 1 };
        let writer = Writer::new(mode, vec![table(); lanes], config, start)?;
        Ok(Self { writer, now: Instant::now(), saved })
    }

    /// A first writer with one lane, ready for rows.
    pub(crate) fn open(mode: Mode, configure: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::default();
        configure(&mut config);
        let mut script = Self::start(mode, 1, config, None).unwrap();
        if !matches!(mode, Mode::AtLeastOnce | Mode::Ordered) {
            script.save();
        }
        script.opened();
        script
    }

    /// The writer that starts from what this one has saved.
    pub(crate) fn successor(&self, mode: Mode) -> Self {
        Self::start(mode, 1, Config::default(), self.saved.clone()).unwrap()
    }

    pub(crate) fn write(&mut self, requests: &[&str]) {
        requests.iter().for_each(|rows| self.writer.handle_rows(0, letters(rows)));
    }

    /// Writes to a lane that has no stream yet, and returns the sends.
    pub(crate) fn write_to_new(&mut self, id: &str, requests: &[&str]) -> Vec<Action<Letters>> {
        self.write(requests);
        self.create(id)
    }

    /// Answers the creation of a stream, and returns the sends.
    pub(crate) fn create(&mut self, id: &str) -> Vec<Action<Letters>> {
        assert!(matches!(self.call(), Call::Create(..)));
        self.writer.handle_reply(Ok(Reply::Created(stream(id))), self.now);
        let mut actions = self.actions();
        assert_eq!(actions.remove(0), connect(id));
        actions
    }

    pub(crate) fn actions(&mut self) -> Vec<Action<Letters>> {
        iter::from_fn(|| self.writer.poll_action(self.now)).collect()
    }

    pub(crate) fn events(&mut self) -> Vec<Event<Letters>> {
        iter::from_fn(|| self.writer.poll_event()).collect()
    }

    /// The one call that is due. Only disconnects may come with it.
    #[track_caller]
    pub(crate) fn call(&mut self) -> Call {
        let mut actions = self.actions();
        actions.retain(|action| !matches!(action, Action::Disconnect { .. }));
        match &actions[..] {
            [Action::Call(call)] => call.clone(),
            _ => panic!("expected one call, got {actions:?} and {:?}", self.events()),
        }
    }

    #[track_caller]
    pub(crate) fn answer(&mut self, call: Call, reply: Result<Reply, Status>) {
        assert_eq!(self.call(), call);
        self.writer.handle_reply(reply, self.now);
    }

    #[track_caller]
    pub(crate) fn save(&mut self) {
        let call = self.call();
        let Call::Save { expected, new } = call else { panic!("expected a save, got {call:?}") };
        assert_eq!(expected, self.saved.replace(new));
        self.writer.handle_reply(Ok(Reply::Saved { swapped: true }), self.now);
    }

    /// The last event of a writer that has no more I/O to do.
    #[track_caller]
    pub(crate) fn outcome(&mut self) -> Event<Letters> {
        assert_eq!(self.actions(), []);
        self.events().pop().expect("there is an event")
    }

    #[track_caller]
    pub(crate) fn opened(&mut self) -> Opened {
        match self.outcome() {
            Event::Opened(opened) => opened,
            event => panic!("expected the writer to open, got {event:?}"),
        }
    }

    pub(crate) fn respond(&mut self, response: AppendRowsResponse) {
        self.writer.handle_response(0, response, self.now);
    }

    pub(crate) fn cut(&mut self, code: Code) {
        self.writer.handle_disconnect(0, status(code), self.now);
    }

    /// Jumps to the writer's next deadline, and returns how far that was.
    pub(crate) fn wait(&mut self) -> Duration {
        let before = self.now;
        self.now = self.writer.poll_timeout().expect("there is a deadline").max(before);
        self.writer.handle_timeout(self.now);
        self.now - before
    }
}

pub(crate) fn table() -> TableName {
    TableName::from_path("projects/p/datasets/d/tables/t").unwrap()
}

pub(crate) fn stream(id: &str) -> StreamName {
    table().stream(id).unwrap()
}

pub(crate) fn status(code: Code) -> Status {
    Status::new(code, "")
}

pub(crate) fn letters(rows: &str) -> Letters {
    Letters(rows.into())
}

pub(crate) fn connect(id: &str) -> Action<Letters> {
    Action::Connect { lane: 0, stream: stream(id) }
}

pub(crate) fn send(offset: impl Into<Option<u64>>, rows: &str) -> Action<Letters> {
    Action::Send { lane: 0, offset: offset.into(), payload: letters(rows) }
}

pub(crate) fn acknowledged(rows: &str) -> Event<Letters> {
    Event::Acknowledged(letters(rows))
}

pub(crate) fn stored(offset: impl Into<Option<i64>>) -> AppendRowsResponse {
    let result = AppendResult { offset: offset.into() };
    AppendRowsResponse { response: Some(Response::AppendResult(result)), ..Default::default() }
}

pub(crate) fn failed(status: Status) -> AppendRowsResponse {
    AppendRowsResponse { response: Some(Response::Error(status)), ..Default::default() }
}

pub(crate) fn refused(error: StreamError) -> AppendRowsResponse {
    failed(error.to_status(&stream("any")))
}

pub(crate) fn bad_rows(indexes: &[i64]) -> AppendRowsResponse {
    let row_errors = indexes.iter().map(|&index| RowError { index, ..Default::default() });
    AppendRowsResponse { row_errors: row_errors.collect(), ..failed(status(Code::InvalidArgument)) }
}
