//! `02-customer-journey.md`

use super::Mention;
use super::markdown::{MarkdownPage, labelled, rows};
use crate::workflow::GateFinding;

pub struct Journey {
    pub id: Mention,
    pub title: String,
    pub persona: String,
    pub steps: Vec<Step>,
}

pub struct Step {
    /// Unless the table gives one, steps are counted through the whole file.
    pub id: Mention,
    pub action: String,
    pub outcome: String,
    pub is_error_path: bool,
    pub refs: Vec<Mention>,
}

pub fn read(page: &MarkdownPage<'_>, findings: &mut Vec<GateFinding>) -> Vec<Journey> {
    let heading = crate::pattern(r"(?i)^journey[ -]([0-9]+)\W*(.*)");
    let branch = crate::pattern(r"(?i)^\**step[ -]([0-9]+)\**\s*(?:→|->|=>|:|—|–|-)\**\s*(.*)");
    let mut all = Vec::new();
    let mut count = 0;
    for (title, lines) in page.sections(|_, title| heading.is_match(title)) {
        let Some((_, [number, title])) = heading.captures(title).map(|it| it.extract()) else { continue };
        let id = Mention { id: format!("JOURNEY-{number:0>3}"), place: lines[0].place };
        let mut steps = Vec::new();
        let table: Vec<_> = rows(lines).into_iter().filter(|row| row.column("action").is_some()).collect();
        let mut numbered = |place| {
            count += 1;
            Mention { id: format!("STEP-{count:03}"), place }
        };
        for (position, row) in (1_usize..).zip(&table) {
            let counted = numbered(row.line.place);
            let given = row.line.mentions_of("STEP-").into_iter().find(|it| row.keyword("step") == it.id);
            if given.is_none() && row.column("step").is_some() && row.keyword("step") != position.to_string() {
                findings.push(GateFinding::error(
                    row.line.place,
                    "numbering",
                    format!("this is step {position} of its journey"),
                ));
            }
            let action = row.cell("action").to_owned();
            let outcome = row.cell("expected").to_owned();
            if action.is_empty() || outcome.is_empty() {
                findings.push(GateFinding::error(
                    row.line.place,
                    "step",
                    "a step needs an Action and an Expected Outcome",
                ));
            }
            steps.push(Step {
                id: given.unwrap_or(counted),
                action,
                outcome,
                is_error_path: false,
                refs: row.line.mentions_of("EARS-"),
            });
        }
        for (line, found) in lines.iter().filter_map(|line| Some((line, branch.captures(line.item()?)?))) {
            let text = found[2].replace("->", "→").replace("=>", "→");
            let (cause, outcome) = text.split_once('→').unwrap_or((&text, ""));
            if line.mentions_of("STEP-").is_empty()
                && !found[1].parse().is_ok_and(|step| (1..=table.len()).contains(&step))
            {
                findings.push(GateFinding::error(
                    line.place,
                    "broken-reference",
                    format!("this journey has no step {}", &found[1]),
                ));
            }
            steps.push(Step {
                id: numbered(line.place),
                action: format!("At step {}: {}", &found[1], cause.trim()),
                outcome: outcome.trim().to_owned(),
                is_error_path: true,
                refs: line.mentions_of("EARS-"),
            });
        }
        let persona = labelled(lines, "persona").unwrap_or_default().to_owned();
        if persona.is_empty() || table.is_empty() {
            findings.push(GateFinding::error(
                id.place,
                "journey",
                "a journey needs a `**Persona:**` and a table of steps, with the columns Action and Expected Outcome",
            ));
        }
        all.push(Journey { id, title: title.to_owned(), persona, steps });
    }
    all
}
