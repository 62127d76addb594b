//! `01-ears-spec.md`

use super::Mention;
use super::markdown::{Line, Page, unescaped};
use crate::requirement::ears::Review;
use crate::workflow::{Finding, SPEC};

pub struct Requirement {
    pub id: Mention,
    pub sentence: String,
    pub criteria: Vec<(Mention, String)>,
    /// One with the priority WONT needs no work.
    pub is_wanted: bool,
}

pub fn read(page: &Page<'_>, text: &str, findings: &mut Vec<Finding>) -> Vec<Requirement> {
    let (review, mut all) = (Review::of_markdown(SPEC.as_ref(), text), Vec::new());
    for (title, lines) in page.sections(|_, title| title.to_uppercase().starts_with("EARS-")) {
        let Some(id) = lines[0].mentions().next() else {
            findings.push(Finding::error(lines[0].place, "numbering", "this has no number; write it like EARS-001"));
            continue;
        };
        let quoted: Vec<_> = lines.iter().filter(|line| line.text.starts_with('>')).collect();
        let is_quoted = |number: usize| quoted.iter().any(|line| line.place.1 == number);
        let issues = review.issues.iter().filter(|issue| is_quoted(issue.line));
        findings.extend(
            issues.map(|it| Finding { severity: it.severity, ..Finding::error((SPEC, it.line), it.code, &it.message) }),
        );
        if !review.requirements.iter().any(|it| is_quoted(it.line)) {
            findings.push(Finding::error(
                id.place,
                "ears",
                format!("{} has no EARS sentence; write one such as `> When …, the service shall ….`", id.id),
            ));
        }
        let criterion = |line: &Line<'_>| {
            Some((line.mentions_of("AC-").into_iter().next()?, unescaped(line.item()?.split_once(':')?.1.trim())))
        };
        let criteria: Vec<_> = lines.iter().filter_map(criterion).filter(|(_, text)| !text.is_empty()).collect();
        let is_wanted = !title.to_uppercase().replace(['\'', '’'], "").contains("[WONT]");
        if criteria.is_empty() && is_wanted {
            findings.push(Finding::error(
                id.place,
                "criteria",
                format!("{} has no acceptance criterion, such as `- [ ] AC-001.1: …`", id.id),
            ));
        }
        let sentence = quoted.iter().map(|line| line.text.trim_start_matches(['>', ' '])).collect::<Vec<_>>().join(" ");
        all.push(Requirement { id, sentence: unescaped(&sentence), criteria, is_wanted });
    }
    all
}
