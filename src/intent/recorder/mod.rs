//! When an alert transition opens an intent, and when it goes into one that is open.

mod backlog;
mod links;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use super::deviation::{Deviation, to_second};
use super::folder::{Index, Known, Listed, State};
use super::pending::{Pending, Purpose};
use super::settling::settles;
use super::summary::Span;
use super::{Completed, OpenIntents, Shareable, Stored, Subject, Summary, document, update};
use crate::engine::AlertTransitions;
use crate::requirement::Key;
use crate::requirement::edit::{Editor, Refused};
use crate::requirement::files::{self, DRAFT_PREFIX, Draft};
use crate::telemetry::Time;
use backlog::{Backlog, Waiting};

const SUBFOLDER: &str = "runtime";
/// How many of a subject's closed intents may be waiting for the end of one breach.
const MAX_CONCLUDED: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecorderReport {
    Opened {
        id: String,
        path: PathBuf,
    },
    Updated {
        id: String,
        path: PathBuf,
        /// Whether it has escalated, recovered or recurred by this.
        has_progressed: bool,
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
    pub backlog: Backlog,
    /// Why each subject's updates are waiting, so that the same cause is reported once.
    obstacles: BTreeMap<Subject, String>,
    /// The files whose links are yet to be looked at.
    unlinked: BTreeSet<PathBuf>,
}

impl Recorder {
    pub fn new(root: PathBuf, shareable: Shareable) -> Self {
        let (index, backlog) = (Index::new(root), Backlog::default());
        Self { index, shareable, backlog, obstacles: BTreeMap::new(), unlinked: BTreeSet::new() }
    }

    /// Catches up with the folder, then records `transitions` and whatever could not be recorded before.
    pub fn record(
        &mut self,
        transitions: impl IntoIterator<Item = AlertTransitions>,
        now: Time,
    ) -> Vec<RecorderReport> {
        self.backlog.extend(transitions.into_iter().map(|transitions| Pending::of(&transitions, &self.shareable)));
        self.catch_up(now, |_| {})
    }

    /// The same for the backlog alone. `meanwhile` is called after each update.
    pub fn catch_up(&mut self, now: Time, mut meanwhile: impl FnMut(&Self)) -> Vec<RecorderReport> {
        let has_work = !(self.backlog.is_empty() && self.unlinked.is_empty());
        if !has_work && self.obstacles.is_empty() && !self.index.poll() {
            return Vec::new();
        }
        let may_open = self.backlog.0.iter().any(|it| it.pending.calls_for_intent());
        let _turn = has_work.then(|| take_turn(self.index.listing.root(), may_open));
        let broken = self.index.refresh(now).into_iter();
        let mut reports: Vec<_> = broken.map(|(path, why)| RecorderReport::Unreadable { path, why }).collect();
        let latest = self.backlog.0.iter().map(|it| it.pending.time).max();
        let mut obstacles = BTreeMap::new();
        for waiting in std::mem::take(&mut self.backlog.0) {
            let subject = waiting.subject();
            let earlier = self.index.intents_for(&subject);
            let is_for_existing =
                earlier.iter().any(|it| it.is_open()) || earlier.last().is_some_and(|it| it.is_unreadable());
            // It would have gone into an intent that has been closed meanwhile.
            if waiting.is_for_existing && !is_for_existing {
                continue;
            }
            if let Entry::Vacant(obstacle) = obstacles.entry(subject) {
                let written = self.write(&waiting, now, &mut reports);
                meanwhile(self);
                let Err(error) = written else { continue };
                obstacle.insert(error.to_string());
            }
            self.backlog.0.push(Waiting { is_for_existing, ..waiting });
        }
        self.link(latest.unwrap_or(to_second(now)), &mut reports);
        self.backlog.thin();
        reports.extend(obstacles.iter().filter(|(subject, _)| !self.obstacles.contains_key(subject)).map(delayed));
        self.obstacles = obstacles;
        reports
    }

    /// Says that the intents as they are now have become public.
    pub fn note_issued(&mut self) {
        self.index.note_issued();
    }

    /// Of the intents that are open.
    pub fn summaries(&self) -> Vec<Arc<Summary>> {
        self.index.open().map(|(_, summary)| Arc::clone(summary)).collect()
    }

    /// Of those among `ids` that are completed or rejected.
    pub fn closed_among(&self, ids: &BTreeSet<String>) -> Vec<Summary> {
        let closed = self.index.listing.files().iter().filter(|it| matches!(it.kept.state, State::Closed { .. }));
        // A copy may be closed while the intent itself is open.
        let open: BTreeSet<_> = self.index.open().map(|(_, it)| it.id.as_str()).collect();
        let wanted = closed.filter(|it| ids.contains(it.id()) && !open.contains(it.id()));
        let read = wanted.filter_map(|it| Summary::of(&Stored::read(&it.path, None)));
        read.filter(|it| it.progress.outcome.is_some()).collect()
    }

    pub fn completed(&self) -> Arc<Completed> {
        Arc::clone(self.index.completed())
    }

    pub fn open_intents(&self) -> OpenIntents {
        OpenIntents(self.index.open().map(|(_, it)| (it.subject(), it.id.clone())).collect())
    }

    /// What keeps transitions from being recorded now.
    pub fn obstacles(&self) -> impl Iterator<Item = RecorderReport> {
        self.obstacles.iter().map(delayed)
    }

    fn write(&mut self, waiting: &Waiting, now: Time, reports: &mut Vec<RecorderReport>) -> io::Result<()> {
        let earlier = self.index.intents_for(&waiting.subject());
        let own = earlier.iter().rfind(|it| it.is_open()).map(|it| it.path.to_path_buf());
        let is_change = waiting.pending.purpose == Purpose::Change;
        let unended = earlier
            .iter()
            .rev()
            .filter(|it| is_change && matches!(it.kept.state, State::Closed { is_unresolved: true, .. }));
        for path in Vec::from_iter(unended.take(MAX_CONCLUDED).map(|it| it.path.to_path_buf())) {
            // A closed intent holds up no other.
            if let Err(error) = self.edit(&path, now, reports, |file| update::conclude(file, &waiting.pending)) {
                reports.push(RecorderReport::Skipped { path, why: error.to_string() });
            }
        }
        for path in own.clone().into_iter().chain(self.inheritors(waiting)) {
            self.edit(&path, now, reports, |file| update::apply(file, &waiting.pending))?;
        }
        if own.is_none() { self.open(waiting, now, reports) } else { Ok(()) }
    }

    /// The intents from before a change of `incident_per` that still list an alert which has now changed.
    fn inheritors(&self, Waiting { pending, scope, .. }: &Waiting) -> Vec<PathBuf> {
        let has_changed = |span: &Span| {
            pending.ended.iter().any(|it| span.is_about(&it.metric, &it.group))
                || pending.open.iter().any(|it| it.has_changed && span.is_about(&it.metric, &it.group))
        };
        let is_inheritor = |it: &Summary| {
            it.requirement == pending.brief.key
                && it.scope.cuts_across(scope)
                && it.spans.iter().any(|span| span.resolved_at.is_none() && has_changed(span))
        };
        self.index.open().filter(|(_, it)| is_inheritor(it)).map(|(path, _)| path.to_owned()).collect()
    }

    /// Opens an intent, if a breach calls for one that no closed intent has settled.
    fn open(&mut self, waiting: &Waiting, now: Time, reports: &mut Vec<RecorderReport>) -> io::Result<()> {
        let Pending { brief, time, purpose, .. } = &*waiting.pending;
        let earlier = self.index.intents_for(&waiting.subject());
        if let Some(broken) = earlier.last().filter(|it| it.is_unreadable()) {
            return Err(io::Error::other(format!("{} may be open, but can't be read", broken.path.display())));
        }
        let mut open: Vec<_> = waiting.breaches().cloned().collect();
        let is_wanted = |it: &Deviation| match purpose {
            _ if !it.calls_for_intent => false,
            Purpose::FollowUp(id) => {
                let mut rejected =
                    earlier.iter().filter(|it| matches!(it.kept.state, State::Closed { is_rejected: true, .. }));
                self.index.completed().get(&waiting.subject()) == Some(id)
                    && !rejected.any(|intent| has_settled(intent, it, *time))
            }
            _ => !earlier.iter().any(|intent| has_settled(intent, it, *time)),
        };
        let Some(lead) = open.iter().position(is_wanted) else { return Ok(()) };
        open[..=lead].rotate_right(1);
        let spans: Vec<_> = open.iter().map(Span::of_open).collect();
        let mut related = Vec::from_iter(earlier.last().map(|intent| intent.id().to_owned()));
        related.extend(links::related_to(&self.index, &brief.key, &brief.depends_on, &spans));
        let id = self.index.take_id(brief.key.domain(), *time);
        let text = document::render(&id, &waiting.pending, &open[0], &open, &related).map_err(io::Error::other)?;
        let path = self.index.listing.root().join(SUBFOLDER).join(format!("{id}.yml"));
        Draft::new_file(&path, &text)?.put_in_place()?;
        self.index.note_written(&path, now);
        self.unlinked.insert(path.clone());
        reports.push(RecorderReport::Opened { id, path });
        Ok(())
    }

    /// It comes last, so that a dependency's file is written once for all its dependents.
    fn link(&mut self, now: Time, reports: &mut Vec<RecorderReport>) {
        let mut failed = BTreeSet::new();
        for (path, ids) in links::missing(&self.index, &self.unlinked) {
            if self.edit(&path, now, reports, |file| update::relate(file, &ids, now)).is_err() {
                failed.insert(path);
            }
        }
        self.unlinked = failed;
    }

    fn edit(
        &mut self,
        path: &Path,
        now: Time,
        reports: &mut Vec<RecorderReport>,
        change: impl FnOnce(&mut Editor) -> Vec<Refused>,
    ) -> io::Result<()> {
        let in_file = |error: &dyn fmt::Display| io::Error::other(format!("{}: {error}", path.display()));
        let old = fs::read_to_string(path).map_err(|error| in_file(&error))?;
        let mut file = Editor::new(old.clone()).map_err(|error| in_file(&error))?;
        let skipped = change(&mut file);
        reports.extend(skipped.first().map(|why| RecorderReport::Skipped { path: path.into(), why: why.to_string() }));
        if file.text() == old {
            return Ok(());
        }
        Draft::replacing(path, old.as_bytes(), file.text())
            .and_then(Draft::put_in_place)
            .map_err(|error| in_file(&error))?;
        let progress = |index: &Index| index.listing.get(path).and_then(|it| Some(it.summary()?.progress));
        let before = progress(&self.index);
        self.index.note_written(path, now);
        self.unlinked.insert(path.into());
        let id = self.index.listing.get(path).map_or("", Listed::id).to_owned();
        reports.push(RecorderReport::Updated {
            id,
            path: path.into(),
            has_progressed: progress(&self.index) != before,
        });
        Ok(())
    }
}

fn delayed((subject, why): (&Subject, &String)) -> RecorderReport {
    RecorderReport::Delayed { requirement: subject.requirement.clone(), why: why.clone() }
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
