#![no_main]

use homeostat::telemetry::exposition::{self, ExpositionFormat, Timing};
use homeostat::telemetry::{Batch, Protocol, ResourceScope, Time};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for format in [ExpositionFormat::Text, ExpositionFormat::OpenMetrics] {
        let mut batch = Batch::new(Protocol::Scrape);
        let timing = Timing::Scraped(Time::from_secs(100));
        if exposition::decode(body, format, timing, &mut batch, ResourceScope::default()).is_ok() {
            homeostat_fuzz::judge(&batch);
        }
    }
});
