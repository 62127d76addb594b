//! Which services answer requests, and which convention speaks for each.

use serde_json::{Map, Value, json};

use super::conventions::{Conventions, Server};
use super::coverage::Coverage;
use super::proposal::{Proposal, tidy_title};
use super::selection::{Selection, Service, shown};
use super::{Discovery, Survey, availability, latency};
use crate::objective::{Objective, Selector};
use crate::stage::NewRequirement;

/// A label with more values holds paths, and not routes.
const MAX_ROUTES: usize = 200;
/// Where a service runs in several of these, each is judged alone.
const PLACES: [&str; 6] =
    ["cluster", "k8s_cluster_name", "namespace", "exported_namespace", "k8s_namespace_name", "service_namespace"];

/// A service's requests, as one convention reports them.
pub struct View<'a> {
    pub server: &'a Server,
    pub service: Service,
    pub selection: Selection<'a>,
    pub route: Option<&'a str>,
    pub by: Vec<String>,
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

    fn can_be_told_from(self, view: &View<'_>) -> bool {
        self == Self::Latency || availability::bad_selector(view).is_some()
    }

    fn is_judged_by(self, objective: &Objective) -> bool {
        let has_edge = objective.source.marker().is_some_and(|marker| marker.up_to.is_some());
        match self {
            Self::Availability => objective.is_ratio() && !has_edge,
            Self::Latency => has_edge || objective.unit.unit.length().is_some(),
        }
    }

    fn title(self, view: &View<'_>) -> String {
        let (protocol, service) = (&view.server.protocol, view.service.shown());
        let outcome = if self == Self::Availability { "succeed" } else { "are answered in time" };
        tidy_title(&format!("{protocol} requests to {service} {outcome}"))
    }
}

/// The first view is the one that the limits come from.
fn views_by_service<'a>(aspect: Aspect, survey: &'a Survey, conventions: &'a Conventions) -> Vec<Vec<View<'a>>> {
    let mut services: Vec<Vec<View<'a>>> = Vec::new();
    for server in &conventions.servers {
        let selectors = aspect.selectors(server).into_iter().flatten().filter_map(|text| Selector::parse(text).ok());
        let selections = selectors.filter_map(|selector| Selection::of(&selector, survey));
        for (service, selection) in selections.flat_map(|selection| selection.by_service(&server.service)) {
            let Some(view) = view(server, service, selection, survey, conventions) else { continue };
            if !aspect.can_be_told_from(&view) {
                continue;
            }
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
    let selection = match route {
        Some(label) => selection.narrowed(label, "!~", &conventions.health_checks)?,
        None => selection,
    };
    let selection = selection.without_quiet(survey);
    let route = route.filter(|label| selection.values(label).len() <= MAX_ROUTES);
    let places = PLACES.into_iter().filter(|label| selection.values(label).len() > 1);
    let by = places.chain(route).map(str::to_owned).collect();
    Some(View { server, service, selection, route, by })
}

pub fn propose(survey: &Survey, conventions: &Conventions, coverage: &Coverage, found: &mut Discovery) {
    let mut proposals = Vec::new();
    for aspect in [Aspect::Availability, Aspect::Latency] {
        for views in views_by_service(aspect, survey, conventions) {
            let first = &views[0];
            let title = aspect.title(first);
            let covers = |view: &View<'_>| {
                coverage.of_groups(view.selection.groups(&view.routes()).into_values(), |it| aspect.is_judged_by(it))
            };
            if let Some(reason) = views.iter().find_map(covers).or_else(|| coverage.by_title(&title)) {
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
