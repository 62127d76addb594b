//! Whose a requirement is: its `owner`, `labels` and `links`. An odd one is a warning, and never stops monitoring.

use std::collections::BTreeMap;

use crate::objective::parse::ownership;
use crate::objective::{Objective, ParseError};
use crate::requirement::yaml::Field;
use crate::requirement::{Key, Problems, RequirementFile, nearest};
use crate::telemetry::Labels;

const KEYS: [&str; 3] = ["owner", "labels", "links"];
/// Every alert and every series of the requirement carries them all.
const MAX_ENTRIES: usize = 30;

#[derive(Clone, Debug, Default)]
pub struct Ownership {
    /// With the built-in ones.
    pub labels: Labels,
    pub urls: BTreeMap<String, String>,
}

impl Ownership {
    /// As much as can be read of any file, even of one that is not YAML as a whole.
    pub fn of(file: &RequirementFile) -> Self {
        let read = |file: &RequirementFile| Some(Self::read(file, &file.root()?, &mut Problems::default()));
        let reread = |text: String| read(&RequirementFile::parse(file.path.clone(), text));
        let salvaged = || reread(top_level_blocks(&file.text, &["id", "priority", "owner", "labels"]));
        read(file).or_else(|| reread(file.text.to_string())).or_else(salvaged).unwrap_or_default()
    }

    pub(super) fn read(file: &RequirementFile, root: &Field<'_>, problems: &mut Problems) -> Self {
        warn_of_strays(root, problems);
        let own =
            pairs(&root.get("labels"), "tier: gold", problems).into_iter().map(|pair| pair.with_spelling(&file.text));
        let mut labels = accepted("labels", own, ownership::label, problems);
        let field = root.get("owner");
        let owner =
            owner(&field, problems).map(|name| Pair::new("owner", Some(name), &field).with_spelling(&file.text));
        for (label, owner) in accepted("owner", owner, ownership::label, problems) {
            if labels.insert(label, owner.clone()).is_some_and(|other| other != owner) {
                problems.warning("owner", field.span(), "`labels` names another owner, which is left out", "keep one");
            }
        }
        if let Some(key) = file.key().or_else(|| Key::parse(file.stem())) {
            labels.extend(built_in_labels(&key, &root.get("priority").text().unwrap_or("medium").to_lowercase()));
        }
        let links = pairs(&root.get("links"), "runbook: https://wiki.example.com/checkout", problems);
        Self { labels, urls: accepted("links", links, ownership::link, problems) }
    }

    pub(super) fn warn_of_groups(&self, objectives: &[Objective], root: &Field<'_>, problems: &mut Problems) {
        let own = |label: &&String| self.labels.contains_key(*label) && !ownership::BUILT_IN.contains(&label.as_str());
        for label in objectives.iter().flat_map(|objective| &objective.by).filter(own) {
            let message = format!("`{label}` is also in `by`, so alerts have the group's value as `group_{label}`");
            let place = root.get(if label == "owner" { "owner" } else { "labels" });
            problems.warning("labels", place.name_span(), message, "rename the requirement's label, or remove it");
        }
    }
}

pub fn built_in_labels(key: &Key, priority: &str) -> Labels {
    let values = [key.as_str(), key.domain(), priority];
    ownership::BUILT_IN.into_iter().zip(values).map(|(label, value)| (label.to_owned(), value.to_owned())).collect()
}

struct Pair<'a> {
    name: String,
    /// `None` unless it is one text.
    value: Option<&'a str>,
    place: Field<'a>,
}

impl<'a> Pair<'a> {
    fn new(name: &str, value: Option<&'a str>, place: &Field<'a>) -> Self {
        Self { name: name.trim().to_owned(), value, place: place.clone() }
    }

    /// YAML reads `0042` and `1.10` as numbers, which spells them anew.
    fn with_spelling(self, source: &'a str) -> Self {
        let is_whole_field = self.value == self.place.text();
        Self { value: if is_whole_field { self.place.spelling(source) } else { self.value }, ..self }
    }
}

fn only<T>(all: impl IntoIterator<Item = T>) -> Option<T> {
    let mut all = all.into_iter();
    all.next().filter(|_| all.next().is_none())
}

fn owner<'a>(field: &Field<'a>, problems: &mut Problems) -> Option<&'a str> {
    if field.text().is_some() || !field.is_given() {
        return field.text();
    }
    let name =
        only(field.items()).and_then(|it| it.text().or(it.get("team").text()).or_else(|| only(it.entries())?.text()));
    let outcome = name.map_or("it is left out".to_owned(), |name| format!("it is read as `{name}`"));
    problems.warning(
        "owner",
        field.span(),
        format!("`owner` is not one name, so {outcome}"),
        "write `owner: payments`",
    );
    name
}

/// A mapping's entries, or those items of a list that can have only one meaning.
fn pairs<'a>(field: &Field<'a>, example: &str, problems: &mut Problems) -> Vec<Pair<'a>> {
    if field.is_given() && !field.is_map() {
        let message = format!("`{}` is not a mapping", field.name);
        problems.warning(code(field.name), field.span(), message, format!("give it lines such as `{example}`"));
    }
    let of_entry = |it: Field<'a>| Pair::new(it.name, only(it.items()).and_then(|value| value.text()), &it);
    let of_item = |(number, item): (usize, Field<'a>)| {
        let given = |keys: &[&'a str]| keys.iter().find_map(|key| item.get(key).text());
        let unnamed = format!("link_{number}");
        match (item.text(), given(&["name", "title", "key"]), given(&["url", "href", "value"])) {
            (Some(url), ..) if url.contains("://") && field.name == "links" => {
                vec![Pair::new(&unnamed, Some(url), &item)]
            }
            (Some(text), ..) => {
                let (name, value) = text.split_once(['=', ':']).unzip();
                vec![Pair::new(name.unwrap_or(text), value.map(str::trim), &item)]
            }
            (_, Some(name), value @ Some(_)) if field.is_list() => vec![Pair::new(name, value, &item)],
            _ => item.entries().map(of_entry).collect(),
        }
    };
    (1..).zip(field.items()).flat_map(of_item).collect()
}

fn code(key: &str) -> &'static str {
    KEYS.into_iter().find(|known| *known == key).unwrap_or(KEYS[0])
}

fn accepted<'a>(
    key: &'static str,
    pairs: impl IntoIterator<Item = Pair<'a>>,
    accept: impl Fn(&str, &str) -> Result<(String, String), ParseError>,
    problems: &mut Problems,
) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for Pair { name, value, place } in pairs {
        let refusal = match accept(&name, value.unwrap_or_default()) {
            Ok((name, _)) if all.contains_key(&name) => ParseError::new("another has the same name", "keep one"),
            Ok(_) if all.len() >= MAX_ENTRIES => {
                let message = format!("`{name}` and all after it are left out, because there are over {MAX_ENTRIES}");
                problems.warning(key, place.name_span(), message, "remove some");
                break;
            }
            Ok((name, value)) => {
                all.insert(name, value);
                continue;
            }
            Err(refusal) => refusal,
        };
        problems.warning(
            key,
            place.name_span(),
            format!("`{name}` is left out, because {}", refusal.message),
            refusal.remedy,
        );
    }
    all
}

/// A file may have keys of its author's own, so these are no errors.
fn warn_of_strays(root: &Field<'_>, problems: &mut Problems) {
    let inner = ["non_functional", "non_functional.homeostasis", "non_functional.homeostasis.target_state"];
    let misplaced = inner.into_iter().flat_map(|path| root.get(path).entries());
    for entry in root.entries().filter(|entry| !KEYS.contains(&entry.name)).chain(misplaced) {
        if let Some((key, 0..=1)) = nearest(entry.name, KEYS) {
            let remedy = format!("write `{key}` at the top level of the file");
            problems.warning(key, entry.name_span(), format!("`{}` has no effect here", entry.name), remedy);
        }
    }
}

/// The lines of those top-level keys, told by their indentation alone.
fn top_level_blocks(text: &str, keys: &[&str]) -> String {
    let mut is_wanted = false;
    let lines = text.split_inclusive('\n').filter(|line| {
        if !line.starts_with([' ', '\t', '\r', '\n', '-', '#']) {
            is_wanted = line.split_once(':').is_some_and(|(key, _)| keys.contains(&key));
        }
        is_wanted
    });
    lines.collect()
}
