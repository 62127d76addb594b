use hashbrown::HashMap;

use crate::telemetry::{Batch, Sample, SeriesId, Time, Value};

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
