//! What `k6 run --out json` writes: a line for each metric, and then a line for each point.

use std::borrow::Cow;
use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::Deserialize;

use crate::telemetry::{Batch, Kind, Malformed, Time};

#[derive(Deserialize)]
struct JsonLine<'a> {
    #[serde(rename = "type")]
    line_type: LineType,
    #[serde(borrow)]
    metric: Text<'a>,
    data: LineData<'a>,
}

#[derive(Deserialize)]
enum LineType {
    Metric,
    Point,
}

#[derive(Deserialize)]
struct LineData<'a> {
    #[serde(rename = "type", borrow)]
    metric_type: Option<Text<'a>>,
    contains: Option<Text<'a>>,
    time: Option<Time>,
    value: Option<f64>,
    tags: Option<BTreeMap<Text<'a>, Text<'a>>>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Default)]
pub struct JsonDecoder {
    declared: HashMap<String, (Kind, &'static str)>,
}

impl JsonDecoder {
    pub fn line(&mut self, line: &[u8], batch: &mut Batch) -> Result<(), Malformed> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let JsonLine { line_type, metric: Text(name), data } =
            serde_json::from_slice(line).map_err(Malformed::because)?;
        match line_type {
            LineType::Metric => drop(self.declared.insert(name.into_owned(), data.kind_and_unit()?)),
            LineType::Point => {
                let (time, value) =
                    data.time.zip(data.value).ok_or_else(|| Malformed("a point needs a time and a value".into()))?;
                for (tag, value) in data.tags.iter().flatten() {
                    batch.label(&tag.0, &value.0);
                }
                let declared = self.declared.get(name.as_ref()).copied();
                super::push(batch, &name, declared.unwrap_or_else(|| super::built_in(&name)), time, value);
            }
        }
        Ok(())
    }
}

impl LineData<'_> {
    fn kind_and_unit(&self) -> Result<(Kind, &'static str), Malformed> {
        let [metric_type, contains] =
            [&self.metric_type, &self.contains].map(|text| text.as_ref().map_or("", |text| &text.0));
        let kind = match metric_type {
            "trend" => Kind::Measurements,
            "counter" => Kind::Increments,
            "rate" => Kind::Flags,
            "gauge" => Kind::Gauge,
            other => return Err(Malformed(format!("{other:?} is not a k6 metric type"))),
        };
        let unit = match contains {
            "time" => "ms",
            "data" => "By",
            _ => "",
        };
        Ok((kind, unit))
    }
}
