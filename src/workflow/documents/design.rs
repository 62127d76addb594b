//! `03-design-doc.md`, and the decision records.

use super::Mention;
use super::markdown::{MarkdownLine, MarkdownPage, labelled, rows};
use crate::workflow::{ArtifactLine, GateFinding};

const KINDS: [&str; 5] = ["INVARIANT", "PRECONDITION", "POSTCONDITION", "SAFETY", "LIVENESS"];
const PARTS: [&str; 4] = ["Context", "Decision", "Alternatives", "Consequences"];

pub struct Component {
    pub name: String,
    pub place: ArtifactLine,
    pub properties: Vec<Property>,
    /// Every id in its section.
    pub refs: Vec<Mention>,
}

pub struct Property {
    pub id: Mention,
    pub text: String,
    pub refs: Vec<Mention>,
}

pub fn read(page: &MarkdownPage<'_>, findings: &mut Vec<GateFinding>) -> Vec<Component> {
    let mut all = Vec::new();
    for (name, lines) in page.sections(|level, _| level == 3) {
        let mut properties = Vec::new();
        for row in rows(lines) {
            let Some(id) = row.line.mentions_of("CP-").into_iter().find(|it| row.keyword("id").contains(&it.id)) else {
                continue;
            };
            if !KINDS.contains(&row.keyword("type").replace('-', "").as_str()) {
                findings.push(GateFinding::error(
                    id.place,
                    "property",
                    format!("the type of {} is none of {}", id.id, KINDS.join(", ")),
                ));
            }
            if row.cell("property").is_empty() || row.cell("test").is_empty() {
                findings.push(GateFinding::error(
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
                refs: lines.iter().flat_map(MarkdownLine::mentions).collect(),
            });
        }
    }
    all
}

pub fn read_decisions(page: &MarkdownPage<'_>, findings: &mut Vec<GateFinding>) -> Vec<Mention> {
    let is_label = |line: &MarkdownLine<'_>| PARTS.iter().any(|label| line.labelled(label).is_some());
    let has_words = |line: &MarkdownLine<'_>| line.text.contains(char::is_alphanumeric);
    let mut ids = Vec::new();
    for (_, lines) in page.sections(|_, title| title.to_uppercase().starts_with("ADR-")) {
        for label in PARTS {
            let is_written = lines.chunk_by(|_, next| !is_label(next)).any(|part| {
                part[0].labelled(label).is_some_and(|text| !text.is_empty() || part[1..].iter().any(has_words))
            });
            if !is_written {
                findings.push(GateFinding::error(
                    lines[0].place,
                    "decision",
                    format!("this has no text for `**{label}:**`"),
                ));
            }
        }
        if let Some(id) = lines[0].mentions().next() {
            ids.push(id);
        }
    }
    ids
}
