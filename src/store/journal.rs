//! The journal's files: one for each checkpoint, with what has come since that began. Each is a row of pieces,
//! and each piece follows its length and a checksum of that.
//!
//! A write to the file survives the process. One thread writes and another flushes, so no request waits for a flush.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::{DISK_TIMEOUT, NO_ANSWER};
use crate::engine::snapshot::compress;
use crate::lock;

const PREFIX: &str = "journal-";
/// With the time that a flush takes, a power cut costs less than a second.
const FLUSH_AFTER: Duration = Duration::from_millis(750);
/// While the disk hangs, no more than this waits.
const MAX_WAITING: usize = 256;

enum JournalTask {
    Append { generation: u64, bytes: Vec<u8>, done: mpsc::SyncSender<()> },
    RemoveBefore(u64),
}

#[derive(Clone)]
pub struct Journal {
    to_writer: mpsc::SyncSender<JournalTask>,
    state: Arc<Mutex<JournalState>>,
}

#[derive(Default)]
struct JournalState {
    generation: u64,
    /// Of this generation, before compression.
    bytes: usize,
    /// Why it lacks something of this generation.
    trouble: Option<String>,
    is_hanging: bool,
}

/// For entries that are on their way to the file.
pub struct Receipt<'a>(&'a Journal, mpsc::Receiver<()>);

impl Receipt<'_> {
    pub fn is_written_within(&self, patience: Duration) -> bool {
        self.1.recv_timeout(patience).is_ok()
    }

    /// Returns once they are written, or that has failed or hangs.
    pub fn wait(self) {
        let journal = self.0;
        if !lock(&journal.state).is_hanging && !self.is_written_within(DISK_TIMEOUT) {
            let mut state = lock(&journal.state);
            (state.is_hanging, state.trouble) = (true, Some(NO_ANSWER.into()));
        }
    }
}

impl Journal {
    pub(super) fn open(folder: &Path) -> io::Result<Self> {
        let (to_writer, tasks) = mpsc::sync_channel(MAX_WAITING);
        let (to_flusher, written) = mpsc::channel();
        let state = Arc::<Mutex<JournalState>>::default();
        let writer = JournalWriter { folder: folder.to_owned(), file: None, to_flusher, state: Arc::clone(&state) };
        std::thread::Builder::new().name("journal".into()).spawn(move || writer.run(&tasks))?;
        std::thread::Builder::new().name("flusher".into()).spawn(move || flush(&written))?;
        Ok(Self { to_writer, state })
    }

    /// Entries are written in the order of these calls.
    pub fn append(&self, bytes: Vec<u8>) -> Option<Receipt<'_>> {
        if bytes.is_empty() {
            return None;
        }
        let (done, receipt) = mpsc::sync_channel(1);
        let mut state = lock(&self.state);
        state.bytes += bytes.len();
        if self.to_writer.try_send(JournalTask::Append { generation: state.generation, bytes, done }).is_err() {
            state.trouble = Some(NO_ANSWER.into());
            return None;
        }
        Some(Receipt(self, receipt))
    }

    pub(super) fn begin(&self, generation: u64) {
        let mut state = lock(&self.state);
        (state.generation, state.bytes, state.trouble) = (generation, 0, None);
    }

    pub(super) fn remove_before(&self, generation: u64) {
        let _left_to_the_next = self.to_writer.try_send(JournalTask::RemoveBefore(generation));
    }

    /// Since the last checkpoint began.
    pub fn bytes(&self) -> usize {
        lock(&self.state).bytes
    }

    pub fn trouble(&self) -> Option<String> {
        lock(&self.state).trouble.clone()
    }
}

struct JournalWriter {
    folder: PathBuf,
    /// With its generation and its length.
    file: Option<(Arc<File>, u64, u64)>,
    to_flusher: mpsc::Sender<Arc<File>>,
    state: Arc<Mutex<JournalState>>,
}

impl JournalWriter {
    fn run(mut self, tasks: &mpsc::Receiver<JournalTask>) {
        for task in tasks {
            match task {
                JournalTask::Append { generation, bytes, done } => {
                    let outcome = self.append(generation, &compress(&bytes));
                    let mut state = lock(&self.state);
                    state.is_hanging = false;
                    if let Err(error) = outcome {
                        state.trouble = Some(error.to_string());
                    }
                    let _nobody_waits = done.send(());
                }
                JournalTask::RemoveBefore(first) => {
                    self.file.take_if(|(_, generation, _)| *generation < first);
                    for generation in generations(&self.folder).into_iter().filter(|it| *it < first) {
                        let _left_to_the_next = fs::remove_file(self.folder.join(name(generation)));
                    }
                }
            }
        }
    }

    fn append(&mut self, generation: u64, piece: &[u8]) -> io::Result<()> {
        let (file, _, length) = match self.file.take().filter(|(_, open, _)| *open == generation) {
            Some(open) => self.file.insert(open),
            None => {
                let file = File::options().create(true).append(true).open(self.folder.join(name(generation)))?;
                let _not_on_windows = File::open(&self.folder).map(|folder| self.to_flusher.send(folder.into()));
                self.file.insert((file.into(), generation, 0))
            }
        };
        let framed = [&header(u32::try_from(piece.len()).map_err(io::Error::other)?)[..], piece].concat();
        // Half a piece would hide all that follow it.
        file.write_all(&framed).inspect_err(|_| drop(file.set_len(*length)))?;
        *length += framed.len() as u64;
        self.to_flusher.send(Arc::clone(file)).map_err(io::Error::other)
    }
}

fn flush(written: &mpsc::Receiver<Arc<File>>) {
    for first in written {
        std::thread::sleep(FLUSH_AFTER);
        let mut files: Vec<_> = std::iter::once(first).chain(written.try_iter()).collect();
        files.dedup_by(|a, b| Arc::ptr_eq(a, b));
        for file in files {
            let _the_next_write_fails_too = file.sync_data();
        }
    }
}

pub(super) fn name(generation: u64) -> String {
    format!("{PREFIX}{generation}")
}

/// Those that have a file, ascending.
pub(super) fn generations(folder: &Path) -> Vec<u64> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut all: Vec<_> =
        entries.filter_map(|it| it.file_name().to_str()?.strip_prefix(PREFIX)?.parse().ok()).collect();
    all.sort_unstable();
    all
}

fn header(length: u32) -> [u8; 8] {
    (u64::from(length) | xxh3_64(&length.to_le_bytes()) << 32).to_le_bytes()
}

/// A stretch that is damaged or cut short is a piece too, which can't be read.
pub(super) fn pieces(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    fn first_piece(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
        let length = u32::from_le_bytes(*bytes.first_chunk()?);
        bytes.strip_prefix(&header(length))?.split_at_checked(length as usize)
    }
    std::iter::from_fn(move || {
        let next_sound = || (1..bytes.len()).find(|at| first_piece(&bytes[*at..]).is_some()).unwrap_or(bytes.len());
        let piece;
        (piece, bytes) = first_piece(bytes).unwrap_or_else(|| bytes.split_at(next_sound()));
        Some(piece).filter(|piece| !piece.is_empty())
    })
}
