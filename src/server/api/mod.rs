//! The JSON that the page and `report` read.

pub mod explain;
pub mod history;
pub mod intents;
pub mod openapi;
pub mod overview;
pub mod silences;

use axum::http::StatusCode;

use super::http::encoding::Refusal;

fn unreadable_history(error: rusqlite::Error) -> Refusal {
    Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, format!("the history can't be read: {error}"))
}
