//! Which calls fail, and how.

use std::collections::HashMap;
use std::time::Duration;

use rowonce_wire::{Code, Status};
use serde::{Deserialize, Deserializer, de};

/// A call of the Storage Write API, or of a consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Call {
    /// One request of `AppendRows`.
    Append,
    /// `CreateWriteStream`
    Create,
    /// `GetWriteStream`
    Get,
    /// `FlushRows`
    Flush,
    /// `FinalizeWriteStream`
    Finalize,
    /// `BatchCommitWriteStreams`
    Commit,
    /// A consumer's request for events
    Poll,
    /// Any other call on a consumer group, such as a join, a commit or a reset
    Group,
}

/// What goes wrong with a call.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fault {
    /// It takes effect, and then the connection breaks.
    LoseReply,
    /// The connection breaks before it takes effect.
    Cut,
    /// It is refused as over the throughput quota.
    Quota,
    /// An append is refused for the row at this index.
    RejectRow(u64),
    /// It starts this much later. In JSON it is `delay_ms`.
    #[serde(rename = "delay_ms", deserialize_with = "milliseconds")]
    Delay(Duration),
    /// It has no effect and no answer.
    Silence,
    /// It fails with this status, which for an append ends the connection.
    #[serde(deserialize_with = "status")]
    Fail(Status),
}

/// A fault for some of the coming calls of one kind.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    call: Call,
    fault: Fault,
    #[serde(default)]
    after: u64,
    #[serde(default = "once")]
    times: u64,
}

#[derive(Debug, Default)]
pub(super) struct Script {
    pub(super) rules: Vec<Rule>,
    pub(super) calls: HashMap<Call, u64>,
    pub(super) connections: u64,
}

impl Fault {
    /// A rule for the next call of this kind.
    pub fn on(self, call: Call) -> Rule {
        Rule { call, fault: self, after: 0, times: 1 }
    }
}

impl Rule {
    /// Lets this many calls pass first.
    pub fn after(self, calls: u64) -> Self {
        Self { after: calls, ..self }
    }

    /// Applies to this many calls in a row.
    pub fn times(self, calls: u64) -> Self {
        Self { times: calls, ..self }
    }
}

impl Script {
    /// Counts a call. Where several rules are due, the oldest applies and the others wait.
    pub(super) fn next(&mut self, call: Call) -> Option<Fault> {
        *self.calls.entry(call).or_default() += 1;
        let mut fault = None;
        for rule in self.rules.iter_mut().filter(|rule| rule.call == call && rule.times > 0) {
            if rule.after > 0 {
                rule.after -= 1;
            } else if fault.is_none() {
                rule.times -= 1;
                fault = Some(rule.fault.clone());
            }
        }
        self.rules.retain(|rule| rule.times > 0);
        fault
    }
}

fn once() -> u64 {
    1
}

fn milliseconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    u64::deserialize(deserializer).map(Duration::from_millis)
}

fn status<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Status, D::Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Given {
        code: i32,
        #[serde(default)]
        message: String,
    }
    match Given::deserialize(deserializer)? {
        Given { code: code @ 1..=16, message } => {
            Ok(Status { code, ..Status::new(Code::Unknown, message) })
        }
        _ => Err(de::Error::custom("a gRPC error code is a number from 1 to 16")),
    }
}
