//! Bringing a database of an earlier release to the present format.

mod format4;

use anyhow::Result;

use super::records::{Changes, RecordKind, Records};

pub const FIRST_RELEASED: u32 = 4;
pub const PRESENT: u32 = 5;

/// What must be written to bring records of `format` to the present one.
pub fn upgrade(format: u32, records: &Records) -> Result<Changes> {
    let mut changes = Changes::default();
    if format == 4 {
        for (key, memory) in records.all::<format4::Memory>(RecordKind::Engine)? {
            changes.put(RecordKind::Engine, key, &format4::upgrade(memory)?);
        }
    }
    Ok(changes)
}
