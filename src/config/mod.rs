//! Settings. Flags beat `HOMEOSTAT_*` variables, which beat `homeostat.yml`.

mod auth;
mod backend;
mod connection;
mod errors;
mod git;
mod listeners;
mod peers;
mod receivers;
mod reloading;
mod scrape;
mod scrape_target;
mod values;
mod workflow;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

pub use auth::{Access, AccessRole};
pub use backend::BackendConfig;
pub use listeners::{ServerTls, Statsd};
pub use peers::Peers;
pub use scrape::{Discovery, DiscoverySource, ScrapeJob};
pub use scrape_target::{ScrapeTarget, TargetTemplate};

use crate::engine::{EngineSettings, Limits};
use crate::http_client::http_url;
use crate::intent::{Remote, Shareable};
use crate::notify::{Heartbeat, NotifierSettings, Receiver, Sites};
use crate::requirement::yaml;
use crate::store::history::Retention;
use values::{Count, HttpUrl, Interval, LengthOrNever, MemorySize};

pub const FILE_NAMES: [&str; 2] = ["homeostat.yml", "homeostat.yaml"];
pub const REQUIREMENT_FOLDERS: [&str; 2] = [".ai-workspace/requirements", "nfr"];
const INTENTS_FOLDER: &str = ".ai-workspace/intents";

/// What flags and variables have said.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub config: Option<PathBuf>,
    pub requirements: Option<PathBuf>,
    pub intents: Option<PathBuf>,
    pub data: Option<PathBuf>,
    pub listen: Option<String>,
    pub grpc_listen: Option<String>,
    pub allow_anonymous: bool,
    pub backend: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Config {
    /// The one that these came from.
    pub file: Option<PathBuf>,
    requirements: Option<PathBuf>,
    pub intents: PathBuf,
    /// Whether `intents` was named, and is not just the default.
    pub names_intents: bool,
    pub data: PathBuf,
    pub listen: String,
    pub grpc_listen: String,
    pub statsd: Option<Statsd>,
    external_url: Option<String>,
    trace_url: Option<String>,
    pub peers: Option<Peers>,
    pub access: Access,
    pub tls: Option<ServerTls>,
    pub git: Option<Remote>,
    pub heartbeat: Option<Heartbeat>,
    pub engine: EngineSettings,
    /// In bytes.
    pub memory_limit: Option<u64>,
    pub history: Retention,
    pub shareable: Shareable,
    pub scrape: Vec<ScrapeJob>,
    pub backend: Option<BackendConfig>,
    pub receivers: Vec<Receiver>,
    pub workflow: workflow::WorkflowSection,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Homeostat settings")]
struct SettingsFile {
    /// The requirements folder. Paths are relative to this file.
    requirements: Option<PathBuf>,
    intents: IntentsSection,
    /// Where windows, alerts and undelivered messages are kept.
    data: Option<PathBuf>,
    listen: Option<String>,
    grpc_listen: Option<String>,
    /// Opens a UDP port for StatsD.
    #[serde(deserialize_with = "Statsd::even_if_bare")]
    statsd: Option<Statsd>,
    /// Where alerts link back to.
    external_url: Option<HttpUrl>,
    /// Makes a trace a link. It holds `{trace_id}`.
    trace_url: Option<String>,
    /// The other replicas of this monitor.
    peers: Option<peers::PeersSection>,
    allowed_hosts: Vec<String>,
    auth: auth::AuthSection,
    tls: Option<ServerTls>,
    limits: LimitsSection,
    history: HistorySection,
    /// A service that alerts when the monitor stops calling it.
    heartbeat: Option<receivers::HeartbeatSection>,
    /// Environments that are shown, but raise no alert.
    quiet_environments: Option<Vec<String>>,
    /// Labels whose values may go into intents.
    shareable_labels: Option<Vec<String>>,
    /// Prometheus targets.
    scrape: Vec<scrape::ScrapeSection>,
    /// A server with the Prometheus API, which can feed objectives.
    backend: Option<backend::BackendSection>,
    /// Who is told of alerts.
    receivers: Vec<receivers::ReceiverSection>,
    workflow: workflow::WorkflowSection,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Intents")]
struct IntentsSection {
    dir: Option<PathBuf>,
    /// How long a warning lasts before it becomes an intent, or `never`.
    warning_after: Option<LengthOrNever>,
    git: Option<git::GitSection>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "LimitsEntry")]
struct LimitsSection {
    /// Such as `512Mi` or `1GB`. By default, the container's limit or the machine's memory.
    memory: Option<MemorySize>,
    series: Option<Count>,
    series_per_objective: Option<Count>,
    groups_per_objective: Option<Count>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "HistoryEntry")]
struct HistorySection {
    /// How long values, alerts and deliveries are kept.
    keep: Option<Interval>,
}

impl LimitsSection {
    fn over(self, usual: Limits) -> Limits {
        let or = |given: Option<Count>, usual| given.map_or(usual, |count| count.0);
        Limits {
            series: or(self.series, usual.series),
            series_per_objective: or(self.series_per_objective, usual.series_per_objective),
            groups_per_objective: or(self.groups_per_objective, usual.groups_per_objective),
        }
    }
}

impl Config {
    /// Reads the file that `overrides` names, or else `homeostat.yml` if there is one here.
    pub fn load(overrides: Overrides) -> Result<Self> {
        let found =
            overrides.config.clone().or_else(|| FILE_NAMES.map(PathBuf::from).into_iter().find(|path| path.exists()));
        let Some(path) = found else { return Self::without_file(overrides) };
        let read = || {
            let file: Option<SettingsFile> = errors::parse(&yaml::read_text(&path)?)?;
            Self::merge(file.unwrap_or_default(), path.parent().unwrap_or(Path::new("")), overrides)
        };
        let config = read().with_context(|| path.display().to_string())?;
        Ok(Self { file: Some(path), ..config })
    }

    /// The JSON Schema of the settings file.
    pub fn schema() -> serde_json::Value {
        schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<SettingsFile>().to_value()
    }

    pub fn without_file(overrides: Overrides) -> Result<Self> {
        Self::merge(SettingsFile::default(), Path::new(""), overrides)
    }

    /// Paths in the file are relative to `base`, its folder.
    fn merge(file: SettingsFile, base: &Path, overrides: Overrides) -> Result<Self> {
        let path = |flag: Option<PathBuf>, setting: Option<PathBuf>| flag.or(setting.map(|path| base.join(path)));
        let intents = path(overrides.intents, file.intents.dir);
        let defaults = EngineSettings::default();
        let (git, pull_requests) =
            file.intents.git.map(|git| git.resolve(base)).transpose().context("intents.git")?.unzip();
        let mut receivers = receivers::resolve(file.receivers, base)?;
        if let Some(receiver) = pull_requests.flatten() {
            receivers.push(receiver);
        }
        let external_url = file.external_url.map(|url| url.0);
        ensure!(
            external_url
                .as_ref()
                .is_none_or(|url| url.username().is_empty() && url.password().is_none() && url.query().is_none()),
            "`external_url` goes into every alert, so it may hold neither a login nor a query"
        );
        let shareable =
            file.shareable_labels.map(|labels| Shareable::new(labels.iter().map(String::as_str))).unwrap_or_default();
        let mut backend = file.backend;
        if let Some(url) =
            overrides.backend.map(HttpUrl::try_from).transpose().map_err(anyhow::Error::msg).context("--backend")?
        {
            // Credentials are for the server that they stand beside.
            backend.take_if(|given| given.url.as_ref().is_some_and(|named| named.0.origin() != url.0.origin()));
            backend.get_or_insert_default().url = Some(url);
        }
        let mut allowed_hosts = file.allowed_hosts;
        if let Some(host) = external_url.as_ref().and_then(|url| url.host_str()) {
            allowed_hosts.push(host.to_owned());
        }
        ensure!(
            file.trace_url.as_ref().is_none_or(|url| url.contains("{trace_id}") && http_url(url).is_some()),
            "write `trace_url` like https://jaeger.example.com/trace/{{trace_id}}"
        );
        let access = Access {
            tokens: file.auth.tokens(base)?,
            allow_anonymous: overrides.allow_anonymous || file.auth.allow_anonymous,
            allowed_hosts,
        };
        let tls =
            file.tls.map(|tls| ServerTls { cert_file: base.join(tls.cert_file), key_file: base.join(tls.key_file) });
        let own_certificate = tls.as_ref().map(|tls| tls.cert_file.as_path());
        Ok(Self {
            peers: file
                .peers
                .map(|peers| peers.resolve(&access, own_certificate, base))
                .transpose()
                .context("peers")?,
            trace_url: file.trace_url,
            statsd: file
                .statsd
                .map(|it| Statsd { allow_anonymous: it.allow_anonymous || access.allow_anonymous, ..it }),
            access,
            tls,
            git,
            heartbeat: file.heartbeat.map(|heartbeat| heartbeat.resolve(base)).transpose()?,
            requirements: path(overrides.requirements, file.requirements),
            names_intents: intents.is_some(),
            intents: intents.unwrap_or(INTENTS_FOLDER.into()),
            data: path(overrides.data, file.data).unwrap_or(".homeostat".into()),
            listen: overrides.listen.or(file.listen).unwrap_or("127.0.0.1:4318".into()),
            grpc_listen: overrides.grpc_listen.or(file.grpc_listen).unwrap_or("127.0.0.1:4317".into()),
            external_url: external_url.map(|url| url.as_str().trim_end_matches('/').to_owned()),
            memory_limit: file.limits.memory.map(|size| size.0),
            engine: EngineSettings {
                limits: file.limits.over(defaults.limits),
                suspect_labels: shareable.labels().to_vec(),
                quiet_environments: file.quiet_environments.unwrap_or(defaults.quiet_environments),
                warning_after: file.intents.warning_after.map_or(defaults.warning_after, |after| after.0),
                ..defaults
            },
            history: Retention {
                keep: file.history.keep.map_or(Retention::default().keep, |keep| keep.0),
                ..Retention::default()
            },
            shareable,
            scrape: scrape::resolve(file.scrape, base)?,
            backend: backend.map(|backend| backend.resolve(base)).transpose().context("backend")?,
            receivers,
            workflow: file.workflow,
            file: None,
        })
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    /// Where alerts link back to.
    pub fn monitor_url(&self, listening_on: &str) -> String {
        self.external_url.clone().unwrap_or_else(|| format!("{}://{listening_on}", self.scheme()))
    }

    pub fn notifier(&self, listening_on: &str) -> NotifierSettings {
        let sites = Sites { monitor_url: self.monitor_url(listening_on), trace_url: self.trace_url.clone() };
        NotifierSettings {
            receivers: self.receivers.clone(),
            heartbeat: self.heartbeat.clone(),
            sites,
            has_peers: self.peers.is_some(),
        }
    }

    /// A default folder that was monitored and has vanished is a fault, and no reason to take the other.
    pub fn requirements_after(&self, monitored: Option<&Path>) -> Result<PathBuf> {
        let has_vanished = |path: &PathBuf| {
            self.requirements.is_none() && !path.exists() && std::path::absolute(path).ok().as_deref() == monitored
        };
        REQUIREMENT_FOLDERS.map(PathBuf::from).into_iter().find(has_vanished).map_or_else(|| self.requirements(), Ok)
    }

    pub fn requirements(&self) -> Result<PathBuf> {
        match self
            .requirements
            .clone()
            .or_else(|| REQUIREMENT_FOLDERS.map(PathBuf::from).into_iter().find(|path| path.is_dir()))
        {
            Some(folder) => Ok(folder),
            None => bail!(
                "there is neither {} here; name the folder with --requirements",
                REQUIREMENT_FOLDERS.join(" nor ")
            ),
        }
    }
}
