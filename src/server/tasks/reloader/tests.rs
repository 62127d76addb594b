//! The grace period, on a virtual clock.

use std::fs;

use super::*;

const TEXT: &str = "id: REQ-NFR-PERF-001
status: approved
non_functional:
  homeostasis:
    target_state:
      metrics:
        - name: load
          threshold: {operator: '<', value: 100, unit: jobs}
        - name: lag
          threshold: {operator: '<', value: 9, unit: s}
          telemetry:
            window: 10m
            select: queue_lag
";
const WHOLE: &str = "load 300s, lag 600s queue_lag";

struct Watched {
    folder: tempfile::TempDir,
    watcher: Watcher,
    monitored: String,
}

fn described(loaded: &Loaded) -> String {
    let describe = |it: &objective::Objective| {
        let selector = it.source.selector.as_ref().map_or("", |selector| &selector.text);
        format!("{} {:?} {selector}", it.name, it.window).trim().to_owned()
    };
    let models = loaded.compiled.models.iter().filter(|model| model.key.as_str() == "REQ-NFR-PERF-001");
    models.flat_map(|model| &model.objectives).map(describe).collect::<Vec<_>>().join(", ")
}

impl Watched {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.yml"), TEXT).unwrap();
        fs::write(folder.path().join("b.yml"), TEXT.replace("001", "002")).unwrap();
        let (watcher, loaded) = Watcher::start(folder.path(), LastGood::default(), |_| {}).unwrap();
        Self { folder, watcher, monitored: described(&loaded) }
    }

    /// `None` removes the file.
    fn edit(&mut self, text: Option<&str>, now: Instant) -> &str {
        let path = self.folder.path().join("a.yml");
        text.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        self.monitored = described(&self.watcher.poll(true, now).unwrap());
        &self.monitored
    }

    fn at(&mut self, now: Instant) -> &str {
        if let Some(loaded) = self.watcher.poll(false, now) {
            self.monitored = described(&loaded);
        }
        &self.monitored
    }
}

fn seconds() -> impl Fn(u64) -> Instant {
    let start = Instant::now();
    move |second| start + Duration::from_secs(second)
}

fn up_to(word: &str) -> Option<&'static str> {
    Some(&TEXT[..TEXT.find(word).unwrap()])
}

#[test]
fn a_file_that_is_cut_anywhere_changes_nothing() {
    let mut watched = Watched::new();
    let second = seconds();
    for length in 0..TEXT.len() {
        assert_eq!(watched.edit(Some(&TEXT[..length]), second(0)), WHOLE, "{}", &TEXT[..length]);
    }
}

#[test]
fn a_removal_counts_after_thirty_seconds() {
    let without_window = TEXT.replace("            window: 10m\n", "");
    let renamed = TEXT.replace("name: load", "name: jobs");
    for (text, left) in [
        (None, ""),
        (up_to("- name: lag"), "load 300s"),
        (Some(&*without_window), "load 300s, lag 300s queue_lag"),
        (Some(&*renamed), "jobs 300s, lag 600s queue_lag"),
    ] {
        let mut watched = Watched::new();
        let second = seconds();
        assert_eq!(watched.edit(text, second(0)), WHOLE);
        assert_eq!(watched.at(second(29)), WHOLE);
        assert_eq!(watched.at(second(30)), left);
        assert!(watched.watcher.poll(false, second(99)).is_none());
    }
}

#[test]
fn each_loss_has_a_whole_grace_period() {
    let mut watched = Watched::new();
    let second = seconds();
    watched.edit(None, second(0));
    watched.edit(Some(TEXT), second(4));
    assert_eq!(watched.edit(None, second(40)), WHOLE);
    assert_eq!(watched.edit(up_to("- name: lag"), second(60)), WHOLE);
    assert_eq!(watched.at(second(89)), WHOLE);
    assert_eq!(watched.at(second(90)), "load 300s");
}

#[test]
fn what_takes_nothing_away_or_deprecates_counts_at_once() {
    let first = "metrics:\n        - {name: new, threshold: {operator: '<', value: 1, unit: x}}";
    for (text, monitored) in [
        (TEXT.replace("10m", "1m"), "load 300s, lag 60s queue_lag"),
        (TEXT.replace("metrics:", first), "new 300s, load 300s, lag 600s queue_lag"),
        ("id: REQ-NFR-PERF-001\nstatus: deprecated\n".to_owned(), ""),
    ] {
        assert_eq!(Watched::new().edit(Some(&text), Instant::now()), monitored);
    }
}

#[test]
fn a_restart_starts_the_grace_period_again_and_another_folder_has_none() {
    let mut watched = Watched::new();
    watched.edit(None, Instant::now());
    let saved = watched.watcher.last_good.clone();
    let (watcher, loaded) = Watcher::start(watched.folder.path(), saved.clone(), |_| {}).unwrap();
    watched.watcher = watcher;
    assert_eq!(described(&loaded), WHOLE);
    assert_eq!(watched.at(seconds()(30)), "");
    let elsewhere = LastGood { folder: "elsewhere".into(), ..saved };
    assert_eq!(described(&Watcher::start(watched.folder.path(), elsewhere, |_| {}).unwrap().1), "");
}
