//! What an objective is and what it measures, however its file spells that.

use super::CompiledObjective;
use super::settings::Source;
use crate::engine::snapshot::{self, Derivation, EventSource, Fingerprint, ObjectiveId, Save, saved_enum};
use crate::objective::{Aggregate, Combine, GoodOrBad, Model, Objective, Query, Selector};
use crate::telemetry::unit::{Dimension, Unit};

impl ObjectiveId {
    pub fn of(model: &Model, objective: &Objective) -> Self {
        Self {
            requirement: model.key.clone(),
            metric: objective.name.clone(),
            by: objective.by.iter().cloned().collect(),
        }
    }
}

impl Fingerprint {
    pub fn of(compiled: &CompiledObjective) -> Self {
        let objective = compiled.objective();
        let source = &objective.source;
        let derivation = Derivation {
            divide_by: source.divisor.as_ref().map(|it| it.selector.canonical()),
            of_totals: source.divisor.as_ref().and_then(|it| it.of_totals),
            satisfied: source.satisfied,
            relative_to: objective.relative_to,
            attribute: source.attribute.clone(),
        };
        let events = EventSource {
            names: source.names.clone(),
            select: source.selector.as_ref().map(Selector::canonical),
            good_or_bad: source.marker().map(Selector::canonical),
            marks_good: matches!(source.good_or_bad, Some(GoodOrBad::Good(_))),
            shows_bad_share: source.shows_bad_share,
            is_upper_limit: objective.target.is_upper_limit(),
            combine: objective.combine.save(),
            unit: saved_unit(objective.unit.unit),
            assumed_unit: source.assumed_unit.map(saved_unit),
            is_from_backend: compiled.source == Source::Backend,
            query: objective.query.as_ref().map(Query::canonical),
            derivation: (derivation != Derivation::default()).then(|| derivation.into()),
        };
        // Another file's aliases stay out, so that a fault in that file costs this one no budget.
        let tags = compiled.model.own_tags().filter(|_| source.selector.is_none()).map(str::to_owned).collect();
        Self { aggregate: saved_aggregate(objective.aggregate), window: objective.window, events, tags }
    }

    /// Spells a saved fingerprint as this release does, so that the canonical form is free to change.
    pub fn respell(&mut self) {
        let EventSource { select, good_or_bad, query, derivation, .. } = &mut self.events;
        for text in select.iter_mut().chain(good_or_bad).chain(derivation.as_mut().and_then(|it| it.divide_by.as_mut()))
        {
            if let Ok(selector) = Selector::parse(text) {
                *text = selector.canonical();
            }
        }
        if let Some(Ok((parsed, _))) = query.as_deref().map(Query::parse) {
            *query = Some(parsed.canonical());
        }
    }

    /// Whether a budget that was counted under this fingerprint holds under `newer`. More tags leave it true.
    pub fn has_events_of(&self, newer: &Self) -> bool {
        self.events == newer.events && self.tags.is_subset(&newer.tags)
    }

    /// Whether its windows hold too.
    pub fn has_windows_of(&self, newer: &Self) -> bool {
        self.has_events_of(newer) && self.aggregate == newer.aggregate && self.window == newer.window
    }
}

fn saved_aggregate(aggregate: Aggregate) -> snapshot::Aggregation {
    match aggregate {
        Aggregate::Percentile(quantile) => snapshot::Aggregation::percentile(quantile.fraction()),
        Aggregate::Mean => snapshot::Aggregation::Mean,
        Aggregate::Max => snapshot::Aggregation::Max,
        Aggregate::Min => snapshot::Aggregation::Min,
        Aggregate::Count => snapshot::Aggregation::Count,
        Aggregate::Sum => snapshot::Aggregation::Sum,
        Aggregate::Age => snapshot::Aggregation::Age,
        Aggregate::TimeLeft => snapshot::Aggregation::TimeLeft,
        Aggregate::TimeToZero => snapshot::Aggregation::TimeToZero,
        Aggregate::Quotient => snapshot::Aggregation::Quotient,
        Aggregate::Rate => snapshot::Aggregation::Rate,
        Aggregate::Last => snapshot::Aggregation::Last,
        Aggregate::Ratio => snapshot::Aggregation::Ratio,
        Aggregate::ByKind => snapshot::Aggregation::ByKind,
    }
}

fn saved_unit(unit: Unit) -> snapshot::Unit {
    snapshot::Unit { dimension: unit.dimension.save(), size: unit.size(), per: unit.per }
}

saved_enum!(Combine: Sum, Mean, Min, Max);
saved_enum!(Dimension: Time, Bytes, Fraction, Plain, Other);
