//! One file for each service that can be notified.

pub mod alertmanager;
pub mod github;
pub mod http;
pub mod jira;
pub mod pagerduty;
pub mod reply;
pub mod slack;
pub mod webhook;
