//! Which services answer requests, and which convention speaks for each.

use serde_json::{Map, Value, json};

use super::conventions::{Conventions, Server};
use super::coverage::Coverage;
use super::failures::Failures;
use super::proposal::{Proposal, tidy_title};
use super::selection::{Selection, Service, shown};
use super::{Discovery, Survey, availability, latency};
use crate::engine::Reading;
use crate::objective::{Binding, GoodOrBad, Objective, Selector, SeriesRole};
use crate::stage::NewRequirement;

/// A label with more values holds paths, and not routes.
const MAX_ROUTES: usize = 200;
const MAX_LISTED_ROUTES: usize = 10;
/// Where a service runs in several of these, each is judged alone.
const PLACES: [&str; 7] = [
    "cluster",
    "k8s_cluster_name",
    "namespace",
    "exported_namespace",
    "k8s_namespace_name",
    "service_namespace",
    "destination_service_namespace",
];

/// A service's requests, as one convention reports them.
pub struct View<'a> {
    pub server: &'a Server,
    pub service: Service,
    pub selection: Selection<'a>,
    pub route: Option<&'a str>,
    pub by: Vec<String>,
    /// The label of its routes, and those that were left out.
    health_checks: Option<(&'a str, Vec<&'a str>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Aspect {
    Availability,
    Latency,
}

impl View<'_> {
    /// What was observed may be this many times worse at a time that was not seen, and still meet the limit.
    pub fn margin(&self) -> f64 {
        if self.selection.covers_a_day() { 2.0 } else { 4.0 }
    }

    /// A `telemetry` block for some of its series.
    pub fn telemetry(&self, selection: &Selection<'_>, more: Value) -> Map<String, Value> {
        let mut block = Map::from_iter([("select".to_owned(), json!(selection.text()))]);
        if !self.by.is_empty() {
            block.insert("by".into(), json!(self.by));
        }
        block.extend(more.as_object().cloned().unwrap_or_default());
        block
    }

    /// Names a route where a file may hold its name.
    pub fn route_in_words(&self, value: &str, survey: &Survey) -> String {
        match self.route {
            Some(label) if !value.is_empty() && survey.shareable.iter().any(|it| it == label) => {
                format!("the route {}", shown(value))
            }
            _ => "one route".into(),
        }
    }

    pub fn routes(&self) -> Vec<String> {
        self.route.map(str::to_owned).into_iter().collect()
    }

    /// The labels of the parts that each need to be watched, the route first.
    pub fn parts(&self) -> Vec<String> {
        self.routes().into_iter().chain(self.server.observer.clone()).collect()
    }

    /// What its selector leaves out.
    pub fn remarks(&self, survey: &Survey) -> impl Iterator<Item = String> {
        let health_checks = self.health_checks.as_ref().map(|(label, routes)| {
            let names = match routes.len() <= MAX_LISTED_ROUTES && survey.shareable.iter().any(|it| it == label) {
                true => routes.iter().map(|route| shown(route)).collect::<Vec<_>>().join(", "),
                false => format!("{} of its routes", routes.len()),
            };
            format!("Left out as health checks: {names}.")
        });
        let unnamed = self.server.service.last().filter(|_| self.service.name.is_empty()).map(|label| {
            format!(
                "No label names the service, so only series without `{label}` count. For a saved scrape, use --job."
            )
        });
        health_checks.into_iter().chain(unnamed)
    }

    pub fn for_each_route(&self) -> &'static str {
        if self.route.is_some() { ", for each route" } else { "" }
    }
}

impl Aspect {
    fn selectors(self, server: &Server) -> [&Option<String>; 2] {
        match self {
            Self::Availability => [&server.requests, &server.duration],
            Self::Latency => [&server.duration, &server.mean_duration],
        }
    }

    /// Why nothing can be proposed from it.
    fn obstacle(self, view: &View<'_>, survey: &Survey) -> Option<String> {
        let is_mute = self == Self::Availability && Failures::of(view).is_none();
        let silence = view.selection.silence(survey).map(|length| format!("it has not reported for {length}"));
        silence.or_else(|| is_mute.then(|| Failures::why_none(view)))
    }

    fn covered_by(self, view: &View<'_>, coverage: &Coverage) -> Option<String> {
        let parts = view.selection.groups(&view.parts()).into_values();
        match self {
            Self::Availability => {
                let failures = Failures::of(view)?;
                coverage.of_groups(parts, |reading| failures.example(reading), counts_as_bad)
            }
            Self::Latency => {
                coverage.of_groups(parts, Reading::series, |it, _| has_edge(it) || it.unit.unit.length().is_some())
            }
        }
    }

    fn title(self, view: &View<'_>) -> String {
        let (protocol, service) = (&view.server.protocol, view.service.shown());
        let outcome = if self == Self::Availability { "succeed" } else { "are answered in time" };
        tidy_title(&format!("{protocol} requests to {service} {outcome}"))
    }
}

fn has_edge(objective: &Objective) -> bool {
    objective.source.marker().is_some_and(|marker| marker.up_to.is_some())
}

/// Whether all events of a series count against a ratio.
fn counts_as_bad(objective: &Objective, binding: &Binding) -> bool {
    let SeriesRole::Events(events) = binding.role else { return false };
    let marks_bad = match objective.source.good_or_bad {
        Some(GoodOrBad::Good(_)) => false,
        Some(_) => true,
        None => objective.target.is_upper_limit(),
    };
    let is_share = objective.is_ratio() || (objective.source.divisor.is_some() && objective.is_share());
    is_share && !has_edge(objective) && events.marked.is_some() == marks_bad
}

/// The first view is the one that the limits come from.
fn views_by_service<'a>(aspect: Aspect, survey: &'a Survey, conventions: &'a Conventions) -> Vec<Vec<View<'a>>> {
    let mut services: Vec<Vec<View<'a>>> = Vec::new();
    for server in &conventions.servers {
        let selectors = aspect.selectors(server).into_iter().flatten().filter_map(|text| Selector::parse(text).ok());
        let selections = selectors.filter_map(|selector| Selection::of(&selector, survey));
        for (service, selection) in selections.flat_map(|selection| selection.by_service(&server.service)) {
            let Some(view) = view(server, service, selection, survey, conventions) else { continue };
            // A proxy does not tell gRPC from other HTTP.
            let is_same = |known: &View<'_>| {
                known.service.is(&view.service) && (server.proxy || known.server.protocol == server.protocol)
            };
            let is_sibling =
                |known: &View<'_>| known.server.name == server.name && known.service.is_sibling_of(&view.service);
            match services.iter_mut().find(|views| is_same(&views[0]) && !views.iter().any(is_sibling)) {
                Some(views) => views.push(view),
                None => services.push(vec![view]),
            }
        }
    }
    services
}

/// `None` for a service that has had only health checks.
fn view<'a>(
    server: &'a Server,
    service: Service,
    selection: Selection<'a>,
    survey: &Survey,
    conventions: &Conventions,
) -> Option<View<'a>> {
    let route = selection.first_present(server.route.iter().map(String::as_str));
    let real = match route {
        Some(label) => selection.narrowed(label, "!~", &conventions.health_checks)?,
        None => selection.clone(),
    };
    let left_out = |label| (label, Vec::from_iter(&selection.values(label) - &real.values(label)));
    let health_checks = route.map(left_out).filter(|(_, routes)| !routes.is_empty());
    // Or else its selector would take the series of every service.
    let selection = match server.service.last().filter(|_| service.name.is_empty()) {
        Some(label) => real.narrowed(label, "=", "")?,
        None => real,
    };
    let selection = selection.without_quiet(survey);
    let route = route.filter(|label| selection.values(label).len() <= MAX_ROUTES);
    let places = PLACES.into_iter().filter(|label| selection.values(label).len() > 1);
    let observer = selection.first_present(server.observer.as_deref());
    let by = places.chain(route).chain(observer).map(str::to_owned).collect();
    Some(View { server, service, selection, route, by, health_checks })
}

pub fn propose(survey: &Survey, conventions: &Conventions, coverage: &Coverage, found: &mut Discovery) {
    let mut proposals = Vec::new();
    for aspect in [Aspect::Availability, Aspect::Latency] {
        for mut views in views_by_service(aspect, survey, conventions) {
            let (title, obstacle) = (aspect.title(&views[0]), aspect.obstacle(&views[0], survey));
            views.retain(|view| aspect.obstacle(view, survey).is_none());
            let Some(first) = views.first() else {
                found.skip(title, obstacle.unwrap_or_default());
                continue;
            };
            let title = aspect.title(first);
            let covered = views.iter().find_map(|view| aspect.covered_by(view, coverage));
            if let Some(reason) = covered.or_else(|| coverage.by_title(&title)) {
                found.skip(title, reason);
                continue;
            }
            let mut proposal = Proposal {
                title,
                domain: NewRequirement::domain_of(first.service.name.rsplit('/').next().unwrap_or_default())
                    .unwrap_or("SERVICE".into()),
                category: "reliability",
                description: String::new(),
                metrics: Vec::new(),
                evidence: Vec::new(),
                is_missed: false,
            };
            match aspect {
                Aspect::Availability => availability::describe(&views, survey, &mut proposal),
                Aspect::Latency => latency::describe(&views, survey, &mut proposal),
            }
            if proposal.metrics.is_empty() {
                found.skip(proposal.title, "it has had no requests yet".into());
            } else {
                proposals.push((first.service.name.clone(), proposal));
            }
        }
    }
    proposals.sort_by(|a, b| a.0.cmp(&b.0));
    found.proposals.extend(proposals.into_iter().map(|(_, proposal)| proposal));
}
