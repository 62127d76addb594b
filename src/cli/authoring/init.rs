use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::cli::workspace::{Flags, Signing, workspace_of};
use crate::config::FILE_NAMES;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    flags: Flags,
}

pub fn run(Arguments { mut flags }: Arguments) -> Result<ExitCode> {
    let has_settings = flags.config.is_some() || FILE_NAMES.iter().any(|name| Path::new(name).exists());
    let named = flags.config.take_if(|path| !path.exists() && path.parent() == Some("".as_ref()));
    let settings = named.or((!has_settings).then(|| FILE_NAMES[0].into()));
    let made = workspace_of(&flags.settings()?).init(settings.as_deref(), &Signing::default().signature())?;
    let next = "Next: `homeostat check`, `homeostat req new --help`, or `homeostat run`.";
    flags.report(&json!({"created": made}), || {
        let lines = made.iter().map(|path| format!("Made {}", path.display().to_string().trim_end_matches(".gitkeep")));
        lines
            .chain([if made.is_empty() { "All is in place already." } else { next }.to_owned()])
            .collect::<Vec<_>>()
            .join("\n")
    })?;
    Ok(ExitCode::SUCCESS)
}
