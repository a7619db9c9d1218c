//! How a stream of either kind stands.

use rowonce_api::name::last_id;
use rowonce_replicate::Phase;
use rowonce_transport::Result;
use rowonce_wire::datastream::source_config::SourceStreamConfig as Source;
use rowonce_wire::datastream::stream::State;
use rowonce_wire::datastream::{Error, Stream};

use super::{STREAM, service};
use crate::console::link::Link;
use crate::console::text;
use crate::console::visit::Visit;
use crate::console::widgets::{Badge, Time};

pub(super) struct Summary {
    pub(super) name: String,
    pub(super) link: Link,
    pub(super) title: String,
    pub(super) source: String,
    pub(super) is_command: bool,
    pub(super) is_active: bool,
    pub(super) writes_here: bool,
    pub(super) state: Badge,
    /// These three are known only while a process runs it.
    pub(super) lag: String,
    pub(super) changes: String,
    pub(super) backfilled: String,
    pub(super) errors: Vec<Complaint>,
    /// The action that its state allows, and that button's label.
    pub(super) action: Option<(&'static str, &'static str)>,
}

pub(super) struct Complaint {
    pub(super) message: String,
    pub(super) time: Time,
}

impl Summary {
    pub(super) async fn of_resource(visit: &Visit, stream: Stream) -> Result<Self> {
        let config = stream.source_config.as_ref();
        let kind = match config.and_then(|it| it.source_stream_config.as_ref()) {
            Some(Source::MysqlSourceConfig(_)) => "MySQL",
            Some(Source::OracleSourceConfig(_)) => "Oracle",
            _ => "PostgreSQL",
        };
        let profile = config.map_or("", |it| last_id(&it.source_connection_profile));
        let complaint = |error: &Error| Complaint {
            message: text::sentence(&error.message),
            time: Time::relative(error.error_time.map(|it| it.seconds)),
        };
        Ok(Self {
            title: stream.display_name.clone(),
            source: format!("{kind}, by the profile {profile}"),
            is_command: false,
            is_active: matches!(stream.state(), State::Running | State::Failed),
            writes_here: !visit.app.console.writes_elsewhere,
            state: Badge::new(stream.state().as_str_name()),
            errors: stream.errors.iter().map(complaint).collect(),
            action: match stream.state() {
                State::NotStarted | State::Paused => Some(("start", "Start")),
                State::Running => Some(("stop", "Stop")),
                State::FailedPermanently => Some(("start", "Recover")),
                _ => None,
            },
            ..Self::of_command(visit, stream.name.clone()).await?
        })
    }

    /// A command names its stream `ENDPOINT DATASET DATABASE_URL`, without the login.
    pub(super) async fn of_command(visit: &Visit, name: String) -> Result<Self> {
        let status = service(visit)?.state(&name).status().await?;
        let (state, errors) = match status.as_ref().map(|it| &it.phase) {
            None => ("NOT_RUNNING", Vec::new()),
            Some(Phase::Starting) => ("STARTING", Vec::new()),
            Some(Phase::Running) => ("RUNNING", Vec::new()),
            Some(Phase::Retrying(problem)) => {
                let time = Time::relative(Some(problem.time_nanos / 1_000_000_000));
                ("RETRYING", vec![Complaint { message: text::sentence(problem), time }])
            }
        };
        let shown = |text: Option<String>| text.unwrap_or(text::NONE.into());
        let reading = status.as_ref().filter(|it| it.phase == Phase::Running);
        let word = |at| name.splitn(3, ' ').nth(at).unwrap_or(&name).to_owned();
        Ok(Self {
            link: visit.link(STREAM).with("name", &name),
            title: word(1),
            source: word(2),
            is_command: true,
            is_active: status.is_some(),
            writes_here: word(0) == "local",
            state: Badge::new(state),
            lag: shown(reading.map(|it| text::duration(it.lag_ms))),
            changes: shown(status.as_ref().map(|it| text::count(it.changes))),
            backfilled: shown(status.as_ref().map(|it| text::count(it.backfilled_rows))),
            errors,
            action: None,
            name,
        })
    }
}
