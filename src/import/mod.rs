//! Reads a stopped ActiveMQ's KahaDB store and scheduler store, and writes their content as ringmq's shards.
//!
//! It finds what a restart of ActiveMQ would: the `index` as of its last checkpoint, and then the later records of the
//! `journal`. The journal alone is not enough, because ActiveMQ deletes and reorders its files once the index has
//! taken them in. Nothing in the store is written to, and memory holds each message's place but no body.

mod contents;
mod copy;
mod index;
mod jobs;
mod journal;
mod locate;
mod pages;
mod records;
mod stock;
mod structures;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub use copy::Counts;
pub use locate::{is_kahadb, schedulers_beside};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};

use self::contents::{Contents, Replay};
use self::index::Checkpoint;
use self::jobs::Jobs;
use self::journal::Journal;
use self::pages::Pages;
use crate::message::WireError;
use crate::store::ShardError;

const JOURNAL_ALONE: &str = "There is no db.data, so the journal alone was read, as ActiveMQ would read it. \
    If ActiveMQ has an indexDirectory, delete the imported data and import again with --index.";

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("{0:?} is not a KahaDB store: it has no journal file such as db-1.log")]
    NoJournal(PathBuf),
    #[error("{0:?} is not the index directory of a KahaDB store: it has no db.data")]
    NoIndex(PathBuf),
    #[error("{0:?} is locked by a running ActiveMQ; stop that, and its standby, first")]
    InUse(PathBuf),
    #[error("cannot read {file:?}: {cause}")]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{file:?} is damaged at offset {offset}: {fault}; restore it from a backup")]
    Damaged { file: PathBuf, offset: u64, fault: Fault },
    #[error("{0:?} is missing, though the index refers to it; restore it from a backup")]
    Missing(PathBuf),
    #[error("{0:?} is in an outdated format; start and stop a current ActiveMQ on it once, which upgrades it")]
    Outdated(PathBuf),
    #[error("cannot take over {what}: {cause}; remove it in ActiveMQ first")]
    Refused { what: String, cause: String },
    #[error("cannot write the data {0}")]
    Write(#[from] ShardError),
}

/// What is wrong with some bytes.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Layout(&'static str),
    #[error(transparent)]
    Record(#[from] prost::DecodeError),
    #[error(transparent)]
    Field(#[from] WireError),
}

type Result<T, E = ImportError> = std::result::Result<T, E>;

fn unreadable(file: &Path) -> impl Fn(io::Error) -> ImportError {
    move |cause| ImportError::Unreadable { file: file.to_owned(), cause }
}

/// Opens a file that a store need not have.
fn open_optional(file: &Path) -> Result<Option<File>> {
    match File::open(file) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some).map_err(unreadable(file)),
    }
}

/// A stopped ActiveMQ's stores. While this lives, it holds the lock that an ActiveMQ killed on them left behind.
pub struct Source {
    messages: Journal,
    /// The folder of `db.data`, if that is not the journal's.
    index: Option<PathBuf>,
    scheduler: Option<Journal>,
    _locks: Vec<File>,
}

/// All that a [`Source`] holds.
pub struct Survey {
    contents: Contents,
    jobs: Jobs,
    /// What the operator should know about the store.
    pub notes: Vec<String>,
}

impl Source {
    pub fn open(kahadb: &Path, scheduler: Option<&Path>) -> Result<Self> {
        let locks = [kahadb].into_iter().chain(scheduler).filter_map(|directory| lock(directory).transpose());
        let _locks = locks.collect::<Result<_>>()?;
        let (messages, scheduler) = (Journal::open(kahadb)?, scheduler.map(Journal::open).transpose()?);
        Ok(Self { messages, index: None, scheduler, _locks })
    }

    /// For a store with an `indexDirectory`.
    pub fn with_index(self, index: Option<PathBuf>) -> Self {
        Self { index, ..self }
    }

    /// How many files [`Self::survey`] reports in all.
    pub fn file_count(&self) -> u64 {
        self.scheduler.iter().chain([&self.messages]).map(Journal::file_count).sum()
    }

    /// Checks every journal file, and works out what is still to be delivered.
    pub fn survey(&self, file_done: &dyn Fn()) -> Result<Survey> {
        let mut notes = Vec::new();
        let contents = self.survey_messages(&mut notes, file_done)?;
        let mut jobs = Jobs::default();
        if let Some(journal) = &self.scheduler {
            let is_clean = Pages::open(journal.directory(), locate::SCHEDULER_INDEX)?.is_some_and(|it| it.is_clean);
            journal.scan(is_clean, &mut notes, file_done, |place, record| jobs.apply(place, record))?;
            if jobs.is_outdated {
                return Err(ImportError::Outdated(journal.directory().to_owned()));
            }
        }
        Ok(Survey { contents, jobs, notes })
    }

    fn survey_messages(&self, notes: &mut Vec<String>, file_done: &dyn Fn()) -> Result<Contents> {
        let journal = &self.messages;
        let folder = self.index.as_deref().unwrap_or(journal.directory());
        let (checkpoint, contents, is_clean) = match Pages::open(folder, "db")? {
            Some(pages) => index::read(&pages).map(|(checkpoint, contents)| (checkpoint, contents, pages.is_clean))?,
            None if self.index.is_some() => return Err(ImportError::NoIndex(folder.to_owned())),
            None => {
                notes.push(JOURNAL_ALONE.into());
                (Checkpoint::default(), Contents::default(), false)
            }
        };
        for place in [checkpoint.last_update, checkpoint.first_in_transaction].into_iter().flatten() {
            journal.expect_file(place)?;
        }
        let mut replay = Replay::new(contents, checkpoint);
        let end = journal.scan(is_clean, notes, file_done, |place, record| replay.apply(place, record))?;
        let mut contents = replay.finish();
        // A send that nobody waits for reaches the index before the journal, so a kill can leave it in the index alone.
        match checkpoint.last_update.filter(|&place| place >= end) {
            Some(place) if is_clean => return Err(journal.damaged(place)(Fault::Layout("the journal ends before it"))),
            _ if is_clean => {}
            _ => {
                let count = contents.drop_unwritten(end);
                notes.extend(
                    (count > 0).then(|| format!("{count} messages never reached the journal, and are left out.")),
                );
            }
        }
        Ok(contents)
    }
}

/// Java takes a POSIX lock, which the standard library's `flock` would not see.
fn lock(directory: &Path) -> Result<Option<File>> {
    let path = directory.join("lock");
    let Some(file) = open_optional(&path)? else { return Ok(None) };
    let (l_type, l_whence) = (libc::F_RDLCK as _, libc::SEEK_SET as _);
    let whole_file = libc::flock { l_type, l_whence, l_start: 0, l_len: 0, l_pid: 0 };
    match fcntl(&file, FcntlArg::F_SETLK(&whole_file)) {
        Ok(_) => Ok(Some(file)),
        Err(Errno::EAGAIN | Errno::EACCES) => Err(ImportError::InUse(path)),
        Err(cause) => Err(unreadable(&path)(cause.into())),
    }
}
