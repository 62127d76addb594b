//! `03-design-doc.md`, and the decision records.

use super::Mention;
use super::markdown::{Line, Page, labelled, rows};
use crate::workflow::{Finding, Place};

const KINDS: [&str; 5] = ["INVARIANT", "PRECONDITION", "POSTCONDITION", "SAFETY", "LIVENESS"];
const PARTS: [&str; 4] = ["Context", "Decision", "Alternatives", "Consequences"];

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
            let Some(id) = row.line.mentions_of("CP-").into_iter().find(|it| row.keyword("id").contains(&it.id)) else {
                continue;
            };
            if !KINDS.contains(&row.keyword("type").replace('-', "").as_str()) {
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
    let of_section =
        |(_, lines): (_, &[Line<'_>])| {
            let is_label = |line: &Line<'_>| PARTS.iter().any(|label| line.labelled(label).is_some());
            let is_written = |label| {
                lines.chunk_by(|_, next| !is_label(next)).any(|part| {
                    part[0].labelled(label).is_some_and(|text| {
                        !text.is_empty() || part[1..].iter().any(|line| line.text.contains(char::is_alphanumeric))
                    })
                })
            };
            findings.extend(PARTS.into_iter().filter(|label| !is_written(label)).map(|label| {
                Finding::error(lines[0].place, "decision", format!("this has no text for `**{label}:**`"))
            }));
            lines[0].mentions().next()
        };
    page.sections(|_, title| title.to_uppercase().starts_with("ADR-")).into_iter().filter_map(of_section).collect()
}
