//! Rules that keep each alias the name of one requirement.

use super::quoted;
use crate::requirement::yaml::Field;
use crate::requirement::{Key, Names, Problems, RequirementFile, alias};

pub fn check(file: &RequirementFile, root: &Field<'_>, names: &Names, problems: &mut Problems) {
    let own = file.key();
    for entry in root.get("aliases").items() {
        let Some(alias) = entry.text().and_then(alias) else {
            let remedy = "write a key of letters, digits, hyphens, dots or underscores, such as FR-1";
            problems.warning("alias", entry.span(), format!("no tag can match {}", quoted(&entry)), remedy);
            continue;
        };
        if let Some(other) = names.get(&alias).iter().find(|key| Some(*key) != own.as_ref()) {
            let (message, remedy) = if other.as_str() == alias {
                (format!("{alias} is the id of another requirement, and names only that"), "list it under `applies_to`")
            } else {
                (format!("{alias} is also an alias of {other}"), "keep it in one of them")
            };
            problems.warning("duplicate-alias", entry.span(), message, remedy);
        }
    }
    let links = root.get("related_requirements").entries().chain([root.get("non_functional.applies_to")]);
    for link in links.flat_map(|relation| relation.items()) {
        let name = link.text().unwrap_or_default().to_uppercase();
        if let Some(key) = names.get(&name).first().filter(|key| Key::parse(&name).as_ref() != Some(key)) {
            let message = format!("{name} is an alias, and links between requirements go by their keys");
            problems.warning("alias", link.span(), message, format!("write {key}"));
        }
    }
}
