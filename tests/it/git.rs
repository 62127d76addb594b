//! Intents on their way to a repository, with real git and a bare remote, and replicas that share either.

use std::process::Command;

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use crate::support::*;

const BRANCH: &str = "homeostat/intents";
const FOLDER: &str = ".ai-workspace/intents/runtime";

/// `remote.git`, and a person's clone of it in `work`.
struct Repository(Workspace);

impl Repository {
    fn empty() -> Self {
        Self::empty_with("sha1")
    }

    fn empty_with(hash: &str) -> Self {
        let repository = Self(Workspace::new());
        repository.git("", &format!("init --bare --initial-branch=main --object-format={hash} remote.git"));
        repository.git("", "clone remote.git work");
        repository
    }

    fn new() -> Self {
        let repository = Self::empty();
        repository.0.write("work/src/app.txt", "code");
        repository.push("main");
        repository
    }

    fn try_git(&self, folder: &str, line: &str) -> Option<String> {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
            .args(line.split(' '))
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = git.current_dir(self.0.path(folder)).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    #[track_caller]
    fn git(&self, folder: &str, line: &str) -> String {
        self.try_git(folder, line).unwrap_or_else(|| panic!("git {line} failed"))
    }

    fn push(&self, branch: &str) {
        for line in ["add --all", "commit --message=edit", &format!("push origin HEAD:refs/heads/{branch}")] {
            self.git("work", line);
        }
    }

    fn intents(&self) -> Vec<String> {
        self.try_git("remote.git", &format!("ls-tree --name-only {BRANCH}:{FOLDER}"))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    fn intent(&self, index: usize) -> (String, String) {
        let path = format!("{FOLDER}/{}", eventually(|| self.intents().into_iter().nth(index)));
        (self.git("remote.git", &format!("show {BRANCH}:{path}")), format!("work/{path}"))
    }

    fn check_out(&self) {
        self.git("work", "fetch");
        self.git("work", &format!("checkout --detach origin/{BRANCH}"));
    }

    #[cfg(unix)]
    fn hook(&self, script: &str) {
        self.0.write("remote.git/hooks/pre-receive", format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(
            self.0.path("remote.git/hooks/pre-receive"),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
    }

    fn monitor(&self, more: &str) -> Running {
        start(&format!("intents: {{git: {{url: {:?}, refresh: 1s, {more}}}}}", self.0.path("remote.git")))
    }
}

fn start(settings: &str) -> Running {
    let text = file(&[metric("load < 100 jobs", "telemetry: {clear_after: 0s}")], "");
    let workspace = Workspace::holding(&text);
    workspace.write(
        "nfr/other.yml",
        text.replace(KEY, "REQ-NFR-PERF-002").replace("clear_after", "select: other, clear_after"),
    );
    workspace.write("homeostat.yml", settings);
    workspace.start("")
}

#[test]
#[ignore = "needs git"]
fn intents_are_pushed_and_proposed_and_peoples_changes_are_read_back() {
    let github = MockServer::judging(|seen, earlier| match seen.path.as_str() {
        "/repos/shop/app" => Json(json!({"default_branch": "main"})).into_response(),
        _ if earlier.len() < 2 => StatusCode::CREATED.into_response(),
        _ => {
            (StatusCode::UNPROCESSABLE_ENTITY, Json(json!({"errors": [{"message": "A pull request already exists"}]})))
                .into_response()
        }
    });
    let repository = Repository::new();
    let monitor = repository.monitor(&format!(
        "token: SECRET, pull_request: {{repository: shop/app, api_url: 'http://{}'}}",
        github.address
    ));
    monitor.send([gauge("load", 150)]);
    let (text, path) = repository.intent(0);
    assert_eq!(repository.git("remote.git", &format!("diff --name-only main {BRANCH}")).trim(), &path["work/".len()..]);
    let proposal = github.request(1).json;
    assert_eq!([&proposal["head"], &proposal["base"]], [BRANCH, "main"]);

    repository.check_out();
    repository.0.write(&path, text.replace("status: draft\n", "status: in_progress  # mine\n"));
    repository.push(BRANCH);
    monitor.send([gauge("load", 1)]);
    let updated = eventually(|| Some(repository.intent(0).0).filter(|text| text.contains("version: 2")));
    assert!(updated.contains("status: in_progress  # mine\n"), "{updated}");

    // It is merged, and completed on the base, while the branch stays.
    repository.check_out();
    repository.0.write(&path, updated.replace("in_progress", "completed"));
    repository.push("main");
    eventually(|| monitor.status()["requirements"][0]["intent"].is_null().then_some(()));
    monitor.send([gauge("load", 150)]);
    assert!(
        repository
            .intent(1)
            .0
            .contains(&format!("related_intents: [{}]", repository.intents()[0].trim_end_matches(".yml")))
    );
    assert!(
        !monitor.log().contains("refused")
            && !monitor.workspace.read(".homeostat/clone/.git/config").contains("SECRET"),
        "{}",
        monitor.log()
    );
}

#[cfg(unix)]
#[test]
#[ignore = "needs git"]
fn a_rejected_push_waits_across_a_restart_and_then_goes_on_top() {
    let repository = Repository::new();
    repository.hook("exit 1");
    let monitor = repository.monitor("");
    monitor.send([gauge("load", 150)]);
    eventually(|| {
        monitor.status()["problems"][0].as_str().filter(|problem| problem.contains("git push failed")).map(drop)
    });
    let mut monitor = monitor;
    monitor.kill();
    repository.hook("exit 0");
    let taken = format!("INT-PERF-{}-001.yml", homeostat::clock::now().timestamp().strftime("%Y%m%d"));
    repository.0.write(&format!("work/{FOLDER}/{taken}"), "title: A person's own\n");
    repository.push(BRANCH);
    let theirs = repository.git("work", "rev-parse HEAD");
    let _monitor = monitor.restart("");
    assert!(repository.intent(1).1.ends_with("-002.yml"));
    assert_eq!(repository.git("remote.git", &format!("rev-parse {BRANCH}~")), theirs);
}

#[cfg(unix)]
#[test]
#[ignore = "needs git"]
fn the_clone_takes_the_hash_of_its_remote() {
    for (theirs, ours, is_empty) in
        [("sha256", "sha1", false), ("sha256", "sha1", true), ("sha1", "sha256", false), ("sha1", "sha256", true)]
    {
        let repository = Repository::empty_with(theirs);
        if !is_empty {
            repository.git("", &format!("init --object-format={theirs} seed"));
            repository.git("seed", "commit --allow-empty --message=start");
            repository.git("seed", "push ../remote.git HEAD:refs/heads/main");
        }
        let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", "")], ""));
        let settings = format!("intents: {{git: {{url: {:?}, refresh: 1s}}}}", repository.0.path("remote.git"));
        workspace.write("homeostat.yml", settings);
        let monitor = workspace.start_after(&format!("export GIT_DEFAULT_HASH={ours}"), "");
        monitor.send([gauge("load", 150)]);
        assert!(repository.intent(0).0.contains("{metric: load, level"));
        assert!(is_empty || !monitor.log().contains("failed"), "{}", monitor.log());
    }
}

/// Both see one breach, and each sees another requirement's at the same moment as the other.
fn breach_on_both(replicas: &[Running; 2]) {
    for replica in replicas {
        replica.send([gauge("load", 150), gauge("other", 150)]);
    }
    let intents = |replica: &Running| {
        replica.status()["requirements"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["intent"].as_str().map(str::to_owned))
            .collect::<Option<Vec<_>>>()
    };
    let is_idle = |replica: &Running| {
        replica.wait_for("alert", "critical").is_object() && replica.own("homeostat_intent_backlog") == 0.0
    };
    eventually(|| (intents(&replicas[0])? == intents(&replicas[1])? && replicas.iter().all(is_idle)).then_some(()));
}

#[cfg(unix)]
#[test]
#[ignore = "needs git"]
fn replicas_that_share_a_remote_write_one_intent_for_one_breach() {
    for repository in [Repository::new(), Repository::empty()] {
        // Slow enough that both have committed before either has pushed.
        repository.hook("sleep 1");
        let mut replicas = [repository.monitor(""), repository.monitor("")];
        breach_on_both(&replicas);
        for replica in &mut replicas {
            assert_eq!(replica.terminate(), Some(0));
        }
        assert_eq!(repository.intents().len(), 2);
        assert_eq!([0, 1].map(|index| repository.intent(index).0.matches("{metric: load, level").count()), [1, 1]);
    }
}

#[test]
fn replicas_that_share_a_folder_write_one_intent_for_one_breach() {
    let shared = Workspace::new();
    let settings = format!("intents: {{dir: {:?}}}", shared.path("intents"));
    breach_on_both(&[start(&settings), start(&settings)]);
    let names = shared.list("intents/runtime");
    assert_eq!(
        names
            .iter()
            .map(|name| shared.read(&format!("intents/runtime/{name}")).matches("{metric: load, level").count())
            .collect::<Vec<_>>(),
        [1, 1]
    );
}

#[test]
#[ignore = "needs git"]
fn credentials_in_the_address_reach_the_remote_and_nothing_else() {
    let server = MockServer::new(|_| StatusCode::INTERNAL_SERVER_ERROR);
    let monitor = start(&format!("intents: {{git: {{url: 'http://bot:SECRET@{}/app.git'}}}}", server.address));
    assert_eq!(server.request(0).headers["authorization"], "Basic Ym90OlNFQ1JFVA==");
    let problem = eventually(|| monitor.status()["problems"][0].as_str().map(str::to_owned));
    assert!(problem.contains("500") && !(problem + &monitor.log()).contains("SECRET"));
}

/// A monitor in breach, whose intent has been squashed into `main`, where `work` now is.
fn squashed() -> (Repository, Running) {
    let repository = Repository::new();
    let monitor = repository.monitor("");
    monitor.send([gauge("load", 150)]);
    repository.intent(0);
    repository.git("work", "fetch");
    repository.git("work", &format!("merge --squash origin/{BRANCH}"));
    repository.push("main");
    (repository, monitor)
}

#[test]
#[ignore = "needs git"]
fn after_a_squash_the_edits_of_both_sides_are_kept() {
    let (repository, monitor) = squashed();
    let (text, path) = repository.intent(0);
    repository.0.write(&path, format!("# on the base\n{text}"));
    repository.push("main");
    repository.check_out();
    repository.0.write(&path, text.replace("status: draft\n", "status: blocked  # on the branch\n"));
    repository.push(BRANCH);
    monitor.send([gauge("load", 1)]);
    let updated = eventually(|| Some(repository.intent(0).0).filter(|text| text.contains("version: 2")));
    assert!(
        updated.starts_with("# on the base\n") && updated.contains("status: blocked  # on the branch\n"),
        "{updated}"
    );
}

#[test]
#[ignore = "needs git"]
fn an_intent_that_is_archived_or_deleted_on_the_base_leaves_the_branch_too() {
    for is_archived in [true, false] {
        let (repository, monitor) = squashed();
        let (text, path) = repository.intent(0);
        monitor.send([gauge("load", 1)]);
        eventually(|| repository.intent(0).0.contains("version: 2").then_some(()));
        std::fs::remove_file(repository.0.path(&path)).unwrap();
        if is_archived {
            repository
                .0
                .write(&path.replace("runtime", "done"), text.replace("status: draft\n", "status: completed\n"));
        }
        repository.push("main");
        eventually(|| monitor.status()["requirements"][0]["intent"].is_null().then_some(()));
        monitor.send([gauge("load", 150)]);
        eventually(|| {
            (repository.intents() == [path.rsplit('/').next().unwrap().replace("-001.", "-002.")]).then_some(())
        });
        let archived = repository
            .try_git("remote.git", &format!("show {BRANCH}:{}", path["work/".len()..].replace("runtime", "done")));
        assert_eq!(
            archived.map(|text| text.contains("completed") && text.contains("version: 2")),
            is_archived.then_some(true)
        );
    }
}

#[test]
#[ignore = "needs git"]
fn an_intent_gives_way_to_a_persons_with_its_number_and_a_damaged_clone_is_made_again() {
    let repository = Repository::new();
    let mut monitor = repository.monitor("");
    monitor.send([gauge("load", 150)]);
    let (_, path) = repository.intent(0);
    eventually(|| monitor.status()["requirements"][0]["intent"].as_str().map(drop));
    monitor.kill();
    monitor.workspace.write(".homeostat/clone/.git/index", "torn");
    repository.0.write(&path, "title: A person's own\n");
    repository.push("main");
    let monitor = monitor.restart("");
    let (renumbered, new_path) = repository.intent(1);
    assert_eq!(
        (repository.intent(0).0.as_str(), new_path),
        ("title: A person's own\n", path.replace("-001.", "-002."))
    );
    assert!(
        renumbered.lines().next().unwrap().ends_with("-002") && monitor.intent().ends_with("-002.yml"),
        "{renumbered}"
    );
}

#[test]
#[ignore = "needs git"]
fn links_follow_an_intent_that_is_renumbered() {
    let repository = Repository::new();
    let mut monitor = repository.monitor("");
    let dependent =
        monitor.workspace.read("nfr/other.yml") + &format!("related_requirements: {{depends_on: [{KEY}]}}\n");
    monitor.workspace.write("nfr/other.yml", dependent);
    monitor = monitor.restart("");
    monitor.send([gauge("load", 150), gauge("other", 150)]);
    repository.intent(1);
    repository.0.write(&repository.intent(0).1, "title: A person's own\n");
    repository.push("main");
    let texts = [2, 1].map(|index| repository.intent(index).0);
    let names = repository.intents();
    for (text, other) in texts.iter().zip(&names[1..]) {
        assert!(text.contains(&format!("related_intents: [{}]", other.trim_end_matches(".yml"))), "{text}");
    }
}
