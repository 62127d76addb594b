//! What a backend is asked for one objective. It is made of parts, which a label tells apart.

use super::parts::{self, PartBuilder};
use super::selection::{PART_LABEL, as_part};
use super::{Expr, Input, Schema, input};
use crate::objective::parse::selector::lack_of_label;
use crate::objective::{Model, Objective};
use crate::telemetry::{Labels, name};

/// VictoriaMetrics refuses a query of over 16 KiB.
const MAX_QUERY_BYTES: usize = 16_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryPart {
    /// The latest values of gauges: the least and the most, or what `combine` asks for.
    Latest,
    /// Each gauge on one side of a quotient, with all its labels.
    Operand,
    /// How many gauges there are, or how many points they have.
    Points,
    /// What the observations add up to.
    Sum,
    /// Over the points of gauges: their extreme, or each one's percentile.
    OfPoints,
    /// What the nearest rank among those points can be.
    Bound,
    /// Counters' increases over the window, and over its newest fifth.
    Increase,
    Newest,
    /// The increases of counters that have fallen too little for a likely restart. They are not in the others.
    Fallen,
    /// The increases of overflow series that are not selected, but may hold events that would be.
    Overflow,
    /// The labels of each target, for the rows of native histograms. Prometheus 2.42 can't join those.
    Targets,
    /// How many series have the labels that `good` or `bad` asks about.
    Labelled,
    /// How many series have each bucket edge.
    Layout,
    /// How many counters were there when the window began.
    Old,
    /// How many samples a counter has in the window, where each counts by its events.
    Samples,
    /// For the groups whose services have all missed two reports: the most samples that a series has in the window.
    Stalled,
}

#[derive(Clone, Debug, Default)]
pub struct BackendQuery {
    /// None where nothing in the backend feeds the objective.
    pub requests: Vec<Request>,
    pub inputs: Vec<Input>,
    /// Why names that are meant for it can't be used.
    pub refusals: Vec<String>,
    /// What to say if the part `Labelled` has no row.
    pub lack_of_label: Option<String>,
    /// Each with the index of its input.
    parts: Vec<(usize, QueryPart)>,
    schema: Schema,
    by: Vec<String>,
}

/// Some of the parts, as one expression.
#[derive(Clone, Debug)]
pub struct Request {
    pub text: String,
    /// The part that its rows are of, if they don't say. Prometheus 2.42 loses a native histogram in `label_replace`.
    only_part: Option<usize>,
}

impl BackendQuery {
    pub fn of(objective: &Objective, model: &Model, schema: Schema) -> Self {
        if let Some(query) = &objective.query {
            return Self {
                requests: vec![Request { text: query.over(objective.window), only_part: None }],
                ..Self::default()
            };
        }
        let (inputs, refusals) = input::inputs(objective, model, &schema);
        let of_input = |(index, input)| {
            PartBuilder { objective, schema: &schema, input }.parts().into_iter().map(move |part| (index, part))
        };
        let stalled = parts::stalled(objective, &schema, &inputs).map(|it| (0, (QueryPart::Stalled, it)));
        let mut parts = Vec::new();
        let mut requests = Vec::new();
        for (index, (part, expression)) in inputs.iter().enumerate().flat_map(of_input).chain(stalled) {
            let has_histograms = inputs[index].native.is_some()
                && matches!(part, QueryPart::Increase | QueryPart::Newest | QueryPart::Overflow);
            add_part(&mut requests, &expression, parts.len(), has_histograms);
            parts.push((index, part));
        }
        let labelled = parts.iter().find(|(_, part)| *part == QueryPart::Labelled);
        let lack_of_label = labelled.zip(objective.source.marker()).and_then(|((index, _), marker)| {
            let label = marker.needed_labels().min_by_key(|label| schema.has(label))?;
            let others: Vec<_> = schema.labels.iter().map(|it| name::normalize_label(it)).collect();
            Some(lack_of_label(&name::normalize(&inputs[*index].series.name), label, others.iter()))
        });
        Self { requests, inputs, refusals, lack_of_label, parts, schema, by: objective.by.clone() }
    }

    /// For people to read.
    pub fn text(&self) -> String {
        Vec::from_iter(self.requests.iter().map(|it| it.text.as_str())).join("\nor ")
    }

    /// The labels of a row that answers `request`, as direct ingest would have them.
    pub fn read_labels(&self, request: &Request, spelled: &Labels) -> Labels {
        let mut labels = self.schema.read_labels(spelled, &self.by);
        labels.extend(request.only_part.map(|index| (PART_LABEL.to_owned(), index.to_string())));
        labels
    }

    /// The same for a series and its `target_info`.
    pub fn target_of(&self, labels: &Labels) -> Vec<Option<String>> {
        self.schema.target().into_iter().map(|label| labels.get(label).cloned()).collect()
    }

    /// What a row of the answer is.
    pub fn part_of(&self, labels: &Labels) -> Option<(usize, QueryPart)> {
        self.parts.get(labels.get(PART_LABEL)?.parse::<usize>().ok()?).copied()
    }
}

fn add_part(requests: &mut Vec<Request>, expression: &Expr, index: usize, stands_alone: bool) {
    if stands_alone {
        return requests.push(Request { text: expression.to_string(), only_part: Some(index) });
    }
    let text = as_part(expression, index).to_string();
    match requests.iter_mut().find(|it| it.only_part.is_none() && it.text.len() + text.len() < MAX_QUERY_BYTES) {
        Some(request) => request.text += &format!("\nor {text}"),
        None => requests.push(Request { text, only_part: None }),
    }
}
