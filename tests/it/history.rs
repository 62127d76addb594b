//! `--commit` and `check --since`, against real git.

use std::process::Command;

use crate::support::*;

const NFR: &str = include_str!("../../nfr/REQ-NFR-PERF-001.yml");
const FILE: &str = "nfr/REQ-NFR-PERF-001.yml";

#[track_caller]
fn git(workspace: &Workspace, line: &str) -> String {
    let output = Command::new("git").args(line.split(' ')).current_dir(workspace.path("")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn repository() -> Workspace {
    let workspace = Workspace::holding(NFR);
    for line in [
        "init",
        "config user.name tester",
        "config user.email tester@localhost",
        "config commit.gpgSign false",
        "add .",
        "commit -m start",
        "tag start",
    ] {
        git(&workspace, line);
    }
    workspace
}

#[test]
#[ignore = "needs git"]
fn each_change_and_the_index_get_a_commit_and_nothing_else_does() {
    let workspace = repository();
    git(
        workspace.write("staged.txt", "mine").write(".ai-workspace/intents/INT-1.yml", "id: INT-1\ntitle: Gifts"),
        "add staged.txt",
    );
    workspace.ok(&format!("req refine {KEY} --comment 'Say $(why)' --stage design --issue Unclear --commit"));
    assert_eq!(
        git(&workspace, "log -1 --format=%B HEAD~"),
        format!(
            "refine: Update {KEY} v1→v2 - Say $(why)\n\nUnclear\n\nFeedback-Source: design\nChange-Type: refined\nRequirement: {KEY}"
        )
    );
    assert_eq!(
        git(&workspace, "show --format=%s --name-only"),
        "chore: Regenerate requirements index\n\nnfr/requirements_index.yml"
    );
    for line in ["intent approve INT-1", "intent derive INT-1", &format!("req archive {KEY} --comment Gone")] {
        workspace.ok(&format!("{line} --commit"));
    }
    assert_eq!(git(&workspace, "status --short"), "A  staged.txt");
    assert_eq!(git(&workspace, "rev-list --count start.."), "8");
    workspace.ok("check --since start");
    workspace.write(".gitignore", "nfr/").refuses("req new --type F --domain PAY --title T --commit", "git ignores");
}

#[test]
#[ignore = "needs git"]
fn content_needs_a_new_version_and_a_key_may_not_vanish() {
    let workspace = repository();
    let found = || {
        let problems = workspace.json("check --since start")["problems"].take();
        problems.as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    workspace.write(
        FILE,
        NFR.replace("# Latency.", "# Speed.")
            .replace("Component: Checkout", "Till")
            .replace("priority: high", "priority: 'high'"),
    );
    assert_eq!(found(), [""; 0]);
    workspace.write(FILE, NFR.replace("value: 500", "value: 499"));
    assert_eq!((found(), workspace.typed("check --since start").code), (vec!["unversioned-change".to_owned()], 1));
    workspace.ok("check --since start --only model");
    std::fs::create_dir(workspace.path("nfr/moved")).unwrap();
    std::fs::rename(workspace.path(FILE), workspace.path(&format!("nfr/moved/{KEY}.yml"))).unwrap();
    assert_eq!(found(), ["unversioned-change"]);
    workspace.ok(&format!("req refine {KEY} --comment 'Edited by hand'"));
    assert_eq!(found(), [""; 0]);
    std::fs::remove_dir_all(workspace.path("nfr/moved")).unwrap();
    assert_eq!(found(), ["key-vanished"]);
    assert_eq!(workspace.typed("check --since start --only model").code, 1);
    workspace.refuses("check --since=--output=x", "no commit");
}
