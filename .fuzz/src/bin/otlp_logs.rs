#![no_main]

use homeostat::telemetry::Time;
use homeostat::telemetry::otlp::{self, Encoding, LogOptions};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let encoding = if body.starts_with(b"{") { Encoding::Json } else { Encoding::Protobuf };
    let arrival = Some(Time::from_secs(1_800_000_000));
    let [whole, skimmed] =
        [false, true].map(|is_unwanted| otlp::decode_logs(body, encoding, LogOptions { arrival, is_unwanted }));
    if let Ok(whole) = whole {
        homeostat_fuzz::judge(&whole);
        let skimmed = skimmed.expect("what can be read can be skimmed");
        // JSON may hold one field twice, in two spellings.
        assert!(encoding == Encoding::Json || skimmed.len() as u64 + skimmed.unread == whole.len() as u64);
    }
});
