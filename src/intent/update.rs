//! Recording escalation, recovery and recurrence in an intent that is open.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::deviation::{DEVIATION_KEYS, Deviation, DeviationKind, Ending, MAX_LISTED, items, level_in, time_in};
use super::pending::{Purpose, RequirementBrief};
use super::proof::pin::Pin;
use super::stored::keys_in;
use super::summary::Span;
use super::toll::{Toll, worst_values};
use super::{Pending, Scope, document};
use crate::engine::Level;
use crate::objective::parse::duration::short_duration;
use crate::requirement::edit::{Editor, Refused};
use crate::telemetry::Time;

const DEVIATIONS: &str = "/incident/deviations";
/// How many ids are added to a list one by one. Each edit reads the whole file again.
const MAX_ADDED_SINGLY: usize = 10;

/// Brings the file in line with the breaches that were open at the time of `pending`. A field that a
/// person has made into something else stays theirs and holds up no other; those are returned.
pub fn apply(file: &mut Editor, pending: &Pending) -> Vec<Refused> {
    Update::run(file, pending.time, |update| match pending.purpose {
        Purpose::Change => update.record(pending),
        Purpose::Reopening => update.reopen(pending),
        Purpose::Renewal | Purpose::FollowUp(_) => update.count_tolls(&pending.tolls, pending.time),
    })
}

/// The same for an intent that is closed. It learns how its own breaches end, and of no others.
pub fn conclude(file: &mut Editor, pending: &Pending) -> Vec<Refused> {
    Update::run(file, pending.time, |update| {
        let scope = Scope::in_incident(&update.before["incident"]);
        let last_start = update.listed().iter().filter_map(|entry| time_in(&entry["started_at"])).max();
        let is_own = |it: &&Toll| it.scope.is_same(&scope) && last_start.is_some_and(|start| it.had_begun_by(start));
        let own: Vec<_> = pending.tolls.iter().filter(is_own).cloned().collect();
        if own.is_empty() {
            return;
        }
        let lasting: Vec<_> = pending.open.iter().filter(|it| own.iter().any(|toll| toll.is_of(it))).collect();
        update.count_tolls(&own, pending.time);
        update.repin(pending, false);
        if !update.close(&lasting, &pending.ended, pending.time) && lasting.is_empty() {
            update.resolve(pending.time);
        }
    })
}

/// Adds to `related_intents`.
pub fn relate(file: &mut Editor, ids: &BTreeSet<String>, now: Time) -> Vec<Refused> {
    Update::run(file, now, |update| {
        // One edit is quicker than many, but can't keep a comment in the list.
        let listed = update.before["related_intents"].as_array().filter(|_| ids.len() > MAX_ADDED_SINGLY);
        let all = listed.map(|listed| Vec::from_iter(listed.iter().cloned().chain(ids.iter().map(|id| json!(id)))));
        if all.is_none_or(|all| update.file.set("", "related_intents", all).is_err()) {
            update.skipped.extend(ids.iter().filter_map(|id| update.file.include("/related_intents", id).err()));
        }
    })
}

struct Update<'a> {
    file: &'a mut Editor,
    before: &'a Value,
    skipped: Vec<Refused>,
}

impl<'a> Update<'a> {
    fn run(file: &mut Editor, now: Time, edit: impl FnOnce(&mut Update<'_>)) -> Vec<Refused> {
        let before = file.value().clone();
        let mut update = Update { file, before: &before, skipped: Vec::new() };
        edit(&mut update);
        if *update.file.value() != before {
            if let Some(version) = before["version"].as_u64() {
                update.set("", "version", version.saturating_add(1));
            }
            update.set("", "updated_at", now);
        }
        update.skipped
    }

    fn record(&mut self, pending: &Pending) {
        let Pending { time: now, brief, open, ended, .. } = pending;
        let incident = &self.before["incident"];
        let scope = Scope::in_incident(incident);
        let own: Vec<_> = open.iter().filter(|it| it.scope.is_same(&scope)).collect();
        // A breach stays in the intent that it began in, even if `incident_per` changes.
        let is_inherited = |it: &&Deviation| {
            it.scope.cuts_across(&scope)
                && self.listed().iter().any(|entry| entry["resolved_at"].is_null() && it.has_subject_of(entry))
        };
        let lasting: Vec<_> = open.iter().filter(is_inherited).chain(own.iter().copied()).collect();
        // A recording that is replayed again starts with what led up to the intent.
        let is_past = time_in(&incident["started_at"]) > Some(*now);
        let added = self.match_up(own.iter().copied().filter(|it| it.has_changed && (it.calls_for_intent || !is_past)));
        self.count_tolls(&pending.tolls, *now);
        let has_later_breach = self.close(&lasting, ended, *now);
        self.append(&added, &pending.tolls);
        if !added.is_empty() || (incident["resolved_at"].is_null() && !has_later_breach) {
            self.repin(pending, true);
        }
        self.prove(brief, &own);
        self.escalate(brief, &own);
        if !added.is_empty() {
            self.unresolve();
            if keys_in(&incident["depends_on"]) != brief.depends_on {
                self.set("/incident", "depends_on", &brief.depends_on);
            }
        } else if lasting.is_empty() && !has_later_breach && incident["resolved_at"].is_null() {
            self.resolve(*now);
        }
    }

    fn resolve(&mut self, now: Time) {
        self.end("/incident", &self.before["incident"], now);
    }

    /// Ends the incident or a deviation, which stands at `pointer`.
    fn end(&mut self, pointer: &str, it: &Value, now: Time) {
        self.set(pointer, "resolved_at", now);
        if let Some(start) = time_in(&it["started_at"]) {
            self.set(pointer, "duration", short_duration(now.since(start)));
        }
    }

    /// Takes back what `end` has said.
    fn resume(&mut self, pointer: &str, it: &Value) {
        for key in ["resolved_at", "duration", "end_reason"].into_iter().filter(|key| !it[key].is_null()) {
            self.set(pointer, key, Value::Null);
        }
    }

    fn count_tolls(&mut self, all: &[Toll], now: Time) {
        let incident = &self.before["incident"];
        let scope = Scope::in_incident(incident);
        let tolls = || all.iter().filter(|it| it.scope.is_same(&scope) || it.scope.cuts_across(&scope));
        for (index, entry) in self.listed().iter().enumerate().filter(|(_, it)| it["resolved_at"].is_null()) {
            let own = tolls().find(|it| it.has_subject_of(entry) && time_in(&entry["started_at"]) <= Some(now));
            for (key, value) in own.into_iter().flat_map(|it| it.fields(entry)) {
                self.set(&format!("{DEVIATIONS}/{index}"), key, value);
            }
        }
        let own = tolls().filter(|it| it.scope.is_same(&scope) && incident["worst"].is_object());
        for (metric, value) in worst_values(own, &incident["worst"]) {
            self.set("/incident/worst", &metric, value);
        }
    }

    /// Notes how pinned groups have ended, and pins those that are new. An intent that pins nothing stays so.
    fn repin(&mut self, pending: &Pending, takes_new: bool) {
        let incident = &self.before["incident"];
        let Some(before) = Pin::all_in(incident) else { return };
        let mut pins = before.clone();
        for pin in pending.pins_of(&Scope::in_incident(incident)).filter(|_| takes_new) {
            pin.join(&mut pins);
        }
        for (index, pin) in pins.iter_mut().enumerate() {
            let open = || pending.pins.iter().filter(|(_, it)| it.metric == pin.metric).flat_map(|(_, it)| &it.groups);
            for group in pin.groups.iter_mut().filter(|it| it.end_reason.is_none()) {
                let ending = pending.ended.iter().find(|it| it.metric == pin.metric && group.covers(&it.pinned));
                group.end_reason = ending.filter(|_| !open().any(|it| group.covers(&it.labels))).map(|it| it.reason);
            }
            match before.get(index) {
                Some(known) if known == pin => {}
                Some(_) => self.set(&format!("/incident/pinned/{index}"), "groups", &pin.groups),
                None => self.add("/incident", "pinned", json!(pin)),
            }
        }
    }

    /// Takes back the end of breaches that go on.
    fn reopen(&mut self, pending: &Pending) {
        let mut unlisted = Vec::new();
        for deviation in &pending.open {
            let is_it = |entry: &Value| Span::in_entry(entry).is_some_and(|it| it.has_cut_short(deviation));
            match self.listed().iter().rposition(is_it) {
                _ if self.listed().iter().any(|entry| is_ongoing(entry, deviation)) => {}
                Some(index) => self.resume(&format!("{DEVIATIONS}/{index}"), &self.listed()[index]),
                None => unlisted.push(deviation),
            }
        }
        self.append(&unlisted, &pending.tolls);
        self.repin(pending, true);
        self.unresolve();
    }

    fn unresolve(&mut self) {
        let incident = &self.before["incident"];
        self.resume("/incident", incident);
        if time_in(&incident["resolved_at"]).is_some() {
            self.set(
                "/incident",
                "recurrences",
                incident["recurrences"].as_u64().unwrap_or_default().saturating_add(1),
            );
        }
    }

    fn listed(&self) -> &'a [Value] {
        items(&self.before["incident"]["deviations"])
    }

    /// Finds each deviation's entry, and returns those that have none.
    fn match_up<'d>(&mut self, deviations: impl Iterator<Item = &'d Deviation>) -> Vec<&'d Deviation> {
        let listed = self.listed();
        let mut unlisted = Vec::new();
        for deviation in deviations {
            match listed.iter().position(|entry| is_ongoing(entry, deviation) || deviation.is_recorded_as(entry)) {
                Some(index) if deviation.groups.map(|count| count as u64) > listed[index]["groups"].as_u64() => {
                    self.set(&format!("{DEVIATIONS}/{index}"), "groups", deviation.groups);
                }
                Some(_) => {}
                None => unlisted.push(deviation),
            }
        }
        unlisted
    }

    /// Ends the entries whose breach is over. Returns whether an open one starts after `now`.
    fn close(&mut self, open: &[&Deviation], ended: &[Ending], now: Time) -> bool {
        let mut has_later_breach = false;
        for (index, entry) in
            self.listed().iter().enumerate().filter(|(_, entry)| entry.is_object() && entry["resolved_at"].is_null())
        {
            if time_in(&entry["started_at"]) > Some(now) {
                has_later_breach = true;
            } else if !open
                .iter()
                .any(|deviation| deviation.has_subject_of(entry) && Some(deviation.level) >= level_in(&entry["level"]))
            {
                self.end(&format!("{DEVIATIONS}/{index}"), entry, now);
                if let Some(ending) = ended.iter().find(|it| it.has_subject_of(entry)) {
                    self.set(&format!("{DEVIATIONS}/{index}"), "end_reason", ending.reason);
                }
            }
        }
        has_later_breach
    }

    fn append(&mut self, added: &[&Deviation], tolls: &[Toll]) {
        let kept = added.len().min(MAX_LISTED - 1);
        let mut omitted = added.len() - kept;
        for (index, deviation) in added.iter().enumerate() {
            if !items(&self.file.value()["incident"]["metrics"]).contains(&json!(deviation.metric)) {
                self.add("/incident", "metrics", json!(deviation.metric));
            }
            if index < kept {
                self.add("/incident", "deviations", deviation.entry(tolls, false));
            }
        }
        // An entry that a person has added to or commented on stays, however old.
        let mut index = 1;
        while let listed = items(&self.file.value()["incident"]["deviations"])
            && listed.len() > MAX_LISTED
            && index + kept < listed.len()
        {
            let is_untouched = listed[index]
                .as_object()
                .is_some_and(|entry| entry.keys().all(|key| DEVIATION_KEYS.contains(&key.as_str())));
            if is_untouched && self.file.remove(DEVIATIONS, index).is_ok() {
                omitted += 1;
            } else {
                index += 1;
            }
        }
        if omitted > 0 {
            let earlier = self.before["incident"]["deviations_omitted"].as_u64().unwrap_or_default();
            self.set("/incident", "deviations_omitted", earlier.saturating_add(omitted as u64));
        }
    }

    /// Turns a request for finer measurement into one for a fix.
    fn prove(&mut self, brief: &RequirementBrief, open: &[&Deviation]) {
        let proven = open.iter().find(|it| it.calls_for_intent && it.kind == DeviationKind::Breach);
        let Some(proven) = proven.filter(|_| self.before["incident"]["kind"] == json!(DeviationKind::Undecided)) else {
            return;
        };
        self.set("/incident", "kind", DeviationKind::Breach);
        self.add("", "acceptance_criteria", document::criterion(brief, proven));
        let first_metric = self.before["incident"]["deviations"][0]["metric"].as_str().unwrap_or_default();
        if self.before["title"] == document::title(&brief.key, &proven.scope, first_metric, DeviationKind::Undecided) {
            self.set("", "title", document::title(&brief.key, &proven.scope, &proven.metric, DeviationKind::Breach));
        }
    }

    /// A field is raised only while it still holds what the monitor wrote.
    fn escalate(&mut self, brief: &RequirementBrief, open: &[&Deviation]) {
        let was_warning = level_in(&self.before["incident"]["severity"]) == Some(Level::Warning);
        if !was_warning || !open.iter().any(|it| it.has_changed && it.level == Level::Critical) {
            return;
        }
        self.set("/incident", "severity", Level::Critical);
        if self.before["classification"]["priority"] == document::priority(Level::Warning) {
            self.set("/classification", "priority", document::priority(Level::Critical));
        }
        let without_box = |line: &str| line.split_once("] ").map_or(line, |(_, text)| text).to_owned();
        let listed: Vec<_> =
            items(&self.before["response"]).iter().filter_map(Value::as_str).map(without_box).collect();
        for line in document::checklist(brief, Level::Critical).filter(|line| !listed.contains(&without_box(line))) {
            self.add("", "response", line.into());
        }
    }

    fn set(&mut self, parent: &str, key: &str, value: impl Serialize) {
        self.skipped.extend(self.file.set(parent, key, value).err());
    }

    /// A person may have emptied or removed the list.
    fn add(&mut self, parent: &str, key: &str, item: Value) {
        let pointer = format!("{parent}/{key}");
        match self.file.value().pointer(&pointer) {
            None | Some(Value::Null) => self.set(parent, key, [item]),
            Some(_) => self.skipped.extend(self.file.push(&pointer, item).err()),
        }
    }
}

fn is_ongoing(entry: &Value, deviation: &Deviation) -> bool {
    entry["resolved_at"].is_null()
        && deviation.has_subject_of(entry)
        && level_in(&entry["level"]) == Some(deviation.level)
}
