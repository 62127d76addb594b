use hashbrown::HashMap;

use crate::telemetry::{Batch, Sample, SeriesId, Time, Value};

/// Gives the totals that have no start time that of `process_start_time_seconds`, and notes the first in the batch.
pub fn apply_process_start(batch: &mut Batch) {
    const START: &str = "process_start_time_seconds";
    // An exporter's totals are those of what it watches.
    if !batch.names().any(|name| name == START) || batch.names().any(|name| name.ends_with("_exporter_build_info")) {
        return;
    }
    let (mut starts, mut first) = (HashMap::new(), None);
    for (index, sample) in batch.samples().filter(|sample| sample.name() == START).enumerate() {
        if let Value::Number(seconds @ 1.0..) = sample.point().value {
            let start = Time::from_secs_f64(seconds);
            if index == 0 {
                first = Some(start);
            }
            let start = Some(start).filter(|start| *start < sample.time());
            // Of several, nothing says whose a series is.
            starts.entry((sample.process(), sample.time())).and_modify(|known| *known = None).or_insert(start);
        }
    }
    batch.process_start = first;
    batch.set_process_starts(|sample| *starts.get(&(sample.process(), sample.time()))?);
}

/// Gives each counter and histogram the start time that its `_created` line holds.
pub fn apply_created(batch: &mut Batch) {
    if !batch.names().any(|name| name.ends_with("_created")) {
        return;
    }
    let key = |family: &str, sample: Sample<'_>| {
        let id = sample.labels().fold(SeriesId::default().with("", family), |id, (label, value)| id.with(label, value));
        (id, sample.time())
    };
    let created: HashMap<_, _> = batch
        .samples()
        .filter_map(|sample| match (sample.name().strip_suffix("_created"), sample.point().value) {
            (Some(family), Value::Number(seconds)) if seconds > 0.0 => {
                Some((key(family, sample), Time::from_secs_f64(seconds)))
            }
            _ => None,
        })
        .collect();
    let starts: Vec<_> = batch
        .samples()
        .enumerate()
        .filter_map(|(index, sample)| {
            let family = sample.name().strip_suffix("_total").or_else(|| sample.name().strip_suffix("_count"))?;
            Some((index, *created.get(&key(family, sample))?))
        })
        .collect();
    for (index, start) in starts {
        batch.set_start(index, start);
    }
}
