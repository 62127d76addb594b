//! From requirement files to models.

mod budget;
mod derivation;
pub mod keys;
mod levels;
mod metric;
mod metric_name;
mod overrides;
mod ownership;
mod telemetry_block;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::model::{Aggregate, Model, Objective, TraceLinks};
use super::parse::duration;
use crate::requirement::yaml::Field;
use crate::requirement::{Artifact, Catalog, Finding, Key, Problems, RequirementFile, Type};
use crate::telemetry::name;
use crate::text::visible;
use keys::{choice, read};
use metric::FileDefaults;
pub use ownership::Ownership;

/// An intent names no more files of each kind than this.
const MAX_LINKS: usize = 50;

#[derive(Debug, Default)]
pub struct Compiled {
    /// The requirements to monitor, in key order.
    pub models: Vec<Model>,
    /// Why the others can't be monitored, and advice on all of them.
    pub findings: Vec<Finding>,
    /// The findings in deprecated requirements, which only `check` cares about.
    pub deprecated_findings: Vec<Finding>,
    /// Every requirement's file, monitored or not.
    files: BTreeMap<Key, PathBuf>,
    /// The tags of functional requirements, each with the models that it feeds.
    applied: BTreeMap<Key, Vec<Key>>,
    /// Every requirement's aliases, and the other way round.
    aliases: BTreeMap<Key, Vec<String>>,
    aliased: BTreeMap<String, Key>,
    /// Every id, also in the archive. None of them is another requirement's alias.
    ids: BTreeSet<Key>,
    /// For each model, the index of its file in the catalog.
    pub origins: BTreeMap<Key, usize>,
    /// The links of each requirement that has some.
    pub work: BTreeMap<Key, TraceLinks>,
}

impl Compiled {
    /// It takes the place of a model with the same key.
    pub fn add(&mut self, mut model: Model) {
        let place = self.models.partition_point(|other| other.key < model.key);
        if self.models.get(place).is_some_and(|other| other.key == model.key) {
            self.models.remove(place);
            self.applied.retain(|_, fed| {
                fed.retain(|key| *key != model.key);
                !fed.is_empty()
            });
        }
        for key in &model.applies_to {
            self.applied.entry(key.clone()).or_default().push(model.key.clone());
        }
        model.applied_aliases =
            model.applies_to.iter().filter_map(|key| self.aliases.get(key)).flatten().cloned().collect();
        model.aliases = self.note_aliases(&model.key, model.aliases);
        self.models.insert(place, model);
    }

    /// Returns those that may be tags.
    fn note_aliases(&mut self, key: &Key, mut aliases: Vec<String>) -> Vec<String> {
        aliases.retain(|alias| Key::parse(alias).is_none_or(|id| !self.ids.contains(&id)));
        self.aliased.extend(aliases.iter().map(|alias| (alias.clone(), key.clone())));
        self.aliases.extend((!aliases.is_empty()).then(|| (key.clone(), aliases.clone())));
        aliases
    }

    /// Hands the models over. What is said of keys and files still holds.
    pub fn take_models(&mut self) -> Vec<Model> {
        std::mem::take(&mut self.models)
    }

    /// The requirement that has a tag as its id or as an alias, or the key that a model applies to.
    pub fn key_of(&self, tag: &str) -> Option<Key> {
        let key = Key::parse(tag);
        let id = key.clone().filter(|key| self.files.contains_key(key));
        let aliased = || self.aliased.get(&tag.to_uppercase()).cloned();
        id.or_else(aliased).or(key.filter(|key| self.applied.contains_key(key)))
    }

    pub fn defines(&self, tag: &str) -> bool {
        self.key_of(tag).is_some()
    }

    pub fn why_not_monitored(&self, key: &Key) -> String {
        let path = self.files.get(key);
        let errors: Vec<_> =
            self.errors().filter(|finding| Some(&finding.file) == path).map(ToString::to_string).collect();
        let fed: Vec<_> = self.applied.get(key).into_iter().flatten().map(Key::as_str).collect();
        match path {
            _ if !errors.is_empty() => {
                format!("{key} is not monitored, because its file can't be read:\n{}", errors.join("\n"))
            }
            _ if !fed.is_empty() => {
                format!("{key} has no model of its own; telemetry with its tag feeds {}", fed.join(", "))
            }
            Some(path) => format!("{key} is not monitored, because {} is deprecated or has no model", path.display()),
            None => match self.aliased.get(key.as_str()) {
                Some(own) => format!("{key} is an alias; ask for {own}"),
                None => format!("no file defines {key}"),
            },
        }
    }

    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_error())
    }
}

impl Model {
    /// For a requirement that has no objectives, but that an alert can name.
    pub fn unmonitored(key: Key, compiled: &Compiled) -> Self {
        Self {
            title: key.to_string(),
            labels: ownership::built_in_labels(&key, "medium"),
            urls: BTreeMap::new(),
            keywords: Vec::new(),
            depends_on: Vec::new(),
            version: 1,
            is_draft: false,
            applies_to: Vec::new(),
            aliases: Vec::new(),
            applied_aliases: Vec::new(),
            on_warning: Vec::new(),
            on_critical: Vec::new(),
            intent_on_warning: false,
            objectives: Vec::new(),
            links: compiled.work.get(&key).cloned().unwrap_or_default(),
            key,
        }
    }
}

/// Monitoring needs an id and a readable model, and nothing else that the schema asks for.
pub fn compile(catalog: &Catalog) -> Compiled {
    gather(catalog, catalog.files.iter().map(CompiledFile::of).collect())
}

/// The same, straight from a folder. Only one file's YAML tree is held at a time, so the catalog has none.
pub fn compile_folder(folder: &Path) -> io::Result<(Catalog, Compiled)> {
    let mut files = Vec::new();
    let catalog = Catalog::load_with(folder, |file| {
        files.push(CompiledFile::of(file));
        file.forget_tree();
    })?;
    let compiled = gather(&catalog, files);
    Ok((catalog, compiled))
}

/// What one file gives, whatever the others hold.
struct CompiledFile {
    model: Option<Model>,
    problems: Problems,
    is_deprecated: bool,
    links: TraceLinks,
    aliases: Vec<String>,
}

impl CompiledFile {
    fn of(file: &RequirementFile) -> Self {
        let mut problems = Problems::default();
        let model = file.root().and_then(|root| compile_file(file, &root, &mut problems));
        let links = TraceLinks { code: file.artifacts(&[Artifact::Code]), tests: file.artifacts(&Artifact::TESTS) };
        Self { model, problems, is_deprecated: file.has_status("deprecated"), links, aliases: file.aliases() }
    }
}

fn gather(catalog: &Catalog, files: Vec<CompiledFile>) -> Compiled {
    let mut compiled =
        Compiled { ids: catalog.all().filter_map(RequirementFile::key).collect(), ..Compiled::default() };
    let mut models = Vec::new();
    for (index, (file, compiled_file)) in catalog.files.iter().zip(files).enumerate() {
        if let Some(key) = file.key().or_else(|| Key::parse(file.stem())) {
            compiled.files.entry(key).or_insert_with(|| file.path.clone());
        }
        let findings = [file.findings(&file.problems), file.findings(&compiled_file.problems)].concat();
        if let Some(key) = file.key() {
            compiled.note_aliases(&key, compiled_file.aliases);
        }
        if compiled_file.is_deprecated {
            compiled.deprecated_findings.extend(findings);
            continue;
        }
        let links = compiled_file.links;
        if let Some(key) = file.key()
            && !(links.code.is_empty() && links.tests.is_empty())
        {
            compiled.work.insert(key, links);
        }
        if let Some(model) = compiled_file.model
            && !findings.iter().any(Finding::is_error)
        {
            compiled.origins.insert(model.key.clone(), index);
            models.push(model);
        }
        compiled.findings.extend(findings);
    }
    // A retired key still feeds the models that apply to it, and so do the aliases that nobody has taken over.
    for (key, file) in catalog.archived.iter().filter_map(|file| Some((file.key()?, file))) {
        let free = file.aliases().into_iter().filter(|alias| !compiled.aliased.contains_key(alias));
        if models.iter().any(|model: &Model| model.applies_to.contains(&key)) {
            compiled.note_aliases(&key, free.collect());
        }
    }
    models.sort_by(|a, b| a.key.cmp(&b.key));
    for model in models {
        let gathered = |part: fn(&TraceLinks) -> &Vec<String>| {
            let mut seen = BTreeSet::new();
            let all = model.keys().filter_map(|key| compiled.work.get(key)).flat_map(part);
            all.filter(|link| seen.insert(*link)).take(MAX_LINKS).cloned().collect()
        };
        let links = TraceLinks { code: gathered(|it| &it.code), tests: gathered(|it| &it.tests) };
        compiled.add(Model { links, ..model });
    }
    compiled
}

fn compile_file(file: &RequirementFile, root: &Field<'_>, problems: &mut Problems) -> Option<Model> {
    let key = file.key();
    let ownership = Ownership::read(file, root, problems);
    let section = root.get("non_functional");
    let kind = key.clone().or_else(|| Key::parse(file.stem())).map(|key| key.kind());
    let is_nfr = kind.map_or(root.get("type").is("NFR"), |kind| kind == Type::NonFunctional);
    let objectives = if is_nfr || section.get("homeostasis").exists() {
        homeostasis(root, &file.text, problems)
    } else {
        let defaults = FileDefaults { window: None, period: None, criteria: section.get("measurement_criteria") };
        let targets = root.get("data.quality_targets").entries();
        let objectives: Vec<_> =
            targets.filter_map(|target| metric::compile_quality_target(&target, &defaults, problems)).collect();
        Some(objectives).filter(|objectives| !objectives.is_empty())?
    };
    let Some(key) = key else {
        let remedy = "give it an id such as REQ-NFR-PERF-001";
        problems.error("no-id", root.get("id").span(), "this can't be monitored without a valid id", remedy);
        return None;
    };
    ownership.warn_of_groups(&objectives, root, problems);
    let response = |path| section.get(path).lines().iter().map(|line| visible(line)).collect::<Vec<_>>();
    let on_warning = response("homeostasis.deviation_response.on_warning");
    Some(Model {
        title: visible(root.get("title").text().unwrap_or(key.as_str())),
        labels: ownership.labels,
        urls: ownership.urls,
        keywords: file.texts("metadata.tags").into_iter().map(visible).collect(),
        depends_on: file.keys("related_requirements.depends_on"),
        version: file.version(),
        is_draft: root.get("status").is("draft"),
        applies_to: file.applies_to(),
        aliases: file.aliases(),
        applied_aliases: Vec::new(),
        links: TraceLinks::default(),
        intent_on_warning: on_warning.iter().any(|line| asks_for_an_intent(line)),
        on_warning,
        on_critical: response("homeostasis.deviation_response.on_critical"),
        objectives,
        key,
    })
}

fn homeostasis(root: &Field<'_>, source: &str, problems: &mut Problems) -> Vec<Objective> {
    let section = root.get("non_functional");
    let model = section.get("homeostasis");
    let target_state = model.get("target_state");
    let criteria = section.get("measurement_criteria");
    for path in ["deviation_response", "validation", "validation.production_validation"] {
        keys::check_open(&model.get(path), problems);
    }
    keys::check_root(root, problems);
    for mapping in [&section, &model, &target_state, &criteria] {
        keys::check_open(mapping, problems);
    }
    let metrics = target_state.get("metrics");
    if let Some(missing) = [&section, &model, &target_state, &metrics].into_iter().find(|field| !field.is_given()) {
        let remedy = "list each metric's `name` and `threshold` under non_functional.homeostasis.target_state.metrics";
        problems.error("model", missing.span(), format!("`{}` is missing or empty", missing.name), remedy);
        return Vec::new();
    }
    let periods = [
        ("continuous", None),
        ("hourly", Some(Duration::from_secs(3600))),
        ("daily", Some(Duration::from_secs(86_400))),
    ];
    let period =
        read(&target_state.get("evaluation_frequency"), "frequency", problems, |text| choice(text, &periods)).flatten();
    let window = read(&target_state.get("measurement_window"), "duration", problems, telemetry_block::window);
    let defaults = FileDefaults { window, period, criteria };

    let entries = metrics.items();
    let mut objectives: Vec<Objective> = Vec::with_capacity(entries.len());
    for entry in &entries {
        let Some(objective) = metric::compile(entry, &defaults, problems) else { continue };
        if objectives.iter().any(|other| name::normalize(&other.name) == name::normalize(&objective.name)) {
            let message = format!("another metric is already named `{}`", objective.name);
            problems.error("metric-name", entry.get("name").span(), message, "give each metric its own name");
            continue;
        }
        advise(&objective, entry, &section, problems);
        objectives.push(objective);
    }
    if objectives.len() == entries.len() {
        levels::attach(&model, source, &mut objectives, problems);
        for (objective, entry) in objectives.iter_mut().zip(&entries) {
            overrides::attach(objective, entry, &defaults, problems);
        }
    } else {
        levels::check_form(&model, source, problems);
    }
    objectives
}

fn advise(objective: &Objective, entry: &Field<'_>, section: &Field<'_>, problems: &mut Problems) {
    if let Some(period) = objective.period.filter(|period| objective.window < *period) {
        let window = duration::short_duration(objective.window);
        let period = duration::short_duration(period);
        let message = format!("`{}` is judged once in {period} on only the last {window}", objective.name);
        problems.warning(
            "short-window",
            entry.get("name").span(),
            message,
            "lengthen the window, or evaluate continuously",
        );
    }
    let operator = objective.target.operator;
    if (objective.aggregate == Aggregate::Age && operator.is_above())
        || (objective.aggregate == Aggregate::TimeLeft && operator.is_below())
    {
        let message = format!("`{}` alerts while its time is fresh, and not once it is overdue", objective.name);
        problems.warning(
            "condition",
            entry.get("threshold").span(),
            message,
            "a threshold says what is acceptable, so turn its operator round",
        );
    }
    if section.get("category").is("scalability")
        && objective.target.operator.is_above()
        && !entry.get("telemetry.alert").is_given()
    {
        let message = format!("`{}` is a capacity, and will page whenever demand is below it", objective.name);
        let remedy = "add `telemetry: {alert: false}` to leave it to load tests, or `alert: true` if that is meant";
        problems.warning("capacity", entry.get("threshold").span(), message, remedy);
    }
}

fn asks_for_an_intent(line: &str) -> bool {
    static ASKS: LazyLock<Regex> =
        LazyLock::new(|| crate::pattern(r"(?i)\b(?:generate|create|open|write|raise|file)s?\b.*\bintents?\b"));
    static FORBIDS: LazyLock<Regex> =
        LazyLock::new(|| crate::pattern(r"(?i)(?:\b(?:not|no|never|without)|n['’]t)\b.*\bintents?\b"));
    ASKS.is_match(line) && !FORBIDS.is_match(line)
}
