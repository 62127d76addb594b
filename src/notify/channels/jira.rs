//! Jira Cloud: an issue for each intent.

use std::time::Duration;

use reqwest::{Method, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::http::Http;
use super::reply::DeliveryError;
use crate::intent::{Outcome, items};
use crate::notify::message::{Ticket, clip};
use crate::notify::tickets::{Comment, FollowUp, unreadable};

const MAX_SUMMARY: usize = 255;
/// Jira takes 32,767 characters of description, markup included.
const MAX_DESCRIPTION: usize = 30_000;
const MAX_LINE: usize = 2000;
const MAX_LINKS: usize = 5;
const MAX_PAGES: usize = 30;
/// The search finds a new issue only after some seconds. These are the pauses before each look for one that should exist.
const SEARCH_PAUSES: [u64; 5] = [0, 1, 2, 4, 8];
/// Words in the names of transitions, statuses and resolutions that mean that no work was done.
const DECLINING: [&str; 9] = ["won't", "wont", "reject", "declin", "cancel", "invalid", "duplicate", "cannot", "not "];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Jira {
    pub url: Url,
    pub project: String,
    pub issue_type: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Found {
    is_elsewhere: bool,
    id: u64,
}

impl Jira {
    /// Each step looks first, because an earlier attempt or a replica may have taken it already.
    pub(crate) async fn file(&self, ticket: &Ticket, http: &Http) -> Result<(), DeliveryError> {
        let label: String =
            ticket.marker().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(MAX_SUMMARY).collect();
        let Some(follow_up) = &ticket.follow_up else { return self.create(ticket, &label, http).await };
        for pause in SEARCH_PAUSES {
            tokio::time::sleep(Duration::from_secs(pause)).await;
            if let Some(Found { id, .. }) = self.find(&label, http).await? {
                return match follow_up.progress.outcome {
                    Some(outcome) => match self.close(id, outcome, http).await {
                        // A replica may have closed it in between.
                        Err(DeliveryError::Refused(_)) => self.close(id, outcome, http).await,
                        closed => closed,
                    },
                    None => self.comment(id, follow_up, http).await,
                };
            }
        }
        tracing::warn!(intent = ticket.intent, "its issue is not found in Jira, so it is not updated");
        Ok(())
    }

    /// It stays with an issue that is moved.
    fn project_label(&self) -> String {
        format!("homeostat-{}", self.project.replace(char::is_whitespace, "-"))
    }

    /// The oldest that was made for its project, since a clone keeps the labels. Otherwise any.
    async fn find(&self, label: &str, http: &Http) -> Result<Option<Found>, DeliveryError> {
        let search = json!({"jql": format!("labels = \"{label}\""), "maxResults": 50, "fields": ["project", "labels"]});
        let reply = self.call(http, Method::POST, "search/jql", Some(search)).await?;
        let found = list(&reply, "issues")?.iter().map(|issue| {
            let project = issue["fields"]["project"]["key"].as_str();
            let was_made_here = items(&issue["fields"]["labels"]).contains(&self.project_label().into());
            let is_elsewhere = !was_made_here && project.is_some_and(|key| !key.eq_ignore_ascii_case(&self.project));
            let id = issue["id"].as_str().and_then(|id| id.parse().ok());
            id.map(|id| Found { is_elsewhere, id }).ok_or_else(unreadable)
        });
        Ok(found.collect::<Result<Vec<_>, _>>()?.into_iter().min())
    }

    async fn create(&self, ticket: &Ticket, label: &str, http: &Http) -> Result<(), DeliveryError> {
        match self.find(label, http).await {
            // An account may be allowed to create issues but not to search.
            Ok(None | Some(Found { is_elsewhere: true, .. })) | Err(DeliveryError::Refused(_)) => {}
            found => return found.map(drop),
        }
        let links = ticket.links.iter().filter(|(_, url)| url.as_str().len() <= MAX_LINE).take(MAX_LINKS);
        let links = links.map(|(name, url)| {
            json!({"type": "text", "text": clip(name, MAX_SUMMARY), "marks": [{"type": "link", "attrs": {"href": url}}]})
        });
        let fields = json!({
            "project": {"key": self.project},
            "issuetype": {"name": self.issue_type},
            "summary": ticket.heading(MAX_SUMMARY),
            "description": document(links.chain(ticket.lines.iter().map(|line| plain(line)))),
            "labels": ["homeostat", label, self.project_label()],
        });
        self.call(http, Method::POST, "issue", Some(json!({"fields": fields}))).await.map(drop)
    }

    async fn comment(&self, issue: u64, follow_up: &FollowUp, http: &Http) -> Result<(), DeliveryError> {
        let (mut missing, mut read) = (follow_up.comments(), 0);
        for _ in 0..MAX_PAGES {
            let path = format!("issue/{issue}/comment?orderBy=-created&maxResults=100&startAt={read}");
            let page = self.call(http, Method::GET, &path, None).await?;
            let comments = list(&page, "comments")?;
            missing.retain(|new| !comments.iter().any(|old| old["body"].to_string().contains(&new.mark)));
            read += comments.len() as u64;
            if missing.is_empty() || comments.is_empty() || page["total"].as_u64() <= Some(read) {
                break;
            }
        }
        for Comment { mark, text } in missing {
            let comment = json!({"body": document([plain(&text), plain(&mark)].into_iter())});
            self.call(http, Method::POST, &format!("issue/{issue}/comment"), Some(comment)).await?;
        }
        Ok(())
    }

    /// Each project has its own workflow, so the way to a status of the category "done" is looked up.
    async fn close(&self, issue: u64, outcome: Outcome, http: &Http) -> Result<(), DeliveryError> {
        let is_done = |status: &Value| status["statusCategory"]["key"] == "done";
        let present = self.call(http, Method::GET, &format!("issue/{issue}?fields=status"), None).await?;
        if is_done(present.pointer("/fields/status").ok_or_else(unreadable)?) {
            return Ok(());
        }
        let path = format!("issue/{issue}/transitions");
        let offered = self.call(http, Method::GET, &format!("{path}?expand=transitions.fields"), None).await?;
        let closing = list(&offered, "transitions")?.iter().filter(|it| is_done(&it["to"]));
        let transition = fittest(closing, outcome).ok_or_else(|| {
            DeliveryError::Refused(format!("no transition closes the issue with the id {issue}; close it by hand"))
        })?;
        let mut request = json!({"transition": {"id": transition["id"]}});
        let resolutions = transition["fields"]["resolution"]["allowedValues"].as_array().into_iter().flatten();
        if let Some(resolution) = fittest(resolutions, outcome) {
            request["fields"] = json!({"resolution": {"id": resolution["id"]}});
        }
        self.call(http, Method::POST, &path, Some(request)).await.map(drop)
    }

    async fn call(&self, http: &Http, method: Method, path: &str, body: Option<Value>) -> Result<Value, DeliveryError> {
        let url = format!("{}/rest/api/3/{path}", self.url.as_str().trim_end_matches('/'));
        http.send(method, url.parse().map_err(anyhow::Error::new)?, &[], body.as_ref()).await?.accepted()
    }
}

fn list<'a>(reply: &'a Value, field: &str) -> anyhow::Result<&'a Vec<Value>> {
    reply[field].as_array().ok_or_else(unreadable)
}

/// The first transition or resolution whose name suits the outcome, or else the first.
fn fittest<'a>(choices: impl Iterator<Item = &'a Value>, outcome: Outcome) -> Option<&'a Value> {
    choices.min_by_key(|choice| {
        let names = format!("{} {}", choice["name"], choice["to"]["name"]).to_lowercase();
        DECLINING.iter().any(|word| names.contains(word)) != (outcome == Outcome::Rejected)
    })
}

/// In Atlassian's document format a text node is never read as markup.
fn plain(line: &str) -> Value {
    json!({"type": "text", "text": clip(line, MAX_LINE)})
}

/// A paragraph for each text node. Those may not be empty.
fn document(nodes: impl Iterator<Item = Value>) -> Value {
    let mut size = 0;
    let paragraphs =
        nodes.filter(|node| node["text"] != "").map(|node| json!({"type": "paragraph", "content": [node]}));
    let fitting = paragraphs.take_while(|paragraph| {
        size += paragraph.to_string().len() + 1;
        size <= MAX_DESCRIPTION
    });
    json!({"type": "doc", "version": 1, "content": fitting.collect::<Vec<_>>()})
}
