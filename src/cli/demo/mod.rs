//! The real monitor, the examples in `nfr/`, and a shop that has a bad minute.

mod shop;

use std::fs;
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::output::{self, paint, say};
use crate::config::{Config, Overrides};
use crate::engine::{Alert, MetricStatus, State};
use crate::objective::Model;
use crate::server::{Monitor, Server};
use shop::{Health, Shop};

macro_rules! examples {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../nfr/", $name)))),*] };
}

const EXAMPLES: [(&str, &str); 5] = examples![
    "REQ-NFR-AVAIL-001.yml",
    "REQ-NFR-HTTP-001.yml",
    "REQ-NFR-PERF-001.yml",
    "REQ-NFR-QUEUE-001.yml",
    "REQ-NFR-SEC-001.yml"
];
/// The requirement that the story is about.
const SUBJECT: &str = "REQ-NFR-PERF-001";
const SPEED: u32 = 30;
const STEP_TIMEOUT: Duration = Duration::from_secs(45);

#[derive(clap::Args)]
pub struct Arguments {
    /// Keep running after the story, as it does in a terminal
    #[arg(long)]
    stay: bool,
    /// Run only the shop, and send its OTLP over HTTP to this address. It has a bad spell every half hour
    #[arg(long, value_name = "URL", conflicts_with = "stay")]
    send_to: Option<String>,
}

pub fn run(Arguments { stay, send_to }: Arguments) -> Result<ExitCode> {
    if let Some(url) = send_to {
        return trade_for_ever(&url);
    }
    // The folder stays, so that the intent can still be opened afterwards.
    let folder = tempfile::Builder::new()
        .prefix("homeostat-demo-")
        .tempdir()
        .context("can't make a folder for the demo")?
        .keep();
    let requirements = folder.join("nfr");
    let intents = folder.join("intents");
    fs::create_dir(&requirements)?;
    for (name, text) in &EXAMPLES {
        fs::write(requirements.join(name), text)?;
    }
    let any_port = Some("127.0.0.1:0".to_owned());
    let mut config = Config::without_file(Overrides {
        requirements: Some(requirements.clone()),
        data: Some(folder.join("data")),
        intents: Some(intents.clone()),
        listen: any_port.clone(),
        grpc_listen: any_port,
        ..Overrides::default()
    })?;

    // The shop has no token, whatever the environment holds.
    config.access.tokens.clear();
    config.history.step = Duration::from_secs(1);

    let runtime = tokio::runtime::Runtime::new().context("can't start the runtime")?;
    let server = runtime.block_on(Server::start(config, hasten))?;
    let url = format!("http://{}", server.http_address);
    say(&format!("Monitoring the {} requirements in {}", EXAMPLES.len(), requirements.display()))?;
    say(&format!(
        "A built-in shop sends OTLP to {url}. Windows and holds run {SPEED} times faster than the files say.\n"
    ))?;
    say(&format!("Watch it at {url}/\n"))?;
    let told = Shop::open(&url).and_then(|mut shop| {
        Story { monitor: &server.monitor, shop: &mut shop, began: Instant::now(), told: None }.tell(&intents)?;
        if stay || std::io::stdout().is_terminal() {
            say(&format!("The shop stays open, and so does {url}/. Press Ctrl-C to stop."))?;
            loop {
                shop.trade(Health::Well);
            }
        }
        Ok(())
    });
    runtime.block_on(server.stop());
    told.map(|()| ExitCode::SUCCESS)
}

fn trade_for_ever(url: &str) -> Result<ExitCode> {
    let url = crate::http_client::http_url(url).context("--send-to takes a url such as http://127.0.0.1:4318")?;
    let mut shop = Shop::open(url.as_str().trim_end_matches('/'))?;
    loop {
        for (health, minutes, words) in [
            (Health::Well, 2, "quick"),
            (Health::Slow, 2, "slow"),
            (Health::Failing, 5, "very slow"),
            (Health::Well, 21, "quick again"),
        ] {
            say(&format!("For {minutes} minutes, checkout is {words}."))?;
            let began = Instant::now();
            while began.elapsed() < Duration::from_mins(minutes) {
                shop.trade(health);
            }
        }
    }
}

fn hasten(model: &mut Model) {
    for objective in &mut model.objectives {
        for length in [
            &mut objective.window,
            &mut objective.clear_after,
            &mut objective.warning.hold,
            &mut objective.critical.hold,
        ] {
            *length /= SPEED;
        }
    }
}

struct Story<'a> {
    monitor: &'a Monitor,
    shop: &'a mut Shop,
    began: Instant,
    /// The subject's state and alert when they were last printed.
    told: Option<(State, Option<Alert>)>,
}

impl Story<'_> {
    fn tell(&mut self, intents: &Path) -> Result<()> {
        self.narrate("The shop opens, and checkout is quick.")?;
        self.play(Health::Well, |metric, _| metric.state == State::Ok)?;
        self.linger(Health::Well, 2)?;
        say(&format!("\n{}\n", output::status(&self.monitor.status())))?;

        self.narrate("One pod of three slows down: its checkouts take about 450 ms.")?;
        self.play(Health::Slow, |metric, _| metric.alert == Some(Alert::Warning))?;
        self.linger(Health::Slow, 3)?;
        self.narrate("It gets worse: about 800 ms. The page waits for the hold that the file asks for.")?;
        let id =
            self.play(Health::Failing, |metric, intent| metric.alert == Some(Alert::Critical) && intent.is_some())?;
        let path = intents.join("runtime").join(format!("{}.yml", id.unwrap_or_default()));
        self.narrate(&format!("An intent was written: {}\n", path.display()))?;
        let text: Vec<_> = fs::read_to_string(&path)?.lines().map(|line| format!("    {line}")).collect();
        say(&format!("{}\n", text.join("\n")))?;
        self.linger(Health::Failing, 2)?;

        self.narrate("The pod recovers. The slow checkouts must now leave the window.")?;
        self.play(Health::Well, |metric, _| metric.alert.is_none())?;
        self.linger(Health::Well, 1)?;
        let text = fs::read_to_string(&path)?;
        let recorded = text.lines().map(str::trim).find(|line| line.starts_with("resolved_at:")).unwrap_or_default();
        self.narrate(&format!("The intent now says `{recorded}`, and stays open until a person closes it."))?;
        say("\nNext: put your own requirements in nfr/, and try `homeostat check` and `homeostat run`.")
    }

    fn linger(&mut self, health: Health, seconds: u64) -> Result<()> {
        let until = Instant::now() + Duration::from_secs(seconds);
        self.play(health, |_, _| Instant::now() >= until).map(drop)
    }

    /// Runs the shop until `is_over`, telling each change of verdict. Returns the open intent.
    fn play(
        &mut self,
        health: Health,
        is_over: impl Fn(&MetricStatus, Option<&str>) -> bool,
    ) -> Result<Option<String>> {
        let deadline = Instant::now() + STEP_TIMEOUT;
        loop {
            self.shop.trade(health);
            let subject = self.monitor.status().requirements.into_iter().find(|it| it.id.as_str() == SUBJECT);
            let (metric, intent) = subject
                .and_then(|it| Some((it.metrics.into_iter().next()?, it.intent)))
                .context("the example did not load")?;
            self.report(&metric)?;
            if is_over(&metric, intent.as_deref()) {
                return Ok(intent);
            }
            ensure!(Instant::now() < deadline, "the demo is stuck: {}", metric.message);
        }
    }

    fn report(&mut self, metric: &MetricStatus) -> Result<()> {
        let before = self.told.replace((metric.state, metric.alert));
        let alert_before = before.and_then(|(_, alert)| alert);
        let word = match metric.alert {
            alert if alert != alert_before => alert.map_or("resolved", Alert::name),
            None if metric.state == State::Ok && before != self.told => "ok",
            _ => return Ok(()),
        };
        self.narrate(&format!("{} {SUBJECT}: {}", paint(word), metric.message))
    }

    fn narrate(&self, line: &str) -> Result<()> {
        say(&format!("{:>3}s  {line}", self.began.elapsed().as_secs()))
    }
}
