//! The slots of a config, from either form of its schedule options.

use rowonce_api::{Result, excerpt, invalid};
use rowonce_schedule::Schedule;
use rowonce_wire::transfer::data_source::DataRefreshType;
use rowonce_wire::transfer::schedule_options_v2::Schedule as Form;
use rowonce_wire::transfer::{
    DataSource, ManualSchedule, ScheduleOptions, ScheduleOptionsV2, TimeBasedSchedule,
    TransferConfig,
};

use crate::time::{self, Micros, SECOND, instant};

const MAX_WINDOW_DAYS: i32 = 30;

/// What a config says about its schedule, in whichever form.
#[derive(Clone, PartialEq)]
pub(crate) struct Timing {
    schedule: String,
    options: ScheduleOptions,
    is_v2: bool,
}

/// When a config that is not on demand fires.
#[derive(Clone, Debug)]
pub(crate) struct Timetable {
    pub(crate) text: String,
    schedule: Schedule,
    /// The start time, or else the config's creation. No slot is before it.
    pub(super) anchor: Micros,
    end: Option<Micros>,
    /// How many runs a slot makes, a day apart.
    pub(super) days: i64,
}

impl Timing {
    pub(crate) fn of(config: &TransferConfig) -> Result<Self> {
        let (schedule, options) =
            (config.schedule.clone(), config.schedule_options.unwrap_or_default());
        let Some(form) = config.schedule_options_v2.as_ref().and_then(|it| it.schedule.clone())
        else {
            return Ok(Self { schedule, options, is_v2: false });
        };
        if !schedule.is_empty() || options != ScheduleOptions::default() {
            return Err(invalid(
                "schedule_options_v2 cannot be combined with schedule or schedule_options; \
                 give one form or the other",
            ));
        }
        let (schedule, options) = match form {
            Form::TimeBasedSchedule(TimeBasedSchedule { schedule, start_time, end_time }) => {
                (schedule, ScheduleOptions { start_time, end_time, ..options })
            }
            Form::ManualSchedule(_) => {
                (schedule, ScheduleOptions { disable_auto_scheduling: true, ..options })
            }
            Form::EventDrivenSchedule(_) => {
                return Err(invalid(
                    "schedule_options_v2.event_driven_schedule needs Pub/Sub, which rowonce does \
                     not support; use time_based_schedule, or start a run when a file arrives",
                ));
            }
        };
        Ok(Self { schedule, options, is_v2: true })
    }

    /// Says the same in the other form, so that a mask of that form finds something to change.
    pub(crate) fn convert(config: &mut TransferConfig, to_v2: bool) {
        let Some(Self { schedule, options, .. }) =
            Self::of(config).ok().filter(|timing| timing.is_v2 != to_v2)
        else {
            return;
        };
        let ScheduleOptions { disable_auto_scheduling, start_time, end_time } = options;
        (config.schedule, config.schedule_options, config.schedule_options_v2) = if to_v2 {
            let form = match disable_auto_scheduling {
                true => Form::ManualSchedule(ManualSchedule {}),
                false => {
                    Form::TimeBasedSchedule(TimeBasedSchedule { schedule, start_time, end_time })
                }
            };
            (String::new(), None, Some(ScheduleOptionsV2 { schedule: Some(form) }))
        } else {
            (schedule, Some(options), None)
        };
    }

    fn prefix(&self, old_form: &'static str) -> &'static str {
        if self.is_v2 { "schedule_options_v2.time_based_schedule." } else { old_form }
    }
}

impl Timetable {
    /// None for a config that runs on demand.
    pub(crate) fn of(
        config: &TransferConfig,
        source: &DataSource,
        created: Micros,
    ) -> Result<Option<Self>> {
        let timing = Timing::of(config)?;
        let prefix = timing.prefix("schedule_options.");
        let start = time::given(&format!("{prefix}start_time"), timing.options.start_time)?;
        let end = time::given(&format!("{prefix}end_time"), timing.options.end_time)?;
        if start.zip(end).is_some_and(|(start, end)| start >= end) {
            return Err(invalid(format_args!("{prefix}end_time must be after start_time")));
        }
        let text = match timing.schedule.trim() {
            "" => &source.default_schedule,
            own => own,
        };
        if timing.options.disable_auto_scheduling || text.is_empty() {
            return Ok(None);
        }
        let schedule = text
            .parse()
            .map_err(|error| invalid(format_args!("{}schedule: {error}", timing.prefix(""))))?;
        let days = match (source.data_refresh_type(), config.data_refresh_window_days) {
            (DataRefreshType::Unspecified, _) => 1,
            (DataRefreshType::CustomSlidingWindow, own @ 1..) => own,
            _ => source.default_data_refresh_window_days,
        };
        Ok(Some(Self {
            text: text.into(),
            schedule,
            anchor: time::floor(start.map_or(created, |start| start + SECOND - 1), SECOND),
            end,
            days: days.clamp(1, MAX_WINDOW_DAYS).into(),
        }))
    }

    /// Refuses a schedule or a window that the source does not allow.
    pub(crate) fn check(config: &TransferConfig, source: &DataSource) -> Result<()> {
        check_window(config.data_refresh_window_days, source)?;
        let (timing, id) = (Timing::of(config)?, &source.data_source_id);
        let field = format!("{}schedule", timing.prefix(""));
        let is_custom = !timing.schedule.trim().is_empty();
        if is_custom && !source.supports_custom_schedule {
            return Err(invalid(format_args!(
                "{field} must be empty, since supports_custom_schedule is false for {id}; \
                 its schedule is {:?}",
                source.default_schedule
            )));
        }
        let Some(timetable) = Self::of(config, source, 0)?.filter(|_| is_custom) else {
            return Ok(());
        };
        let least = source.minimum_schedule_interval.map_or(0, |it| it.seconds);
        let gap = timetable.schedule.shortest_gap().as_secs().cast_signed();
        if gap < least {
            return Err(invalid(format_args!(
                "{field} {:?} has runs {} apart, and the minimum_schedule_interval of {id} is {} \
                 ({least}s); space them further",
                excerpt(&timetable.text),
                minutes(gap),
                minutes(least),
            )));
        }
        Ok(())
    }

    /// The first slot at or after a time.
    pub(crate) fn first_from(&self, from: Micros) -> Option<Micros> {
        let slot = self.schedule.runs(instant(self.anchor), instant(from)).next()?.as_microsecond();
        self.end.is_none_or(|end| slot < end).then_some(slot)
    }

    /// The schedule's matches from a time on, whatever the bounds.
    pub(super) fn matches(&self, from: Micros) -> impl Iterator<Item = Micros> {
        self.schedule.runs_around(instant(self.anchor), instant(from)).map(|it| it.as_microsecond())
    }

    pub(super) fn has_schedule_of(&self, other: &Self) -> bool {
        (&self.schedule, self.anchor) == (&other.schedule, other.anchor)
    }
}

fn check_window(days: i32, source: &DataSource) -> Result<()> {
    let (id, fixed) = (&source.data_source_id, source.default_data_refresh_window_days);
    let rule = match source.data_refresh_type() {
        _ if days == 0 => return Ok(()),
        DataRefreshType::CustomSlidingWindow if (1..=MAX_WINDOW_DAYS).contains(&days) => {
            return Ok(());
        }
        DataRefreshType::SlidingWindow if days == fixed => return Ok(()),
        DataRefreshType::CustomSlidingWindow => format!("may be 0 to {MAX_WINDOW_DAYS}"),
        DataRefreshType::SlidingWindow => format!("{id} has a fixed window of {fixed}; leave it 0"),
        DataRefreshType::Unspecified => format!("{id} has no refresh window; leave it 0"),
    };
    Err(invalid(format_args!("data_refresh_window_days is {days}, and {rule}")))
}

fn minutes(seconds: i64) -> String {
    match (seconds + 59) / 60 {
        1 => "1 minute".into(),
        60 => "1 hour".into(),
        minutes if minutes % 60 == 0 => format!("{} hours", minutes / 60),
        minutes => format!("{minutes} minutes"),
    }
}
