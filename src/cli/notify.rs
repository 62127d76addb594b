use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};

use super::output;
use crate::config::{Config, Overrides};
use crate::objective::parse::duration;
use crate::text::printable;
use crate::{clock, notify};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send a receiver a trial: an alert and its end, or a ticket. No monitor needs to run
    Test {
        /// The receiver's name in the settings
        name: String,
        /// How long the alert stays open; give a pager time to ring
        #[arg(long = "for", value_name = "LENGTH", default_value = "0s", value_parser = duration::duration)]
        length: Duration,
        /// The settings file [default: homeostat.yml]
        #[arg(long, env = "HOMEOSTAT_CONFIG", value_name = "FILE")]
        config: Option<PathBuf>,
    },
}

pub fn run(Command::Test { name, length, config }: Command) -> Result<ExitCode> {
    let config = Config::load(Overrides { config, ..Overrides::default() })?;
    let named =
        || config.receivers.iter().filter(|it| !matches!(it.address.channel, notify::Channel::PullRequest { .. }));
    let addresses: Vec<_> = named().filter(|it| it.address.receiver_name() == name).collect();
    if addresses.is_empty() {
        let mut names: Vec<_> = named().map(|it| it.address.receiver_name()).collect();
        names.dedup();
        bail!(
            "no receiver is named {name:?}; the settings have {}",
            if names.is_empty() { "none".to_owned() } else { names.join(", ") }
        );
    }
    let (monitor_url, mut code) = (config.monitor_url(&config.listen), ExitCode::SUCCESS);
    for receiver in addresses {
        receiver.address.check()?;
        let name = printable(&receiver.address.name);
        match super::block_on(notify::send_test_notification(receiver, &monitor_url, length, clock::now())) {
            Ok(sent) => output::say(&format!("{name} took {sent}."))?,
            Err(error) => {
                output::complain(&format!("error: {name} did not take the trial: {error:#}"));
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}
