#![no_main]

use homeostat::telemetry::statsd::{Decoder, LineOutcome};
use homeostat::telemetry::{Batch, Protocol, Time};

libfuzzer_sys::fuzz_target!(|datagram: &[u8]| {
    let mut decoder = Decoder::default();
    let mut batch = Batch::new(Protocol::Statsd);
    decoder.decode(datagram, Time::from_secs(1_800_000_000), &mut batch);
    let lines = datagram.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    assert_eq!(
        LineOutcome::ALL.iter().map(|(outcome, _)| decoder.counts.of(*outcome)).sum::<u64>(),
        lines.count() as u64
    );
    homeostat_fuzz::judge(&batch);
});
