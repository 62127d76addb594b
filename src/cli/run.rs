use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tracing_subscriber::EnvFilter;

use super::OutputFormat;
use super::signals::{OsSignals, SignalAction};
use crate::config::Overrides;
use crate::server::{Server, SettingsWatcher};

#[derive(clap::Args)]
pub struct Arguments {
    /// The settings file [default: homeostat.yml]
    #[arg(long, env = "HOMEOSTAT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The requirements folder [default: .ai-workspace/requirements, or else nfr]
    #[arg(long, env = "HOMEOSTAT_REQUIREMENTS", value_name = "DIR")]
    requirements: Option<PathBuf>,
    /// Where intents are written [default: .ai-workspace/intents]
    #[arg(long, env = "HOMEOSTAT_INTENTS", value_name = "DIR")]
    intents: Option<PathBuf>,
    /// The folder for the monitor's own state [default: .homeostat]
    #[arg(long, env = "HOMEOSTAT_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The address for HTTP [default: 127.0.0.1:4318]
    #[arg(long, env = "HOMEOSTAT_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// The address for OTLP over gRPC [default: 127.0.0.1:4317]
    #[arg(long, env = "HOMEOSTAT_GRPC_LISTEN", value_name = "ADDR")]
    grpc_listen: Option<String>,
    /// What to log: error, warn, info or debug
    #[arg(long, env = "HOMEOSTAT_LOG", value_name = "LEVEL", default_value = "info")]
    log: tracing::level_filters::LevelFilter,
    /// Log as text, or as one JSON object a line
    #[arg(long, env = "HOMEOSTAT_LOG_FORMAT", value_enum, default_value_t)]
    log_format: OutputFormat,
    /// Let anybody use what has no token of its own, even off loopback
    #[arg(long, env = "HOMEOSTAT_ALLOW_ANONYMOUS", value_parser = clap::builder::BoolishValueParser::new())]
    allow_anonymous: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { config, requirements, intents, data, listen, grpc_listen, log, log_format, allow_anonymous } =
        arguments;
    let (file, config) = SettingsWatcher::open(Overrides {
        config,
        requirements,
        intents,
        data,
        listen,
        grpc_listen,
        allow_anonymous,
        backend: None,
    })?;
    for (setting, path) in [("intents", &config.intents), ("data", &config.data)] {
        ensure!(path.is_dir() || !path.exists(), "the {setting} folder {} is a file", path.display());
    }
    let logger =
        tracing_subscriber::fmt().with_env_filter(EnvFilter::new(format!("warn,homeostat={log}"))).with_target(false);
    let logger = logger.with_writer(std::io::stderr).log_internal_errors(false);
    match log_format {
        OutputFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
        OutputFormat::Json => logger.json().flatten_event(true).init(),
    }

    super::block_on(async {
        let mut signals = OsSignals::listen().context("can't listen for signals")?;
        let intents =
            config.git.as_ref().map_or(config.intents.display().to_string(), |git| format!("git:{}", git.branch));
        let receivers = config.receivers.len();
        let mut server = Server::start_watching(config, Some(file), |_| {}).await?;
        let http = server.http_address;
        let grpc = server.grpc_address;
        let requirements = server.monitor.requirements();
        tracing::info!(%http, %grpc, requirements, receivers, %intents, "listening");
        loop {
            let action = tokio::select! {
                action = signals.next() => action,
                never = server.supervise() => never,
            };
            match action {
                SignalAction::Reload => server.reload(),
                SignalAction::Stop => break,
            }
        }
        server.stop().await;
        Ok(ExitCode::SUCCESS)
    })
}
