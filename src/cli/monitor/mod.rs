//! The commands that ask a running monitor, or act on it.

pub mod alert;
pub mod explain;
pub mod gate;
pub mod series;
pub mod silence;
pub mod status;
