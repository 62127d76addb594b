//! GitHub: an issue for each intent, and a pull request for the branch that holds them.

use std::time::Duration;

use reqwest::{Method, StatusCode, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::http::Http;
use super::reply::DeliveryError;
use crate::notify::message::{Ticket, clip};

const MAX_TITLE: usize = 256;
const MAX_TEXT: usize = 20_000;
const PAGE: usize = 100;
const MAX_PAGES: usize = 10;
const CLOCK_SKEW: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GitHub {
    pub api_url: Url,
    /// `owner/name`
    pub repository: String,
    pub labels: Vec<String>,
}

impl GitHub {
    /// Looks first, because an earlier attempt or a replica may have made the issue already.
    pub(crate) async fn file(&self, ticket: &Ticket, http: &Http) -> Result<(), DeliveryError> {
        let marker =
            format!("<!-- homeostat {} -->", ticket.marker().replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
        let since = (ticket.created_at - CLOCK_SKEW).timestamp().strftime("%Y-%m-%dT%H:%M:%SZ");
        for page in 1..=MAX_PAGES {
            let path = format!("/issues?state=all&since={since}&per_page={PAGE}&page={page}");
            let listed = self.call(http, Method::GET, &path, None).await?;
            let issues = listed.as_array().map_or(&[][..], Vec::as_slice);
            if issues.iter().any(|issue| issue["body"].as_str().is_some_and(|body| body.contains(&marker))) {
                return Ok(());
            }
            if issues.len() < PAGE {
                break;
            }
        }
        let body = format!("{}\n{marker}", fenced(&clip(&ticket.lines.join("\n"), MAX_TEXT)));
        let issue = json!({"title": ticket.heading(MAX_TITLE), "body": body, "labels": self.labels});
        self.call(http, Method::POST, "/issues", Some(issue)).await.map(drop)
    }

    /// Opens a pull request for `branch`, unless one is open.
    pub(crate) async fn propose(&self, branch: &str, base: Option<&str>, http: &Http) -> Result<(), DeliveryError> {
        let base = match base {
            Some(base) => base.into(),
            None => self.call(http, Method::GET, "", None).await?["default_branch"].take(),
        };
        let body = "Homeostat wrote these intents when requirements were breached. It reads their `status` back, from this branch and from its base.";
        let request =
            json!({"title": "Remediation intents from Homeostat", "head": branch, "base": base, "body": body});
        match self.call(http, Method::POST, "/pulls", Some(request)).await {
            Err(DeliveryError::Refused(why))
                if why.starts_with(StatusCode::UNPROCESSABLE_ENTITY.as_str())
                    && ["already exists", "No commits between"].iter().any(|it| why.contains(it)) =>
            {
                Ok(())
            }
            outcome => outcome.map(drop),
        }
    }

    async fn call(&self, http: &Http, method: Method, path: &str, body: Option<Value>) -> Result<Value, DeliveryError> {
        let url = format!("{}/repos/{}{path}", self.api_url.as_str().trim_end_matches('/'), self.repository);
        let headers = [("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")];
        let reply = http.send(method, url.parse().map_err(anyhow::Error::new)?, &headers, body.as_ref()).await?;
        reply.throttled_by_github().map_or_else(|| reply.accepted(), Err)
    }
}

/// In a code block nothing is a mention, a link or markup. Its fence is longer than any in the text.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}\n")
}
