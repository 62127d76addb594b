#![no_main]

use homeostat::telemetry::Protocol;
use homeostat::telemetry::remote_write::{self, Version};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for version in [Version::One, Version::Two] {
        remote_write::decode(body, version, Protocol::RemoteWrite).iter().for_each(homeostat_fuzz::judge);
    }
});
