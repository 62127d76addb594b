//! How long to wait before trying again.

use std::time::Duration;

use reqwest::header::HeaderMap;

use crate::telemetry::Time;

/// A pause is cut by up to this share, so that clients that failed together do not retry together.
const MAX_JITTER: f64 = 0.2;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// Pauses that double with each failure in a row.
pub struct Backoff {
    first: Duration,
    longest: Duration,
    failures: u32,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, failures: 0 }
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }

    /// Counts a failure. The pause is no shorter than `retry_after`, the server's wish, up to an hour.
    pub fn next_pause(&mut self, retry_after: Duration) -> Duration {
        self.failures = self.failures.saturating_add(1);
        self.pause(self.failures, retry_after, fastrand::f64() * MAX_JITTER)
    }

    /// The pause after this many failures in a row, cut by the share `jitter`.
    pub fn pause(&self, failures: u32, retry_after: Duration, jitter: f64) -> Duration {
        let doubled = self.first.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.longest).mul_f64(1.0 - jitter).max(retry_after.min(LONGEST_RETRY_AFTER))
    }
}

/// The pause that a reply asks for: by `Retry-After`, in seconds or as a date, or by a spent rate limit.
pub fn retry_after(headers: &HeaderMap, now: Time) -> Option<Duration> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let until = match header("retry-after") {
        Some(text) if let Ok(seconds) = text.parse() => return Some(Duration::from_secs(seconds)),
        Some(date) => jiff::fmt::rfc2822::parse(date).ok()?.timestamp().into(),
        None if header("x-ratelimit-remaining") == Some("0") => {
            Time::from_secs(header("x-ratelimit-reset")?.parse().ok()?)
        }
        None => return None,
    };
    Some(Time::since(until, now))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BACKOFF: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));

    #[test]
    fn a_pause_is_asked_for_in_seconds_by_date_or_by_reset_time() {
        let now: Time = "2026-03-02T10:00:00Z".parse().unwrap();
        let asked = |pairs: &[(&str, &str)]| {
            let headers = pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            retry_after(&headers, now).map(|pause| pause.as_secs())
        };
        assert_eq!(asked(&[("retry-after", "7")]), Some(7));
        assert_eq!(asked(&[("retry-after", "Mon, 02 Mar 2026 10:02:00 GMT")]), Some(120));
        assert_eq!(asked(&[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1772445645")]), Some(45));
        assert_eq!(asked(&[("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "1772445645")]), None);
    }

    #[test]
    fn jitter_only_shortens_a_pause_and_never_below_what_was_asked() {
        let mut backoff = BACKOFF;
        let pauses: Vec<_> = (0..100).map(|_| backoff.next_pause(Duration::ZERO).as_millis()).collect();
        assert!((400..=500).contains(&pauses[0]) && (800..=1000).contains(&pauses[1]), "{pauses:?}");
        assert!(pauses[6..].iter().all(|pause| (24_000..=30_000).contains(pause)), "{pauses:?}");
        assert!(pauses[6..].iter().any(|pause| *pause != pauses[6]));
        assert_eq!(backoff.next_pause(Duration::from_secs(30)), Duration::from_secs(30));
        backoff.reset();
        assert!(backoff.next_pause(Duration::ZERO) <= Duration::from_millis(500));
    }
}
