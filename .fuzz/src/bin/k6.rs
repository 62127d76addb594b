#![no_main]

use homeostat::telemetry::k6::{CsvDecoder, JsonDecoder};
use homeostat::telemetry::{Batch, Protocol};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let mut batch = Batch::new(Protocol::Recording);
    if let Ok(mut csv) = CsvDecoder::new(body) {
        while csv.row(&mut batch) == Ok(true) {}
    } else {
        let mut json = JsonDecoder::default();
        let _stops_at_an_error = body.split(|byte| *byte == b'\n').try_for_each(|line| json.line(line, &mut batch));
    }
    homeostat_fuzz::judge(&batch);
});
