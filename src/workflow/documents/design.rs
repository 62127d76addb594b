//! `03-design-doc.md`, and the decision records.

use super::Mention;
use super::markdown::{Line, Page, labelled, rows};
use crate::workflow::{Finding, Place};

const KINDS: [&str; 5] = ["INVARIANT", "PRECONDITION", "POSTCONDITION", "SAFETY", "LIVENESS"];

pub struct Component {
    pub name: String,
    pub place: Place,
    pub properties: Vec<Property>,
    /// Every id in its section.
    pub refs: Vec<Mention>,
}

pub struct Property {
    pub id: Mention,
    pub text: String,
    pub refs: Vec<Mention>,
}

pub fn read(page: &Page<'_>, findings: &mut Vec<Finding>) -> Vec<Component> {
    let mut all = Vec::new();
    for (name, lines) in page.sections(|level, _| level == 3) {
        let mut properties = Vec::new();
        for row in rows(lines) {
            let Some(id) =
                row.line.mentions_of("CP-").into_iter().find(|it| row.cell("id").to_uppercase().contains(&it.id))
            else {
                continue;
            };
            if !KINDS.contains(&row.cell("type").replace('-', "").to_uppercase().as_str()) {
                findings.push(Finding::error(
                    id.place,
                    "property",
                    format!("the type of {} is none of {}", id.id, KINDS.join(", ")),
                ));
            }
            if row.cell("property").is_empty() || row.cell("test").is_empty() {
                findings.push(Finding::error(
                    id.place,
                    "property",
                    format!("{} needs a Property and a Test Strategy", id.id),
                ));
            }
            properties.push(Property {
                id,
                text: row.cell("property").to_owned(),
                refs: row.line.mentions_of("EARS-"),
            });
        }
        if labelled(lines, "responsibility").is_some() || !properties.is_empty() {
            all.push(Component {
                name: name.to_owned(),
                place: lines[0].place,
                properties,
                refs: lines.iter().flat_map(Line::mentions).collect(),
            });
        }
    }
    all
}

pub fn read_decisions(page: &Page<'_>, findings: &mut Vec<Finding>) -> Vec<Mention> {
    let of_section = |(_, lines): (_, &[Line<'_>])| {
        let lacking = ["Context", "Decision", "Alternatives", "Consequences"]
            .into_iter()
            .filter(|label| labelled(lines, label).is_none());
        findings.extend(
            lacking.map(|label| Finding::error(lines[0].place, "decision", format!("this has no `**{label}:**`"))),
        );
        lines[0].mentions().next()
    };
    page.sections(|_, title| title.to_uppercase().starts_with("ADR-")).into_iter().filter_map(of_section).collect()
}
