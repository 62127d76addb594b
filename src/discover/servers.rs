//! Which services answer requests, and which convention speaks for each.

use serde_json::{Map, Value, json};

use super::conventions::{Conventions, Server};
use super::coverage::Coverage;
use super::failures::Failures;
use super::proposal::{Proposal, tidy_title};
use super::selection::{Selection, Service, is_counter, shown};
use super::{Discovery, Survey, availability, latency};
use crate::engine::Reading;
use crate::objective::parse::query;
use crate::objective::{Binding, GoodOrBad, Objective, SeriesRole};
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
    /// Whether a file may hold the names of its routes.
    pub may_name_routes: bool,
    pub by: Vec<String>,
    /// Or why they can't be told from the other requests.
    pub failures: Result<Failures<'a>, String>,
    /// What its selector leaves out.
    pub remarks: Vec<String>,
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

    pub fn route_in_words(&self, value: &str) -> String {
        if self.may_name_routes && !value.is_empty() {
            format!("the route {}", shown(value))
        } else {
            "one route".into()
        }
    }

    pub fn routes(&self) -> Vec<String> {
        self.route.map(str::to_owned).into_iter().collect()
    }

    /// The labels of the parts that each need to be watched, the route first.
    pub fn parts(&self) -> Vec<String> {
        self.routes().into_iter().chain(self.server.observer.clone()).collect()
    }

    pub fn for_each_route(&self) -> &'static str {
        if self.route.is_some() { ", for each route" } else { "" }
    }
}

/// A `telemetry` block.
pub fn telemetry(selection: &Selection<'_>, by: &[String], more: Value) -> Map<String, Value> {
    let mut block = Map::from_iter([("select".to_owned(), json!(selection.text()))]);
    if !by.is_empty() {
        block.insert("by".into(), json!(by));
    }
    block.extend(more.as_object().cloned().unwrap_or_default());
    block
}

impl Aspect {
    fn selections<'a>(self, server: &Server, survey: &'a Survey) -> impl Iterator<Item = Selection<'a>> + use<'a> {
        let select = |text: &Option<String>| Selection::parse(text.as_ref()?, survey);
        // `http_server_requests_total` is no spelling of `http_server_requests_seconds`.
        let durations = select(&server.duration).and_then(|all| all.keeping(None, |it| !is_counter(it)));
        let both = match self {
            Self::Availability => [select(&server.requests), durations],
            Self::Latency => [durations, select(&server.mean_duration)],
        };
        both.into_iter().flatten()
    }

    /// Why nothing can be proposed from it.
    fn obstacle(self, view: &View<'_>, survey: &Survey) -> Option<String> {
        let silence = view.selection.silence(survey).map(|length| format!("it has not reported for {length}"));
        silence.or_else(|| view.failures.as_ref().err().filter(|_| self == Self::Availability).cloned())
    }

    fn covered_by(self, view: &View<'_>, coverage: &Coverage) -> Option<String> {
        let parts = view.selection.groups(&view.parts()).into_values();
        match self {
            Self::Availability => {
                let failures = view.failures.as_ref().ok()?;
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
        let selections = aspect.selections(server, survey);
        for (service, selection) in selections.flat_map(|selection| selection.by_service(&server.service)) {
            let Some(view) = view(aspect, server, service, selection, survey, conventions) else { continue };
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

/// `None` for a service that has had only health checks, and for a proxy's own answers.
fn view<'a>(
    aspect: Aspect,
    server: &'a Server,
    service: Service,
    mut selection: Selection<'a>,
    survey: &Survey,
    conventions: &Conventions,
) -> Option<View<'a>> {
    let mut remarks = Vec::new();
    let route = selection.first_present(server.route.iter().map(String::as_str));
    let may_name_routes = survey.shareable.iter().any(|label| Some(label.as_str()) == route);
    if let Some(label) = route {
        let checks: Vec<_> = selection.values(label).into_iter().filter(|it| conventions.is_health_check(it)).collect();
        let is_real = |it: &Reading| !conventions.is_health_check(it.labels.get(label).map_or("", String::as_str));
        selection = selection.keeping(Some(query::matcher(label, "!~", &conventions.health_checks)), is_real)?;
        let names = match may_name_routes && checks.len() <= MAX_LISTED_ROUTES {
            true => checks.iter().map(|route| shown(route)).collect::<Vec<_>>().join(", "),
            false => format!("{} of its routes", checks.len()),
        };
        remarks.extend((!checks.is_empty()).then(|| format!("Left out as health checks: {names}.")));
    }
    if let Some(label) = server.service.last().filter(|_| service.name.is_empty()) {
        // Or else its selector would take the series of every service.
        selection = selection.narrowed(label, "=", "").filter(|_| !server.proxy)?;
        remarks.push(format!(
            "No label names the service, so only series without `{label}` count. For a saved scrape, use --job."
        ));
    }
    let failures = Failures::of(server, &selection);
    // A WebSocket is timed until it closes.
    for label in failures.iter().filter(|_| aspect == Aspect::Latency).flat_map(Failures::status_labels) {
        selection = selection.narrowed(&label, "!=", "101")?;
    }
    let selection = selection.without_quiet(survey);
    let route = route.filter(|label| selection.values(label).len() <= MAX_ROUTES);
    let places = PLACES.into_iter().filter(|label| selection.values(label).len() > 1);
    let observer = selection.first_present(server.observer.as_deref());
    let by = places.chain(route).chain(observer).map(str::to_owned).collect();
    Some(View { server, service, selection, route, may_name_routes, by, failures, remarks })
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
            let domain = NewRequirement::domain_of(first.service.name.rsplit('/').next().unwrap_or_default());
            let mut proposal = Proposal::new(title, domain.unwrap_or("SERVICE".into()));
            match aspect {
                Aspect::Availability => availability::describe(&views, &mut proposal),
                Aspect::Latency => latency::describe(&views, &mut proposal),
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
