//! Jira Cloud: an issue for each intent.

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::http::Http;
use super::reply::DeliveryError;
use crate::notify::message::{Ticket, clip};

const MAX_SUMMARY: usize = 255;
/// Jira takes 32,767 characters of description, markup included.
const MAX_DESCRIPTION: usize = 30_000;
const MAX_LINE: usize = 2000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Jira {
    pub url: Url,
    pub project: String,
    pub issue_type: String,
}

impl Jira {
    /// Looks first, because an earlier attempt or a replica may have made the issue already.
    pub(crate) async fn file(&self, ticket: &Ticket, http: &Http) -> Result<(), DeliveryError> {
        let label: String =
            ticket.marker().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(MAX_SUMMARY).collect();
        let search = json!({"jql": format!("labels = \"{label}\""), "maxResults": 1});
        match self.post(http, "search/jql", search).await {
            Ok(found) if found["issues"].get(0).is_some() => return Ok(()),
            Err(failure @ DeliveryError::Retry { .. }) => return Err(failure),
            // An account may be allowed to create issues but not to search.
            Ok(_) | Err(DeliveryError::Refused(_)) => {}
        }
        let fields = json!({
            "project": {"key": self.project},
            "issuetype": {"name": self.issue_type},
            "summary": ticket.heading(MAX_SUMMARY),
            "description": document(&ticket.lines),
            "labels": ["homeostat", label],
        });
        self.post(http, "issue", json!({"fields": fields})).await.map(drop)
    }

    async fn post(&self, http: &Http, path: &str, body: Value) -> Result<Value, DeliveryError> {
        let url = format!("{}/rest/api/3/{path}", self.url.as_str().trim_end_matches('/'));
        http.post(url.parse().map_err(anyhow::Error::new)?, &body).await?.accepted()
    }
}

/// In Atlassian's document format a text node is never read as markup. It may not be empty.
fn document(lines: &[String]) -> Value {
    let mut size = 0;
    let paragraphs = lines
        .iter()
        .filter(|line| !line.is_empty())
        .map(|line| json!({"type": "paragraph", "content": [{"type": "text", "text": clip(line, MAX_LINE)}]}));
    let fitting = paragraphs.take_while(|paragraph| {
        size += paragraph.to_string().len() + 1;
        size <= MAX_DESCRIPTION
    });
    json!({"type": "doc", "version": 1, "content": fitting.collect::<Vec<_>>()})
}
