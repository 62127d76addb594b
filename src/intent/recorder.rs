//! When an alert transition opens an intent, and when it goes into one that is open.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use super::deviation::Deviation;
use super::folder::{Index, Known, Listed, State};
use super::pending::Pending;
use super::settling::settles;
use super::{OpenIntents, Shareable, Stored, Subject, Summary, document, update};
use crate::engine::AlertTransitions;
use crate::requirement::Key;
use crate::requirement::edit::Editor;
use crate::requirement::files::{self, DRAFT_PREFIX, Draft};
use crate::telemetry::Time;

const SUBFOLDER: &str = "runtime";
/// How many transitions of one requirement may wait for a file that can't be written.
const MAX_WAITING: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecorderReport {
    Opened {
        id: String,
        path: PathBuf,
    },
    Updated {
        id: String,
        path: PathBuf,
    },
    /// A file that is left alone.
    Unreadable {
        path: PathBuf,
        why: String,
    },
    /// A field that a person has changed so that it can't be updated. The rest was.
    Skipped {
        path: PathBuf,
        why: String,
    },
    /// Transitions that could not be recorded. They are kept, and tried again.
    Delayed {
        requirement: Key,
        why: String,
    },
}

impl RecorderReport {
    pub fn written(&self) -> Option<&Path> {
        if let Self::Opened { path, .. } | Self::Updated { path, .. } = self { Some(path) } else { None }
    }
}

impl fmt::Display for RecorderReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Opened { path, .. } => write!(f, "wrote {}", path.display()),
            Self::Updated { path, .. } => write!(f, "updated {}", path.display()),
            Self::Unreadable { path, why } => write!(f, "{} can't be read, and is left alone: {why}", path.display()),
            Self::Skipped { path, why } => write!(f, "{} is updated only in part: {why}", path.display()),
            Self::Delayed { requirement, why } => write!(f, "the intent for {requirement} can't be written yet: {why}"),
        }
    }
}

pub struct Recorder {
    index: Index,
    shareable: Shareable,
    /// Transitions that have not been recorded yet, oldest first.
    pub backlog: VecDeque<Pending>,
    /// Why each requirement's transitions are waiting, so that the same cause is reported once.
    obstacles: BTreeMap<Key, String>,
}

impl Recorder {
    pub fn new(root: PathBuf, shareable: Shareable) -> Self {
        Self { index: Index::new(root), shareable, backlog: VecDeque::new(), obstacles: BTreeMap::new() }
    }

    /// Catches up with the folder, then records `transitions` and whatever could not be recorded before.
    pub fn record(
        &mut self,
        transitions: impl IntoIterator<Item = AlertTransitions>,
        now: Time,
    ) -> Vec<RecorderReport> {
        self.backlog.extend(transitions.into_iter().map(|transitions| Pending::of(&transitions, &self.shareable)));
        if self.backlog.is_empty() && self.obstacles.is_empty() && !self.index.poll() {
            return Vec::new();
        }
        let may_open = self.backlog.iter().any(Pending::calls_for_intent);
        let _turn = (!self.backlog.is_empty()).then(|| take_turn(self.index.listing.root(), may_open));
        let mut reports = self.refresh(now);
        let mut obstacles = BTreeMap::new();
        for pending in std::mem::take(&mut self.backlog) {
            let key = &pending.brief.key;
            let earlier = self.index.intents_for(key);
            let is_for_existing =
                earlier.iter().any(|it| it.is_open()) || earlier.last().is_some_and(|it| it.is_unreadable());
            // It would have gone into an intent that has been closed meanwhile.
            if pending.is_for_existing && !is_for_existing {
                continue;
            }
            if !obstacles.contains_key(key) {
                match self.write(&pending, &mut reports) {
                    Ok(has_written) => {
                        if has_written {
                            reports.extend(self.refresh(now));
                        }
                        continue;
                    }
                    Err(error) => obstacles.insert(key.clone(), error.to_string()),
                };
            }
            self.backlog.push_back(Pending { is_for_existing, ..pending });
        }
        self.thin_backlog();
        let new_obstacles = obstacles.iter().filter(|(key, _)| !self.obstacles.contains_key(key));
        reports.extend(
            new_obstacles.map(|(key, why)| RecorderReport::Delayed { requirement: key.clone(), why: why.clone() }),
        );
        self.obstacles = obstacles;
        reports
    }

    /// Keeps each requirement's first transition that calls for an intent, and its latest ones.
    pub fn thin_backlog(&mut self) {
        let mut left = BTreeMap::<Key, (usize, bool)>::new();
        for pending in &self.backlog {
            left.entry(pending.brief.key.clone()).or_default().0 += 1;
        }
        self.backlog.retain(|pending| {
            let Some((count, has_lead)) = left.get_mut(&pending.brief.key) else { return true };
            *count -= 1;
            let is_lead = pending.calls_for_intent() && !std::mem::replace(has_lead, true);
            is_lead || *count < MAX_WAITING
        });
    }

    /// Says that the intents as they are now have become public.
    pub fn note_issued(&mut self) {
        self.index.note_issued();
    }

    pub fn summaries(&self) -> Vec<Summary> {
        let summary = |it: &Listed<Known>| match &it.kept.state {
            State::Open(summary) => summary.as_deref().cloned(),
            _ => None,
        };
        self.index.unclosed().filter_map(summary).collect()
    }

    pub fn open_intents(&self) -> OpenIntents {
        OpenIntents(
            self.summaries()
                .into_iter()
                .map(|it| (Subject { requirement: it.requirement, incident: None }, it.id))
                .collect(),
        )
    }

    /// What keeps transitions from being recorded now.
    pub fn obstacles(&self) -> impl Iterator<Item = RecorderReport> {
        self.obstacles.iter().map(|(key, why)| RecorderReport::Delayed { requirement: key.clone(), why: why.clone() })
    }

    fn refresh(&mut self, now: Time) -> Vec<RecorderReport> {
        self.index.refresh(now).into_iter().map(|(path, why)| RecorderReport::Unreadable { path, why }).collect()
    }

    /// Returns whether a file has changed.
    fn write(&mut self, pending: &Pending, reports: &mut Vec<RecorderReport>) -> io::Result<bool> {
        let brief = &pending.brief;
        let now = pending.time;
        let mut open = pending.open.clone();
        let earlier = self.index.intents_for(&brief.key);
        if let Some(intent) = earlier.iter().rfind(|stored| stored.is_open()) {
            let id = intent.id().to_owned();
            let path = intent.path.to_path_buf();
            let in_file = |error: &dyn fmt::Display| io::Error::other(format!("{}: {error}", path.display()));
            let old = fs::read_to_string(&path).map_err(|error| in_file(&error))?;
            let mut file = Editor::new(old.clone()).map_err(|error| in_file(&error))?;
            let skipped = update::apply(&mut file, brief, &open, &pending.ended, now);
            reports.extend(
                skipped.first().map(|why| RecorderReport::Skipped { path: path.clone(), why: why.to_string() }),
            );
            if file.text() == old {
                return Ok(false);
            }
            self.index.listing.distrust(&path);
            Draft::replacing(&path, old.as_bytes(), file.text())
                .and_then(Draft::put_in_place)
                .map_err(|error| in_file(&error))?;
            reports.push(RecorderReport::Updated { id, path });
            return Ok(true);
        }
        if let Some(broken) = earlier.last().filter(|it| it.is_unreadable()) {
            return Err(io::Error::other(format!("{} may be open, but can't be read", broken.path.display())));
        }
        let is_wanted =
            |it: &Deviation| it.calls_for_intent && !earlier.iter().any(|intent| has_settled(intent, it, now));
        let Some(lead) = open.iter().position(is_wanted) else { return Ok(false) };
        open[..=lead].rotate_right(1);
        let previous = earlier.last().map(|intent| intent.id().to_owned());
        let id = self.index.next_id(brief.key.domain(), now);
        let text = document::render(&id, brief, &open[0], &open, previous.as_deref(), now).map_err(io::Error::other)?;
        let path = self.index.listing.root().join(SUBFOLDER).join(format!("{id}.yml"));
        Draft::new_file(&path, &text)?.put_in_place()?;
        reports.push(RecorderReport::Opened { id, path });
        Ok(true)
    }
}

/// Reads the file only if it is recent enough to matter.
fn has_settled(intent: &Listed<Known>, deviation: &Deviation, now: Time) -> bool {
    let State::Closed { settles_until, changed_at, .. } = intent.kept.state else { return false };
    deviation.started_at.min(now) <= settles_until
        && settles(&Stored::read(&intent.path, None), changed_at, deviation, now)
}

/// Keeps commands, and replicas that share the folder, from writing until the result is dropped.
fn take_turn(root: &Path, may_create: bool) -> Option<fs::File> {
    if may_create {
        let _ = fs::create_dir_all(root);
    }
    let folder = files::take_turn(root)?;
    // With the lock held, a draft can only be what a crash has left.
    let entries = fs::read_dir(root.join(SUBFOLDER)).into_iter().flatten().flatten();
    for entry in entries {
        if entry.file_name().as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
    Some(folder)
}
