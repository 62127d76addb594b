//! Bringing a database of an earlier release to the present format.

mod format4;

use super::checkpoints::record_key;
use super::records::{Changes, RecordKind, Records};

pub const FIRST_RELEASED: u32 = 4;
pub const PRESENT: u32 = 5;

/// Brings records of `format` to the present one.
pub fn upgrade(format: u32, records: &mut Records) {
    if format != 4 {
        return;
    }
    let mut changes = Changes::default();
    for (key, memory) in records.all::<format4::Memory>(RecordKind::Engine) {
        changes.delete(RecordKind::Engine, key);
        match format4::upgrade(memory) {
            Ok(snapshot) => {
                changes.put(RecordKind::Silences, "all", &snapshot.silences);
                for part in snapshot.parts {
                    changes.put_bytes(RecordKind::Engine, record_key(0, &part.key), part.bytes);
                }
            }
            Err(error) => records.unreadable.push(format!("{error:#}")),
        }
    }
    records.apply(changes);
}
