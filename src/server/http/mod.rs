//! What every route shares: connections, tokens, bodies and errors.

pub mod auth;
pub mod encoding;
pub mod listener;
