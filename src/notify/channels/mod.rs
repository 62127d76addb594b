//! One file for each service that can be told.

pub mod alertmanager;
pub mod github;
pub mod jira;
pub mod pagerduty;
pub mod slack;
pub mod webhook;
