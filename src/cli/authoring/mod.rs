//! The commands that work on requirement and intent files.

pub mod check;
pub mod ears;
pub mod export;
pub mod import;
pub mod init;
pub mod intent;
pub mod req;
