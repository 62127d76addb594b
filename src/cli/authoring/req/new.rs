use anyhow::{Context, Result};
use serde_json::json;

use crate::cli::output;
use crate::cli::workspace::{self, Flags, Signing};
use crate::objective;
use crate::requirement::{Catalog, RequirementFile, Type, single_spaced};
use crate::stage::sentence::{self, Understanding};
use crate::stage::{self, NewRequirement};
use crate::text::printable;

#[derive(clap::Args)]
pub struct Arguments {
    /// F (functional), NFR (non-functional), DATA or BR (business rule)
    #[arg(long = "type", value_name = "TYPE", value_parser = kind)]
    kind: Type,
    /// The area that it belongs to, such as AUTH or PERF
    #[arg(long)]
    domain: String,
    /// [default with --ears: the sentence]
    #[arg(long, required_unless_present = "ears", allow_hyphen_values = true)]
    title: Option<String>,
    /// The requirement as a sentence. For an NFR it must hold a limit, which becomes the model. For DATA, a limit
    /// becomes a quality target
    #[arg(long, value_name = "SENTENCE")]
    ears: Option<String>,
    /// The intent that it comes of
    #[arg(long, value_name = "INTENT")]
    from: Option<String>,
    #[arg(long, default_value = "medium", value_parser = ["critical", "high", "medium", "low"], ignore_case = true)]
    priority: String,
    #[command(flatten)]
    signing: Signing,
}

pub fn kind(text: &str) -> Result<Type, &'static str> {
    Type::parse(text).ok_or("use F, NFR, DATA or BR")
}

pub fn run(Arguments { kind, domain, title, ears, from, priority, signing }: Arguments, flags: &Flags) -> Result<()> {
    let known = json!({"priority": priority.to_lowercase()});
    let mut new = NewRequirement { kind, domain, title: title.unwrap_or_default(), intent: from, known };
    let understanding = ears.as_ref().map(|sentence| new.state(sentence)).transpose()?.flatten();
    let ((key, path, text), warnings) = flags.workspace()?.change(&signing.signature(), |change| {
        let key = change.add(&new)?;
        stage::find(&change.catalog, &key).map(|file| (key.clone(), file.path.clone(), file.text.clone()))
    })?;
    let file = RequirementFile::parse(path.clone(), text.to_string());
    let understood = understanding.map(|it| explain(&it, file)).transpose()?.unwrap_or_default();
    let unread = ears.filter(|_| kind == Type::Data).and_then(|sentence| why_no_target(&sentence));
    let report = json!({"key": key, "file": path, "understood": understood, "unread": unread, "warnings": warnings});
    flags.report(&report, || {
        std::iter::once(key.to_string())
            .chain(understood.iter().chain(&unread).map(|line| printable(line)))
            .collect::<Vec<_>>()
            .join("\n")
    })?;
    let next = if understood.is_empty() || kind == Type::Data {
        "Fill in each TODO, and then approve it"
    } else {
        "To have it alert, approve it"
    };
    output::complain(&format!(
        "Wrote the draft {}. {next}:\n  homeostat req refine {key} --set status=approved --comment Approved",
        path.display()
    ));
    workspace::warn_of(&warnings);
    Ok(())
}

/// A data requirement needs no target, so it is written all the same.
fn why_no_target(sentence: &str) -> Option<String> {
    let why = Understanding::of_data(&sentence::statement(&single_spaced(sentence)).ok()?).err()?;
    Some(format!("The sentence gives no quality target: {why}."))
}

/// From the file as the monitor reads it, so that it says what will really happen.
fn explain(understanding: &Understanding, file: RequirementFile) -> Result<Vec<String>> {
    let compiled = objective::compile(&Catalog { files: vec![file], archived: Vec::new() });
    let model = compiled.models.first().context("the new file has no model")?;
    let mut lines = Vec::new();
    for objective in &model.objectives {
        let sentences = objective.describe(model).into_iter().chain([objective.what_to_send(model)]);
        lines.extend([String::new(), objective.name.clone()].into_iter().chain(sentences.map(|it| format!("  {it}"))));
    }
    let remarks = understanding.remarks();
    if !remarks.is_empty() {
        lines.push(String::new());
        lines.extend(remarks);
    }
    Ok(lines)
}
