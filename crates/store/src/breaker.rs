//! Fails calls at once while a server is out of reach, so that they do not pile up.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::Cause;

/// How often a call is let through, to find out whether the server is back.
const TRY_EVERY: Duration = Duration::from_millis(250);
/// After this long without a call, nothing is known of the server any more.
const FORGET_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Breaker(Mutex<Option<(Instant, String)>>);

impl Breaker {
    pub(crate) fn admit(&self) -> Result<(), Cause> {
        let mut state = self.0.lock();
        match &mut *state {
            Some((tried, cause)) if tried.elapsed() < TRY_EVERY => {
                return Err(Cause::Down(cause.clone()));
            }
            Some((tried, _)) if tried.elapsed() < FORGET_AFTER => *tried = Instant::now(),
            _ => *state = None,
        }
        Ok(())
    }

    pub(crate) fn succeeded(&self) {
        *self.0.lock() = None;
    }

    pub(crate) fn failed(&self, cause: String) -> Cause {
        *self.0.lock() = Some((Instant::now(), cause.clone()));
        Cause::Down(cause)
    }
}
