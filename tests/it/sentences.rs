//! From a sentence to a model, as the monitor then reads it.

use homeostat::objective::Objective;
use homeostat::objective::parse::duration::short_duration;
use homeostat::requirement::{Key, Type, template};
use homeostat::stage::NewRequirement;
use serde_json::{Value, json};

use crate::support::*;

/// The values for the file, and what the user is told.
fn read(sentence: &str) -> Result<(Value, Vec<String>), String> {
    let domain = "PERF".into();
    let title = String::new();
    let mut new = NewRequirement { kind: Type::NonFunctional, domain, title, intent: None, known: json!({}) };
    let understanding = new.state(sentence).map_err(|error| format!("{error:#}"))?;
    Ok((new.known, understanding.unwrap().remarks()))
}

/// Each sentence, and what is expected of it.
fn examples() -> Vec<(&'static str, &'static str)> {
    let lines = include_str!("sentences.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.collect::<Vec<_>>().chunks(2).map(|pair| (pair[0], pair[1].trim())).collect()
}

fn objectives(sentence: &str) -> Result<Vec<Objective>, String> {
    let mut compiled = compile(&template::render(&Key::parse(KEY).unwrap(), &read(sentence)?.0).unwrap());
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
    let mut wrong = Vec::new();
    for (sentence, wanted) in examples() {
        let found = objectives(sentence).map(|all| all.iter().map(summary).collect::<Vec<_>>().join("; "));
        let is_right = match wanted.strip_prefix("! ") {
            Some(cause) => found.as_ref().is_err_and(|why| why.contains(cause)),
            None => found.as_deref() == Ok(wanted),
        };
        if !is_right {
            wrong.push(format!("{sentence}\n  wanted {wanted}\n  found  {found:?}"));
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

#[test]
fn a_part_that_weighs_is_never_passed_over_wherever_it_stands() {
    let model = |sentence: &str| {
        read(sentence).map(|(known, remarks)| (known["metrics"].clone(), known["measurement_window"].clone(), remarks))
    };
    let mut lost = Vec::new();
    for (sentence, _) in examples().into_iter().filter(|(_, wanted)| !wanted.starts_with('!')).step_by(7) {
        let plain = model(sentence);
        let words: Vec<_> = sentence.split(' ').collect();
        for part in ["37", "37 seconds", "37%", "p37", "over 37 days", "per fortnight", "not", "above 37"] {
            for at in 1..=words.len() {
                let changed = [&words[..at], &[part], &words[at..]].concat().join(" ");
                if model(&changed) == plain {
                    lost.push(changed);
                }
            }
        }
    }
    assert!(lost.is_empty(), "{}", lost.join("\n"));
}

#[test]
fn what_is_not_enforced_is_written_down_and_said() {
    let sentence = "WHILE a sale is on, the shop shall import 300 prices within 2 s on Mondays and keep a log";
    let (known, remarks) = read(sentence).unwrap();
    assert_eq!(
        known["metrics"][0]["measurement"]["conditions"],
        "WHILE a sale is on; 300 prices; on mondays and keep a log"
    );
    assert!(remarks.iter().any(|it| it.contains("300 prices") && it.contains("judged at all times")), "{remarks:?}");
    let (_, remarks) = read("The shop shall encrypt receipts and shall respond within 2 s").unwrap();
    assert_eq!(remarks.last().unwrap(), "\"shop shall encrypt receipts\" has no limit, so it is not monitored.");
}

#[test]
fn a_data_sentence_fills_the_quality_targets_or_says_why_not() {
    let workspace = Workspace::new();
    let new = |sentence: &str| workspace.json(&format!("req new --type DATA --domain ORDER --ears '{sentence}'"));
    let targets = |written: &Value| {
        let text = workspace.read(written["file"].as_str().unwrap());
        compile(&text).models.iter().flat_map(|model| &model.objectives).map(summary).collect::<Vec<_>>()
    };
    let both = new("Order data must be at least 99.5% complete over 1 day and no more than 15 minutes old");
    assert_eq!(
        targets(&both),
        [
            "order_data_completeness >= 99.5 percent | last or count 1d",
            "order_data_age <= 15 minutes | last or count 5m"
        ]
    );
    assert_eq!(both["unread"], Value::Null);
    let share = new("95% of invoices shall arrive in under 2 hours");
    assert_eq!(targets(&share), ["arrive_invoices_duration_p95 <= 2 hours | p95 5m"]);
    assert!(share["understood"].to_string().contains("includes its limit"), "{share}");

    for (sentence, why) in [
        ("The duplicate rate shall be below 1%", "`below 1%` is no lower limit"),
        ("Each order shall name its buyer", "no measurable limit"),
    ] {
        let written = new(sentence);
        assert!(targets(&written).is_empty());
        assert!(written["unread"].as_str().unwrap().contains(why), "{written}");
    }
}
