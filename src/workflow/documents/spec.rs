//! `01-ears-spec.md`

use super::Mention;
use super::markdown::{MarkdownLine, MarkdownPage, unescaped};
use crate::requirement::ears::Review;
use crate::workflow::{GateFinding, SPEC};

const PRIORITIES: [&str; 4] = ["MUST", "SHOULD", "COULD", "WONT"];

pub struct SpecRequirement {
    pub id: Mention,
    pub sentence: String,
    pub criteria: Vec<(Mention, String)>,
    /// One with the priority WONT needs no work.
    pub is_wanted: bool,
}

pub fn read(page: &MarkdownPage<'_>, text: &str, findings: &mut Vec<GateFinding>) -> Vec<SpecRequirement> {
    let review = Review::of_markdown(SPEC.as_ref(), text);
    let mut all = Vec::new();
    for (title, lines) in page.sections(|_, title| title.to_uppercase().starts_with("EARS-")) {
        let Some(id) = lines[0].mentions().next() else {
            findings.push(GateFinding::error(
                lines[0].place,
                "numbering",
                "this has no number; write it like EARS-001",
            ));
            continue;
        };
        let quoted: Vec<_> = lines.iter().filter(|line| line.text.starts_with('>')).collect();
        let is_quoted = |number: usize| quoted.iter().any(|line| line.place.1 == number);
        let issues = review.issues.iter().filter(|issue| is_quoted(issue.line));
        findings.extend(issues.map(|it| GateFinding {
            severity: it.severity,
            ..GateFinding::error((SPEC, it.line), it.code, &it.message)
        }));
        if !review.requirements.iter().any(|it| is_quoted(it.line)) {
            findings.push(GateFinding::error(
                id.place,
                "ears",
                format!("{} has no EARS sentence; write one such as `> When …, the service shall ….`", id.id),
            ));
        }
        let criteria: Vec<_> = lines.iter().filter_map(criterion).collect();
        let priority =
            title.split_once('[').and_then(|(_, rest)| rest.split_once(']')).map_or("MUST", |(word, _)| word);
        let priority = priority.to_uppercase().replace(['\'', '’', '\\'], "");
        if !PRIORITIES.iter().any(|it| priority.starts_with(it)) {
            findings.push(GateFinding::error(
                id.place,
                "priority",
                format!("a priority is one of {}", PRIORITIES.join(", ")),
            ));
        }
        let is_wanted = !priority.starts_with("WONT");
        if criteria.is_empty() && is_wanted {
            findings.push(GateFinding::error(
                id.place,
                "criteria",
                format!("{} has no acceptance criterion, such as `- [ ] AC-001.1: …`", id.id),
            ));
        }
        all.push(SpecRequirement { id, sentence: first_quoted(lines), criteria, is_wanted });
    }
    if let Some(first) = all.first().filter(|_| !all.iter().any(|it| it.is_wanted)) {
        findings.push(GateFinding::error(
            first.id.place,
            "priority",
            "every requirement is a WONT, so nothing would be built",
        ));
    }
    all
}

fn criterion(line: &MarkdownLine<'_>) -> Option<(Mention, String)> {
    let id = line.mentions_of("AC-").into_iter().next()?;
    let item = line.item()?;
    let after = &item[item.to_ascii_uppercase().find(&id.id)? + id.id.len()..];
    let text = after.trim_start_matches(['*', '`', ':', '.', '—', '–', '-']).trim_start();
    let text = text.strip_prefix(['—', '–', ':']).or(text.strip_prefix("- ")).unwrap_or(text).trim_start();
    (!text.is_empty()).then(|| (id, unescaped(text)))
}

/// The first quoted paragraph, whose later lines need no `>`.
fn first_quoted(lines: &[MarkdownLine<'_>]) -> String {
    let mut texts = lines
        .iter()
        .skip_while(|line| !line.text.starts_with('>'))
        .take_while(|line| line.item().is_none())
        .map(|line| line.text.trim_start_matches(['>', ' ']));
    let first = texts.next();
    let rest = texts.take_while(|text| !text.is_empty() && !text.contains(":**"));
    unescaped(&first.into_iter().chain(rest).collect::<Vec<_>>().join(" "))
}
