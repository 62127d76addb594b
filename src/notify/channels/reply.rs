//! A service's reply, and whether and when to try again.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;

use crate::http_client::{self, Backoff, retry_after};
use crate::notify::message::clip;
use crate::text::printable;

pub const BACKOFF: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
/// What GitHub wants when it throttles and names no time.
const THROTTLED_PAUSE: Duration = Duration::from_secs(60);
/// A refusal may be for a permission or a key that somebody then mends.
pub const OFFER_AGAIN_AFTER: Duration = Duration::from_secs(600);
const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_QUOTED: usize = 300;

#[derive(Debug, thiserror::Error)]
pub enum DeliveryError {
    #[error("{why}")]
    Retry { why: String, after: Duration },
    /// Trying again won't change it.
    #[error("{0}")]
    Refused(String),
}

/// A secret's file may be back in a moment.
impl From<anyhow::Error> for DeliveryError {
    fn from(error: anyhow::Error) -> Self {
        Self::Retry { why: format!("{error:#}"), after: Duration::ZERO }
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub json: Value,
    /// The body, if it is a few plain words, as Slack's refusals are.
    text: Option<String>,
    /// What an error must not quote.
    secrets: Vec<String>,
}

impl Reply {
    pub async fn to(request: RequestBuilder, secrets: Vec<String>) -> Result<Self, DeliveryError> {
        let mut reply = http_client::send(request).await.map_err(anyhow::Error::new)?;
        let mut bytes = Vec::new();
        // The status says whether it was delivered, even if the rest is cut short.
        let is_whole = http_client::download(&mut reply, MAX_REPLY_BYTES, &mut bytes).await.is_ok();
        let json = serde_json::from_slice(&bytes).unwrap_or_default();
        let is_plain = |text: &String| is_whole && text.len() <= MAX_QUOTED && !text.contains(['<', '{']);
        let text = String::from_utf8(bytes).ok().filter(is_plain);
        Ok(Self { status: reply.status(), headers: reply.headers().clone(), json, text, secrets })
    }

    pub fn hiding(mut self, secret: String) -> Self {
        self.secrets.push(secret);
        self
    }

    /// An error quotes the service's own words.
    pub fn accepted(self) -> Result<Value, DeliveryError> {
        let mut why = self.status.to_string();
        let fields = ["message", "errorMessages", "errors", "error"].iter().filter_map(|field| self.json.get(field));
        for said in fields.map(Value::to_string).chain(self.text.clone()).filter(|said| !said.trim().is_empty()) {
            let said = self.secrets.iter().fold(said, |said, secret| said.replace(secret, "(secret)"));
            why += &format!(" {}", clip(&printable(said.trim()), MAX_QUOTED));
        }
        match self.status {
            status if status.is_success() => Ok(self.json),
            // A secret that has been rotated is soon mended, and its messages should not be lost.
            StatusCode::UNAUTHORIZED | StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => {
                Err(self.retry(why))
            }
            status if status.is_server_error() => Err(self.retry(why)),
            _ => Err(DeliveryError::Refused(why)),
        }
    }

    fn retry(&self, why: String) -> DeliveryError {
        DeliveryError::Retry { why, after: retry_after(&self.headers, crate::clock::now()).unwrap_or_default() }
    }

    /// GitHub throttles with 403 too.
    pub fn throttled_by_github(&self) -> Option<DeliveryError> {
        let asked = retry_after(&self.headers, crate::clock::now());
        let says_so = self.json["message"].as_str().is_some_and(|message| message.contains("rate limit"));
        let is_throttled = self.status == StatusCode::TOO_MANY_REQUESTS
            || (self.status == StatusCode::FORBIDDEN && (asked.is_some() || says_so));
        is_throttled.then(|| DeliveryError::Retry {
            why: format!("{} (rate limit)", self.status),
            after: asked.unwrap_or(THROTTLED_PAUSE),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_half_a_minute_unless_more_is_asked() {
        let pause = |after, failures| BACKOFF.pause(failures, Duration::from_secs(after), 0.0).as_millis();
        assert_eq!(
            [pause(0, 1), pause(0, 3), pause(0, 99), pause(90, 1), pause(u64::MAX, 1)],
            [500, 2000, 30_000, 90_000, 3_600_000]
        );
    }
}
