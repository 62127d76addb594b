//! OpenSLO v1. Each objective of an SLO becomes a requirement.

use std::time::Duration;

use jiff::civil::DateTime;
use serde_json::Value;

use super::indicator::{Indicator, enclosed, with_window};
use super::{Carried, Found, Measure, PERIODS, Slo, name_the_rest, percentage, text};
use crate::objective::parse::duration::short_duration;
use crate::objective::{BudgetPeriod, Calendar, CalendarUnit, Zone};

/// The second is its name in Kubernetes, where a group needs a dot.
const VERSIONS: [&str; 2] = ["openslo/v1", "openslo.com/v1"];
const LIKE_PROMETHEUS: [&str; 6] = ["prometheus", "thanos", "mimir", "cortex", "victoriametrics", "amazonprometheus"];

pub fn read(documents: &[Value]) -> Found {
    let mut found = Found::default();
    for document in documents {
        let kind = text(&document["kind"]);
        let name = text(&document["metadata"]["name"]);
        let objectives = document["spec"]["objectives"].as_array().filter(|all| !all.is_empty());
        match (kind.as_str(), objectives) {
            _ if !VERSIONS.iter().any(|it| document["apiVersion"] == *it) => found.skipped.push(format!(
                "a document has the `apiVersion` {}, and only openslo/v1 and openslo.com/v1 are read",
                document["apiVersion"]
            )),
            ("SLI", _) if documents.iter().any(|it| refers_to(&it["spec"], &name)) => {}
            ("SLI", _) => found.skipped.push(format!("{name}: no SLO refers to this SLI")),
            ("DataSource", _) => found.skipped.push(format!(
                "{name}: a data source's address and credentials belong under `backend` in the settings"
            )),
            ("SLO", Some(objectives)) => {
                for (index, objective) in objectives.iter().enumerate() {
                    let name = if objectives.len() > 1 { format!("{name}-{}", index + 1) } else { name.clone() };
                    match (SloReader { documents, lost: Vec::new(), is_draft: false }).slo(&name, document, objective) {
                        Ok(slo) => found.slos.push(slo),
                        Err(why) => found.skipped.push(format!("{name}: {why}")),
                    }
                }
            }
            ("SLO", None) => found.skipped.push(format!("{name}: it has no `objectives`")),
            _ => found.skipped.push(format!("{name}: a document of kind {kind} has no place in a requirement")),
        }
    }
    found
}

fn refers_to(spec: &Value, sli: &str) -> bool {
    std::iter::once(spec).chain(spec["objectives"].as_array().into_iter().flatten()).any(|it| it["indicatorRef"] == sli)
}

/// Case matters: `m` is a minute, and `M` a month.
fn length(value: &Value) -> Option<Duration> {
    let written = value.as_str()?;
    let units =
        [('m', 1), ('h', 60), ('d', 1440), ('w', 7 * 1440), ('M', 30 * 1440), ('Q', 91 * 1440), ('Y', 365 * 1440)];
    let minutes = units
        .into_iter()
        .find_map(|(unit, minutes)| Some(u64::from(written.strip_suffix(unit)?.parse::<u16>().ok()?) * minutes));
    minutes.filter(|minutes| *minutes > 0).map(Duration::from_mins)
}

struct SloReader<'a> {
    documents: &'a [Value],
    lost: Vec<String>,
    is_draft: bool,
}

impl<'a> SloReader<'a> {
    fn referred(&self, kind: &str, name: &Value) -> &'a Value {
        self.documents
            .iter()
            .find(|it| it["kind"] == kind && it["metadata"]["name"] == *name)
            .map_or(&Value::Null, |it| &it["spec"])
    }

    fn slo(mut self, name: &str, document: &'a Value, objective: &'a Value) -> Result<Slo, &'static str> {
        let spec = &document["spec"];
        name_the_rest(&document["metadata"], "name displayName labels annotations", "metadata.", &mut self.lost);
        let mut carried = Carried::default();
        carried.take_labels(&document["metadata"]["labels"], "metadata.labels", "", &mut self.lost);
        carried.take_annotations(&document["metadata"]["annotations"], "metadata.annotations", &mut self.lost);
        name_the_rest(
            spec,
            "description service indicator indicatorRef timeWindow budgetingMethod objectives",
            "",
            &mut self.lost,
        );
        let known = "displayName op value target targetPercent timeSliceTarget timeSliceWindow indicator indicatorRef";
        name_the_rest(objective, known, "objectives.", &mut self.lost);
        let sli = [objective, spec]
            .into_iter()
            .flat_map(|it| [&it["indicator"]["spec"], self.referred("SLI", &it["indicatorRef"])])
            .find(|it| it.is_object());
        let indicator =
            self.indicator(sli.ok_or("it has no indicator; give the file of its `indicatorRef` too")?, objective)?;
        if indicator.sums_totals_first() {
            self.is_draft = true;
            self.lost.push(
                "its running totals are not plain sums of counters, so it is a draft until its query takes their rates"
                    .into(),
            );
        }
        let indicator = match (text(&spec["budgetingMethod"]).as_str(), length(&objective["timeSliceWindow"])) {
            ("Timeslices", Some(slice)) => {
                let least =
                    text(&objective["timeSliceTarget"]).parse::<f64>().map_err(|_| "it has no `timeSliceTarget`")?;
                let of_slice = indicator.good_share().replace("$window", &short_duration(slice));
                // An idle slice has no share, and is neither good nor bad.
                let range = if slice.as_secs() > 300 { short_duration(slice) } else { "$window".to_owned() };
                Indicator::GoodShare(format!(
                    "avg_over_time((({} >= 0) >= bool {least})[{range}:{}])",
                    enclosed(&of_slice),
                    short_duration(slice)
                ))
            }
            ("Timeslices", None) => return Err("it has no `timeSliceWindow` such as 1m"),
            ("RatioTimeslices", _) => {
                self.lost.push("its time slices become five minutes long".into());
                Indicator::GoodShare(indicator.good_share())
            }
            _ => indicator,
        };
        let words = [&document["metadata"]["displayName"], &objective["displayName"], &spec["description"]].map(text);
        Ok(Slo {
            service: Some(text(&spec["service"])).filter(|it| !it.is_empty()).ok_or("it has no `service`")?,
            name: name.to_owned(),
            description: words.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n"),
            target: percentage(&objective["target"], 100.0)
                .or(percentage(&objective["targetPercent"], 1.0))
                .ok_or("its target is not a share between 0 and 1")?,
            period: self.period(&spec["timeWindow"][0]),
            measure: Measure::Share(indicator),
            by: Vec::new(),
            alerts: true,
            carried,
            is_draft: self.is_draft,
            lost: self.lost,
        })
    }

    fn period(&mut self, window: &Value) -> BudgetPeriod {
        if !window["isRolling"].as_bool().unwrap_or(!window["calendar"].is_object()) {
            if let Some(calendar) = self.calendar(window) {
                return BudgetPeriod::Calendar(calendar);
            }
            self.lost.push("its calendar window is no week, month (1M) or quarter, and becomes a rolling one".into());
        }
        let period = length(&window["duration"]).filter(|period| PERIODS.contains(period));
        if period.is_none() && !window.is_null() {
            self.lost.push(format!(
                "its window of {} is not between an hour and a year (a month is 1M), and becomes 30d",
                window["duration"]
            ));
        }
        period.map(BudgetPeriod::Rolling).unwrap_or_default()
    }

    fn calendar(&mut self, window: &Value) -> Option<Calendar> {
        let (unit, begins) = match window["duration"].as_str()? {
            "1w" | "7d" => (CalendarUnit::Week, "Monday"),
            "1M" => (CalendarUnit::Month, "the 1st"),
            "1Q" | "3M" => (CalendarUnit::Quarter, "the 1st of January, April, July and October"),
            _ => return None,
        };
        let [start, zone] = ["startTime", "timeZone"].map(|key| text(&window["calendar"][key]));
        let is_aligned = |start: DateTime| start == DateTime::from(unit.first_day(start.date()));
        if !(start.is_empty() || start.parse().is_ok_and(is_aligned)) {
            self.lost.push(format!("its periods begin at midnight on {begins}, whatever its `startTime` of {start}"));
        }
        let zone = Zone::named(if zone.is_empty() { "UTC" } else { &zone })
            .map_err(|why| self.lost.push(format!("{}, so its calendar is that of UTC", why.message)));
        Some(Calendar { unit, zone: zone.unwrap_or_default() })
    }

    fn indicator(&mut self, sli: &Value, objective: &Value) -> Result<Indicator, &'static str> {
        let ratio = &sli["ratioMetric"];
        if sli["thresholdMetric"].is_object() {
            let operators = [("lt", "<"), ("lte", "<="), ("gt", ">"), ("gte", ">=")];
            let (_, operator) = operators
                .into_iter()
                .find(|(name, _)| objective["op"] == *name)
                .ok_or("its `op` is not lt, lte, gt or gte")?;
            let limit = text(&objective["value"]).parse::<f64>().map_err(|_| "its `value` is not a number")?;
            self.lost
                .push("its threshold is compared with the query's value every 15 seconds, not with each event".into());
            let query = enclosed(&self.query(sli, "thresholdMetric")?);
            return Ok(Indicator::GoodShare(format!(
                "avg(avg_over_time(({query} {operator} bool {limit})[$window:15s]))"
            )));
        }
        if ratio["raw"].is_object() {
            let query = enclosed(&self.query(ratio, "raw")?);
            return Ok(Indicator::Ratio(if ratio["rawType"] == "failure" { format!("1 - {query}") } else { query }));
        }
        let part_is_good = ratio["good"].is_object();
        let total = self.query(ratio, "total")?;
        let part = self.query(ratio, if part_is_good { "good" } else { "bad" })?;
        let looks_like_a_total = crate::pattern(r"_(total|count|bucket)\b").is_match(&total);
        Ok(Indicator::Events {
            total,
            part,
            part_is_good,
            are_totals: ratio["counter"].as_bool().unwrap_or(looks_like_a_total),
        })
    }

    fn query(&mut self, metrics: &Value, role: &str) -> Result<String, &'static str> {
        let source = &metrics[role]["metricSource"];
        let kind = text(source.get("type").unwrap_or(&self.referred("DataSource", &source["metricSourceRef"])["type"]));
        name_the_rest(&source["spec"], "query promql", &format!("{role}.metricSource.spec."), &mut self.lost);
        // A draft is measured too, and another language is nothing to send to a backend.
        if !LIKE_PROMETHEUS.contains(&kind.to_lowercase().as_str()) {
            let stand_in = format!("todo_{}_query", role.trim_end_matches("Metric"));
            self.is_draft = true;
            self.lost.push(format!(
                "it is a draft until `{stand_in}` is replaced by PromQL for this source of type `{kind}`: {}",
                text(&source["spec"]["query"])
            ));
            return Ok(stand_in);
        }
        let query = ["query", "promql"]
            .iter()
            .find_map(|name| source["spec"][name].as_str())
            .ok_or("its indicator has no `query`")?;
        Ok(with_window(query))
    }
}
