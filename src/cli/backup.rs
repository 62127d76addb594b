use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output;
use crate::config::{Config, Overrides};
use crate::store::backup;

#[derive(clap::Args)]
pub struct Arguments {
    /// The tar file to write. To restore it, unpack it into an empty data folder
    file: PathBuf,
    /// The settings file [default: homeostat.yml]
    #[arg(long, env = "HOMEOSTAT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder with the monitor's own state [default: .homeostat]
    #[arg(long, env = "HOMEOSTAT_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
}

pub fn run(Arguments { file, config, data }: Arguments) -> Result<ExitCode> {
    let folder = Config::load(Overrides { config, data, ..Overrides::default() })?.data;
    backup::write(&folder, &file)?;
    output::say(&format!("Saved {} as {}.", folder.display(), file.display())).map(|()| ExitCode::SUCCESS)
}
