//! One request to a receiver, and whether and when to try again.

use std::time::Duration;

use anyhow::Context;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;

use super::message::clip;
use crate::telemetry::Time;
use crate::text::printable;

const TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(3600);
/// What GitHub wants when it throttles and names no time.
const THROTTLED_PAUSE: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{why}")]
    Retry { why: String, after: Duration },
    /// Trying again won't change it.
    #[error("{0}")]
    Refused(String),
}

/// A secret's file may be back in a moment.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Retry { why: format!("{error:#}"), after: Duration::ZERO }
    }
}

impl Failure {
    /// The pause after this many failures in a row.
    pub fn pause(&self, failures: u32) -> Duration {
        let backoff = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1))).min(LONGEST_PAUSE);
        if let Self::Retry { after, .. } = self {
            backoff.max(*after.min(&LONGEST_ASKED_PAUSE))
        } else {
            Duration::ZERO
        }
    }
}

/// A redirect would turn a POST into a GET, and a lost alert into a success.
pub fn client() -> anyhow::Result<Client> {
    let client = Client::builder().user_agent(crate::USER_AGENT).redirect(reqwest::redirect::Policy::none());
    client.timeout(TIMEOUT).build().context("can't set up the HTTP client")
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub json: Value,
}

impl Reply {
    /// No error holds the URL, which may be a secret.
    pub async fn to(request: RequestBuilder) -> Result<Self, Failure> {
        let mut reply = request.send().await.map_err(|error| anyhow::Error::new(error.without_url()))?;
        let mut bytes = Vec::new();
        // The status says whether it was delivered, even if the rest is cut short.
        while bytes.len() < MAX_REPLY_BYTES
            && let Ok(Some(chunk)) = reply.chunk().await
        {
            bytes.extend_from_slice(&chunk);
        }
        Ok(Self {
            status: reply.status(),
            headers: reply.headers().clone(),
            json: serde_json::from_slice(&bytes).unwrap_or_default(),
        })
    }

    /// With `secret`, an error quotes the service's own words, less that.
    pub fn accepted(self, secret: Option<&str>) -> Result<Value, Failure> {
        let mut why = self.status.to_string();
        let said = ["message", "errorMessages", "errors"].iter().filter_map(|field| self.json.get(field));
        if let Some(secret) = secret {
            why.extend(
                said.map(|said| format!(" {}", clip(&printable(&said.to_string().replace(secret, "(secret)")), 300))),
            );
        }
        match self.status {
            status if status.is_success() => Ok(self.json),
            // A secret that has been rotated is soon mended, and its messages should not be lost.
            StatusCode::UNAUTHORIZED | StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => {
                Err(self.retry(why))
            }
            status if status.is_server_error() => Err(self.retry(why)),
            _ => Err(Failure::Refused(why)),
        }
    }

    fn retry(&self, why: String) -> Failure {
        Failure::Retry { why, after: asked_pause(&self.headers, crate::clock::now()).unwrap_or_default() }
    }

    /// GitHub throttles with 403 too.
    pub fn throttled_by_github(&self) -> Option<Failure> {
        let asked = asked_pause(&self.headers, crate::clock::now());
        let says_so = self.json["message"].as_str().is_some_and(|message| message.contains("rate limit"));
        let is_throttled = self.status == StatusCode::TOO_MANY_REQUESTS
            || (self.status == StatusCode::FORBIDDEN && (asked.is_some() || says_so));
        is_throttled.then(|| Failure::Retry {
            why: format!("{} (rate limit)", self.status),
            after: asked.unwrap_or(THROTTLED_PAUSE),
        })
    }
}

/// `Retry-After` is seconds or a date.
fn asked_pause(headers: &HeaderMap, now: Time) -> Option<Duration> {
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

    #[test]
    fn a_pause_is_asked_for_in_seconds_by_date_or_by_reset_time() {
        let now: Time = "2026-03-02T10:00:00Z".parse().unwrap();
        let asked = |pairs: &[(&str, &str)]| {
            let headers = pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            asked_pause(&headers, now).map(|pause| pause.as_secs())
        };
        assert_eq!(asked(&[("retry-after", "7")]), Some(7));
        assert_eq!(asked(&[("retry-after", "Mon, 02 Mar 2026 10:02:00 GMT")]), Some(120));
        assert_eq!(asked(&[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1772445645")]), Some(45));
        assert_eq!(asked(&[("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "1772445645")]), None);
    }

    #[test]
    fn pauses_double_up_to_half_a_minute_unless_more_is_asked() {
        let pause = |after, failures| {
            Failure::Retry { why: String::new(), after: Duration::from_secs(after) }.pause(failures).as_millis()
        };
        assert_eq!(
            [pause(0, 1), pause(0, 3), pause(0, 99), pause(90, 1), pause(u64::MAX, 1)],
            [500, 2000, 30_000, 90_000, 3_600_000]
        );
    }
}
