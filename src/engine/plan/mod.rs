//! What follows from the models alone, worked out once.

pub mod fingerprint;
pub mod index;
pub mod limits;
pub mod room;
pub mod settings;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use crate::engine::snapshot::ObjectiveId;
use crate::objective::{Aggregate, Binding, Condition, GoodOrBad, Mismatch, Model, Objective};
use crate::requirement::Key;
use crate::telemetry::{Labels, Sample, Series, name};
use index::Postings;
use limits::MAX_NAME_BYTES;
use settings::{EngineSettings, Source};

const MAX_SUSPECT_BYTES: usize = 256;

pub struct Plan {
    models: Vec<Arc<Model>>,
    objectives: Vec<CompiledObjective>,
    by_stem: HashMap<String, Postings>,
    /// The labels that decide whether and how a series feeds an objective.
    deciding_labels: HashSet<String>,
    settings: EngineSettings,
}

/// What a series' name and tags say, before its other labels are looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefilter {
    None,
    /// The name is wanted, but with other tags.
    InName,
    Possible,
}

/// One objective. Its index in the plan is also that of its state.
pub struct CompiledObjective {
    pub model: Arc<Model>,
    pub index: usize,
    /// Which of the objective's overrides it is, if it is one.
    of_override: Option<u8>,
    overrides: Box<[Self]>,
    pub source: Source,
    pub id: ObjectiveId,
    /// These are the objective's, kept here because every point needs them.
    pub limits: SmallVec<[f64; 3]>,
    pub window: Duration,
    pub aggregate: Aggregate,
    pub target: Condition,
    /// The share of events that may miss the target.
    pub allowed_share: f64,
    pub is_ratio: bool,
    pub is_count_or_rate: bool,
    /// Whether the rest of a report could undo a breach in its observations or events.
    pub needs_whole_reports: bool,
    pub marks_good: bool,
    /// Whether its good events are those of another metric.
    pub has_two_sides: bool,
    /// That of the events which it takes.
    pub attribute: u32,
}

impl CompiledObjective {
    fn new(model: &Arc<Model>, index: usize, of_override: Option<u8>, source: Source) -> Self {
        let objective = objective_of(model, index, of_override);
        let overrides = (0..=u8::MAX).take(objective.overrides.len());
        let marks_good = matches!(objective.source.good_or_bad, Some(GoodOrBad::Good(_)));
        Self {
            model: Arc::clone(model),
            index,
            of_override,
            overrides: overrides.map(|it| Self::new(model, index, Some(it), source)).collect(),
            source,
            id: ObjectiveId::of(model, objective),
            limits: objective.limits().into_iter().collect(),
            window: objective.window,
            aggregate: objective.aggregate,
            target: objective.target,
            allowed_share: objective.budget.as_ref().map_or(0.0, |it| it.allowed),
            is_ratio: objective.is_ratio(),
            is_count_or_rate: objective.is_count_or_rate(),
            needs_whole_reports: !only_worsens(objective),
            marks_good,
            attribute: objective.source.attribute.as_ref().map_or(0, |it| xxh3_64(it.as_bytes()) as u32 | 1),
            has_two_sides: marks_good && source == Source::Samples && objective.source.marks_another_metric(),
        }
    }

    pub fn objective(&self) -> &Objective {
        objective_of(&self.model, self.index, self.of_override)
    }

    /// Whether one metric may give what is counted, and another what that is a share of.
    pub fn may_have_sides_apart(&self) -> bool {
        self.has_two_sides || self.aggregate == Aggregate::Quotient
    }

    pub fn override_for(&self, group: &Labels) -> Option<u8> {
        self.objective().override_for(group).and_then(|index| index.try_into().ok())
    }

    /// With the limits of an override. One that already has such limits stays as it is.
    #[inline]
    pub fn with_override(&self, index: Option<u8>) -> &Self {
        index.and_then(|index| self.overrides.get(usize::from(index))).unwrap_or(self)
    }

    /// Its own, and those of its overrides.
    pub fn all_limits(&self) -> impl Iterator<Item = f64> {
        std::iter::once(self).chain(&self.overrides).flat_map(|it| it.limits.iter().copied())
    }

    #[inline]
    pub fn has_overrides(&self) -> bool {
        !self.overrides.is_empty()
    }

    pub fn bind(&self, series: &Series) -> Result<Binding, Mismatch> {
        self.objective().bind(&self.model, series)
    }
}

fn objective_of(model: &Model, index: usize, of_override: Option<u8>) -> &Objective {
    let objective = &model.objectives[index];
    of_override.map_or(objective, |it| &objective.overrides[usize::from(it)].objective)
}

/// More samples can only make a maximum or a count higher, and a minimum lower.
fn only_worsens(objective: &Objective) -> bool {
    match objective.aggregate {
        _ if objective.relative_to.is_some() => false,
        Aggregate::Min => objective.breach_conditions().all(|it| it.operator.is_below()),
        aggregate => (aggregate == Aggregate::Max || objective.is_count_or_rate()) && !objective.can_be_too_low(),
    }
}

impl Plan {
    pub fn new(mut models: Vec<Model>, settings: EngineSettings) -> Self {
        models.sort_by(|a, b| a.key.cmp(&b.key));
        let models: Vec<_> = models.into_iter().map(Arc::new).collect();
        let mut objectives = Vec::new();
        let mut by_stem = HashMap::<String, Postings>::new();
        let mut deciding_labels = HashSet::new();
        for model in &models {
            for (index, objective) in model.objectives.iter().enumerate() {
                let source = settings.backend.source_of(objective);
                for stem in objective.source.stems().filter(|_| source == Source::Samples).collect::<HashSet<_>>() {
                    by_stem.entry_ref(stem).or_default().add(objectives.len(), model, objective);
                }
                for label in objective.deciding_labels().flat_map(Series::sources_of) {
                    deciding_labels.get_or_insert_with(label, str::to_owned);
                }
                objectives.push(CompiledObjective::new(model, index, None, source));
            }
        }
        Self { models, objectives, by_stem, deciding_labels, settings }
    }

    pub fn models(&self) -> &[Arc<Model>] {
        &self.models
    }

    pub fn model(&self, key: &Key) -> Option<&Arc<Model>> {
        self.models.binary_search_by(|model| model.key.cmp(key)).ok().map(|index| &self.models[index])
    }

    /// A model, and the range of its objectives.
    pub fn find(&self, key: &Key) -> Option<(&Arc<Model>, Range<usize>)> {
        let first = self.objectives.partition_point(|it| it.model.key < *key);
        self.model(key).map(|model| (model, first..first + model.objectives.len()))
    }

    pub fn index_of(&self, key: &Key, metric: &str) -> Option<usize> {
        self.find(key)?.1.find(|index| self.objectives[*index].objective().name == metric)
    }

    pub fn objectives(&self) -> &[CompiledObjective] {
        &self.objectives
    }

    pub fn settings(&self) -> &EngineSettings {
        &self.settings
    }

    /// Each model, with the range of its objectives.
    pub fn by_model(&self) -> impl Iterator<Item = (&Arc<Model>, Range<usize>)> {
        self.models.iter().scan(0, |next, model| {
            let first = std::mem::replace(next, *next + model.objectives.len());
            Some((model, first..*next))
        })
    }

    /// Tries a series on each objective that might take it.
    pub fn bind<'a>(&'a self, series: &'a Series) -> impl Iterator<Item = (usize, Result<Binding, Mismatch>)> + 'a {
        let postings = [self.by_stem.get(series.stem()), series.alias().and_then(|alias| self.by_stem.get(&alias))];
        let candidates: BTreeSet<_> = postings.into_iter().flatten().flat_map(|it| it.candidates(series)).collect();
        candidates.into_iter().map(|index| (index, self.objectives[index].bind(series)))
    }

    /// The objectives that want a series' name, but that `bind` passes over if it lacks their label.
    pub fn selective(&self, series: &Series) -> &[usize] {
        self.by_stem.get(series.stem()).map_or(&[], Postings::selective)
    }

    /// Whether a series with this name, as sent, might feed anything, alone or as part of a histogram.
    pub fn may_want(&self, sent_name: &str) -> bool {
        !self.postings_of(sent_name).is_empty()
    }

    pub fn prefilter(&self, sample: Sample<'_>) -> Prefilter {
        let postings = self.postings_of(sample.name());
        if postings.is_empty() {
            return Prefilter::None;
        }
        let tags: Vec<_> = sample.tags().flat_map(Series::keys_in).collect();
        if sample.is_overflow() || postings.iter().any(|postings| postings.may_take(&tags)) {
            Prefilter::Possible
        } else {
            Prefilter::InName
        }
    }

    fn postings_of(&self, sent_name: &str) -> Vec<&Postings> {
        if sent_name.len() > MAX_NAME_BYTES {
            return Vec::new();
        }
        let spelled = name::normalize(sent_name);
        let whole = spelled.rsplit_once('_').map_or("", |(whole, _)| whole);
        let k6_median = spelled.strip_suffix("_med").map(|stem| format!("{stem}_median")).unwrap_or_default();
        let maximum =
            spelled.strip_suffix("_max").map(|it| format!("{}_max", name::split_unit(it).0)).unwrap_or_default();
        let stems = [name::stem(&spelled).0, name::split_unit(&spelled).0, name::stem(whole).0, &k6_median, &maximum];
        // Its last word may be a unit that is yet to be declared.
        let without_unit = [stems[0], stems[2]].map(|stem| stem.rsplit_once('_').map_or("", |(rest, _)| rest));
        stems.into_iter().chain(without_unit).filter_map(|stem| self.by_stem.get(stem)).collect()
    }

    /// Whether a label with this name, as sent, can make a difference: to an objective, and to who is suspected.
    pub fn looks_at(&self, sent_label: &str) -> [bool; 2] {
        let label = name::normalize_label(sent_label);
        [self.deciding_labels.contains(&label), self.settings.suspect_labels.contains(&label)]
    }

    /// A series' labels that may be named, each with its value.
    pub fn shareable<'a>(&self, series: &'a Series) -> impl Iterator<Item = (&'a String, &'a String)> {
        series
            .labels
            .iter()
            .filter(|(label, value)| value.len() <= MAX_SUSPECT_BYTES && self.settings.suspect_labels.contains(label))
    }

    pub fn is_quiet(&self, group: &Labels) -> bool {
        let quiet = &self.settings.quiet_environments;
        group
            .get("environment")
            .is_some_and(|environment| quiet.iter().any(|name| name.eq_ignore_ascii_case(environment)))
    }
}
