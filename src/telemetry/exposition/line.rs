//! The grammar of one line of exposition text.

use std::borrow::Cow;

use crate::telemetry::Batch;
use crate::telemetry::batch::Label;
use crate::telemetry::bucket_run::EdgeLocation;
use crate::telemetry::interner::Interner;

pub struct SampleLine<'a> {
    pub name: Cow<'a, str>,
    /// How many bytes the name and labels take, and where among them `le` is.
    pub series_length: usize,
    pub edge: Option<EdgeLocation>,
    pub value: f64,
    pub timestamp: Option<&'a str>,
}

const MAX_LABELS: usize = 256;

type Parsed<T> = Result<T, &'static str>;

/// Reads `name{labels} value [timestamp] [# exemplar]`, and attaches its labels in `batch`.
/// `known_name` is the start of the line, if that is known to be a name without quotes.
pub fn sample<'a>(
    line: &'a str,
    known_name: Option<&'a str>,
    labels: &mut Interner<&'a str>,
    batch: &mut Batch,
) -> Parsed<SampleLine<'a>> {
    let mut name = known_name.map(Cow::Borrowed);
    let mut rest = &line[known_name.map_or(0, str::len)..];
    name = name.or_else(|| bare_name(&mut rest).map(Cow::Borrowed));
    let mut edge = None;
    if eat(&mut rest, '{') {
        edge = label_list(line, &mut rest, &mut name, labels, batch)?;
    } else if !rest.starts_with([' ', '\t']) {
        return Err("expected a metric name, then a space and a value");
    }
    let name = name.filter(|name| !name.is_empty()).ok_or("expected a metric name")?;
    let (value, timestamp) = value_and_timestamp(rest)?;
    Ok(SampleLine { name, series_length: line.len() - rest.len(), edge, value, timestamp })
}

/// The first line of `text`, and the others.
#[inline]
pub fn split(text: &str) -> (&str, &str) {
    memchr::memchr(b'\n', text.as_bytes()).map_or((text, ""), |end| (&text[..end], &text[end + 1..]))
}

/// Reads the value and timestamp that `text` begins with. Returns them and the lines after.
#[inline(always)]
pub fn end_of_line(text: &str) -> Option<(f64, Option<&str>, &str)> {
    // Most are a space and a whole number, which is read while the line's end is looked for.
    let after_space = if let [b' ', rest @ ..] = text.as_bytes() { rest } else { &[] };
    let digits = after_space.iter().take(15).take_while(|byte| byte.is_ascii_digit());
    let (whole, end) = digits.fold((0, 1), |(whole, end), digit| (whole * 10 + i64::from(digit - b'0'), end + 1));
    if end > 1 && text.as_bytes().get(end) == Some(&b'\n') {
        return Some((whole as f64, None, &text[end + 1..]));
    }
    let (line, after) = split(text);
    value_and_timestamp(line).ok().map(|(value, timestamp)| (value, timestamp, after))
}

#[inline]
fn value_and_timestamp(rest: &str) -> Parsed<(f64, Option<&str>)> {
    // Most values are small whole numbers with nothing after them, which are quicker to read.
    if let Ok(whole) = rest.trim_ascii_start().parse::<u32>() {
        return Ok((whole.into(), None));
    }
    let mut fields = rest.split_ascii_whitespace().take_while(|field| *field != "#");
    let value = fields.next().and_then(|value| value.parse().ok()).ok_or("expected a number as the value")?;
    let timestamp = fields.next();
    if fields.next().is_some() {
        return Err("expected nothing after the timestamp");
    }
    Ok((value, timestamp))
}

/// Reads the `name rest` that follows `# TYPE` or `# UNIT`.
pub fn described(mut text: &str) -> Parsed<(Cow<'_, str>, &str)> {
    let name = any_name(&mut text)?;
    Ok((name, text.trim()))
}

/// `rest` is the end of `line`.
fn label_list<'a>(
    line: &str,
    rest: &mut &'a str,
    name: &mut Option<Cow<'a, str>>,
    labels: &mut Interner<&'a str>,
    batch: &mut Batch,
) -> Parsed<Option<EdgeLocation>> {
    let mut edge = None;
    labels.begin_series();
    while !eat(rest, '}') {
        let start = line.len() - rest.len();
        let label = match labels.repeated(|sent| rest.starts_with(sent)) {
            Some((sent, label)) => {
                *rest = &rest[sent.len()..];
                Some(label)
            }
            None => item(rest, name, labels, batch)?,
        };
        if let Some(label) = label {
            batch.attach(label);
            edge = batch.edge(label).map(|_| EdgeLocation { label, bytes: start..line.len() - rest.len() }).or(edge);
        }
        if labels.count() > MAX_LABELS {
            return Err("a series may have at most 256 labels");
        }
        if !eat(rest, ',') && !rest.trim_ascii_start().starts_with('}') {
            return Err("expected `,` or `}` after a label");
        }
    }
    if labels.has_repeated_name(batch) { Err("a label is given twice") } else { Ok(edge) }
}

/// Reads a label, or the metric's name in quotes.
fn item<'a>(
    rest: &mut &'a str,
    name: &mut Option<Cow<'a, str>>,
    labels: &mut Interner<&'a str>,
    batch: &mut Batch,
) -> Parsed<Option<Label>> {
    let start = *rest;
    let label = any_name(rest)?;
    if eat(rest, '=') {
        let value = quoted(rest)?;
        let sent = &start[..start.len() - rest.len()];
        labels.other_label(sent, batch, |batch| Ok(batch.intern(&label, &value))).map(Some)
    } else if start.trim_ascii_start().starts_with('"') && name.is_none() {
        *name = Some(label);
        Ok(None)
    } else {
        Err("expected `=` after a label name")
    }
}

#[inline]
fn eat(rest: &mut &str, expected: char) -> bool {
    rest.trim_ascii_start().strip_prefix(expected).map(|after| *rest = after).is_some()
}

fn any_name<'a>(rest: &mut &'a str) -> Parsed<Cow<'a, str>> {
    match bare_name(rest) {
        Some(name) => Ok(Cow::Borrowed(name)),
        None => quoted(rest).map_err(|_| "expected a name"),
    }
}

fn bare_name<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = rest.trim_ascii_start();
    let length = text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':')).count();
    if length == 0 || text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let (name, after) = text.split_at(length);
    *rest = after;
    Some(name)
}

fn quoted<'a>(rest: &mut &'a str) -> Parsed<Cow<'a, str>> {
    if !eat(rest, '"') {
        return Err("expected a value in double quotes");
    }
    let mut unescaped = String::new();
    loop {
        let stop = memchr::memchr2(b'"', b'\\', rest.as_bytes()).ok_or("a quote is not closed")?;
        let (text, from_stop) = rest.split_at(stop);
        *rest = &from_stop[1..];
        if from_stop.starts_with('"') {
            return Ok(if unescaped.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(unescaped + text) });
        }
        unescaped.push_str(text);
        let escaped = match rest.bytes().next() {
            Some(b'n') => '\n',
            Some(b'"') => '"',
            Some(b'\\') => '\\',
            // Any other backslash stands for itself.
            _ => {
                unescaped.push('\\');
                continue;
            }
        };
        unescaped.push(escaped);
        *rest = &rest[1..];
    }
}
