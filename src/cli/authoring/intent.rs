use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::req::Revised;
use crate::cli::client::Address;
use crate::cli::output;
use crate::cli::testimony::Testimony;
use crate::cli::workspace::{self, Flags, Signing};
use crate::intent::{Completion, IntentDecision, Stored};
use crate::requirement::{Artifact, Assignment, Type, yaml};
use crate::stage::{self, Derivation, NewIntent};
use crate::text::printable;
use crate::workflow::{self, word};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a draft intent, and print its id
    New(New),
    /// List the intents
    List {
        /// Only this status; `open` is all but completed and rejected
        #[arg(long, value_parser = ["open", "draft", "approved", "in_progress", "blocked", "completed", "rejected"])]
        status: Option<String>,
    },
    /// Print one intent, and the code and tests of the requirements that it affects
    Show { id: String },
    /// Accept an intent, so that work can be derived from it
    Approve(DecisionArguments),
    /// Turn an intent down. The same breach then opens no other for seven days
    Reject(DecisionArguments),
    /// Close an intent whose work is done. For one from the monitor, what breached must have recovered
    Complete {
        #[command(flatten)]
        arguments: DecisionArguments,
        /// Complete it without proof, as `unverified`
        #[arg(long, requires = "reason")]
        force: bool,
        /// The monitor that must agree [default: the one that `run` would start here, if it answers]
        #[arg(long, env = "HOMEOSTAT_URL", hide_env_values = true, value_name = "URL")]
        url: Option<String>,
    },
    /// Make a completed or rejected intent a draft again
    Reopen(DecisionArguments),
    /// Turn an approved intent into a draft requirement, and print its key. Running it again changes nothing
    Derive(Derive),
}

#[derive(clap::Args)]
struct New {
    #[arg(long, allow_hyphen_values = true)]
    title: String,
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// The domain of the requirement that is derived from it
    #[arg(long)]
    domain: Option<String>,
    #[arg(long, default_value = "medium", value_parser = ["critical", "high", "medium", "low"])]
    priority: String,
    /// An acceptance criterion; may be repeated
    #[arg(long = "criterion", value_name = "TEXT", allow_hyphen_values = true)]
    criteria: Vec<String>,
    #[command(flatten)]
    signing: Signing,
}

#[derive(clap::Args)]
struct DecisionArguments {
    id: String,
    /// Why, for the status history
    #[arg(long, visible_alias = "comment", value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    #[command(flatten)]
    signing: Signing,
}

#[derive(clap::Args)]
struct Derive {
    id: String,
    /// Make a new version of the breached requirement instead
    #[arg(long)]
    refine: bool,
    /// A value to change in that version, as for `req refine`; may be repeated
    #[arg(long, value_name = "PATH=VALUE", requires = "refine")]
    set: Vec<Assignment>,
    /// The draft's type [default: F]
    #[arg(long = "type", value_name = "TYPE", value_parser = super::req::kind, conflicts_with = "refine")]
    kind: Option<Type>,
    /// The draft's domain [default: the intent's, or else GENERAL]
    #[arg(long, conflicts_with = "refine")]
    domain: Option<String>,
    #[command(flatten)]
    signing: Signing,
}

pub fn run(Arguments { command, flags }: Arguments) -> Result<ExitCode> {
    match command {
        Command::New(arguments) => new(arguments, &flags),
        Command::List { status } => list(status.as_deref(), &flags),
        Command::Show { id } => show(&id, &flags),
        Command::Approve(arguments) => decide(|_| Ok(IntentDecision::Approve), &arguments, &flags),
        Command::Reject(arguments) => decide(|_| Ok(IntentDecision::Reject), &arguments, &flags),
        Command::Complete { arguments, force, url } => complete(&arguments, force, url, &flags),
        Command::Reopen(arguments) => decide(|_| Ok(IntentDecision::Reopen), &arguments, &flags),
        Command::Derive(arguments) => derive(arguments, &flags),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn new(New { title, description, domain, priority, criteria, signing }: New, flags: &Flags) -> Result<()> {
    let new = NewIntent { title, description, domain, priority, criteria };
    let intent = flags.workspace()?.add_intent(&new, &signing.signature())?;
    flags.report(&json!({"id": intent.id(), "file": intent.path}), || intent.id().to_owned())?;
    output::complain(&format!("Wrote the draft {}.", intent.path.display()));
    Ok(())
}

fn list(status: Option<&str>, flags: &Flags) -> Result<()> {
    let workspace = flags.workspace()?;
    if flags.settings()?.names_intents && !workspace.intents.exists() {
        output::complain(&format!("warning: there is no folder {}", workspace.intents.display()));
    }
    let intents = workspace.read_intents();
    for (intent, why) in intents.all().filter_map(|it| Some((it, it.contents.as_ref().err()?))) {
        output::complain(&format!("warning: {} can't be read: {why}", intent.path.display()));
    }
    let is_wanted =
        |it: &&Stored| status.is_none_or(|status| if status == "open" { it.is_open() } else { it.has_status(status) });
    let mut wanted: Vec<_> =
        intents.all().filter(|it| it.contents.is_ok() && it.is_intent()).filter(is_wanted).collect();
    wanted.sort_by_key(|intent| intent.id());
    let incident = |it: &Stored| it.requirement.as_ref().map(|_| if it.is_unresolved() { "open" } else { "resolved" });
    let entry = |it: &&Stored| {
        json!({"id": it.id(), "title": it.title(), "status": it.status(), "requirement": it.requirement, "incident": incident(it),
            "outcome": it.value()["outcome"], "derived_requirements": it.derived(), "file": it.path})
    };
    let row = |it: &&Stored| {
        [
            it.id(),
            &it.status(),
            it.requirement.as_ref().map_or("-", |key| key.as_str()),
            incident(it).unwrap_or("-"),
            it.title(),
        ]
        .map(printable)
    };
    flags.report(&json!({"intents": wanted.iter().map(entry).collect::<Vec<_>>()}), || {
        output::table(["INTENT", "STATUS", "BREACHED", "INCIDENT", "TITLE"], wanted.iter().map(row).collect())
    })
}

fn show(id: &str, flags: &Flags) -> Result<()> {
    let workspace = flags.workspace()?;
    let intents = workspace.read_intents();
    let catalog = workspace.catalog().unwrap_or_default();
    let intent = intents.find(id)?;
    let mut report = intent.value().clone();
    let mut text = output::file(&intent.path, &yaml::read_text(&intent.path)?);
    for (key, file) in intent.requirements().filter_map(|key| Some((key.clone(), catalog.find(&key)?))) {
        for (name, kinds) in [("code", &[Artifact::Code][..]), ("tests", &Artifact::TESTS)] {
            let links = file.artifacts(kinds);
            if !links.is_empty() {
                text += &format!("\n# The {name} of {key} now: {}", printable(&links.join(", ")));
            }
            if report["artifacts"].is_null() || report["artifacts"].is_object() {
                report["artifacts"][key.as_str()][name] = links.into();
            }
        }
    }
    flags.report(&report, || text)
}

fn complete(arguments: &DecisionArguments, is_forced: bool, url: Option<String>, flags: &Flags) -> Result<()> {
    ensure!(!is_forced || arguments.reason().is_some(), "--force needs a --reason that is not empty");
    let (config, workspace) = flags.located()?;
    let project = crate::cli::workflow::project(&config, &workspace)?;
    // It is asked before the folder is locked, since it may be slow to answer.
    let needs_proof = |it: &Stored| it.is_open() && it.requirement.is_some() && !is_forced;
    let testimony = needs_proof(workspace.read_intents().find(&arguments.id)?)
        .then(|| Testimony::gather(&workspace, &Address::at(url, config.file.clone())))
        .transpose()?;
    let decision = |intent: &Stored| {
        if let Some(id) = workflow::holder(&project, intent, is_forced)? {
            bail!(
                "the workflow {id} holds {}, and completes it at its last gate; to do without it, abort it",
                intent.id()
            );
        }
        let outcome = match &testimony {
            Some(testimony) => testimony
                .judge(intent)
                .map_err(|why| anyhow::anyhow!("{why:#}\n--force with a --reason completes it as `unverified`."))?,
            None => is_forced.then_some(Completion::Unverified),
        };
        Ok(IntentDecision::Complete(outcome))
    };
    decide(decision, arguments, flags)
}

impl DecisionArguments {
    fn reason(&self) -> Option<&str> {
        self.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty())
    }
}

fn decide(
    decision: impl FnOnce(&Stored) -> Result<IntentDecision>,
    arguments: &DecisionArguments,
    flags: &Flags,
) -> Result<()> {
    let (intent, decision, changed) =
        flags.workspace()?.decide(&arguments.id, decision, arguments.reason(), &arguments.signing.signature())?;
    let (id, status) = (intent.id(), decision.status());
    let outcome = match decision {
        IntentDecision::Complete(outcome) if changed => json!(outcome),
        IntentDecision::Complete(_) => intent.value()["outcome"].clone(),
        _ => json!(null),
    };
    let grounds = if outcome.is_string() { format!(", as `{}`", word(&outcome)) } else { String::new() };
    flags.report(&json!({"id": id, "status": status, "outcome": outcome, "changed": changed}), || {
        printable(&format!("{id} is {status}{}{grounds}.", if changed { "" } else { " already" }))
    })
}

fn derive(Derive { id, refine, set, kind, domain, signing }: Derive, flags: &Flags) -> Result<()> {
    let derivation = if refine { Derivation::Refinement(set) } else { Derivation::Draft { kind, domain } };
    let ((derived, revised, path), warnings) = flags.workspace()?.change(&signing.signature(), |change| {
        let derived = change.derive(&id, &derivation)?;
        let revised = Revised::of(&derived.key, change)?;
        let path = stage::find(&change.catalog, &derived.key)?.path.clone();
        Ok((derived, revised, path))
    })?;
    let mut report = json!(revised);
    report["changed"] = derived.changed.into();
    flags.report(&report, || derived.key.to_string())?;
    output::complain(&match (derived.changed, refine) {
        (false, _) => format!("That was done before; see {}.", path.display()),
        (true, true) => revised.text(),
        (true, false) => format!("Wrote the draft {}.", path.display()),
    });
    workspace::warn_of(&warnings);
    Ok(())
}
