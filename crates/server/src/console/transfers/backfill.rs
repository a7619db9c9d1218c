//! The form that asks for the runs of a past time.

use jiff::Timestamp;
use rowonce_api::invalid;
use rowonce_transport::Result;
use rowonce_wire::transfer::start_manual_transfer_runs_request::{Time, TimeRange};
use rowonce_wire::transfer::{
    ScheduleTransferRunsRequest, ScheduleTransferRunsResponse, StartManualTransferRunsRequest,
    StartManualTransferRunsResponse, TransferConfig,
};

use super::{is_on_demand, service};
use crate::console::field::{Field, posted_time};
use crate::console::link::Pairs;
use crate::console::visit::Visit;

const DAY_SECONDS: i64 = 86_400;

/// The start and the end, which offer the last week.
pub(super) fn fields(config: &TransferConfig) -> [Field; 2] {
    let today = Timestamp::now().as_second() / DAY_SECONDS * DAY_SECONDS;
    let (prefix, hints) = match is_on_demand(config) {
        true => ("", ["In UTC. Each day gets one run.", "Its day gets the last run."]),
        false => (
            "requested_time_range.",
            ["In UTC. Each time of the schedule gets one run.", "All runs are before it."],
        ),
    };
    [
        Field::time(
            &format!("{prefix}start_time"),
            "From",
            hints[0],
            Some(today - 7 * DAY_SECONDS),
        ),
        Field::time(&format!("{prefix}end_time"), "Until", hints[1], Some(today)),
    ]
    .map(|field| Field { is_required: true, ..field })
}

pub(super) async fn start(visit: &Visit, form: &Pairs, config: &TransferConfig) -> Result<()> {
    let ([start, end], parent) = (fields(config).map(|it| it.name), config.name.clone());
    let (start_time, end_time) = (posted_time(form, &start)?, posted_time(form, &end)?);
    let runs = if is_on_demand(config) {
        let request = ScheduleTransferRunsRequest { parent, start_time, end_time };
        service(visit)?.ask::<_, ScheduleTransferRunsResponse>(request).await?.runs
    } else {
        let time = Some(Time::RequestedTimeRange(TimeRange { start_time, end_time }));
        let request = StartManualTransferRunsRequest { parent, time };
        service(visit)?.ask::<_, StartManualTransferRunsResponse>(request).await?.runs
    };
    match runs.is_empty() {
        true => {
            Err(invalid(format_args!("{end}: the schedule has no time in this range; widen it")))
        }
        false => Ok(()),
    }
}
