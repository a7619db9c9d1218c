//! The schedules of BigQuery's Data Transfer Service, and its run-time templates. Reads no clock.
//!
//! ```
//! use rowonce_schedule::{Schedule, Template};
//!
//! let schedule: Schedule = "1st,3rd monday of month 15:30".parse()?;
//! let run = schedule.next_after("2026-01-01T00:00:00Z".parse()?).unwrap();
//! assert_eq!(run.to_string(), "2026-01-05T15:30:00Z");
//!
//! let table: Template = r#"sales_{run_time-24h|"%Y%m%d"}"#.parse()?;
//! assert_eq!(table.render(run), "sales_20260104");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod calendar;
mod error;
mod grammar;
mod interval;
mod schedule;
mod template;
mod tokens;

pub use error::Error;
pub use schedule::Schedule;
#[doc(hidden)]
pub use template::Placeholder;
pub use template::Template;

const MINUTES_A_DAY: u32 = 24 * 60;
const SECONDS_A_DAY: i64 = 24 * 60 * 60;
