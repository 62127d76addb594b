//! What `k6 run --out csv` writes. It has no types or units.

use std::io::Read;

use csv::{Reader, StringRecord};

use crate::telemetry::{Batch, Malformed, Time};

/// The first column's name.
pub const CSV_HEADER: &str = "metric_name";

pub struct CsvDecoder<R> {
    reader: Reader<R>,
    columns: StringRecord,
    row: StringRecord,
}

impl<R: Read> CsvDecoder<R> {
    pub fn new(text: R) -> Result<Self, Malformed> {
        let mut reader = Reader::from_reader(text);
        let columns = reader.headers().map_err(Malformed::because)?.clone();
        if !columns.iter().take(3).eq([CSV_HEADER, "timestamp", "metric_value"]) {
            return Err(Malformed(
                "k6's CSV starts with `metric_name,timestamp,metric_value`, with commas between".into(),
            ));
        }
        Ok(Self { reader, columns, row: StringRecord::new() })
    }

    /// Adds the next row to `batch`, and says whether there was one.
    pub fn row(&mut self, batch: &mut Batch) -> Result<bool, Malformed> {
        if !self.reader.read_record(&mut self.row).map_err(Malformed::because)? {
            return Ok(false);
        }
        let [name, time, number] = [0, 1, 2].map(|column| self.row.get(column).unwrap_or_default());
        let unreadable = |text: &str, what| {
            Malformed(format!("line {}: {text:?} is not {what}", self.row.position().map_or(0, csv::Position::line)))
        };
        let time = timestamp(time).ok_or_else(|| unreadable(time, "a timestamp"))?;
        let value = number.parse().map_err(|_| unreadable(number, "a number"))?;
        for (column, cell) in self.columns.iter().zip(&self.row).skip(3) {
            match column {
                "extra_tags" => {
                    for (tag, value) in cell.split('&').filter_map(|tag| tag.split_once('=')) {
                        batch.label(tag, value);
                    }
                }
                "metadata" => {}
                tag => batch.label(tag, cell),
            }
        }
        super::push(batch, name, super::built_in(name), time, value);
        Ok(true)
    }
}

/// k6's `timeFormat` is RFC 3339, or a count of seconds, or of thousandths of them down to nanoseconds.
/// A date of this century has ten digits in seconds, so the length gives the unit.
fn timestamp(text: &str) -> Option<Time> {
    match (text.parse::<i64>(), text.len()) {
        (Ok(count), digits @ (10 | 13 | 16 | 19)) => {
            count.checked_mul(10_i64.pow(19 - digits as u32)).map(Time::from_nanos)
        }
        _ => text.parse().ok(),
    }
}
