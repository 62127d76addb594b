//! Thirty teams on one monitor, through a dependency's outage and then one of telemetry.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::IntoResponse;

use crate::support::*;

const TEAMS: usize = 30;
const REQUIREMENTS: usize = 500;
/// The first is the cause. Five of its dependents are its own team's, and three are the next team's.
const DEPENDENTS: [usize; 8] = [30, 60, 90, 120, 150, 1, 31, 61];
/// Its telemetry goes on through the outage.
const SURVIVOR: usize = 480;

fn key(index: usize) -> String {
    format!("REQ-NFR-PERF-{:03}", index + 1)
}

/// One message a second for each channel.
fn slack() -> MockServer {
    MockServer::judging(|seen, earlier| {
        let last = earlier.iter().rfind(|it| it.path == seen.path && it.status.is_success());
        match last.is_some_and(|last| seen.at - last.at < Duration::from_secs(1)) {
            true => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response(),
            false => "ok".into_response(),
        }
    })
}

fn start(chat: &MockServer, pager: &Pager) -> Running {
    let workspace = Workspace::new();
    let metrics =
        ["load < 100 jobs", "queue < 100 jobs"].map(|line| metric(line, "telemetry: {window: 5s, clear_after: 0s}"));
    for index in 0..REQUIREMENTS {
        let needed = if DEPENDENTS.contains(&index) { key(0) } else { String::new() };
        let head = format!("owner: team-{}\nrelated_requirements: {{depends_on: [{needed}]}}\n", index % TEAMS);
        workspace.write(&format!("nfr/{}.yml", key(index)), head + &file(&metrics, "").replace(KEY, &key(index)));
    }
    let channel = |team| {
        format!(
            "{{name: team-{team}, slack: {{url: 'http://{}/{team}'}}, match: '{{owner=\"team-{team}\"}}'}}",
            chat.address
        )
    };
    let everybody = format!("{{name: all, slack: {{url: 'http://{}/all'}}, match: '{{owner!=\"\"}}'}}", chat.address);
    let receivers: Vec<_> = (0..TEAMS).map(channel).chain([everybody, pager.as_receiver("pager", "")]).collect();
    workspace.write("homeostat.yml", format!("receivers: [{}]", receivers.join(", ")));
    workspace.start("")
}

#[test]
#[ignore = "is timed, so it needs a quiet machine"]
fn each_team_hears_only_its_own_and_no_outage_holds_up_a_page() {
    let (chat, pager) = (slack(), Pager::start());
    let monitor = start(&chat, &pager);
    let headlines = |channel: &str| -> Vec<_> {
        let own = chat.seen().into_iter().filter(|it| it.path == format!("/{channel}") && it.status.is_success());
        own.map(|it| it.json["text"].as_str().unwrap().to_owned()).collect()
    };
    let report = |indexes: &[usize], breaches: &dyn Fn(usize) -> bool| {
        let load = |index: usize| [gauge("load", if breaches(index) { 150 } else { 1 }), gauge("queue", 1)];
        monitor.send(indexes.iter().flat_map(|index| load(*index).map(|it| it.label("requirement", &key(*index)))));
    };
    let report_until = |indexes: &[usize], breaches: &dyn Fn(usize) -> bool, channel, messages| {
        eventually(|| {
            report(indexes, breaches);
            std::thread::sleep(Duration::from_millis(300));
            (headlines(channel).len() >= messages).then_some(())
        });
    };
    let all = Vec::from_iter(0..REQUIREMENTS);

    report_until(&all, &|index| index == 0 || DEPENDENTS.contains(&index), "1", 3);
    assert_eq!((pager.open(), pager.opened()), (vec![format!("key homeostat/{}/critical", key(0))], 1));
    assert_eq!([headlines("all"), headlines("0")], [9, 6].map(|count| [format!("{}: {count} critical", key(0))]));
    report_until(&all, &|_| false, "1", 6);
    assert_eq!((pager.open().len(), pager.opened(), headlines("all").len(), headlines("2").len()), (0, 1, 2, 0));

    // The breach comes just as the outage's message has taken Slack's turn.
    report_until(&[SURVIVOR], &|_| false, "all", 3);
    let breached_at = Instant::now();
    report_until(&[SURVIVOR], &|_| true, "all", 4);
    let page = chat.seen().into_iter().rfind(|it| it.path == "/all").unwrap();
    println!("the page took {:?}", page.at - breached_at);
    assert!(page.at - breached_at < Duration::from_secs(2));
    let outage = "Telemetry of 499 requirements: 998 no_data".to_owned();
    assert_eq!(headlines("all")[2..], [outage, format!("{}: 1 critical", key(SURVIVOR))]);

    let named = regex::Regex::new(r"REQ-NFR-PERF-(\d+) (critical|no_data)").unwrap();
    for (seen, team) in chat.seen().iter().filter_map(|it| Some((it, it.path[1..].parse::<usize>().ok()?))) {
        let text = seen.json.to_string();
        assert!(named.captures_iter(&text).all(|it| (it[1].parse::<usize>().unwrap() - 1) % TEAMS == team), "{text}");
    }
    assert!((2..TEAMS).all(|team| headlines(&team.to_string()).len() == 1));
}
