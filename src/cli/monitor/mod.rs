//! The commands that ask a running monitor, or act on it.

pub mod alert;
pub mod draft;
pub mod explain;
pub mod gate;
pub mod history;
pub mod series;
pub mod silence;
pub mod status;
