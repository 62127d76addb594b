//! Jira Cloud: an issue for each intent.

use reqwest::{Client, Method, RequestBuilder, Url};
use serde_json::{Value, json};

use super::reply::{DeliveryError, Reply};
use crate::notify::message::{Ticket, clip};
use crate::secret::Secret;

const MAX_SUMMARY: usize = 255;
/// Jira takes 32,767 characters of description, markup included.
const MAX_DESCRIPTION: usize = 30_000;
const MAX_LINE: usize = 2000;

#[derive(Clone, Debug)]
pub struct Jira {
    pub url: Url,
    pub email: String,
    pub token: Secret,
    pub project: String,
    pub issue_type: String,
}

impl Jira {
    /// Looks first, because an earlier attempt or a replica may have made the issue already.
    pub(crate) async fn file(&self, ticket: &Ticket, client: &Client) -> Result<(), DeliveryError> {
        let token = self.token.reveal()?;
        let label: String =
            ticket.marker().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(MAX_SUMMARY).collect();
        let search = json!({"jql": format!("labels = \"{label}\""), "maxResults": 1});
        match Reply::to(self.request(client, "search/jql", &token).json(&search)).await?.accepted(Some(&token)) {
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
        Reply::to(self.request(client, "issue", &token).json(&json!({"fields": fields})))
            .await?
            .accepted(Some(&token))
            .map(drop)
    }

    fn request(&self, client: &Client, path: &str, token: &str) -> RequestBuilder {
        let url = format!("{}/rest/api/3/{path}", self.url.as_str().trim_end_matches('/'));
        client.request(Method::POST, url).basic_auth(&self.email, Some(token))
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
