//! One recorded file, known by its content and read a batch at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::telemetry::exposition::{self, ExpositionFormat, Timing};
use crate::telemetry::otlp::{self, Encoding, LogOptions};
use crate::telemetry::{Batch, Protocol, ResourceScope, Time, k6};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const SNIFFED_BYTES: u64 = 4096;
const POINTS_IN_A_BATCH: usize = 2048;

type Batches = Box<dyn Iterator<Item = Result<Batch>>>;

pub struct Recording {
    path: PathBuf,
    batches: std::iter::Fuse<Batches>,
}

impl Recording {
    pub fn open(path: &Path, progress: &ProgressBar) -> Result<Self> {
        Self::open_timed(path, progress, Timing::Recorded)
    }

    /// `timing` is for exposition text.
    pub fn open_timed(path: &Path, progress: &ProgressBar, timing: Timing) -> Result<Self> {
        let batches = batches(path, progress, timing).with_context(|| path.display().to_string())?;
        Ok(Self { path: path.to_owned(), batches: batches.fuse() })
    }

    pub fn of(path: &Path, batches: impl Iterator<Item = Batch> + 'static) -> Self {
        Self { path: path.to_owned(), batches: (Box::new(batches.map(Ok)) as Batches).fuse() }
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        let checked = |batch: Batch| {
            ensure!(
                batch.samples().all(|sample| sample.time() < Time::MAX),
                "a timestamp lies beyond the year 2262; is it in the wrong unit?"
            );
            Ok(batch)
        };
        self.batches
            .next()
            .map(|batch| batch.and_then(checked))
            .transpose()
            .with_context(|| self.path.display().to_string())
    }
}

fn batches(path: &Path, progress: &ProgressBar, timing: Timing) -> Result<Batches> {
    let mut file = BufReader::new(progress.wrap_read(File::open(path)?));
    let bytes: Box<dyn Read> =
        if file.fill_buf()?.starts_with(&GZIP_MAGIC) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let mut head = Vec::new();
    text.by_ref().take(SNIFFED_BYTES).read_to_end(&mut head)?;
    let opening: String = String::from_utf8_lossy(&head).split_whitespace().collect();
    let text = BufReader::new(Cursor::new(head).chain(text));
    // Exposition text can start with a quoted name too, but no colon follows that.
    let first_key =
        opening.strip_prefix("{\"").and_then(|rest| rest.split_once('"')).filter(|(_, rest)| rest.starts_with(':'));
    let is_csv = opening
        .trim_start_matches('"')
        .strip_prefix(k6::CSV_HEADER)
        .is_some_and(|rest| rest.trim_start_matches(['"', ',', ';']).starts_with("timestamp"));
    Ok(match first_key {
        Some(("type" | "metric" | "data", _)) => k6_json(text),
        Some(_) => otlp_json(text),
        None if opening.starts_with("{}") => otlp_json(text),
        None if is_csv => {
            let mut decoder = k6::CsvDecoder::new(text)?;
            in_batches(move |batch| Ok(decoder.row(batch)?))
        }
        None => Box::new(std::iter::once(exposition_text(text, timing))),
    })
}

/// `add_next` adds one line's samples to a batch, and says whether there was a line.
fn in_batches(mut add_next: impl FnMut(&mut Batch) -> Result<bool> + 'static) -> Batches {
    let mut fill = move || {
        let mut batch = Batch::new(Protocol::Recording);
        while batch.len() < POINTS_IN_A_BATCH && add_next(&mut batch)? {}
        Ok((!batch.is_empty()).then_some(batch))
    };
    Box::new(std::iter::from_fn(move || fill().transpose()))
}

fn k6_json(mut text: impl BufRead + 'static) -> Batches {
    let mut decoder = k6::JsonDecoder::default();
    let mut line = Vec::new();
    let mut number = 0_u64;
    in_batches(move |batch| {
        line.clear();
        number += 1;
        text.read_until(b'\n', &mut line)?;
        decoder.line(&line, batch).with_context(|| format!("line {number} is not k6's JSON output"))?;
        Ok(!line.is_empty())
    })
}

/// One document, or several in a row, as the Collector writes them.
fn otlp_json(text: impl Read + 'static) -> Batches {
    let documents = serde_json::Deserializer::from_reader(text).into_iter::<Box<RawValue>>().zip(1_u64..);
    Box::new(documents.flat_map(|(document, number)| {
        let decoded = document
            .map_err(Into::into)
            .and_then(|it| otlp_document(it.get()).with_context(|| format!("JSON document {number}")));
        decoded.map_or_else(|error| vec![Err(error)], |batches| batches.into_iter().map(Ok).collect())
    }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OtlpSignals {
    #[serde(alias = "resource_metrics")]
    resource_metrics: Option<IgnoredAny>,
    #[serde(alias = "resource_spans")]
    resource_spans: Option<IgnoredAny>,
    #[serde(alias = "resource_logs")]
    resource_logs: Option<IgnoredAny>,
}

fn otlp_document(document: &str) -> Result<Vec<Batch>> {
    let OtlpSignals { resource_metrics, resource_spans, resource_logs } = serde_json::from_str(document)?;
    if resource_metrics.or(resource_spans).or(resource_logs).is_none() && document.contains('"') {
        bail!("this is JSON, but not OTLP or the output of `k6 run --out json`");
    }
    let metrics = resource_metrics.map(|_| otlp::decode_metrics(document.as_bytes(), Encoding::Json));
    let spans = resource_spans.map(|_| otlp::decode_traces(document.as_bytes(), Encoding::Json));
    let logs = resource_logs.map(|_| otlp::decode_logs(document.as_bytes(), Encoding::Json, LogOptions::default()));
    Ok(metrics.into_iter().chain(spans).chain(logs).collect::<Result<_, _>>()?)
}

/// The text formats are ordered by series and not by time, so they are read whole.
fn exposition_text(mut text: impl Read, timing: Timing) -> Result<Batch> {
    let mut body = Vec::new();
    text.read_to_end(&mut body)?;
    let (format, read_as) = match body.trim_ascii_end().ends_with(b"# EOF") {
        true => (ExpositionFormat::OpenMetrics, "OpenMetrics"),
        false => (
            ExpositionFormat::Text,
            "Prometheus text, since it is neither JSON nor k6's CSV and does not end with `# EOF`",
        ),
    };
    let mut batch = Batch::new(Protocol::Recording);
    exposition::decode(&body, format, timing, &mut batch, ResourceScope::default())
        .map_err(|error| anyhow!("{error} (read as {read_as})"))?;
    // Seconds since 2001, taken for milliseconds, fall in early 1970.
    let mistaken_seconds = Time::from_millis(1_000_000_000)..Time::from_millis(10_000_000_000);
    ensure!(
        format == ExpositionFormat::OpenMetrics
            || !batch.samples().any(|sample| mistaken_seconds.contains(&sample.time())),
        "the timestamps are in seconds, as in OpenMetrics, but `# EOF` is missing; the file may be cut short"
    );
    Ok(batch)
}
