//! Remediation intents: `INT-*.yml` files, written and kept up to date beside the requirements.

mod decision;
mod deviation;
mod disputes;
mod document;
mod folder;
mod git;
mod outlasting;
mod pending;
mod proof;
mod recorder;
mod settling;
mod shareable;
mod stored;
mod subject;
mod summary;
mod toll;
mod update;

pub use decision::{IntentDecision, link};
pub use deviation::items;
pub use disputes::Disputes;
pub use folder::{Folder, IntentHeader, Listing};
pub use git::{Checkout, Remote};
pub use outlasting::{Completed, Outlasting};
pub use pending::Pending;
pub use proof::{Completion, Witnesses, is_judged_as_written};
pub use recorder::{Recorder, RecorderReport};
pub use shareable::Shareable;
pub use stored::{Stored, in_a_line};
pub use subject::{OpenIntents, Scope, Subject};
pub use summary::{Outcome, Progress, Summary};
