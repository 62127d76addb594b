//! The one rule for completing an intent of the monitor's: what breached has recovered, by what it was held to then.

pub(super) mod pin;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::deviation::time_in;
use super::{Folder, Scope, Stored, items};
use crate::engine::{Alert, EndReason, MetricStatus, RequirementStatus, State};
use crate::objective::parse::duration::duration;
use crate::objective::{Compiled, Model, Terms};
use crate::requirement::{Catalog, Key};
use crate::telemetry::Time;
use crate::text::metric_label;
use pin::{Pin, PinnedGroup};

/// On what grounds an intent was completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Completion {
    Verified,
    RequirementChanged,
    Unverified,
}

/// Those who can speak of a requirement now.
#[derive(Clone, Copy)]
pub struct Witnesses<'a> {
    pub catalog: &'a Catalog,
    pub compiled: &'a Compiled,
    /// With the terms of each verdict. `None` if no monitor answers.
    pub monitor: Option<&'a [RequirementStatus]>,
    pub now: Time,
}

impl Witnesses<'_> {
    pub fn model(&self, key: &Key) -> Option<&Model> {
        self.compiled.models.iter().find(|it| it.key == *key)
    }

    /// Whether a version of the requirement was made for this intent.
    pub fn is_refined(&self, key: &Key, intent: &Stored) -> bool {
        let history = self.catalog.find(key).and_then(|file| file.root()).map(|it| it.get("version_history").items());
        history.unwrap_or_default().iter().any(|entry| entry.get("intent").is(intent.id()))
    }

    /// The requirements with a breach that nothing shows to be mended. An intent that was closed without proof
    /// counts until its requirement has a newer version.
    pub fn awaiting_fix(&self, intents: &Folder) -> BTreeSet<Key> {
        let still_counts = |intent: &Stored, key: &Key| {
            let incident = &intent.value()["incident"];
            let version =
                items(&incident["deviations"]).iter().filter_map(|it| it["requirement_version"].as_u64()).max();
            (intent.has_status("rejected") || intent.value()["outcome"].as_str().is_none_or(|it| it == "unverified"))
                && Pin::all_in(incident).is_some()
                && self.model(key).is_some_and(|it| Some(it.version.into()) <= version)
        };
        let own = intents.all().filter_map(|it| Some((it, it.requirement.as_ref()?)));
        let unproven = own.filter(|(it, key)| (it.is_open() || still_counts(it, key)) && self.judge(it).is_err());
        unproven.map(|(_, key)| key.clone()).collect()
    }

    /// The grounds on which the intent may be completed, or else why it may not. A person's needs none.
    pub fn judge(&self, intent: &Stored) -> Result<Option<Completion>> {
        let Some(key) = &intent.requirement else { return Ok(None) };
        let incident = &intent.value()["incident"];
        let status = self.monitor.and_then(|all| all.iter().find(|it| it.id == *key));
        let scope = Scope::in_incident(incident);
        let is_of_subject = |row: &&MetricStatus| !row.quiet && scope.covers(&row.group);
        let at_zero: Vec<_> = status.iter().flat_map(|it| &it.at_zero).filter(is_of_subject).collect();
        let shown = status.iter().flat_map(|it| &it.metrics).filter(is_of_subject);
        let case = Case {
            witnesses: self,
            key,
            rows: shown.chain(at_zero.iter().copied()).collect(),
            at_zero,
            is_refined: self.is_refined(key, intent),
            resolved_at: time_in(&incident["resolved_at"]),
        };
        if let Some(row) = case.rows.iter().find(|it| it.alert > Some(Alert::NoData)) {
            let hint = if row.is_clearing() { "; it clears once that has lasted" } else { "" };
            bail!("its incident is not resolved: the monitor has an alert open on {}{hint}", in_words(row));
        }
        ensure!(!intent.is_unresolved(), "its incident is not resolved: the monitor has not seen it recover");
        let pins = Pin::all_in(incident);
        ensure!(
            pins.is_some() || self.monitor.is_some(),
            "it does not pin what has breached, so it needs the word of a running monitor; name one with --url"
        );
        let pins = pins.unwrap_or_else(|| Pin::from_deviations(incident));
        if pins.is_empty() {
            case.is_met(|_| true)?;
        }
        let groups = pins.iter().flat_map(|pin| pin.groups.iter().map(move |group| (pin, group)));
        let each = groups.map(|(pin, group)| case.judge(pin, group)).collect::<Result<Vec<_>>>()?;
        Ok(each.into_iter().max().or(Some(Completion::Verified)))
    }
}

struct Case<'a> {
    witnesses: &'a Witnesses<'a>,
    key: &'a Key,
    /// The monitor's verdicts on the intent's subject.
    rows: Vec<&'a MetricStatus>,
    /// Those of them whose counters are still sent, and stand still.
    at_zero: Vec<&'a MetricStatus>,
    is_refined: bool,
    resolved_at: Option<Time>,
}

fn in_words(row: &MetricStatus) -> String {
    format!("{}: {}", metric_label(&row.name, &row.group), row.message)
}

impl Case<'_> {
    fn judge(&self, pin: &Pin, group: &PinnedGroup) -> Result<Completion> {
        let name = metric_label(&pin.metric, &group.labels);
        let has_recovered = group.end_reason == Some(EndReason::Recovered);
        let ending =
            group.end_reason.map_or("has no recorded end".to_owned(), |it| format!("ended as `{}`", it.name()));
        let is_own = |row: &MetricStatus| row.name == pin.metric && group.covers(&row.group);
        let change = pin.terms.as_ref().map(|terms| self.change_to(pin, terms, group)).transpose()?;
        let Some(change) = change.flatten() else {
            if pin.is_external {
                ensure!(has_recovered, "the alert on {name} {ending}, and was not seen to recover");
            } else if self.witnesses.monitor.is_none() {
                ensure!(
                    has_recovered,
                    "the alert on {name} {ending}, so only a running monitor can say that it has recovered; name one with --url"
                );
            } else {
                self.agrees(pin, group, &name)?;
            }
            return Ok(Completion::Verified);
        };
        ensure!(
            self.is_refined,
            "{name} is not held to what it breached: {change}. That shows no fix. Put it back, or if the requirement was wrong, change it with `homeostat intent derive --refine`"
        );
        let key = self.key;
        let model = self.witnesses.model(key).filter(|it| !it.is_draft && it.objectives.iter().any(|it| it.alerts));
        let model = model
            .with_context(|| format!("{key} raises no alert now, so it can't be met; reject the intent instead"))?;
        if self.witnesses.monitor.is_none() || pin.is_external {
            let was_met = matches!(group.end_reason, Some(EndReason::Recovered | EndReason::LimitChanged));
            ensure!(was_met, "only a running monitor can say that {key} is met as it is now; name one with --url");
            return Ok(Completion::RequirementChanged);
        }
        for row in &self.rows {
            ensure!(is_judged_as_written(model, row), "the monitor has not loaded the present version of {key}");
        }
        // A metric may have been renamed, and a group left out on purpose.
        let is_kept = self.rows.iter().any(|it| it.name == pin.metric);
        let is_grouped_alike = self.rows.iter().any(|it| is_own(it));
        self.is_met(|row| is_own(row) || (!is_grouped_alike && (row.name == pin.metric || !is_kept)))?;
        Ok(Completion::RequirementChanged)
    }

    /// Whether the monitor shows a group well. One that was seen to recover may be idle by now.
    fn agrees(&self, pin: &Pin, group: &PinnedGroup, name: &str) -> Result<()> {
        let is_own = |row: &MetricStatus| row.name == pin.metric && group.covers(&row.group);
        if group.end_reason == Some(EndReason::Recovered) {
            let is_idle = |row: &MetricStatus| {
                row.state == State::InsufficientData
                    && row.alert.is_none()
                    && row.value.is_none_or(|it| row.threshold.condition().holds(it))
            };
            let is_busy = |row: &MetricStatus| is_own(row) && !is_idle(row);
            if self.rows.iter().any(|it| is_busy(it)) {
                return self.is_met(is_busy);
            }
            let status = self.witnesses.monitor.into_iter().flatten().filter(|it| it.id == *self.key);
            let has_verdict = |row: &MetricStatus| row.name == pin.metric && !row.quiet && row.state != State::NoData;
            ensure!(status.flat_map(|it| &it.metrics).any(has_verdict), "the monitor has no data for {}", pin.metric);
            return Ok(());
        }
        // Groups that count nothing have no rows. One without data of its own says so for them.
        let reports = |row: &MetricStatus| {
            let end = row.data_time.unwrap_or(self.witnesses.now);
            let since = self.resolved_at.max(duration(&row.window).ok().map(|it| end - it));
            row.value.is_some() && (group.end_reason.is_none() || row.last_data.is_none() || row.last_data >= since)
        };
        let mut reporting = self.rows.iter().filter(|it| reports(it)).chain(&self.at_zero);
        ensure!(reporting.any(|it| is_own(it)), "{name} has breached, and reports nothing now");
        self.is_met(is_own)
    }

    /// How the file here, or the monitor, asks less of a group than it breached.
    fn change_to(&self, pin: &Pin, terms: &Terms, group: &PinnedGroup) -> Result<Option<String>> {
        let Witnesses { catalog, compiled, monitor, .. } = self.witnesses;
        let key = self.key;
        let live: Vec<_> = self.rows.iter().filter(|it| it.name == pin.metric && group.covers(&it.group)).collect();
        // A checkout may hold the intents alone.
        if monitor.is_none() || catalog.find(key).is_some() {
            let Some(model) = self.witnesses.model(key) else { return Ok(Some(compiled.why_not_monitored(key))) };
            let Some(objective) = model.objective(&pin.metric) else {
                return Ok(Some(format!("{key} no longer has it")));
            };
            // Only the monitor knows the label values that an override may name.
            let groups = live.iter().map(|it| &it.group).chain(live.is_empty().then_some(&group.labels));
            let mut changes = groups.filter_map(|it| terms.loosened_in(&Terms::of(model, objective.for_group(it))));
            if let Some(change) = changes.next() {
                return Ok(Some(change));
            }
        }
        if let Some(all) = monitor {
            ensure!(all.iter().any(|it| it.id == *key), "the monitor does not watch {key}");
        }
        for row in live {
            let held_to = row.terms.as_ref().context("the monitor is too old to say what it judges by; upgrade it")?;
            if let Some(change) = terms.loosened_in(held_to) {
                return Ok(Some(format!("in the monitor, {change}")));
            }
        }
        Ok(None)
    }

    fn is_met(&self, is_meant: impl Fn(&MetricStatus) -> bool) -> Result<()> {
        let rows: Vec<_> = self.rows.iter().filter(|it| is_meant(it)).collect();
        ensure!(!rows.is_empty(), "the monitor has no verdict that {} is ok", self.key);
        // A query that estimates is never certain.
        let is_query = |row: &MetricStatus| row.terms.as_ref().is_some_and(|it| it.measurement.contains_key("query"));
        match rows.iter().find(|it| it.state != State::Ok || it.alert.is_some() || !(it.certain || is_query(it))) {
            Some(row) => bail!("the monitor does not show it certainly ok: {}", in_words(row)),
            None => Ok(()),
        }
    }
}

/// Whether a verdict is by terms that ask no less than this version of the file.
pub fn is_judged_as_written(model: &Model, row: &MetricStatus) -> bool {
    let written = model.objective(&row.name).map(|it| Terms::of(model, it.for_group(&row.group)));
    written.zip(row.terms.as_ref()).is_some_and(|(written, live)| written.loosened_in(live).is_none())
}
