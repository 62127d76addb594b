//! From verdicts to what people are told.

pub mod debounce;
pub mod silence;
pub mod state;
