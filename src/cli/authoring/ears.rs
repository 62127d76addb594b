use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::cli::output;
use crate::cli::workspace::Flags;
use crate::requirement::ears::{self, Review, ReviewDecision};
use crate::requirement::{RequirementFile, Severity, alias, is_test_file, yaml};
use crate::stage;
use crate::text::{plural, printable};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Review specifications. Exits with 0 for PASS and 1 for REVISE
    Check {
        /// Markdown, a requirement file, or a requirement's key or alias
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Have warnings, such as vague wording, call for a revision too, and ask of Markdown three WHEN
        /// sentences, a SHALL NOT and a scenario
        #[arg(long)]
        strict: bool,
    },
    /// Print the syntax guide, and a specification to fill in
    Template,
}

pub fn run(Arguments { command, flags }: Arguments) -> Result<ExitCode> {
    let Command::Check { files, strict } = command else {
        return flags
            .report(&json!({"template": ears::TEMPLATE}), || ears::TEMPLATE.trim_end().to_owned())
            .map(|()| ExitCode::SUCCESS);
    };
    let reviews: Vec<_> = files
        .iter()
        .filter(|path| !is_test_file(path))
        .map(|path| review(path, strict, &flags))
        .collect::<Result<_>>()?;
    anyhow::ensure!(!reviews.is_empty(), "a *.test.yml file holds no specification; run it with `homeostat test`");
    let failing = if strict { Severity::Warning } else { Severity::Error };
    let mut report = summary(&reviews, failing);
    report["requirements"] = json!(reviews.iter().flat_map(|it| &it.requirements).collect::<Vec<_>>());
    report["issues"] = json!(reviews.iter().flat_map(|it| &it.issues).collect::<Vec<_>>());
    let of_file = |review: &Review| {
        let mut summary = summary(std::slice::from_ref(review), failing);
        summary["file"] = json!(review.file);
        summary
    };
    report["files"] = reviews.iter().map(of_file).collect();
    flags.report(&report, || reviews.iter().map(|review| text(review, failing)).collect::<Vec<_>>().join("\n\n"))?;
    Ok(if report["decision"] == json!(ReviewDecision::Pass) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn review(path: &Path, is_strict: bool, flags: &Flags) -> Result<Review> {
    let is_file =
        path.exists() || path.extension().is_some_and(|it| it.to_string_lossy().starts_with(char::is_alphabetic));
    if let Some(name) = alias(&path.to_string_lossy()).filter(|_| !is_file) {
        let catalog = flags.workspace()?.catalog()?;
        return stage::find(&catalog, &catalog.key_named(&name)?).map(Review::of_requirement);
    }
    let text = yaml::read_text(path).with_context(|| format!("can't read {}", path.display()))?;
    if !yaml::is_yaml(path) {
        let review = Review::of_markdown(path, &text);
        return Ok(if is_strict { review.with_coverage() } else { review });
    }
    let file = RequirementFile::parse(path.to_owned(), text);
    match file.findings(&file.problems).first() {
        Some(finding) => bail!("{finding}"),
        None => Ok(Review::of_requirement(&file)),
    }
}

/// Each field is true where it is so in every file.
fn summary(reviews: &[Review], failing: Severity) -> Value {
    let all = |holds: fn(&Review) -> bool| reviews.iter().all(holds);
    let passes = reviews.iter().all(|review| review.decision(failing) == ReviewDecision::Pass);
    let feedback = reviews.iter().flat_map(|it| &it.issues).filter(|issue| issue.severity <= failing);
    json!({
        "decision": if passes { ReviewDecision::Pass } else { ReviewDecision::Revise },
        "feedback": feedback.map(|it| format!("{}:{}: {}", it.file.display(), it.line, it.message)).collect::<Vec<_>>(),
        "has_ubiquitous": all(Review::has_ubiquitous),
        "has_event_driven": all(Review::has_event_driven),
        "has_constraints": all(Review::has_constraints),
        "has_acceptance_criteria": all(|review| review.has_acceptance_criteria),
        "requirement_count": reviews.iter().map(|review| review.requirements.len()).sum::<usize>(),
    })
}

fn text(review: &Review, failing: Severity) -> String {
    let file = review.file.display();
    let yes = |is_so| if is_so { "yes" } else { "no" };
    let rows = review.requirements.iter().map(|it| {
        let action = format!("{}{}", if it.statement.negated { "NOT " } else { "" }, it.statement.action);
        [
            it.line.to_string(),
            it.statement.pattern.name().to_owned(),
            printable(&it.statement.system),
            printable(&action),
        ]
    });
    let table = (!review.requirements.is_empty())
        .then(|| output::table(["LINE", "PATTERN", "SYSTEM", "SHALL"], rows.collect()));
    let issues = review.issues.iter().map(|it| {
        let severity = if it.severity == Severity::Error { "error" } else { "warning" };
        printable(&format!("{file}:{}: {severity}[{}]: {}", it.line, it.code, it.message))
    });
    let fields = format!(
        "{}. SHALL: {}. Event-driven: {}. Constraints: {}. Acceptance criteria: {}.",
        plural(review.requirements.len(), "requirement"),
        yes(review.has_ubiquitous()),
        yes(review.has_event_driven()),
        yes(review.has_constraints()),
        yes(review.has_acceptance_criteria)
    );
    let decision = if review.decision(failing) == ReviewDecision::Pass { "PASS" } else { "REVISE" };
    table
        .into_iter()
        .chain([fields])
        .chain(issues)
        .chain([format!("{decision}: {file}")])
        .collect::<Vec<_>>()
        .join("\n")
}
