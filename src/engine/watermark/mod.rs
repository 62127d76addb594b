//! Waiting for the rest of a report.

pub mod cohort;
pub mod pairing;
