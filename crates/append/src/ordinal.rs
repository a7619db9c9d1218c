//! How a writer tells rowonce's server the order of requests that travel on different streams.

const MARK: &str = " ordinal=";
const REQUEST_BITS: u32 = 30;

/// A request's place among all requests of one atomic write.
///
/// It travels at the end of the request's `trace_id`, where it means nothing to Google. rowonce's
/// server commits the batches of several PENDING streams in this order, if all of them have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ordinal(u64);

impl Ordinal {
    /// For a writer's request with this number. It follows all requests of earlier epochs.
    pub fn new(epoch: u64, request: u64) -> Self {
        let epoch = epoch.min(i64::MAX as u64 >> REQUEST_BITS);
        Self(epoch << REQUEST_BITS | request.min((1 << REQUEST_BITS) - 1))
    }

    /// The one that a `trace_id` ends with.
    pub fn from_trace_id(trace_id: &str) -> Option<Self> {
        let number: i64 = trace_id.rsplit_once(MARK)?.1.parse().ok()?;
        number.try_into().ok().map(Self)
    }

    /// A `trace_id` that names the client, and ends with this.
    pub fn to_trace_id(self, client: &str) -> String {
        format!("{client}{MARK}{}", self.0)
    }

    /// As a number, which fits an `i64`.
    pub fn get(self) -> u64 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::Ordinal;

    #[test]
    fn a_later_epoch_follows_every_request_of_an_earlier_one() {
        assert!(Ordinal::new(1_800_000_000, u64::MAX) < Ordinal::new(1_800_000_001, 0));
    }

    #[test]
    fn only_a_whole_number_in_a_trace_id_counts() {
        let largest = Ordinal::new(u64::MAX, u64::MAX);
        assert_eq!(Ordinal::from_trace_id(&largest.to_trace_id("a:1")), Some(largest));
        for other in ["", "java-writer:3.1", "a ordinal=-1", "a ordinal=9223372036854775808"] {
            assert_eq!(Ordinal::from_trace_id(other), None, "{other}");
        }
    }
}
