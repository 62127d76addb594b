//! The JSON that the page and `report` read.

mod filter;
pub mod gate;
pub mod groups;
pub mod history;
pub mod intents;
mod listing;
pub mod openapi;
pub mod overview;
pub mod requirement;
mod search;
pub mod series;
pub mod silences;
pub mod status;

use axum::http::StatusCode;

use super::http::error::ApiError;

fn unreadable_history(error: rusqlite::Error) -> ApiError {
    ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, format!("the history can't be read: {error}"))
}
