//! The remediation workflow.

mod proof;
mod show;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::client::Address;
use super::output;
use super::workspace::{self, Flags, WorkspaceFormat};
use crate::requirement::{Key, Type};
use crate::stage::Workspace;
use crate::text::printable;
use crate::workflow::{
    self, GateStatus, HeldTo, Mode, Project, StartRequest, WorkflowRun, WorkflowState, WorkflowStatus,
};
use proof::ProductionVerifier;

const TEST_PATHS: &str = "**/tests/** **/test/** **/__tests__/** **/test_* **/tests.* **/conftest.py \
    **/pytest.ini **/jest.config.* **/vitest.config.* \
    **/*[._]test.* **/*[._]spec.* **/*Test.* **/*Tests.*";

#[derive(clap::Args)]
#[command(
    after_help = "Exit code: 1 if `submit` finds errors or `approve` does not pass the gate, and 2 if the command or a write is refused."
)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Who is recorded as deciding [default: git's user.name, or else the login]
    #[arg(long, global = true, env = "HOMEOSTAT_AUTHOR", value_name = "NAME")]
    by: Option<String>,
    /// The monitor that gives the last verdict [default: the one that `run` would start here]
    #[arg(long, global = true, env = "HOMEOSTAT_URL", hide_env_values = true, value_name = "URL")]
    url: Option<String>,
    /// A recorded load test that gives it instead
    #[arg(long, global = true, value_name = "FILE")]
    replay: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Begin, and print the workflow's id
    Start {
        /// An intent's id, or a request in words
        #[arg(value_name = "INTENT|REQUEST")]
        subject: String,
        #[arg(long, value_enum, default_value = "sdlc")]
        mode: Mode,
        /// A requirement that must be ok in the end, besides those of the intent
        #[arg(long, value_name = "KEY", value_parser = workspace::key)]
        requirement: Vec<Key>,
    },
    /// Show all workflows
    List,
    /// Show where one stands
    Status { id: String },
    /// Check the phase, and bring it to its gate
    Submit {
        id: String,
        /// Stop before the last gate, and call no author
        #[arg(long, hide = true)]
        hold: bool,
    },
    /// Excuse tests that the workflow began with, or accept changes to files that hold a gate
    Waive {
        id: String,
        /// A test, a file, a folder, or `settings`
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
        #[arg(long, allow_hyphen_values = true)]
        reason: String,
    },
    /// Pass the gate, unless the phase has errors
    Approve {
        id: String,
        #[arg(long)]
        comment: Option<String>,
    },
    /// Send the phase back to its author
    Changes {
        id: String,
        #[arg(long, allow_hyphen_values = true)]
        feedback: String,
    },
    /// Stop, and keep everything
    Abort {
        id: String,
        #[arg(long)]
        reason: Option<String>,
    },
    /// Go on after an abort or a crash
    Resume { id: String },
    /// Exit with 2 if the phase, or the scope of its tasks, forbids writing a file
    Guard {
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// [default: any that is active may allow it, and without one all is allowed]
        #[arg(long, env = "HOMEOSTAT_WORKFLOW", value_name = "ID")]
        workflow: Option<String>,
        /// Allow only this task's files
        #[arg(long, value_name = "TASK")]
        task: Option<String>,
        /// For git's hook: also allow what earlier phases wrote
        #[arg(long)]
        staged: bool,
    },
}

pub fn run(Arguments { command, by, url, replay, flags }: Arguments) -> Result<ExitCode> {
    let (config, workspace) = flags.located()?;
    let project = project(&config, &workspace)?;
    let current = |mut state: WorkflowState| {
        state.reopen_if_edited(&project, crate::clock::now());
        state
    };
    let id = match &command {
        Command::List => {
            let all: Vec<_> = WorkflowState::all(&project)?.into_iter().map(current).collect();
            return flags
                .report(&all.iter().map(|it| show::as_json(&project, it)).collect::<Vec<_>>(), || show::list(&all))
                .map(|()| ExitCode::SUCCESS);
        }
        Command::Status { id } => {
            let state = current(WorkflowState::load(&project, id)?);
            return flags
                .report(&show::as_json(&project, &state), || show::as_text(&project, &state))
                .map(|()| ExitCode::SUCCESS);
        }
        Command::Guard { paths, workflow, task, staged } => {
            let all = workflow
                .as_ref()
                .map_or_else(|| WorkflowState::all(&project), |id| Ok(vec![WorkflowState::load(&project, id)?]))?;
            let active: Vec<_> =
                all.into_iter().filter(|it| it.status == WorkflowStatus::Active).map(current).collect();
            return guard(&project, &active, paths, task.as_deref(), *staged);
        }
        Command::Start { subject, mode, requirement } => {
            WorkflowRun::create(&project, request(&workspace, subject, *mode, requirement)?)?
        }
        Command::Submit { id, .. }
        | Command::Waive { id, .. }
        | Command::Approve { id, .. }
        | Command::Changes { id, .. }
        | Command::Abort { id, .. }
        | Command::Resume { id } => id.clone(),
    };
    let is_start = matches!(command, Command::Start { .. });
    if is_start && flags.format != WorkspaceFormat::Json {
        output::say(&id)?;
    }
    let person = workspace::person(by);
    let forgets_recordings = url.is_some() || matches!(command, Command::Submit { .. });
    let production = ProductionVerifier {
        monitor: Address::at(url, config.file.clone()),
        project: &project,
        workspace,
        engine: config.engine,
    };
    let mut run = WorkflowRun::open(&project, &id, &person, &production)?;
    if forgets_recordings || !replay.is_empty() {
        let inner = |path: &PathBuf| {
            let whole = path.canonicalize().with_context(|| format!("can't read {}", path.display()))?;
            Ok(whole.strip_prefix(&project.root).unwrap_or(&whole).to_owned())
        };
        run.state.work.recordings = replay.iter().map(inner).collect::<Result<_>>()?;
    }
    let has_succeeded = match command {
        Command::Submit { hold, .. } => {
            run.is_held_back = hold;
            run.submit().map(|()| run.state.gate() != GateStatus::Blocked)
        }
        Command::Waive { names, reason, .. } => {
            ensure!(std::env::var_os("HOMEOSTAT_PHASE").is_none(), "a waiver is a person's, and not the author's");
            run.waive(&names, &reason).map(|()| true)
        }
        Command::Approve { comment, .. } => run.approve(comment),
        Command::Changes { feedback, .. } => run.request_changes(feedback).map(|()| true),
        Command::Abort { reason, .. } => run.abort(reason).map(|()| true),
        _ => run.resume().map(|()| true),
    }?;
    if flags.format != WorkspaceFormat::Json && std::io::stdin().is_terminal() && std::io::stderr().is_terminal() {
        prompt(&project, &mut run)?;
    }
    if is_start && flags.format != WorkspaceFormat::Json {
        output::complain(&show::as_text(&project, &run.state));
    } else {
        flags.report(&show::as_json(&project, &run.state), || show::as_text(&project, &run.state))?;
    }
    Ok(if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn project(config: &crate::config::Config, workspace: &Workspace) -> Result<Project> {
    let settings = config.workflow.clone();
    let whole = |path: &std::path::Path| path.canonicalize().or_else(|_| std::path::absolute(path));
    let beside_settings = config.file.as_deref().map(|file| crate::requirement::files::folder_of(file).to_owned());
    let root =
        whole(&beside_settings.or(workspace.requirements.exists().then(|| workspace.project())).unwrap_or(".".into()))?;
    let patterns = settings.test_paths.unwrap_or(TEST_PATHS.split_whitespace().map(str::to_owned).collect());
    Ok(Project {
        workflows: root.join(".ai-workspace/workflows"),
        requirements: whole(&workspace.requirements)?,
        intents: whole(&workspace.intents)?,
        author: settings.author.0,
        max_revisions: settings.max_revisions.unwrap_or(3).into(),
        test_command: settings.test_command.0,
        junit: settings.junit.map(|path| root.join(path)),
        test_paths: patterns
            .iter()
            .map(|it| glob::Pattern::new(it))
            .collect::<Result<_, _>>()
            .context("`workflow.test_paths`")?,
        checks: settings.checks.into_iter().map(|words| words.0).collect(),
        timeout: settings.timeout.map_or(Duration::from_mins(30), |it| it.0),
        ok_for: settings.ok_for.map_or(Duration::from_mins(15), |it| it.0),
        own_paths: config.file.iter().chain([&config.data]).map(|it| whole(it)).collect::<Result<_, _>>()?,
        root,
    })
}

fn request(workspace: &Workspace, subject: &str, mode: Mode, named: &[Key]) -> Result<StartRequest> {
    let compiled = crate::objective::compile(&workspace.catalog().unwrap_or_default());
    let is_monitored = |key: &Key| compiled.models.iter().any(|model| model.key == *key);
    if let Some(key) = named.iter().find(|key| !is_monitored(key)) {
        bail!("{}", compiled.why_not_monitored(key));
    }
    let mut request = StartRequest {
        mode,
        description: subject.to_owned(),
        intent: None,
        requirements: named.into(),
        held_to: Vec::new(),
    };
    let intents = workspace.read_intents();
    let subject = subject.trim();
    let is_id = subject.to_uppercase().starts_with("INT-") && !subject.contains(' ');
    let intent = is_id.then(|| intents.find(subject)).transpose()?;
    if let Some(intent) = intent {
        ensure!(intent.is_open(), "{} is {}, so no work comes of it", intent.id(), intent.status());
        request.description = format!(
            "{}\n\n{}",
            Some(intent.title()).filter(|it| !it.is_empty()).unwrap_or(intent.id()),
            intent.value()["description"].as_str().unwrap_or_default()
        );
        request.intent = Some(intent.id().to_owned());
        // A breached requirement whose file is broken or gone must not drop out of the last gate.
        let breached = intent.requirement.clone().filter(|key| matches!(key.kind(), Type::NonFunctional | Type::Data));
        request.requirements.extend(breached.into_iter().chain(intent.affected().into_iter().filter(is_monitored)));
    }
    request.requirements.sort();
    request.requirements.dedup();
    let models = compiled.models.iter().filter(|model| request.requirements.contains(&model.key));
    request.held_to = models.flat_map(HeldTo::all_of).collect();
    Ok(request)
}

fn guard(
    project: &Project,
    active: &[WorkflowState],
    paths: &[PathBuf],
    task: Option<&str>,
    is_commit: bool,
) -> Result<ExitCode> {
    let forbidden = |path: &PathBuf| {
        let objections = active
            .iter()
            .map(|state| workflow::objection(project, state, &workflow::WriteAttempt { path, task, is_commit }));
        let all = objections.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
        Some(printable(&format!("{} may not be written: {}", path.display(), all.join("; "))))
    };
    let refusals: Vec<_> = paths.iter().filter_map(forbidden).collect();
    ensure!(refusals.is_empty(), "{}", refusals.join("\n"));
    Ok(ExitCode::SUCCESS)
}

fn prompt(project: &Project, run: &mut WorkflowRun<'_>) -> Result<()> {
    let ask = |question: &str| {
        output::complain(question);
        std::io::stdin().lines().next().transpose().map(|line| line.unwrap_or_default().trim().to_owned())
    };
    while run.state.status == WorkflowStatus::Active && run.state.gate() == GateStatus::Waiting {
        output::complain(&show::as_text(project, &run.state));
        let answer = ask("\nType approve, changes or abort, or nothing to decide later:")?.to_lowercase();
        // The files could be edited while it asked.
        run.state.reopen_if_edited(project, crate::clock::now());
        match answer.as_str() {
            "approve" if run.state.gate() == GateStatus::Reopened => run.submit()?,
            "approve" => drop(run.approve(None)?),
            "changes" => match ask("What should change?")? {
                feedback if feedback.is_empty() => {}
                feedback => run.request_changes(feedback)?,
            },
            "abort" => run.abort(None)?,
            "" => break,
            _ => {}
        }
    }
    Ok(())
}
