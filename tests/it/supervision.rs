//! A monitor of which a part has died. No input causes that, so the monitor runs in a copy of this program.

use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use homeostat::config::{Config, Overrides};
use homeostat::objective::Model;
use homeostat::server::Server;

use crate::support::*;

const DYING_PART: &str = "HOMEOSTAT_TEST_DYING_PART";

async fn run_until_it_loses(part: &str) {
    let any_port = Some("127.0.0.1:0".to_owned());
    let overrides = Overrides { listen: any_port.clone(), grpc_listen: any_port, ..Overrides::default() };
    let adjust = |model: &mut Model| assert!(!model.is_draft, "the reloader died");
    let server = Server::start(Config::without_file(overrides).unwrap(), adjust).await.unwrap();
    match part {
        "reloader" => {
            let path = format!("nfr/{KEY}.yml");
            std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replace("approved", "draft")).unwrap();
            server.reload();
        }
        "task" => drop(tokio::spawn(async { panic!("the task died") })),
        _ => drop(tokio::task::spawn_blocking(|| Mutex::new(()).lock().map(|_held| panic!("the holder died")).is_ok())),
    }
    tokio::time::sleep(Duration::from_secs(20)).await;
}

#[test]
fn a_panic_anywhere_ends_the_process_and_says_why() {
    if let Ok(part) = std::env::var(DYING_PART) {
        return tokio::runtime::Runtime::new().unwrap().block_on(run_until_it_loses(&part));
    }
    for part in ["reloader", "task", "holder"] {
        let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", "")], ""));
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "supervision::a_panic_anywhere_ends_the_process_and_says_why"])
            .env_clear()
            .env(DYING_PART, part)
            .current_dir(workspace.path(""))
            .output()
            .unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(70), "{said}");
        assert!(said.contains(&format!("internal error: the {part} died, at tests/it/supervision.rs:")), "{said}");
    }
}
