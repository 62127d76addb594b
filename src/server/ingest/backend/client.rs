//! The Prometheus HTTP API.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use reqwest::{RequestBuilder, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::config::BackendConfig;
use crate::engine::{QueryError, ResultRow};
use crate::http_client::{self, ClientOptions, HttpError, Redirects, RenewingClient};
use crate::objective::{Model, Objective};
use crate::promql::{BackendQuery, Schema, TARGET_INFO};
use crate::telemetry::{Bucket, Labels, Time};
use crate::text::printable;

const MAX_ANSWER_BYTES: usize = 32 << 20;
const MAX_REASON_CHARS: usize = 300;
/// At how many times a backtest asks whether a metric is a native histogram.
const PROBES: u32 = 200;
const MAX_NAMES: usize = 1000;

pub struct Client {
    pub settings: BackendConfig,
    http: RenewingClient,
}

#[derive(Deserialize)]
struct PrometheusResponse<T> {
    data: Option<T>,
    #[serde(default)]
    warnings: Vec<String>,
    /// VictoriaMetrics says so here.
    #[serde(default, rename = "isPartial")]
    is_partial: bool,
}

#[derive(Deserialize)]
struct QueryData {
    #[serde(rename = "resultType")]
    kind: String,
    result: Box<serde_json::value::RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResultSeries {
    metric: Arc<Labels>,
    value: Option<(f64, QuotedNumber)>,
    values: Vec<(f64, QuotedNumber)>,
    histogram: Option<(f64, ResultHistogram)>,
    histograms: Vec<(f64, ResultHistogram)>,
}

#[derive(Deserialize)]
struct ResultHistogram {
    sum: QuotedNumber,
    #[serde(default)]
    buckets: Vec<(u8, QuotedNumber, QuotedNumber, QuotedNumber)>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct QuotedNumber(f64);

impl TryFrom<String> for QuotedNumber {
    type Error = std::num::ParseFloatError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

fn seconds(time: Time) -> String {
    format!("{:.3}", time.timestamp().as_duration().as_secs_f64())
}

fn range_form(times: &RangeInclusive<Time>, step: Duration) -> Vec<(&'static str, String)> {
    vec![("start", seconds(*times.start())), ("end", seconds(*times.end())), ("step", step.as_secs_f64().to_string())]
}

fn brief(text: &str) -> String {
    printable(&text.trim().chars().take(MAX_REASON_CHARS).collect::<String>())
}

fn unreadable(_: serde_json::Error) -> QueryError {
    QueryError::Outage("its answer is not one of the Prometheus API; is a path prefix missing from the url?".into())
}

impl Client {
    pub fn new(settings: BackendConfig) -> Result<Self> {
        settings.credentials.check()?;
        let options = ClientOptions {
            tls: settings.tls.clone(),
            // A redirect would take the tenant, or a query, to somewhere that nobody has named.
            redirects: Redirects::Refuse,
            timeout: Some(settings.timeout),
            tenant: settings.tenant.clone(),
            ..ClientOptions::default()
        };
        let http = RenewingClient::new(options);
        http.current()?;
        Ok(Self { settings, http })
    }

    /// The query for an objective, from the names that the backend has in `times`.
    pub async fn question(
        &self,
        model: &Model,
        objective: &Objective,
        times: RangeInclusive<Time>,
    ) -> Result<BackendQuery, QueryError> {
        let schema =
            if objective.query.is_none() { self.look_up(model, objective, times).await? } else { Schema::default() };
        Ok(BackendQuery::of(objective, model, schema))
    }

    async fn look_up(
        &self,
        model: &Model,
        objective: &Objective,
        times: RangeInclusive<Time>,
    ) -> Result<Schema, QueryError> {
        let list = async |path, selectors: Vec<String>| {
            let mut form = vec![("start", seconds(*times.start() - objective.window)), ("end", seconds(*times.end()))];
            form.extend(selectors.into_iter().map(|selector| ("match[]", selector)));
            let mut list: Vec<String> = self.send(self.http()?.get(self.at(path)).query(&form)).await?;
            list.truncate(MAX_NAMES);
            Ok(list)
        };
        let mut schema = Schema { labels: list("labels", vec![objective.name_pattern()]).await?, ..Schema::default() };
        if schema.labels.is_empty() {
            return Ok(schema);
        }
        schema.target_labels = list("labels", vec![TARGET_INFO.into()]).await?;
        if schema.needs_quotes() && !self.has_rows(r#"sum by ("a.b") (vector(1))"#, &times).await? {
            schema.escapes_labels = self.has_rows(r"sum by (a\.b) (vector(1))", &times).await?;
            if !schema.escapes_labels {
                schema.forget_odd_labels();
            }
        }
        schema.names = list("label/__name__/values", objective.name_patterns(model, &schema)).await?;
        for (name, probe) in objective.native_probes(model, &schema) {
            if self.has_rows(&probe, &times).await? {
                schema.native.push(name);
            }
        }
        Ok(schema)
    }

    /// A backend that does not know what the query uses has none.
    async fn has_rows(&self, query: &str, times: &RangeInclusive<Time>) -> Result<bool, QueryError> {
        let step = (times.end().since(*times.start()) / PROBES).max(Duration::from_secs(60));
        let first = *times.end() - step * times.end().since(*times.start()).div_duration_f64(step) as u32;
        match self.fetch_series("query_range", query, &range_form(&(first..=*times.end()), step)).await {
            Err(QueryError::Refused(_)) => Ok(false),
            answer => answer.map(|series| !series.is_empty()),
        }
    }

    pub async fn query_instant(&self, query: &BackendQuery, time: Time) -> Result<Vec<ResultRow>, QueryError> {
        let rows = self.fetch_rows("query", query, vec![("time", seconds(time))]).await?;
        Ok(rows.into_iter().map(|(_, row)| row).collect())
    }

    pub async fn ask_over(
        &self,
        query: &BackendQuery,
        times: RangeInclusive<Time>,
        step: Duration,
    ) -> Result<Vec<(Time, ResultRow)>, QueryError> {
        self.fetch_rows("query_range", query, range_form(&times, step)).await
    }

    async fn fetch_series(
        &self,
        path: &str,
        query: &str,
        form: &[(&str, String)],
    ) -> Result<Vec<ResultSeries>, QueryError> {
        let form = [form, &[("query", query.to_owned())]].concat();
        let QueryData { kind, result } = self.send(self.http()?.post(self.at(path)).form(&form)).await?;
        let result = result.get();
        match kind.as_str() {
            "scalar" => {
                serde_json::from_str(result).map(|value| vec![ResultSeries { value, ..ResultSeries::default() }])
            }
            "vector" => serde_json::from_str(result),
            "matrix" if path == "query_range" => serde_json::from_str(result),
            _ => return Err(QueryError::Refused("it gives no single value".into())),
        }
        .map_err(unreadable)
    }

    async fn fetch_rows(
        &self,
        path: &str,
        query: &BackendQuery,
        form: Vec<(&str, String)>,
    ) -> Result<Vec<(Time, ResultRow)>, QueryError> {
        let mut all = Vec::new();
        for request in &query.requests {
            let answer = self.fetch_series(path, &request.text, &form).await?;
            all.extend(
                answer
                    .into_iter()
                    .map(|it| ResultSeries { metric: query.read_labels(request, &it.metric).into(), ..it }),
            );
        }
        Ok(Self::rows_of(all))
    }

    pub async fn metric_names(&self, times: &RangeInclusive<Time>) -> Result<Vec<String>, QueryError> {
        let form = [("start", seconds(*times.start())), ("end", seconds(*times.end()))];
        self.send(self.http()?.get(self.at("label/__name__/values")).query(&form)).await
    }

    /// Any PromQL, at each step of `times`.
    pub async fn ask(
        &self,
        text: &str,
        times: RangeInclusive<Time>,
        step: Duration,
    ) -> Result<Vec<(Time, ResultRow)>, QueryError> {
        let (path, form) = match times.start() == times.end() {
            true => ("query", vec![("time", seconds(*times.end()))]),
            false => ("query_range", range_form(&times, step)),
        };
        self.fetch_series(path, text, &form).await.map(Self::rows_of)
    }

    fn rows_of(all: Vec<ResultSeries>) -> Vec<(Time, ResultRow)> {
        let mut rows = Vec::new();
        for ResultSeries { metric, value, values, histogram, histograms } in all {
            let row = |time, value, buckets| {
                (Time::from_secs_f64(time), ResultRow { labels: Arc::clone(&metric), value, buckets })
            };
            rows.extend(value.into_iter().chain(values).map(|(time, value)| row(time, value.0, None)));
            for (time, ResultHistogram { sum, buckets }) in histogram.into_iter().chain(histograms) {
                let buckets = buckets.iter().map(|(_, lower, upper, count)| Bucket {
                    lower: lower.0,
                    upper: upper.0,
                    count: count.0,
                });
                rows.push(row(
                    time,
                    sum.0,
                    Some(buckets.filter(|it| it.lower <= it.upper && it.count.is_finite()).collect()),
                ));
            }
        }
        rows
    }

    fn http(&self) -> Result<reqwest::Client, QueryError> {
        self.http.current().map_err(|error| QueryError::Outage(format!("{error:#}")))
    }

    fn at(&self, path: &str) -> Url {
        let mut url = self.settings.url.clone();
        url.set_path(&format!("{}/api/v1/{path}", self.settings.url.path().trim_end_matches('/')));
        url
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, QueryError> {
        let failed = |error| match error {
            HttpError::TooLarge { limit } => QueryError::Refused(format!("its answer is over {} MiB", limit >> 20)),
            HttpError::Request(error) if error.is_timeout() => {
                QueryError::Outage(format!("no answer came within {:?}", self.settings.timeout))
            }
            HttpError::Request(error) => QueryError::Outage(format!("{:#}", anyhow::Error::from(error))),
        };
        let signed =
            self.settings.credentials.sign(request).map_err(|error| QueryError::Outage(format!("{error:#}")))?;
        let mut response = http_client::send(signed).await.map_err(failed)?;
        let mut body = Vec::new();
        http_client::download(&mut response, MAX_ANSWER_BYTES, &mut body).await.map_err(failed)?;
        let status = response.status();
        if !status.is_success() {
            let reason =
                serde_json::from_slice::<serde_json::Value>(&body).ok().and_then(|it| it["error"].as_str().map(brief));
            // VictoriaMetrics gives its own time-outs the status of a bad query.
            // So does Thanos with a store that is down.
            let is_overloaded = |why: &str| {
                crate::pattern("(?i)time.?out|timed out|deadline").is_match(why.rsplit(": ").next().unwrap_or(why))
                    || crate::pattern("rpc error: code = (Aborted|Unavailable)|No StoreAPIs").is_match(why)
            };
            return Err(match (status.as_u16(), reason) {
                (400 | 422, Some(why)) if !is_overloaded(&why) => QueryError::Refused(why),
                (_, why) => QueryError::Outage(format!(
                    "it answers {status}{}",
                    why.map(|why| format!(": {why}")).unwrap_or_default()
                )),
            });
        }
        let PrometheusResponse { data, warnings, is_partial } = serde_json::from_slice(&body).map_err(unreadable)?;
        match (data, warnings.iter().find(|warning| !warning.starts_with("PromQL info"))) {
            (_, Some(warning)) if warning.starts_with("PromQL warning") => Err(QueryError::Refused(brief(warning))),
            (_, Some(warning)) => Err(QueryError::Outage(format!("its answer may be partial: {}", brief(warning)))),
            (Some(data), None) if !is_partial => Ok(data),
            _ => Err(QueryError::Outage("its answer is partial".into())),
        }
    }
}
