//! The loops that run beside the listeners.

pub mod checkpointer;
pub mod early_evaluation;
pub mod evaluator;
pub mod intent_writer;
pub mod peers;
pub mod reloader;
pub mod settings;
pub mod supervisor;
