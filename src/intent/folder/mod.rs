//! Reading the intents folder: whole for commands, and only what has changed for the monitor.

mod header;
mod index;
mod listing;
mod whole;

pub use header::IntentHeader;
pub(super) use index::{Index, Known, State};
pub(super) use listing::Listed;
pub use listing::Listing;
pub use whole::Folder;
