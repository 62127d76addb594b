//! The metrics that are recognised: those of `conventions.yml`, and those of a user's own file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::objective::parse::query;
use crate::objective::{Selector, TelemetrySource};
use crate::requirement::{Key, yaml};
use crate::telemetry::name;
use crate::telemetry::unit::Unit;

const BUILT_IN: &str = include_str!("conventions.yml");

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Conventions {
    pub(super) health_checks: String,
    /// The same, compiled once for all services.
    #[serde(skip)]
    health_check_selector: Option<Selector>,
    pub(super) servers: Vec<Server>,
    pub(super) levels: Vec<Level>,
    patterns: BTreeMap<String, String>,
    /// The names of built-in conventions that are not wanted.
    without: Vec<String>,
}

/// How one kind of server or proxy reports its requests.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    pub name: String,
    pub source: String,
    #[serde(default = "usual_protocol")]
    pub protocol: String,
    #[serde(default)]
    pub proxy: bool,
    pub requests: Option<String>,
    pub duration: Option<String>,
    pub mean_duration: Option<String>,
    /// Of a duration that declares none.
    #[serde(default = "usual_unit")]
    pub unit: String,
    #[serde(default = "usual_service_labels")]
    pub service: Vec<String>,
    #[serde(default)]
    pub bad: Vec<String>,
    #[serde(skip)]
    pub bad_selectors: Vec<Selector>,
    #[serde(default)]
    pub route: Vec<String>,
    /// A label whose values each report the same requests.
    pub observer: Option<String>,
}

fn usual_protocol() -> String {
    "HTTP".into()
}

fn usual_unit() -> String {
    "seconds".into()
}

fn usual_service_labels() -> Vec<String> {
    ["service_name", "application", "app", "service", "exported_job", "job"].map(str::to_owned).into()
}

/// A requirement on gauges, written out but for its limits.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Level {
    pub name: String,
    pub domain: String,
    pub title: String,
    pub description: String,
    /// A pattern. Each metric that fits it gets a requirement, as `$metric`.
    pub names: Option<String>,
    #[serde(default)]
    pub service: Vec<String>,
    pub exempt: Option<Exemption>,
    /// Selectors of the Unix times of a job's last and next start.
    pub schedule: Option<[String; 2]>,
    pub metrics: Vec<LevelMetric>,
    #[serde(skip)]
    pub names_pattern: Option<Regex>,
}

/// Which series may be past a limit for good, as a read-only file system may be full.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exemption {
    /// A selector of a gauge with the same labels, which is not 0 for them.
    #[serde(rename = "if")]
    pub flag: String,
    /// The labels that a selector can leave them out by.
    pub by: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LevelMetric {
    pub name: String,
    pub description: String,
    pub operator: String,
    pub unit: String,
    /// The strictest first.
    pub limits: Vec<Limits>,
    pub sample_size: Option<u32>,
    pub telemetry: Map<String, Value>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub warning: Option<f64>,
    pub target: f64,
    pub critical: Option<f64>,
}

/// What is read of a metric, which a backend has to be told.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Requests,
    Level,
    /// How far apart its values lie matters too.
    Timestamp,
}

impl LevelMetric {
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.telemetry.get(key)?.as_str()
    }

    /// `select` or `divide_by`.
    pub fn selector(&self, key: &str, metric: &str) -> Option<Selector> {
        Selector::parse(&self.setting(key)?.replace("$metric", metric)).ok()
    }
}

impl Conventions {
    /// A user's entries come first, and replace those of the same name.
    pub fn with(own: Option<&str>) -> Result<Self> {
        let built_in: Self = yaml::from_text(BUILT_IN)?;
        let mut all: Self = own.map(yaml::from_text).transpose()?.unwrap_or_default();
        let names = |of: &Self| -> Vec<String> {
            of.servers.iter().map(|it| it.name.clone()).chain(of.levels.iter().map(|it| it.name.clone())).collect()
        };
        for name in &all.without {
            ensure!(names(&built_in).contains(name), "`without` names `{name}`, which is no built-in convention");
        }
        let left_out = [names(&all), all.without.clone()].concat();
        all.servers.extend(built_in.servers.into_iter().filter(|it| !left_out.contains(&it.name)));
        all.servers.sort_by_key(|server| server.proxy);
        all.levels.extend(built_in.levels.into_iter().filter(|it| !left_out.contains(&it.name)));
        all.patterns = built_in.patterns.into_iter().chain(all.patterns).collect();
        if all.health_checks.is_empty() {
            all.health_checks = built_in.health_checks;
        }
        let health_checks = format!("{{{}}}", query::matcher("route", "=~", &all.health_checks));
        all.health_check_selector = Some(Selector::parse(&health_checks).context("`health_checks`")?);
        for server in &mut all.servers {
            server.prepare(&all.patterns).with_context(|| format!("the convention `{}`", server.name))?;
        }
        for level in &mut all.levels {
            level.prepare(&all.patterns).with_context(|| format!("the convention `{}`", level.name))?;
        }
        Ok(all)
    }

    pub(super) fn is_health_check(&self, route: &str) -> bool {
        self.health_check_selector.as_ref().is_some_and(|it| it.matches_with(|_| Some(route)))
    }

    /// Whether a metric of this name, in any spelling, is recognised.
    pub fn use_of(&self, sent_name: &str) -> Option<Use> {
        let name = name::normalize(sent_name);
        let names = |text: &str| TelemetrySource::is_one_family(&name::normalize(name_in(text)), &name);
        for server in &self.servers {
            if server.requests.iter().chain(&server.duration).any(|text| names(text)) {
                return Some(Use::Requests);
            } else if server.mean_duration.as_deref().is_some_and(names) {
                return Some(Use::Level);
            }
        }
        if self.levels.iter().flat_map(Level::side_selectors).any(|text| names(text)) {
            return Some(Use::Level);
        }
        let metrics = self.levels.iter().flat_map(|level| level.metrics.iter().map(move |metric| (level, metric)));
        let mut naming = metrics.filter(|(level, metric)| {
            level.names_pattern.as_ref().is_some_and(|pattern| pattern.is_match(&name))
                || ["select", "divide_by"].iter().filter_map(|key| metric.setting(key)).any(names)
        });
        let (_, metric) = naming.next()?;
        Some(if metric.setting("aggregate") == Some("age") { Use::Timestamp } else { Use::Level })
    }
}

fn name_in(selector: &str) -> &str {
    selector.split('{').next().unwrap_or_default().trim()
}

/// Fills in the patterns, and checks the result.
fn prepare_selector(text: &mut String, patterns: &BTreeMap<String, String>) -> Result<()> {
    // The longer of two names that start alike goes first.
    for (name, pattern) in patterns.iter().rev() {
        let quoted = query::quoted(pattern);
        *text = text.replace(&format!("${name}"), &quoted[1..quoted.len() - 1]);
    }
    let selector = Selector::parse(&text.replace("$metric", "metric"))?;
    ensure!(selector.name.is_some(), "`{text}` names no metric");
    Ok(())
}

impl Server {
    fn prepare(&mut self, patterns: &BTreeMap<String, String>) -> Result<()> {
        let selectors = [&mut self.requests, &mut self.duration, &mut self.mean_duration];
        ensure!(selectors.iter().any(|it| it.is_some()), "it needs `requests`, `duration` or `mean_duration`");
        selectors.into_iter().flatten().try_for_each(|text| prepare_selector(text, patterns))?;
        for text in &self.bad {
            let bad = Selector::parse(text)?;
            ensure!(bad.name.is_none(), "`bad` takes matchers, with no metric name");
            ensure!(self.bad.len() == 1 || bad.labels().count() == 1, "each of several `bad` takes one matcher");
            self.bad_selectors.push(bad);
        }
        ensure!(Unit::named(&self.unit).and_then(Unit::length).is_some(), "`{}` is no unit of time", self.unit);
        for label in self.service.iter_mut().chain(&mut self.route).chain(&mut self.observer) {
            *label = name::normalize_label(label);
        }
        Ok(())
    }
}

impl Level {
    /// Of the gauges that shape a proposal, and are not in it.
    fn side_selectors(&self) -> impl Iterator<Item = &String> {
        self.exempt.iter().map(|exempt| &exempt.flag).chain(self.schedule.iter().flatten())
    }

    fn prepare(&mut self, patterns: &BTreeMap<String, String>) -> Result<()> {
        ensure!(Key::is_domain(&self.domain), "`{}` is no domain of a key, such as DISK", self.domain);
        ensure!(!self.metrics.is_empty(), "it has no `metrics`");
        self.names_pattern = self.names.as_ref().map(|names| Regex::new(&format!("^(?:{names})$"))).transpose()?;
        for text in self.exempt.iter_mut().map(|exempt| &mut exempt.flag).chain(self.schedule.iter_mut().flatten()) {
            prepare_selector(text, patterns)?;
        }
        for metric in &mut self.metrics {
            ensure!(["<", "<=", ">", ">="].contains(&metric.operator.as_str()), "`operator` takes <, <=, > or >=");
            ensure!(!metric.limits.is_empty(), "`{}` has no `limits`", metric.name);
            ensure!(metric.setting("select").is_some(), "`{}` has no `telemetry.select`", metric.name);
            for key in ["select", "divide_by"] {
                if let Some(Value::String(text)) = metric.telemetry.get_mut(key) {
                    prepare_selector(text, patterns)?;
                }
            }
        }
        for label in &mut self.service {
            *label = name::normalize_label(label);
        }
        Ok(())
    }
}
