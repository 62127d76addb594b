#![no_main]

use homeostat::telemetry::otlp::{self, Encoding};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let encoding = if body.starts_with(b"{") { Encoding::Json } else { Encoding::Protobuf };
    for decode in [otlp::decode_metrics, otlp::decode_traces] {
        if let Ok(batch) = decode(body, encoding) {
            homeostat_fuzz::judge(&batch);
        }
    }
});
