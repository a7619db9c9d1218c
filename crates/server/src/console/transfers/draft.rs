//! A config as the fields of a form, and back.

use prost_types::{Struct, Timestamp};
use rowonce_api::invalid;
use rowonce_transfer::source::Rules;
use rowonce_wire::Status;
use rowonce_wire::transfer::data_source::{AuthorizationType, DataRefreshType};
use rowonce_wire::transfer::transfer_config::Destination;
use rowonce_wire::transfer::{DataSource, ScheduleOptions, TransferConfig};

use super::params::Param;
use super::{dataset, is_on_demand};
use crate::console::field::{Control, Field, posted_time};
use crate::console::link::Pairs;
use crate::console::text;

const NAME: &str = "display_name";
const DATASET: &str = "destination_dataset_id";
const SCHEDULE: &str = "schedule";
const ON_DEMAND: &str = "schedule_options.disable_auto_scheduling";
const START: &str = "schedule_options.start_time";
const END: &str = "schedule_options.end_time";
const WINDOW: &str = "data_refresh_window_days";
pub(super) const CODE: &str = "authorization_code";
/// All that a form sets in a config.
pub(super) const PATHS: [&str; 8] =
    [NAME, DATASET, SCHEDULE, ON_DEMAND, START, END, WINDOW, "params"];
/// So few parameters are not worth folding away.
const MAX_UNFOLDED: usize = 4;

pub(super) struct Draft<'a> {
    pub(super) source: &'a DataSource,
    pub(super) rules: &'a Rules,
    /// Without a name, it is a new one.
    pub(super) stored: &'a TransferConfig,
}

pub(super) struct Fields {
    pub(super) general: Vec<Field>,
    /// The parameters up to the last one that is required or secret.
    pub(super) main: Vec<Field>,
    pub(super) more: Vec<Field>,
    pub(super) timing: Vec<Field>,
}

impl Draft<'_> {
    pub(super) fn fields(&self) -> Fields {
        let (stored, params) = (self.stored, self.params());
        let mut main: Vec<_> = params.iter().map(Param::field).collect();
        let last = params.iter().rposition(|it| it.metadata.required || it.is_secret());
        let fold = Some(last.map_or(0, |at| at + 1)).filter(|at| main.len() - at > MAX_UNFOLDED);
        let more = main.split_off(fold.unwrap_or(main.len()));
        main.extend(self.code_field());
        let hint = "It is created if it is missing.";
        let general = vec![
            Field::new(NAME, "Name", "What commands and lists call it.", &stored.display_name),
            Field { is_required: true, ..Field::new(DATASET, "Dataset", hint, dataset(stored)) },
        ];
        Fields { general, main, more, timing: self.timing_fields() }
    }

    /// The config that a form asks for, and why some of its fields cannot be read.
    pub(super) fn config(&self, form: &Pairs) -> (TransferConfig, Vec<Status>) {
        let (mut params, mut flaws) = (Struct::default(), Vec::new());
        for param in self.params() {
            match param.value(form.get(&param.name())) {
                Ok(value) => {
                    params.fields.extend(value.map(|it| (param.metadata.param_id.clone(), it)))
                }
                Err(flaw) => flaws.push(flaw),
            }
        }
        let old = self.stored.schedule_options.unwrap_or_default();
        // A field has no fractions of a second, which must not move a schedule that was left alone.
        let mut time = |name, old: Option<Timestamp>| {
            let new = posted_time(form, name).map_err(|flaw| flaws.push(flaw)).ok().flatten();
            new.map(|new| old.filter(|old| old.seconds == new.seconds).unwrap_or(new))
        };
        let options = ScheduleOptions {
            disable_auto_scheduling: !form.get(ON_DEMAND).is_empty(),
            start_time: time(START, old.start_time),
            end_time: time(END, old.end_time),
        };
        let days = match form.find(WINDOW).map(str::trim) {
            None => self.stored.data_refresh_window_days,
            Some("") => 0,
            Some(days) => days.parse().unwrap_or_else(|_| {
                flaws.push(invalid(format_args!("{WINDOW} must be a whole number of days")));
                0
            }),
        };
        let config = TransferConfig {
            display_name: form.get(NAME).trim().into(),
            destination: Some(Destination::DestinationDatasetId(form.get(DATASET).trim().into())),
            params: Some(params),
            schedule: form.get(SCHEDULE).trim().into(),
            schedule_options: Some(options).filter(|it| *it != ScheduleOptions::default()),
            data_refresh_window_days: days,
            ..self.stored.clone()
        };
        (config, flaws)
    }

    fn params(&self) -> Vec<Param<'_>> {
        let params = self.source.parameters.iter().map(|metadata| Param {
            metadata,
            rules: self.rules,
            stored: self.stored.params.as_ref().and_then(|it| it.fields.get(&metadata.param_id)),
            is_edit: !self.stored.name.is_empty(),
        });
        params.filter(|it| !it.metadata.deprecated || it.stored.is_some()).collect()
    }

    fn code_field(&self) -> Option<Field> {
        let hint = format!(
            "From the provider, for the client {} and the scopes “{}”. Leave it blank to use the \
             credentials that are stored.",
            self.source.client_id,
            self.source.scopes.join(" ")
        );
        let field = Field::new(CODE, "Authorization code", &hint, "");
        (self.source.authorization_type() != AuthorizationType::Unspecified)
            .then_some(Field { control: Control::Secret, ..field })
    }

    fn timing_fields(&self) -> Vec<Field> {
        let (source, stored) = (self.source, self.stored);
        let least = source.minimum_schedule_interval.map_or(0, |it| it.seconds.max(0) as u64);
        let hint = match source.supports_custom_schedule {
            true => format!(
                "Such as “every day 02:00” or “every mon,thu 09:30”, in UTC, with runs at least {} \
                 apart.",
                text::duration(least.max(60) * 1000)
            ),
            false => "This data source has a schedule of its own.".into(),
        };
        let (options, flag) =
            (stored.schedule_options, if is_on_demand(stored) { "on" } else { "" });
        let seconds = |time: Option<Timestamp>| time.map(|it| it.seconds);
        let options = options.unwrap_or_default();
        let mut fields = vec![
            Field {
                placeholder: source.default_schedule.clone(),
                is_fixed: !source.supports_custom_schedule,
                ..Field::new(SCHEDULE, "Schedule", &hint, &stored.schedule)
            },
            Field {
                control: Control::Checkbox,
                ..Field::new(ON_DEMAND, "Run only on demand", "No run is scheduled.", flag)
            },
            Field::time(
                START,
                "Start",
                "In UTC. No run is before it.",
                seconds(options.start_time),
            ),
            Field::time(END, "End", "In UTC. All runs are before it.", seconds(options.end_time)),
        ];
        if source.data_refresh_type() == DataRefreshType::CustomSlidingWindow {
            let days = Some(stored.data_refresh_window_days).filter(|&days| days != 0);
            let days = days.map(|days| days.to_string()).unwrap_or_default();
            fields.push(Field {
                placeholder: source.default_data_refresh_window_days.to_string(),
                ..Field::new(WINDOW, "Refresh window", "How many days are loaded each time.", &days)
            });
        }
        fields
    }
}

impl Fields {
    pub(super) fn all(&mut self) -> Vec<&mut Field> {
        [&mut self.general, &mut self.main, &mut self.more, &mut self.timing]
            .into_iter()
            .flatten()
            .collect()
    }
}
