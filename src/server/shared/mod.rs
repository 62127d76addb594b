//! The state that handlers and tasks share, and the messages that pass between them.

mod command;
mod explanation;
mod memory;
mod monitor;
pub mod replica;
pub mod requirements;
pub mod webhook;

pub use command::EvaluatorCommand;
pub use explanation::{Explanation, MetricExplanation};
pub use monitor::{Monitor, RuntimeStatus, Status};
