use anyhow::Result;
use serde_json::json;

use crate::cli::workspace::Flags;
use crate::markdown::{fenced, plain};
use crate::objective;
use crate::requirement::{Type, single_spaced};
use crate::stage::handoff::{self, HandoffTask};

pub fn context(names: &[String], flags: &Flags) -> Result<()> {
    let workspace = flags.workspace()?;
    let catalog = workspace.catalog()?;
    let keys = &catalog.keys_named(names)?;
    let intents = workspace.read_intents();
    let mut found = handoff::with_context(&catalog, keys)?;
    let models = objective::compile(&catalog).models;
    found.sort_by_key(|(key, _)| Type::ALL.iter().position(|kind| *kind == key.kind()));
    let mut report = json!({"requested": keys, "requirements": {}, "targets": {}, "intents": {}});
    let mut lines = vec!["# Design context".to_owned()];
    for same in found.chunk_by(|(a, _), (b, _)| (a.kind(), a.domain()) == (b.kind(), b.domain())) {
        let kind = same[0].0.kind();
        let domain = same[0].0.domain();
        lines.push(format!("## {}: {domain}", kind.folder()));
        report["requirements"][kind.code()][domain] =
            same.iter().map(|(_, file)| file.value()).collect::<Result<_, _>>()?;
        for (key, file) in same {
            let why = if keys.contains(key) { "" } else { " (related)" };
            lines.extend([format!("### {key}: {}{why}", plain(file.title())), fenced("yaml", &file.text)]);
            for (model, objective) in
                models.iter().filter(|it| it.key == *key).flat_map(|it| it.objectives.iter().map(move |one| (it, one)))
            {
                let sentences = [objective.describe(model), vec![objective.what_to_send(model)]].concat();
                lines.push(fenced("text", &format!("{}\n{}", objective.name, sentences.join("\n"))));
                report["targets"][key.as_str()][&objective.name] = sentences.into();
            }
        }
    }
    let is_origin = |id: &str| found.iter().any(|(_, file)| file.texts("derived_from").contains(&id));
    for intent in intents.all().filter(|intent| is_origin(intent.id())) {
        let description = intent.value()["description"].as_str();
        lines.push(format!("## Intent {}: {}", plain(intent.id()), plain(intent.title())));
        lines.extend(description.map(|text| fenced("text", text)));
        report["intents"][intent.id()] = intent.value().clone();
    }
    lines.push("Link each part of the design with a line that has `Maps to:` and its keys.".to_owned());
    flags.report(&report, || lines.join("\n\n"))
}

pub fn tasks(names: &[String], components: &[String], flags: &Flags) -> Result<()> {
    let catalog = flags.workspace()?.catalog()?;
    let tasks = handoff::tasks(&catalog, &catalog.keys_named(names)?, components)?;
    let line = |text: &str| plain(&single_spaced(text));
    let section = |task: &HandoffTask| {
        let after = if task.depends_on.is_empty() {
            String::new()
        } else {
            format!("\n- after: {}", task.depends_on.join(", "))
        };
        let criteria: Vec<_> = task.acceptance_criteria.iter().map(|it| format!("- [ ] {}", line(it))).collect();
        format!(
            "## {}: {}\n\n- requirement: {}\n- effort: {}{after}\n\n{}\n\n{}",
            task.id,
            line(&task.title),
            task.requirement,
            task.estimated_effort,
            line(&task.description),
            criteria.join("\n")
        )
    };
    flags.report(&json!({"tasks": tasks}), || {
        std::iter::once("# Tasks".to_owned()).chain(tasks.iter().map(section)).collect::<Vec<_>>().join("\n\n")
    })
}
