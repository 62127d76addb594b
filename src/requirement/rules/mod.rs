//! The schema's rules. Those about a threshold are applied where it is compiled, in `objective`.

mod aliases;
mod base;
mod history;
mod links;
mod sections;

pub use history::changes_since;
pub use links::KnownIntents;

use super::yaml::Field;
use super::{Catalog, Finding, Names, Problems, RequirementFile, Severity};

/// Every rule that the files of `catalog` break.
pub fn validate(catalog: &Catalog, intents: &KnownIntents) -> Vec<Finding> {
    let graph = links::Graph::of(catalog);
    let names = Names::of(catalog);
    apply(catalog.files.iter(), |file, root, problems| {
        base::check(file, root, problems);
        aliases::check(file, root, &names, problems);
        sections::check(file, root, problems);
        links::check(file, root, &graph, intents, problems);
    })
}

/// Those of them that are about what the monitor reads: the id, its aliases, the status, the priority that routes
/// an alert, and the dependencies that hold one back.
pub fn validate_for_monitoring(catalog: &Catalog) -> Vec<Finding> {
    let graph = links::Graph::of(catalog);
    let names = Names::of(catalog);
    apply(catalog.files.iter().filter(|file| !file.has_status("deprecated")), |file, root, problems| {
        base::check_for_monitoring(file, root, problems);
        aliases::check(file, root, &names, problems);
        if let Some(key) = file.key() {
            links::follow(&key, root.get("related_requirements.depends_on").items(), &graph, problems);
        }
    })
}

fn apply<'a>(
    files: impl Iterator<Item = &'a RequirementFile>,
    rules: impl Fn(&RequirementFile, &Field<'_>, &mut Problems),
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for file in files {
        let mut problems = file.problems.clone();
        match file.root() {
            Some(root) if root.is_map() => rules(file, &root, &mut problems),
            Some(root) => {
                let remedy = "start it with a line such as `id: REQ-NFR-PERF-001`";
                problems.error("required", root.span(), "this file holds no requirement", remedy);
            }
            None => {}
        }
        findings.extend(file.findings(&problems));
    }
    findings
}

/// Reports the field at `path` if it is absent or empty, and says whether it is there.
fn expect(
    problems: &mut Problems,
    severity: Severity,
    code: &'static str,
    parent: &Field<'_>,
    path: &str,
    example: &str,
) -> bool {
    let field = parent.get(path);
    if !field.is_given() {
        let state = if field.exists() { "empty" } else { "missing" };
        let remedy = format!("add it, for example `{}: {example}`", field.name);
        problems.add(severity, code, field.span(), format!("`{path}` is {state}"), remedy);
    }
    field.is_given()
}

fn quoted(field: &Field<'_>) -> String {
    field.text().map_or_else(|| "this".to_owned(), |text| format!("`{text}`"))
}
