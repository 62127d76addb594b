//! The seven checks that the artifacts agree with each other.

use std::collections::BTreeSet;

use super::documents::{Documents, Mention, names};
use super::{GateFinding, Mode, Phase};

/// A link is missed only once the phase that should make it has come.
pub fn check(documents: &Documents, mode: Mode, phase: Phase) -> Vec<GateFinding> {
    let mut findings = [numbering(documents), broken_references(documents, mode)].concat();
    if mode == Mode::Sdlc {
        findings.extend(missing_links(documents, phase).into_iter().chain(orphans(documents)));
    }
    findings
}

fn each<'a>(ids: impl Iterator<Item = &'a Mention>, code: &str, lacks: &str) -> Vec<GateFinding> {
    ids.map(|it| GateFinding::error(it.place, code, format!("{} {lacks}", it.id))).collect()
}

fn missing_links(all: &Documents, phase: Phase) -> Vec<GateFinding> {
    let wanted = || all.requirements.iter().filter(|it| it.is_wanted).map(|it| &it.id);
    let without_step = wanted().filter(|it| !all.steps().any(|step| names(&step.refs, &it.id)));
    let without_component = all.steps().filter(|step| all.components_of(step).next().is_none()).map(|step| &step.id);
    let without_property = wanted().filter(|it| !all.properties().any(|property| names(&property.refs, &it.id)));
    let without_test =
        all.properties().map(|it| &it.id).filter(|it| !all.tests.iter().any(|test| names(&test.refs, &it.id)));
    let without_task =
        all.tests.iter().map(|it| &it.id).filter(|it| !all.tasks.iter().any(|task| names(&task.tests, &it.id)));
    let due = [
        (Phase::CustomerJourney, each(without_step, "requirement-without-step", "is in no step of a journey")),
        (
            Phase::DesignDoc,
            each(
                without_component,
                "step-without-component",
                "has no component that names it, or one of its requirements",
            ),
        ),
        (Phase::DesignDoc, each(without_property, "requirement-without-property", "has no correctness property")),
        (Phase::TestFirst, each(without_test, "property-without-test", "has no test")),
        (Phase::Code, each(without_task, "test-without-task", "is in no task")),
    ];
    due.into_iter().filter(|(from, _)| *from <= phase).flat_map(|(_, findings)| findings).collect()
}

fn orphans(all: &Documents) -> Vec<GateFinding> {
    let lacks = |refs: &[Mention], prefix: &str| !refs.iter().any(|it| it.id.starts_with(prefix));
    let steps = all.steps().map(|it| (&it.id, &it.refs));
    let others = all.properties().map(|it| (&it.id, &it.refs)).chain(all.tasks.iter().map(|it| (&it.id, &it.refs)));
    let idle = all.components.iter().filter(|it| it.properties.is_empty());
    [
        each(
            steps.chain(others).filter(|(_, refs)| lacks(refs, "EARS-")).map(|(id, _)| id),
            "orphan",
            "names no requirement",
        ),
        each(all.tests.iter().filter(|it| lacks(&it.refs, "CP-")).map(|it| &it.id), "orphan", "names no property"),
        idle.map(|it| {
            GateFinding::error(it.place, "orphan", format!("the component {} has no correctness property", it.name))
        })
        .collect(),
        each(all.tasks.iter().filter(|it| it.tests.is_empty()).map(|it| &it.id), "orphan", "names no test"),
    ]
    .concat()
}

fn defined(all: &Documents) -> impl Iterator<Item = &Mention> {
    let criteria = all.requirements.iter().flat_map(|it| &it.criteria).map(|(id, _)| id);
    let of_journeys = all.journeys.iter().map(|it| &it.id).chain(all.steps().map(|it| &it.id));
    let of_work = all.properties().map(|it| &it.id).chain(&all.decisions).chain(all.tasks.iter().map(|it| &it.id));
    all.requirements.iter().map(|it| &it.id).chain(criteria).chain(of_journeys).chain(of_work)
}

fn numbering(all: &Documents) -> Vec<GateFinding> {
    let well_formed = crate::pattern(r"^[A-Z]+-[0-9]{3}(\.[0-9]+)?$");
    let mut seen = BTreeSet::new();
    let twice = defined(all).filter(|it| !seen.insert(&it.id));
    let astray = all.requirements.iter().flat_map(|it| {
        let prefix = it.id.id.replacen("EARS", "AC", 1) + ".";
        it.criteria.iter().map(|(id, _)| id).filter(move |criterion| !criterion.id.starts_with(&prefix))
    });
    [
        each(twice, "numbering", "is used twice"),
        each(defined(all).filter(|it| !well_formed.is_match(&it.id)), "numbering", "needs three digits"),
        each(astray, "numbering", "does not have the number of its requirement"),
    ]
    .concat()
}

fn broken_references(all: &Documents, mode: Mode) -> Vec<GateFinding> {
    let known: BTreeSet<_> = defined(all).map(|it| &it.id).collect();
    // A team's own decision records may lie elsewhere.
    let unknown = all
        .mentions
        .iter()
        .filter(|it| !known.contains(&it.id) && (mode == Mode::Design || !it.id.starts_with("ADR-")));
    let unplanned = all
        .tasks
        .iter()
        .flat_map(|task| &task.tests)
        .filter(|it| mode == Mode::Sdlc && !all.tests.iter().any(|test| test.id.id == it.id));
    let circular = all.tasks.iter().filter(|task| all.upstream(task).iter().any(|it| it.id.id == task.id.id));
    [
        each(circular.map(|it| &it.id), "broken-reference", "depends on itself"),
        each(unknown, "broken-reference", "is defined nowhere"),
        each(unplanned, "broken-reference", "is not among the tests that were written first"),
    ]
    .concat()
}
