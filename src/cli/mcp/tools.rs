//! The tools. The comments on `Call` are what an agent reads of them.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::commands::{Commands, Line};
use super::evidence;
use crate::cli::monitor::series::DETAILED_UP_TO;
use crate::requirement::single_spaced;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Call {
    /// List the project's intents. An intent is a request for work, most often opened because production breached a
    /// requirement. `incident` says whether that breach is still open.
    ListIntents {
        /// `open`, the default, is all but `completed` and `rejected`. Also `all`, `draft`, `approved`, `in_progress` or
        /// `blocked`.
        status: Option<String>,
        /// Only those about a breach of this requirement, such as REQ-NFR-PERF-001.
        requirement: Option<String>,
    },
    /// Read one intent, with what is needed to take it up. `intent` is the file: what breached, how far, the suspects,
    /// and the acceptance criteria. `live` is the monitor's verdict at this moment, also for each group that breached.
    /// `links` has the code and tests that are tagged with its requirements.
    ReadIntent {
        /// Such as INT-PERF-20260302-001.
        id: String,
    },
    /// Say in sentences how a requirement is understood, and give each group's present verdict, the series that feed it,
    /// and for a metric without data, the series that nearly match and why they don't. If no monitor answers, it
    /// says so.
    Explain {
        /// The requirement's key, such as REQ-NFR-PERF-001.
        requirement: String,
    },
    /// Show a requirement's past values and alerts, the newest first, to find when a breach began or whether a fix has
    /// helped. A step's `value` is the mean for the worst group, and null without data. `low` and `high` are its extremes.
    History {
        /// The requirement's key, such as REQ-NFR-PERF-001.
        requirement: String,
        /// How far back from the end, such as 6h or 7d, or a time, such as 2026-03-02T10:00:00Z. The default is 1h.
        since: Option<String>,
        /// How long ago it ends, or a time. The default is now.
        until: Option<String>,
        /// Only some metrics or environments, such as {metric="latency_p95"}.
        #[serde(rename = "match")]
        matchers: Option<String>,
        /// Into how many steps the time is cut, at most. The default is 30.
        steps: Option<NonZeroU16>,
    },
    /// List the telemetry that reaches the monitor: each metric's name as a selector spells it, its type, unit and labels,
    /// and the requirements that it feeds. With five metrics or fewer, it also gives values of the labels.
    Series {
        /// A Prometheus selector, such as http_requests_total or {job="shop"}.
        #[serde(rename = "match")]
        selector: Option<String>,
        /// Only metrics whose name holds this text, such as latency.
        name_contains: Option<String>,
    },
    /// Try a requirement file, new or changed, without saving it. `problems` is what `homeostat check` would find,
    /// `explanation` how it is understood, and `arriving` which of the monitor's series it would take. With `tests` or
    /// `recordings` it is also judged, as if it were approved. The least that can be monitored is: {id: REQ-NFR-API-001,
    /// non_functional: {homeostasis: {target_state: {metrics: [{name: latency_p95, threshold: {operator: "<", value: 300,
    /// unit: ms}, telemetry: {select: 'http_request_duration_seconds{job="shop"}'}}]}}}}
    TryRequirement {
        /// The whole file, as YAML.
        yaml: String,
        /// Tests as YAML, with values in promtool's notation, such as: [{name: pages, interval: 15s, series:
        /// {'queue_depth{job="shop"}': 500x40}, expect: [{at: 9m, alert: critical}]}]
        tests: Option<String>,
        /// Files in the project that hold recorded telemetry: OTLP JSON, k6's output, or Prometheus text with timestamps.
        #[serde(default)]
        recordings: Vec<PathBuf>,
    },
    /// Show where a workflow stands: its `phase` and `gate`, the `artifacts` to write or read, the last `findings`, and
    /// any `feedback` from a person. A gate is `drafting`, `blocked` by errors, `reopened` by an edit, or `waiting` for a
    /// person. Without an id, it lists the workflows, the newest first.
    WorkflowStatus {
        /// Such as WF-20260302-001.
        id: Option<String>,
    },
    /// Check a workflow's present phase once it is written, which may run the project's tests and take minutes. If `gate`
    /// is then `blocked`, mend the errors in `findings` and submit again. If it is `waiting`, ask the user to review and
    /// approve it. Only a gate that needs no approval is passed, and never the last one.
    SubmitPhase {
        /// The workflow, such as WF-20260302-001.
        id: String,
    },
}

/// One for each variant of `Call`, from its schema.
pub fn all() -> Vec<Tool> {
    let schema = schemars::schema_for!(Call).to_value();
    let tool = |variant: &Value| {
        let (name, input) = variant["properties"].as_object()?.iter().next()?;
        let mut input = input.as_object()?.clone();
        for field in input.get_mut("properties")?.as_object_mut()?.values_mut() {
            field["description"] = single_spaced(field["description"].as_str()?).into();
            // Some models take no list of types, and a field that may be null may as well be left out.
            if let Some(first) = field["type"].get(0).cloned() {
                field["type"] = first;
            }
            field.as_object_mut()?.remove("format");
        }
        let title = name[..1].to_uppercase() + &name[1..].replace('_', " ");
        let hints = ToolAnnotations::new().read_only(name != "submit_phase").destructive(false).open_world(false);
        let description = single_spaced(variant["description"].as_str()?);
        Some(Tool::new(name.clone(), description, input).with_title(title).annotate(hints))
    };
    schema["oneOf"].as_array().into_iter().flatten().filter_map(tool).collect()
}

impl Call {
    pub fn parse(name: &str, arguments: JsonObject) -> Result<Self> {
        serde_path_to_error::deserialize(json!({name: arguments})).context("the arguments don't fit the tool")
    }

    pub async fn answer(self, commands: &Commands) -> Result<Value> {
        match self {
            Self::ListIntents { status, requirement } => {
                let status = Some(status.unwrap_or("open".into())).filter(|status| status != "all");
                let mut list = commands.run(Line::new("intent list").flag("status", status)).await?;
                if let Some((key, intents)) = requirement.zip(list["intents"].as_array_mut()) {
                    let key = crate::cli::workspace::key(&key).map_err(anyhow::Error::msg)?;
                    intents.retain(|intent| intent["requirement"] == key.as_str());
                }
                Ok(list)
            }
            Self::ReadIntent { id } => evidence::of_intent(commands, id).await,
            Self::Explain { requirement } => commands.run(Line::new("explain").operand(requirement)).await,
            Self::History { requirement, since, until, matchers, steps } => {
                let line = Line::new("history").flag("since", since).flag("until", until).flag("match", matchers);
                commands.run(line.flag("steps", steps.map(|it| it.to_string())).operand(requirement)).await
            }
            Self::Series { selector, name_contains } => series(commands, selector, name_contains).await,
            Self::TryRequirement { yaml, tests, recordings } => {
                try_requirement(commands, yaml, tests, recordings).await
            }
            Self::WorkflowStatus { id: Some(id) } => commands.run(Line::new("workflow status").operand(id)).await,
            Self::WorkflowStatus { id: None } => {
                let all = commands.run(Line::new("workflow list")).await?;
                let fields = ["id", "title", "mode", "status", "phase", "gate", "intent"];
                let newest_first =
                    crate::intent::items(&all["items"]).iter().rev().map(|it| evidence::only(it, &fields));
                Ok(json!({"workflows": Vec::from_iter(newest_first)}))
            }
            // Without `--hold`, the mode `vibe` would pass its last gate. No recording is taken, because the approval would
            // go by that one, and not by the monitor.
            Self::SubmitPhase { id } => commands.run_to_its_end(Line::new("workflow submit --hold").operand(id)).await,
        }
    }
}

async fn series(commands: &Commands, selector: Option<String>, name_contains: Option<String>) -> Result<Value> {
    let mut list = commands.run(Line::new("series").flag("match", selector)).await?;
    let wanted = name_contains.unwrap_or_default().to_lowercase().replace('.', "_");
    let metrics = list["metrics"].as_array_mut().context("the command gave no list of metrics")?;
    metrics.retain(|metric| metric["name"].as_str().is_some_and(|name| name.contains(&wanted)));
    if metrics.len() > DETAILED_UP_TO {
        for metric in metrics {
            metric["labels"] = metric["labels"].as_object().into_iter().flat_map(|it| it.keys().cloned()).collect();
            *metric = evidence::only(metric, &["name", "type", "unit", "series", "labels", "feeds"]);
        }
    }
    Ok(list)
}

async fn try_requirement(
    commands: &Commands,
    yaml: String,
    tests: Option<String>,
    recordings: Vec<PathBuf>,
) -> Result<Value> {
    for path in &recordings {
        must_be_in_the_project(path)?;
    }
    let scratch = tempfile::tempdir().context("can't make a temporary folder")?;
    let save = |name: &str, text: String| {
        let path = scratch.path().join(name);
        std::fs::write(&path, text).map(|()| path).context("can't write a temporary file")
    };
    let mut trial = commands.run(Line::new("try").flag("replay", recordings).operand(save("draft.yml", yaml)?)).await?;
    if let Some(tests) = tests {
        trial["tests"] = commands.run(Line::new("test").operand(save("draft.test.yml", tests)?)).await?;
    }
    // The folder is gone before anyone reads of it.
    let folder = json!(scratch.path().join("").to_string_lossy()).to_string();
    Ok(serde_json::from_str(&trial.to_string().replace(folder.trim_matches('"'), ""))?)
}

/// An error may quote from the file, and a client may keep its agent out of other folders.
fn must_be_in_the_project(path: &Path) -> Result<()> {
    let project = Path::new(".").canonicalize()?;
    let is_inside = path.canonicalize().is_ok_and(|whole| whole.starts_with(&project) && whole.is_file());
    ensure!(is_inside, "{} is not a file in the project's folder, {}", path.display(), project.display());
    Ok(())
}
