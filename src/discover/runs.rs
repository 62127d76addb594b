//! Jobs that leave a series behind with each run, as those do that push under the name of their pod.

use std::collections::BTreeSet;

use super::selection::Selection;
use crate::engine::Reading;

/// The labels that may name a run. They may as well name a host, each of which has to succeed.
const RUN_LABELS: [&str; 6] =
    ["instance", "exported_instance", "pod", "exported_pod", "k8s_pod_name", "service_instance_id"];
/// The latest successes of hosts that run daily lie closer together.
const LEAST_SPAN_SECONDS: f64 = 2.0 * 86_400.0;

pub struct Runs<'a> {
    /// The labels that tell the jobs apart.
    pub by: Vec<String>,
    /// Of each job.
    pub latest: Vec<&'a Reading>,
    /// Between two runs, in seconds.
    pub longest_gap: f64,
}

impl<'a> Runs<'a> {
    /// `None` unless the series of each job follow one another at a steady pace, and none has ever said a second time.
    pub fn of(selection: &Selection<'a>, time_of: impl Fn(&Reading) -> Option<f64>) -> Option<Self> {
        let labels: BTreeSet<_> = selection.readings.iter().flat_map(|reading| reading.labels.keys()).collect();
        let tells_apart = |label: &&String| !RUN_LABELS.contains(&label.as_str()) && selection.values(label).len() > 1;
        let by: Vec<_> = labels.into_iter().filter(tells_apart).cloned().collect();
        let (mut latest, mut longest_gap) = (Vec::new(), 0.0_f64);
        for readings in selection.groups(&by).into_values() {
            // A run that says 0 would pass for the latest success.
            let mut runs: Vec<_> = readings.iter().map(|it| Some((time_of(it)?, *it))).collect::<Option<_>>()?;
            runs.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut gaps: Vec<_> = runs.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
            gaps.sort_by(f64::total_cmp);
            let span: f64 = gaps.iter().sum();
            let is_steady = gaps.len() >= 2 && gaps[(gaps.len() - 1) / 2] >= span / gaps.len() as f64 / 2.0;
            if !is_steady || span < LEAST_SPAN_SECONDS || readings.iter().any(|it| it.largest_rise > 0.0) {
                return None;
            }
            latest.push(runs.last()?.1);
            longest_gap = longest_gap.max(*gaps.last()?);
        }
        Some(Self { by, latest, longest_gap })
    }
}
