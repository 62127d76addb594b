use hashbrown::HashMap;

use super::{ExpositionFormat, Timing, apply_created, line};
use crate::telemetry::bucket_run::BucketRun;
use crate::telemetry::interner::Interner;
use crate::telemetry::{Batch, FamilyType, Malformed, MetadataCache, MetricRef, Point, ResourceScope, Time, Value};

struct TextDecoder<'a, 'b> {
    batch: &'b mut Batch,
    resource_scope: ResourceScope,
    format: ExpositionFormat,
    timing: Timing,
    families: MetadataCache,
    labels: Interner<&'a str>,
    run: BucketRun<'a>,
    /// The last line's.
    timestamp: Option<&'a str>,
    /// By name, for those that are written without quotes.
    metrics: HashMap<&'a str, MetricRef>,
}

pub fn decode(
    body: &[u8],
    format: ExpositionFormat,
    timing: Timing,
    batch: &mut Batch,
    resource_scope: ResourceScope,
) -> Result<(), Malformed> {
    let text = simdutf8::compat::from_utf8(body).map_err(|error| Malformed(format!("not UTF-8 text: {error}")))?;
    if format == ExpositionFormat::OpenMetrics && !text.trim_end().ends_with("# EOF") {
        return Err(Malformed("OpenMetrics text must end with `# EOF`; this may be cut short".into()));
    }
    if format == ExpositionFormat::Text
        && text.rsplit('\n').next().is_some_and(|last| last.starts_with("# TYPE") || last.starts_with("# HELP"))
    {
        return Err(Malformed(
            "it ends inside a comment, as if its newlines were lost; with curl, use --data-binary".into(),
        ));
    }
    let mut decoder = TextDecoder {
        batch,
        resource_scope,
        format,
        timing,
        families: MetadataCache::default(),
        labels: Interner::default(),
        run: BucketRun::default(),
        timestamp: None,
        metrics: HashMap::new(),
    };
    let mut rest = text;
    for number in 1_u64.. {
        let read = decoder.next_line(&mut rest);
        decoder.batch.check_size()?;
        read.map_err(|why| Malformed(format!("line {number}: {why}")))?;
        if rest.is_empty() {
            break;
        }
    }
    apply_created(batch);
    Ok(())
}

impl<'a> TextDecoder<'a, '_> {
    fn next_line(&mut self, rest: &mut &'a str) -> Result<(), &'static str> {
        let text = *rest;
        let count = |after_labels: &[u8]| {
            let (count, timestamp, after) = line::end_of_line(text.get(text.len() - after_labels.len()..)?)?;
            *rest = after;
            (timestamp == self.timestamp).then_some(count)
        };
        if self.run.take(text.as_bytes(), self.batch, |_| None, count).is_some() {
            return Ok(());
        }
        let (line, later) = line::split(text);
        *rest = later;
        let line = line.trim_ascii();
        match line.strip_prefix('#') {
            Some(comment) => self.comment(comment.trim_ascii_start()),
            None if line.is_empty() => Ok(()),
            None => self.sample(line),
        }
    }

    fn comment(&mut self, comment: &'a str) -> Result<(), &'static str> {
        if let Some((keyword @ ("TYPE" | "UNIT"), rest)) = comment.split_once([' ', '\t']) {
            let (name, text) = line::described(rest)?;
            let family = self.families.family(&name);
            match keyword {
                "TYPE" => family.declared_type = FamilyType::named(text),
                _ => text.clone_into(&mut family.unit),
            }
            self.metrics = HashMap::new();
            self.run.note(&[], None);
        }
        Ok(())
    }

    fn sample(&mut self, line: &'a str) -> Result<(), &'static str> {
        let before_labels = memchr::memchr2(b'{', b' ', line.as_bytes()).map(|end| &line[..end]);
        let known = before_labels.and_then(|name| Some((name, *self.metrics.get(name)?)));
        let sample = line::sample(line, known.map(|(name, _)| name), &mut self.labels, self.batch)?;
        // A push is searched for repeated series, and a recording is sorted, sample by sample.
        let edge = sample.edge.filter(|_| matches!(self.timing, Timing::Scraped(_)));
        self.run.note(&line.as_bytes()[..sample.series_length], edge);
        self.timestamp = sample.timestamp;
        let own_time =
            sample.timestamp.map(|text| self.timestamp(text).ok_or("the timestamp is not valid in this format"));
        let time = self.timing.time(own_time.transpose()?)?;
        let metric = known.map(|(_, metric)| metric).unwrap_or_else(|| {
            let (kind, unit) = self.families.kind_and_unit(&sample.name);
            let metric = self.batch.metric(self.resource_scope, &sample.name, unit, kind);
            self.metrics.extend(before_labels.filter(|name| *name == sample.name).map(|name| (name, metric)));
            metric
        });
        self.batch.push(metric, Point::at(time, Value::Number(sample.value)));
        Ok(())
    }

    fn timestamp(&self, text: &str) -> Option<Time> {
        match self.format {
            ExpositionFormat::Text | ExpositionFormat::Protobuf => text.parse().ok().map(Time::from_millis),
            ExpositionFormat::OpenMetrics => exact_seconds(text)
                .or_else(|| text.parse().ok().filter(|seconds: &f64| seconds.is_finite()).map(Time::from_secs_f64)),
        }
    }
}

/// Reads plain decimal seconds to the nanosecond, which a float would round.
fn exact_seconds(text: &str) -> Option<Time> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(9);
    let nanos = digits.fold(0, |nanos, digit| nanos * 10 + u64::from(digit - b'0'));
    Some(Time::from_secs(whole.parse().ok()?) + std::time::Duration::from_nanos(nanos))
}
