//! What the targets share: whatever decodes is judged too, so that odd numbers reach the engine.

use std::sync::LazyLock;
use std::time::Duration;

use homeostat::engine::{Engine, EngineSettings};
use homeostat::objective::{self, Compiled, Model};
use homeostat::requirement::{Catalog, RequirementFile};
use homeostat::telemetry::{Batch, Time};

pub fn compile(text: String) -> Compiled {
    let files = vec![RequirementFile::parse("REQ-NFR-FUZZ-001.yml".into(), text)];
    objective::compile(&Catalog { files, archived: Vec::new() })
}

/// Feeds a batch at the times that it names, and then once more as a retry.
pub fn judge(batch: &Batch) {
    static MODELS: LazyLock<Vec<Model>> = LazyLock::new(|| compile(include_str!("REQ-NFR-FUZZ-001.yml").into()).models);
    assert!(!MODELS.is_empty());
    let newest = batch.samples().map(|sample| sample.time()).max().unwrap_or(Time::from_secs(0));
    let mut engine = Engine::new(MODELS.clone(), EngineSettings::default(), newest - Duration::from_secs(1));
    for seconds in [0, 10, 130] {
        let now = newest + Duration::from_secs(seconds);
        let counts = engine.ingest(batch, now).counts;
        assert_eq!(counts.used + counts.unmatched + counts.dropped.values().sum::<u64>(), batch.len() as u64);
        engine.evaluate(now);
    }
    for row in engine.status().iter().flat_map(|requirement| &requirement.metrics) {
        assert!(row.low.zip(row.high).is_none_or(|(low, high)| low <= high), "{row:?}");
    }
    engine.diagnose(&MODELS[0].key, &|_| false);
}
