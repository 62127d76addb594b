//! From an EARS sentence to a model, as the monitor then reads it.

use homeostat::objective::Objective;
use homeostat::objective::parse::duration::short_duration;
use homeostat::requirement::{Key, Type, template};
use homeostat::stage::NewRequirement;
use serde_json::json;

use crate::support::*;

fn objectives(sentence: &str) -> Result<Vec<Objective>, String> {
    let domain = "PERF".into();
    let title = String::new();
    let mut new = NewRequirement { kind: Type::NonFunctional, domain, title, intent: None, known: json!({}) };
    new.state(sentence).map_err(|error| format!("{error:#}"))?;
    let mut compiled = compile(&template::render(&Key::parse(KEY).unwrap(), &new.known).unwrap());
    compiled.models.pop().map(|model| model.objectives).ok_or_else(|| format!("{:?}", compiled.findings))
}

/// `name op limit unit | aggregate window`, and then what else is set.
fn summary(it: &Objective) -> String {
    let target = it.target;
    let window = short_duration(it.window);
    let mut text = format!(
        "{} {} {} {} | {} {window}",
        it.name,
        target.operator.symbol(),
        target.limit,
        it.unit.text,
        it.aggregate
    );
    text.extend(it.by.iter().map(|label| format!(" by {label}")));
    if !it.critical.hold.is_zero() {
        text += &format!(" for {}", short_duration(it.critical.hold));
    }
    text + if it.alerts { "" } else { " quiet" }
}

#[test]
fn each_sentence_gives_its_model_or_says_what_is_missing() {
    let lines = include_str!("sentences.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut wrong = Vec::new();
    for pair in lines.collect::<Vec<_>>().chunks(2) {
        let found = objectives(pair[0]).map(|all| all.iter().map(summary).collect::<Vec<_>>().join("; "));
        let is_right = match pair[1].trim().strip_prefix("! ") {
            Some(cause) => found.as_ref().is_err_and(|why| why.contains(cause)),
            None => found.as_deref() == Ok(pair[1].trim()),
        };
        if !is_right {
            wrong.push(format!("{}\n  wanted {}\n  found  {found:?}", pair[0], pair[1].trim()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn it_says_how_it_understood_and_what_to_send() {
    let workspace = Workspace::new();
    let new = "req new --type NFR --domain PERF --ears";
    workspace.refuses(&format!("{new} 'The checkout shall be fast'"), "no measurable limit");
    workspace.refuses(&format!("{new} 'The checkout shall keep its success rate above 120%'"), "between 0 and 100");
    let said = workspace.ok(&format!("{new} 'While on sale, the shop shall keep p95 checkout latency below 300 ms'"));
    assert!(said.starts_with("REQ-NFR-PERF-001\n\ncheckout_latency_p95\n"), "{said}");
    for part in [
        "keep the p95 below 300 milliseconds",
        "histogram named `checkout_latency`, with requirement=\"REQ-NFR-PERF-001\"",
        "bucket edge at 300 milliseconds",
        "the default of 5 minutes",
        "\"While on sale\" is noted as a condition",
    ] {
        assert!(said.contains(part), "{part}\n{said}");
    }
    assert_eq!(workspace.ok("check"), "1 file: 0 errors, 0 warnings");
    assert_eq!(workspace.json(&format!("ears check {KEY}"))["decision"], "PASS");
}
