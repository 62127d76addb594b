//! GitHub: an issue for each intent, and a pull request for the branch that holds them.

use std::time::Duration;

use reqwest::{Method, StatusCode, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::http::Http;
use super::reply::DeliveryError;
use crate::intent::Outcome;
use crate::notify::message::{Ticket, clip};
use crate::notify::tickets::{Comment, FollowUp, unreadable};

const MAX_TITLE: usize = 256;
const MAX_TEXT: usize = 20_000;
const MAX_LINK: usize = 2000;
const MAX_LINKS: usize = 10;
const PAGE: usize = 100;
const MAX_PAGES: usize = 30;
const CLOCK_SKEW: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GitHub {
    pub api_url: Url,
    /// `owner/name`
    pub repository: String,
    pub labels: Vec<String>,
}

impl GitHub {
    /// Each step looks first, because an earlier attempt or a replica may have taken it already.
    pub(crate) async fn file(&self, ticket: &Ticket, http: &Http) -> Result<(), DeliveryError> {
        let marker =
            format!("<!-- homeostat {} -->", ticket.marker().replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
        match (self.find(ticket, &marker, http).await?, &ticket.follow_up) {
            (None, None) => {
                let text = fenced(&clip(&ticket.lines.join("\n"), MAX_TEXT));
                let links = ticket.links.iter().map(|(name, url)| format!("- `{name}`: <{url}>\n"));
                let links: String = links.filter(|it| it.len() <= MAX_LINK).take(MAX_LINKS).collect();
                let body = format!("{text}\n{links}\n{marker}");
                let issue = json!({"title": ticket.heading(MAX_TITLE), "body": body, "labels": self.labels});
                self.call(http, Method::POST, "/issues", Some(issue)).await.map(drop)
            }
            (Some(issue), Some(follow_up)) => self.follow(&issue, follow_up, http).await,
            (Some(_), None) => Ok(()),
            (None, Some(_)) => {
                tracing::warn!(intent = ticket.intent, "its issue is not found in GitHub, so it is not updated");
                Ok(())
            }
        }
    }

    /// GitHub's search lags, and its list does not. A new issue is among the newest, and an old one among the oldest.
    async fn find(&self, ticket: &Ticket, marker: &str, http: &Http) -> Result<Option<Value>, DeliveryError> {
        let since = (ticket.created_at - CLOCK_SKEW).timestamp().strftime("%Y-%m-%dT%H:%M:%SZ");
        let direction = if ticket.follow_up.is_some() { "asc" } else { "desc" };
        let path = format!("/issues?state=all&since={since}&sort=created&direction={direction}&");
        let is_it = |issue: &Value| issue["pull_request"].is_null() && has_text(issue, marker);
        self.first_in(&path, is_it, http).await
    }

    async fn follow(&self, issue: &Value, follow_up: &FollowUp, http: &Http) -> Result<(), DeliveryError> {
        let path = format!("/issues/{}", issue["number"].as_u64().ok_or_else(unreadable)?);
        if let Some(outcome) = follow_up.progress.outcome {
            let reason = if outcome == Outcome::Completed { "completed" } else { "not_planned" };
            if issue["state"] != "closed" {
                self.call(http, Method::PATCH, &path, Some(json!({"state": "closed", "state_reason": reason}))).await?;
            }
            return Ok(());
        }
        for Comment { mark, text } in follow_up.comments() {
            if self.first_in(&format!("{path}/comments?"), |it| has_text(it, &mark), http).await?.is_none() {
                let comment = json!({"body": format!("{text}\n\n<!-- {mark} -->")});
                self.call(http, Method::POST, &format!("{path}/comments"), Some(comment)).await?;
            }
        }
        Ok(())
    }

    /// `list` ends where another parameter can follow.
    async fn first_in(
        &self,
        list: &str,
        is_it: impl Fn(&Value) -> bool,
        http: &Http,
    ) -> Result<Option<Value>, DeliveryError> {
        for page in 1..=MAX_PAGES {
            let listed = self.call(http, Method::GET, &format!("{list}per_page={PAGE}&page={page}"), None).await?;
            let items = listed.as_array().ok_or_else(unreadable)?;
            let found = items.iter().find(|it| is_it(it));
            if found.is_some() || items.len() < PAGE {
                return Ok(found.cloned());
            }
        }
        Ok(None)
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

fn has_text(issue_or_comment: &Value, text: &str) -> bool {
    issue_or_comment["body"].as_str().is_some_and(|body| body.contains(text))
}

/// In a code block nothing is a mention, a link or markup. Its fence is longer than any in the text.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}\n")
}
