//! Which failures pass by themselves, and how long to wait for that.

use std::time::{Duration, Instant};

use rowonce_wire::{Code, Status};

/// Spaces out the attempts at one operation, and says when to give up.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// use rowonce_append::Backoff;
/// use rowonce_wire::{Code, Status};
///
/// let (patience, start) = (Duration::from_secs(60), Instant::now());
/// let (mut backoff, failure) = (Backoff::new(patience, 7), Status::new(Code::Unavailable, ""));
/// assert!(backoff.is_transient(&failure));
/// assert_eq!(backoff.handle_failure(&failure, start), Some(Duration::ZERO));
/// assert_eq!(backoff.handle_failure(&failure, start + patience), None);
/// ```
#[derive(Debug)]
pub struct Backoff {
    patience: Duration,
    failures: u32,
    failing_since: Option<Instant>,
    jitter: fastrand::Rng,
}

impl Backoff {
    /// Gives up once attempts have failed for `patience`. The seed spreads clients apart.
    pub fn new(patience: Duration, seed: u64) -> Self {
        Self { patience, failures: 0, failing_since: None, jitter: fastrand::Rng::with_seed(seed) }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self, status: &Status) -> bool {
        match status.code() {
            Code::Aborted
            | Code::Cancelled
            | Code::DeadlineExceeded
            | Code::Internal
            | Code::ResourceExhausted
            | Code::Unavailable
            | Code::Unknown => true,
            // A token can expire during a long call. The next attempt takes a fresh one.
            Code::Unauthenticated => self.failures == 0,
            _ => false,
        }
    }

    /// Returns the wait before the next attempt, or `None` when patience has run out.
    pub fn handle_failure(&mut self, status: &Status, now: Instant) -> Option<Duration> {
        let failing_for = self.failing_for(now);
        self.failing_since.get_or_insert(now);
        let remaining = self.patience.checked_sub(failing_for).filter(|left| !left.is_zero())?;
        let (first, longest) = match (status.code(), self.failures) {
            (Code::ResourceExhausted, _) => (Duration::from_secs(1), Duration::from_secs(60)),
            // Idle closes and restarts of one server are routine, and a new connection works at once.
            (_, 0) => (Duration::ZERO, Duration::ZERO),
            _ => (Duration::from_millis(25), Duration::from_secs(5)),
        };
        let ceiling = (first * (1 << self.failures.min(16))).min(longest);
        self.failures = self.failures.saturating_add(1);
        Some(ceiling.mul_f64(0.5 + self.jitter.f64() / 2.0).min(remaining))
    }

    /// Starts afresh.
    pub fn handle_success(&mut self) {
        (self.failures, self.failing_since) = (0, None);
    }

    /// The time since the first failure of the current run.
    pub fn failing_for(&self, now: Instant) -> Duration {
        self.failing_since.map_or(Duration::ZERO, |since| now.saturating_duration_since(since))
    }
}
