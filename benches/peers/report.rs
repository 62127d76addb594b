//! Figures and ratios, a line each.

use std::fmt::Display;
use std::time::Duration;

use crate::process::Usage;

pub fn figure(what: &str, value: impl Display) {
    println!("  {what:<58} {value}");
}

pub fn cost(who: &str, usage: Usage, count: usize, of: &str) {
    figure(who, format!("{:.0} ns a {of}, {:.0} MiB at the peak", usage.nanos_each(count), usage.peak_mib));
}

pub fn writing(what: &str, usage: Usage, took: Duration) {
    figure(what, format!("{:.3} MB/s", usage.written_mb / took.as_secs_f64()));
}

pub fn ratio(what: &str, ratio: f64) {
    figure(what, format!("{ratio:.2}×"));
}

pub fn median<T: Copy + PartialOrd>(figures: impl IntoIterator<Item = T>) -> T {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(|a, b| a.partial_cmp(b).expect("no figure is NaN"));
    figures[figures.len() / 2]
}
