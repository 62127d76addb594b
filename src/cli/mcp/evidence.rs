//! An intent, with what the monitor says now and the code that it is about.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::commands::{Commands, Line};
use super::reply::severity;
use crate::cli::refusal::{Refusal, RefusalKind};
use crate::intent::items;
use crate::requirement::Key;

pub fn only(object: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|field| (*field, object[field].clone())).collect()
}

pub async fn of_intent(commands: &Commands, id: String) -> Result<Value> {
    let intent = commands.run(Line::new("intent show").operand(id)).await?;
    let breached = intent["incident"]["requirement"].as_str().and_then(Key::parse);
    let linked = intent["artifacts"].as_object().into_iter().flat_map(|links| links.keys());
    let keys: BTreeSet<_> = linked.filter_map(|key| Key::parse(key)).chain(breached.clone()).collect();
    let any_key = Vec::from_iter(keys.iter().map(Key::as_str)).join("|");
    let (status, trace) = tokio::join!(
        commands.run(Line::new("status").flag("match", [format!("{{requirement=~\"{any_key}\"}}")])),
        commands.run(Line::new("req trace --offline"))
    );
    let live = match status {
        Ok(status) => live(&intent, breached, &status),
        Err(error) => {
            let Refusal { error, kind } = Refusal::of(&error);
            let lead =
                if kind == RefusalKind::NoMonitor { "No monitor answers" } else { "The monitor gave no verdict" };
            let summary = format!("{lead}, so nothing here says how production is now.");
            json!({"is_available": false, "summary": summary, "error": error})
        }
    };
    let links = match trace {
        Ok(trace) => {
            let rows =
                items(&trace["requirements"]).iter().filter(|row| keys.iter().any(|key| row["id"] == key.as_str()));
            rows.map(|row| only(row, &["id", "title", "design", "code", "tests", "system_tests"])).collect()
        }
        Err(error) => json!({"error": format!("{error:#}")}),
    };
    Ok(json!({"intent": intent, "live": live, "links": links}))
}

fn live(intent: &Value, breached: Option<Key>, status: &Value) -> Value {
    let watched = |key: &Key| items(&status["requirements"]).iter().find(|it| it["id"] == key.as_str());
    let (summary, groups) = match breached.as_ref().map(|key| (key, watched(key))) {
        None => ("This intent is about no breach.".to_owned(), Vec::new()),
        Some((key, None)) => (format!("The monitor does not watch {key}, so it can't see a fix."), Vec::new()),
        Some((key, Some(now))) => {
            (format!("{key} is {} now.", now["state"].as_str().unwrap_or_default()), breached_groups(intent, now))
        }
    };
    json!({
        "is_available": true,
        "summary": summary,
        "breached_groups": groups,
        "requirements": status["requirements"],
        "problems": status["problems"],
    })
}

/// An intent holds only the shareable labels of a group, so it may mean several. The worst of them counts.
fn breached_groups(intent: &Value, requirement: &Value) -> Vec<Value> {
    let mut groups = Vec::new();
    for deviation in items(&intent["incident"]["deviations"]) {
        let labels = || deviation["group"].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let is_meant = |verdict: &&Value| {
            verdict["name"] == deviation["metric"] && labels().all(|(label, value)| verdict["group"][label] == *value)
        };
        let worst = items(&requirement["metrics"]).iter().filter(is_meant).max_by_key(|verdict| severity(verdict));
        let gone = json!({"state": "no_data", "message": "the monitor has no such group now, which is no recovery"});
        let mut group = only(worst.unwrap_or(&gone), &["state", "alert", "value", "threshold", "message"]);
        group["metric"] = deviation["metric"].clone();
        group["group"] = deviation["group"].clone();
        if !groups.contains(&group) {
            groups.push(group);
        }
    }
    groups
}
