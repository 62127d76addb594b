//! The small languages inside a requirement file.

pub mod condition;
pub mod duration;
pub mod query;
pub mod unit;
