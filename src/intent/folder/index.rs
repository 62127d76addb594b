//! What the recorder remembers of the intents folder. Closed intents pile up for years, so they take
//! a few words each, and only a few are looked at in a poll.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::listing::{Listed, Listing};
use crate::intent::settling::settles_until;
use crate::intent::stored::stem_of;
use crate::intent::{Completed, Stored, Subject, Summary};
use crate::requirement::Key;
use crate::telemetry::Time;

/// How many closed intents a poll looks at. Only an edit in place needs it, since any other changes the folder.
const CLOSED_PER_POLL: usize = 100;

pub struct Known {
    /// Unless it is the file's name.
    id: Option<Box<str>>,
    pub requirement: Option<Key>,
    digest: Option<Box<str>>,
    pub state: State,
    /// How often intents had been issued when it was read.
    read_after: u64,
}

pub enum State {
    /// One of the monitor's has a summary.
    Open(Option<Arc<Summary>>),
    Unreadable,
    Closed {
        settles_until: Time,
        is_rejected: bool,
        /// Whether its incident has no end yet.
        is_unresolved: bool,
        /// When the monitor saw it change, up to its rejection.
        changed_at: Option<Time>,
    },
}

impl Known {
    /// Adds the file to `broken` if it can't be read.
    fn read(
        path: &Path,
        before: Option<&Self>,
        read_after: u64,
        now: Time,
        broken: &mut Vec<(PathBuf, String)>,
    ) -> Self {
        let stored = Stored::read(path, before.and_then(|it| it.requirement.clone()));
        let changed_at = before.and_then(|before| match before.state {
            State::Closed { is_rejected: true, changed_at, .. } => changed_at,
            _ => Some(now),
        });
        let state = match &stored.contents {
            Err(why) => {
                broken.push((path.to_owned(), why.clone()));
                State::Unreadable
            }
            Ok(_) if stored.is_open() => State::Open(Summary::of(&stored).map(Arc::new)),
            Ok(_) => State::Closed {
                settles_until: settles_until(&stored, changed_at),
                is_rejected: stored.has_status("rejected"),
                is_unresolved: stored.is_unresolved(),
                changed_at,
            },
        };
        let id = (stored.id() != stem_of(path)).then(|| stored.id().into());
        let earlier_digest = before.filter(|_| stored.contents.is_err()).and_then(|it| it.digest.clone());
        let digest = earlier_digest.or(stored.digest.map(Box::from));
        Self { id, requirement: stored.requirement, digest, state, read_after }
    }
}

impl Listed<Known> {
    pub fn summary(&self) -> Option<&Arc<Summary>> {
        if let State::Open(summary) = &self.kept.state { summary.as_ref() } else { None }
    }

    pub fn id(&self) -> &str {
        self.kept.id.as_deref().unwrap_or(stem_of(&self.path))
    }

    /// The thousandth of a day comes after the 999th.
    fn place_in_time(&self) -> Option<(&str, usize, &str)> {
        self.id().rsplit_once('-').map(|(day, number)| (day, number.len(), number))
    }

    pub fn is_open(&self) -> bool {
        matches!(self.kept.state, State::Open(_))
    }

    pub fn is_unreadable(&self) -> bool {
        matches!(self.kept.state, State::Unreadable)
    }
}

pub struct Index {
    pub listing: Listing<Known>,
    /// The places in the listing of those that are open or unreadable.
    unclosed: Vec<usize>,
    /// Where the next poll goes on among the closed ones.
    next_polled: usize,
    times_issued: u64,
    /// Ids that people may have seen, of files that have changed or gone. Deleting a file does not free its id.
    issued: BTreeSet<String>,
    /// The highest number after each prefix, as far as that has been asked since the last refresh.
    highest: BTreeMap<String, u32>,
    completed: OnceCell<Arc<Completed>>,
}

impl Index {
    pub fn new(root: PathBuf) -> Self {
        let listing = Listing::new(root);
        Self {
            listing,
            unclosed: Vec::new(),
            next_polled: 0,
            times_issued: 0,
            issued: BTreeSet::new(),
            highest: BTreeMap::new(),
            completed: OnceCell::new(),
        }
    }

    /// Whether a refresh is called for. It costs the same however many intents are closed.
    pub fn poll(&mut self) -> bool {
        let files = self.listing.files();
        let start = if self.next_polled < files.len() { self.next_polled } else { 0 };
        self.next_polled = start + CLOSED_PER_POLL;
        let closed = files[start..].iter().take(CLOSED_PER_POLL).filter(|it| !it.is_open() && !it.is_unreadable());
        self.listing.have_folders_changed() || self.unclosed().chain(closed).any(Listed::has_changed)
    }

    /// Rereads the files that changed. Returns those that have just become unreadable.
    pub fn refresh(&mut self, now: Time) -> Vec<(PathBuf, String)> {
        let mut broken = Vec::new();
        let dropped =
            self.listing.refresh(|path, before| Known::read(path, before, self.times_issued, now, &mut broken));
        self.highest.clear();
        self.take_stock(&dropped);
        broken
    }

    /// Rereads a file that the recorder has written, and looks at no other.
    pub fn note_written(&mut self, path: &Path, now: Time) {
        let read =
            |path: &Path, before: Option<&Known>| Known::read(path, before, self.times_issued, now, &mut Vec::new());
        let dropped = self.listing.refresh_one(path, read);
        self.take_stock(dropped.as_slice());
    }

    fn take_stock(&mut self, dropped: &[Listed<Known>]) {
        let issued = dropped.iter().filter(|it| it.kept.read_after < self.times_issued);
        self.issued.extend(issued.map(|it| it.id().to_owned()));
        self.completed.take();
        let files = self.listing.files().iter().enumerate();
        self.unclosed = files.filter(|(_, it)| it.is_open() || it.is_unreadable()).map(|(place, _)| place).collect();
    }

    pub fn note_issued(&mut self) {
        self.times_issued += 1;
    }

    pub fn unclosed(&self) -> impl Iterator<Item = &Listed<Known>> {
        self.unclosed.iter().map(|place| &self.listing.files()[*place])
    }

    /// The monitor's intents that are open.
    pub fn open(&self) -> impl Iterator<Item = (&Path, &Arc<Summary>)> {
        self.unclosed().filter_map(|it| Some((&*it.path, it.summary()?)))
    }

    /// The monitor's intents for one subject, oldest first.
    pub fn intents_for(&self, subject: &Subject) -> Vec<&Listed<Known>> {
        let is_for = |it: &Known| {
            it.requirement.as_ref() == Some(&subject.requirement) && it.digest.as_deref() == subject.incident.as_deref()
        };
        let mut found: Vec<_> = self.listing.files().iter().filter(|it| is_for(&it.kept)).collect();
        found.sort_by_key(|it| it.place_in_time());
        found
    }

    pub fn completed(&self) -> &Arc<Completed> {
        self.completed.get_or_init(|| {
            let mut last = BTreeMap::<_, &Listed<Known>>::new();
            for file in self.listing.files() {
                let Some(requirement) = &file.kept.requirement else { continue };
                let known = last.entry((requirement, file.kept.digest.as_deref())).or_insert(file);
                *known = std::cmp::max_by_key(*known, file, |it| (it.is_open(), it.place_in_time()));
            }
            last.retain(|_, it| matches!(it.kept.state, State::Closed { is_rejected: false, .. }));
            let subject = |(key, digest): (&Key, Option<&str>)| Subject {
                requirement: key.clone(),
                incident: digest.map(str::to_owned),
            };
            Arc::new(last.into_iter().map(|(of, it)| (subject(of), it.id().to_owned())).collect())
        })
    }

    pub fn take_id(&mut self, domain: &str, now: Time) -> String {
        let prefix = format!("INT-{domain}-{}-", now.timestamp().strftime("%Y%m%d"));
        let number_in =
            |name: &str| name.strip_prefix(&prefix)?.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok();
        let highest = self.highest.entry(prefix.clone()).or_insert_with(|| {
            let names = self.listing.files().iter().flat_map(|it| [stem_of(&it.path), it.id()]);
            names.chain(self.issued.iter().map(String::as_str)).filter_map(number_in).max().unwrap_or_default()
        });
        *highest = highest.saturating_add(1);
        format!("{prefix}{highest:03}")
    }
}
