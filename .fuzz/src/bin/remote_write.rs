#![no_main]

use homeostat::telemetry::Protocol;
use homeostat::telemetry::remote_write::{self, Version};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for version in [Version::One, Version::Two] {
        if let Ok(batch) = remote_write::decode(body, version, Protocol::RemoteWrite) {
            homeostat_fuzz::judge(&batch);
        }
    }
});
